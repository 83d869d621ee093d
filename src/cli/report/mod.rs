//! `clarmor recon --report`: a reconstruction that keeps an account of itself.

mod convergence;
mod sampling;
mod stages;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::globals::Globals;
use super::journal;
use crate::processes::mri::ReconOptions;
use crate::view::{self, Volume};
use crate::{Data, DeviceInfo, Result, io, part};
use convergence::Convergence;
use sampling::Sampling;
use stages::Stages;

/// Of the JSON. Fields may be added under one version, but none changes or goes.
const VERSION: u32 = 1;

/// The most elements of the coil maps, and of the sampling pattern, that a page holds.
const FIGURE_ELEMENTS: usize = 1 << 19;

pub(super) struct Reported<'a> {
    pub input: &'a Path,
    pub outputs: &'a [PathBuf],
    pub reports: &'a [PathBuf],
    pub options: &'a ReconOptions,
    pub globals: &'a Globals,
}

impl Reported<'_> {
    pub(super) fn run(&self) -> Result<()> {
        let files = self.options.files(self.input);
        for report in self.reports {
            io::check_document(report, &["html", "htm", "json"], &files.paths())?;
        }
        let (content, journal) = journal::kept(|| self.reconstruct());
        let mut content = content?;
        content["report"]["warnings"] = json!(journal.warnings());
        content["report"]["log"] = json!(journal.notes());
        self.reports.iter().try_for_each(|path| match is_json(path) {
            true => io::write_whole(path, format!("{:#}\n", content["report"]).as_bytes()),
            false => view::write(path, &content),
        })
    }

    /// Does the work, and returns the page's content, whose `report` is the JSON report.
    fn reconstruct(&self) -> Result<Value> {
        let (mut stages, convergence) = (Stages::default(), Convergence::default());
        let scan = stages.time("Read", || self.options.load(self.input))?;
        let (kspace, sampling) = (array(&scan), Sampling::of(&scan)?);
        let mut app = stages.time("Open the device", || self.globals.open_app())?;
        convergence.watch(&mut app);
        app.start_profile()?;
        let mut image = self.keeping_maps()?.reconstruct(&mut app, scan)?;
        let profile = app.finish_profile()?;
        app.finish()?;
        self.globals.show_profile(&profile)?;
        stages.add_profile(&profile);

        let maps = image.part(part::MAPS);
        let mut content = match self.reports.iter().all(|path| is_json(path)) {
            true => json!({}),
            false => json!({
                "viewer": view::viewer(Volume::image(self.outputs[0].display(), &image), None, view::LIMIT),
                "maps": maps.map(|maps| Volume::thumbnails("maps", maps).to_json(FIGURE_ELEMENTS)),
                "pattern": Volume::image("pattern", sampling.pattern()).to_json(FIGURE_ELEMENTS),
            }),
        };
        let (maps, result) = (maps.map(array), array(&image));
        if self.options.get("save-maps")?.is_empty() {
            image.take_part(part::MAPS);
        }
        stages.time("Write", || self.options.save(image, self.outputs))?;

        content["report"] = json!({
            "version": VERSION,
            "clarmor": env!("CARGO_PKG_VERSION"),
            "command": Vec::from_iter(self.command().iter().map(|word| word.display().to_string())),
            "directory": std::env::current_dir().ok().map(|folder| folder.display().to_string()),
            "devices": Vec::from_iter(app.devices().map(device)),
            "input": self.input.display().to_string(),
            "outputs": Vec::from_iter(self.outputs.iter().map(|path| path.display().to_string())),
            "kspace": kspace,
            "sampling": sampling.facts()?,
            "maps": maps,
            "image": result,
            "convergence": convergence.facts(),
            "seconds": stages.seconds(),
            "stages": stages,
            "peak_memory": profile.peak_memory(),
        });
        Ok(content)
    }

    /// Options under which the image comes with its coil maps, if the method has any.
    fn keeping_maps(&self) -> Result<ReconOptions> {
        let mut options = self.options.clone();
        if options.get("method")?.iter().all(|method| method != "rss") {
            options.set("save-maps", "unwritten.cfl")?;
        }
        Ok(options)
    }

    fn command(&self) -> Vec<OsString> {
        // A path that starts with a dash would pass for a flag.
        let word = |path: &Path| match path.as_os_str().as_encoded_bytes().starts_with(b"-") {
            true => Path::new(".").join(path).into_os_string(),
            false => path.as_os_str().to_owned(),
        };
        let mut words = vec!["clarmor".into(), "recon".into(), word(self.input)];
        words.extend(self.outputs.iter().flat_map(|path| ["-o".into(), word(path)]));
        words.extend(self.options.words());
        words.extend(self.globals.device_words());
        words.extend(self.reports.iter().flat_map(|path| ["--report".into(), word(path)]));
        words
    }
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"))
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
