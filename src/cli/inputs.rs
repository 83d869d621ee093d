//! Reading several files, of which the first says what the others' axes are.

use std::path::Path;

use clap::{Args, ValueEnum};

use super::flags::{Flags, Reading};
use super::globals::Globals;
use crate::io::{self, Expect, LoadOptions};
use crate::processes::mri::ReconOptions;
use crate::{Axis, Data, Result, part};

/// The flags of a command that takes any file.
#[derive(Args)]
pub(super) struct AnyInput {
    /// What the file holds, which settles the axes of a bare array; by default k-space if that is evident
    #[arg(long = "as", value_name = "KIND")]
    kind: Option<Kind>,
    #[command(flatten)]
    flags: Flags<Reading>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Kind {
    Image,
    Kspace,
    NonCartesian,
}

impl AnyInput {
    /// Only k-space has the sizes that an image is to get, a mask or samples. Other arrays are judged by their values.
    pub(super) fn is_kspace(&self, data: &Data) -> bool {
        if let Some(kind) = self.kind {
            return kind != Kind::Image;
        }
        data.meta()
            .acquisition
            .as_ref()
            .is_some_and(|known| known.image_size.is_some())
            || data.part(part::MASK).is_some()
            || (data.shape().size(Axis::Sample) > 1 && data.element().is_complex())
            || io::looks_like_kspace(data, data.shape())
    }

    pub(super) fn picks_stack(&self) -> Result<bool> {
        Ok(self.flags.added_to(ReconOptions::new())?.is_set("stack"))
    }

    pub(super) fn is_called_image(&self) -> bool {
        self.kind == Some(Kind::Image)
    }

    pub(super) fn options(&self, globals: &Globals) -> Result<LoadOptions> {
        let given = self.flags.added_to(ReconOptions::new())?;
        let has_sign = given.is_set("fourier-sign");
        let options = globals.load_options_after(given)?;
        Ok(match self.kind {
            // Only k-space has a Fourier sign.
            None if has_sign => options.expect(Expect::KSpace),
            None => options.detect_kspace(),
            Some(Kind::Image) => options,
            Some(Kind::Kspace) => options.expect(Expect::KSpace),
            Some(Kind::NonCartesian) => options.expect(Expect::NonCartesianKSpace),
        })
    }
}

/// Reads each file by the name of its role; see [`io::load_further`].
pub(super) fn load<'a>(
    options: &LoadOptions,
    files: impl IntoIterator<Item = (&'a str, &'a Path)>,
) -> Result<Vec<Data>> {
    let mut files = files.into_iter();
    let Some((_, path)) = files.next() else {
        return Ok(Vec::new());
    };
    io::load_further(options, options.load(path)?, path, files)
}
