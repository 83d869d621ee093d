//! Writing an image and its parts as the options say.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clarmor::io::{self, ComplexPart, SaveOptions};
use clarmor::prelude::*;

use super::ReconOptions;
use super::option::Effect;
use super::values::CHECKED;

/// A part of an image, such as its coil maps, on the way to its own file.
pub(crate) struct SavedPart {
    data: Data,
    path: PathBuf,
    options: SaveOptions,
}

impl SavedPart {
    /// As [`io::save_together`] takes it.
    pub(crate) fn file(&self) -> (&Data, &[PathBuf], SaveOptions) {
        (
            &self.data,
            std::slice::from_ref(&self.path),
            self.options.clone(),
        )
    }
}

impl ReconOptions {
    /// How the image is written.
    pub fn save_options(&self) -> SaveOptions {
        writing(self.effects())
    }

    /// The same with only the values that were given. It leaves complex values as they are, unless a part is named.
    pub fn given_save_options(&self) -> SaveOptions {
        writing(self.given().map(|(option, value)| (option.effect, value)))
    }

    /// Checks, before work starts, that `outputs` and the files that the options write overwrite no input and no
    /// raw data.
    pub fn check_outputs(
        &self,
        input: impl Into<PathBuf>,
        outputs: &[impl AsRef<Path>],
    ) -> Result<()> {
        let outputs = Vec::from_iter(outputs.iter().map(AsRef::as_ref).chain(self.part_paths()));
        self.save_options()
            .images(true)
            .check(&outputs, &self.files(input).paths())
    }

    /// Where parts of the image are to be saved.
    pub(crate) fn part_paths(&self) -> impl Iterator<Item = &Path> {
        self.given()
            .filter(|(option, _)| option.is_output())
            .map(|(_, path)| Path::new(path))
    }

    /// Writes the image to `outputs`, and its parts where the options say. No file is touched until all are whole.
    pub fn save(&self, mut image: Data, outputs: &[impl AsRef<Path>]) -> Result<()> {
        let outputs = self.names_for(outputs, image.meta().stack);
        let parts = self.take_parts(&mut image);
        let mut files = vec![(&image, &outputs[..], self.save_options().images(true))];
        files.extend(parts.iter().map(SavedPart::file));
        io::save_together(&files)
    }

    /// Takes from the image each part that the options save in a file of its own.
    pub(crate) fn take_parts(&self, image: &mut Data) -> Vec<SavedPart> {
        let mut parts = Vec::new();
        for (effect, path) in self.effects() {
            if let Effect::Output(name, _) = effect
                && let Some(data) = image.take_part(name)
            {
                // Maps keep their phase, whatever part of the image is asked for.
                let whole = if data.element().is_complex() {
                    ComplexPart::Complex
                } else {
                    ComplexPart::Magnitude
                };
                parts.push(SavedPart {
                    data,
                    path: self.name_for(path.as_ref(), image.meta().stack),
                    options: self.save_options().part(whole).images(true),
                });
            }
        }
        parts
    }

    /// Checks that the result of a user's steps still has each part that is to be saved.
    pub(crate) fn require_parts(&self, result: &Data) -> Result<()> {
        for (option, _) in self.given() {
            if let Effect::Output(name, _) = option.effect
                && result.part(name).is_none()
            {
                return Err(Error::parameter(format!(
                    "the result of the steps has no part `{name}` for {}; a step after `recon` has dropped it, as those do that move voxels",
                    option.name()
                )));
            }
        }
        Ok(())
    }
}

fn writing<'a>(effects: impl Iterator<Item = (Effect, &'a OsStr)>) -> SaveOptions {
    effects.fold(
        SaveOptions::new(),
        |options, (effect, value)| match effect {
            Effect::Writing(apply) => apply(options, &value.to_string_lossy()).expect(CHECKED),
            _ => options,
        },
    )
}
