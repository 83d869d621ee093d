//! A reconstruction that keeps an account of itself, as a web page or as JSON: `clarmor recon --report`.

mod convergence;
mod run;
mod sampling;
mod stages;

use std::ffi::OsString;
use std::ops::{ControlFlow, DerefMut};
use std::path::{Path, PathBuf};

use log::Level;
use serde_json::{Value, json};

use super::journal;
use crate::io::LoadOptions;
use crate::processes::mri::{G_FACTOR, RESIDUAL, ReconOptions, SNR, Survey};
use crate::redact::Redactor;
use crate::view::{self, Volume};
use crate::{Access, Axis, Context, Data, DeviceInfo, Error, Profile, Progress, Result, io, part};
use convergence::Convergence;
pub(crate) use run::RunReport;
use sampling::Sampling;
use stages::Stages;

/// Of the JSON. Fields may be added under one version, but none changes or goes.
const VERSION: u32 = 1;

/// The most elements of the sampling pattern that a page holds, and of the map of each coil.
const PATTERN_ELEMENTS: usize = 1 << 19;
const MAP_ELEMENTS: usize = 1 << 16;

/// A reconstruction from a file, with its reports.
#[derive(Debug)]
pub struct Reported<'a> {
    input: &'a Path,
    outputs: &'a [PathBuf],
    reports: &'a [PathBuf],
    options: &'a ReconOptions,
    /// The flags that pick the device.
    device_words: Vec<OsString>,
}

impl<'a> Reported<'a> {
    /// Each of `reports` ends in `.html` or `.json`.
    pub fn new(input: &'a Path, options: &'a ReconOptions, reports: &'a [PathBuf]) -> Self {
        Self {
            input,
            outputs: &[],
            reports,
            options,
            device_words: Vec::new(),
        }
    }

    /// Also writes the image to these files.
    #[must_use]
    pub fn outputs(self, outputs: &'a [PathBuf]) -> Self {
        Self { outputs, ..self }
    }

    /// Adds the flags that picked the device to the command that the reports show.
    #[must_use]
    pub fn device_words(self, device_words: Vec<OsString>) -> Self {
        Self {
            device_words,
            ..self
        }
    }

    /// Reports hold the log only if the program's logger passes each line through here. It then shows what is returned.
    pub fn log(level: Level, line: String) -> Option<String> {
        journal::enter(level, line)
    }

    /// Reads the scan as [`ReconOptions::load_with`] does, reconstructs it in the app that `open` gives, and writes the
    /// reports, the outputs and any files that the options name. `observer` takes the place of the app's own.
    pub fn reconstruct<C: DerefMut<Target = Context>>(
        &self,
        reading: LoadOptions,
        open: impl FnOnce() -> Result<C>,
        observer: impl FnMut(&Progress) -> ControlFlow<()> + Send + 'static,
    ) -> Result<(Data, Profile)> {
        let files = self.options.files(self.input);
        check(self.reports, &files.paths(), self.outputs, self.options)?;
        let redactor = self.redactor();
        let (done, journal) = journal::kept(|| self.work(reading, open, observer, &redactor));
        let (mut content, image, profile) = done?;
        content["report"]["warnings"] = json!(redactor.lines(journal.warnings()));
        content["report"]["log"] = json!(redactor.lines(journal.notes()));
        let access = image.desc().access();
        self.reports
            .iter()
            .map(|path| self.options.name_for(path, image.meta().stack))
            .try_for_each(|path| write(&path, &content, access))?;
        Ok((image, profile))
    }

    /// Does the work, and returns the page's content, whose `report` is the JSON report.
    fn work<C: DerefMut<Target = Context>>(
        &self,
        reading: LoadOptions,
        open: impl FnOnce() -> Result<C>,
        observer: impl FnMut(&Progress) -> ControlFlow<()> + Send + 'static,
        redactor: &Redactor,
    ) -> Result<(Value, Data, Profile)> {
        let mut stages = Stages::default();
        let scan = stages.time("Read", || self.options.load_with(self.input, reading))?;
        let kspace = array(&scan);
        let trajectory = scan
            .part(part::TRAJECTORY)
            .map(Data::try_clone)
            .transpose()?;
        let mut app = stages.time("Open the device", open)?;
        let convergence = Convergence::default();
        convergence.watch(&mut app, observer);
        app.start_profile()?;
        let outcome = self.image_with_maps(&mut app, scan);
        // Also after a failure, since the app may be used again.
        let profile = app.finish_profile();
        let (mut image, survey) = outcome?;
        let profile = profile?;
        let sampling = Sampling::new(&survey, trajectory.as_ref())?;
        app.finish()?;
        stages.add_profile(&profile);

        let maps = image.part(part::MAPS);
        let is_anonymized = self.options.is_set("anonymize");
        let shown = |volume| Volume::anonymized(volume, is_anonymized);
        let map_of = |name| {
            image
                .part(name)
                .map(|map| shown(Volume::image(name, map)).to_json(PATTERN_ELEMENTS))
        };
        let mut content = match self.has_page() {
            false => json!({}),
            true => json!({
                // The outputs may hold another part and type, so this goes by none of their names.
                "viewer": view::viewer(shown(Volume::image("Reconstruction", &image)), None, view::LIMIT),
                "maps": maps.map(|maps| {
                    shown(Volume::coil_maps(maps)).to_json(MAP_ELEMENTS * maps.shape().size(Axis::Coil))
                }),
                "snr": map_of(SNR),
                "gFactor": map_of(G_FACTOR),
                "residual": map_of(RESIDUAL),
                "pattern": shown(sampling.pattern()).to_json(PATTERN_ELEMENTS),
            }),
        };
        let maps = maps.map(array);
        let result = array(&image);
        for (name, flag) in [
            (part::MAPS, "save-maps"),
            (SNR, "save-snr"),
            (G_FACTOR, "save-g-factor"),
        ] {
            if self.options.get(flag)?.is_empty() {
                image.take_part(name);
            }
        }
        image.take_part(RESIDUAL);
        stages.time("Write", || {
            self.options.save(image.try_clone()?, self.outputs)
        })?;

        // A name is hidden as it was given, before it gets the number of its stack.
        let hidden = redactor.lines(self.outputs.iter().map(|path| path.display()));
        let named = |name: &String| self.options.name_for(name.as_ref(), image.meta().stack);
        let outputs = Vec::from_iter(hidden.iter().map(named));
        let folder = std::env::current_dir().ok().filter(|_| !is_anonymized);
        content["report"] = json!({
            "version": VERSION,
            "clarmor": env!("CARGO_PKG_VERSION"),
            "command": redactor.lines(self.command().iter().map(|word| word.display())),
            "directory": folder.map(|folder| folder.display().to_string()),
            "devices": Vec::from_iter(app.devices().map(device)),
            "input": redactor.text(self.input.display()),
            "outputs": outputs,
            "kspace": kspace,
            "sampling": sampling.facts()?,
            "maps": maps,
            "image": result,
            "convergence": convergence.facts(),
            "seconds": stages.seconds(),
            "stages": stages,
            "peak_memory": profile.peak_memory(),
        });
        Ok((content, image, profile))
    }

    /// Under `--anonymize`, each file goes by the name of its role.
    fn redactor(&self) -> Redactor {
        if !self.options.is_set("anonymize") {
            return Redactor::default();
        }
        let mut redactor = Redactor::of_scan(self.input, "scan", self.options);
        self.outputs
            .iter()
            .for_each(|path| redactor.hide_file(path, "image"));
        for (option, path) in self
            .options
            .given()
            .filter(|(option, _)| option.is_output())
        {
            redactor.hide_file(path.as_ref(), option.name());
        }
        for path in self.reports {
            redactor.hide(
                path.display(),
                if is_json(path) {
                    "report.json"
                } else {
                    "report.html"
                },
            );
        }
        redactor
    }

    /// The image with its coil maps, if the method has any, and the survey of the scan.
    fn image_with_maps(&self, cx: &mut Context, scan: Data) -> Result<(Data, Survey)> {
        let recon = self.options.recipe();
        let recon = recon
            .clone()
            .keep_maps(recon.uses_maps())
            .diagnose(self.has_page())
            .shading_from(&self.options.files(self.input));
        let access = scan.desc().access();
        let ((mut image, survey), _handles) = cx.scoped(|cx| {
            let scan = cx.add(scan);
            let (image, survey) = recon.reconstruct(cx, scan)?;
            Ok((cx.take(image)?, survey))
        })?;
        image.meta_mut().access = access;
        Ok((image, survey))
    }

    fn has_page(&self) -> bool {
        !self.reports.iter().all(|path| is_json(path))
    }

    fn command(&self) -> Vec<OsString> {
        // A path that starts with a dash would pass for a flag.
        let word = |path: &Path| match path.as_os_str().as_encoded_bytes().starts_with(b"-") {
            true => Path::new(".").join(path).into_os_string(),
            false => path.as_os_str().to_owned(),
        };
        let mut words = vec!["clarmor".into(), "recon".into(), word(self.input)];
        words.extend(
            self.outputs
                .iter()
                .flat_map(|path| ["-o".into(), word(path)]),
        );
        words.extend(self.options.words());
        words.extend(self.device_words.iter().cloned());
        words.extend(
            self.reports
                .iter()
                .flat_map(|path| ["--report".into(), word(path)]),
        );
        words
    }
}

/// Checks, before work starts, that the `reports` can be written and replace nothing else.
fn check(
    reports: &[PathBuf],
    inputs: &[impl AsRef<Path>],
    outputs: &[PathBuf],
    options: &ReconOptions,
) -> Result<()> {
    for report in reports {
        io::check_document(report, &["html", "htm", "json"], inputs)?;
        if outputs.contains(report) {
            return Err(Error::parameter(format!(
                "{} cannot be both the sidecar and the report",
                report.display()
            )));
        }
        if is_json(report) {
            io::check_json(report, "command", options.is_set("force"))?;
        }
    }
    Ok(())
}

/// Writes the page with this `content`, or its `report` as JSON.
fn write(path: &Path, content: &Value, access: Access) -> Result<()> {
    match is_json(path) {
        true => io::write_whole(
            path,
            format!("{:#}\n", content["report"]).as_bytes(),
            access,
        ),
        false => view::write(path, content, access),
    }
}

fn is_json(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("json"))
}

fn array(data: &Data) -> Value {
    let shape = data.shape().squeezed();
    json!({
        "axes": Vec::from_iter(shape.axes().map(|axis| axis.to_string())),
        "sizes": shape.sizes(),
        "voxel_size": data.meta().geometry.as_ref().map(|geometry| geometry.voxel_size()),
    })
}

fn device(device: &DeviceInfo) -> Value {
    json!({
        "name": device.name,
        "type": device.device_type,
        "platform": device.platform.name,
        "driver_version": device.driver_version,
    })
}
