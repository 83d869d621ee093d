//! Reading a file of any format.

use std::path::Path;
use std::time::Instant;

use super::formats::input::{Input, Opened};
use super::formats::table::Format;
use super::raw::Recording;
use super::{Expect, LoadOptions};
use crate::{Data, Result, part};

/// Reads a file with the default [`LoadOptions`].
pub fn load(path: impl AsRef<Path>) -> Result<Data> {
    LoadOptions::new().load(path)
}

impl LoadOptions {
    /// Reads `path`, or the variable or DICOM series that `FILE.mat:NAME` or `FOLDER:NUMBER` picks.
    ///
    /// The result is in the standard layout (see [`Axis`](crate::Axis)).
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Data> {
        // Only k-space has a layout.
        if self.expect == Expect::Image && self.moves_kspace() {
            return self.clone().expect(Expect::KSpace).load(path);
        }
        if let Some(held) = self.held.iter().find(|held| held.name == path.as_ref()) {
            return self.selected(held.read(self)?);
        }
        let start = Instant::now();
        let mut data = match Input::find(path.as_ref())?.open(self)? {
            Opened::Raw(assembly) => assembly.read_all()?,
            Opened::Array(data) => self.selected(data)?,
        };
        data.meta_mut().access = super::access_of(path.as_ref());
        log::debug!(
            "read {} in {:.4} s",
            path.as_ref().display(),
            start.elapsed().as_secs_f64()
        );
        Ok(data)
    }

    /// Like [`load`](Self::load), but the samples of a raw file stay on disk.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Opened> {
        let path = path.as_ref();
        if !self.expect.is_kspace() || self.held.iter().any(|held| held.name == path) {
            return self.load(path).map(Opened::Array);
        }
        let mut opened = match Input::find(path)?.open(self)? {
            Opened::Array(data) => Opened::Array(self.selected(data)?),
            raw => raw,
        };
        let meta = match &mut opened {
            Opened::Raw(assembly) => assembly.meta_mut(),
            Opened::Array(data) => data.meta_mut(),
        };
        meta.access = super::access_of(path);
        Ok(opened)
    }

    /// The k-space of the surface coils and of the body coil, if the raw file `path` has a scan that measures its shading.
    pub fn load_shading_scans(&self, path: impl AsRef<Path>) -> Result<Option<[Data; 2]>> {
        if self.held.iter().any(|held| held.name == path.as_ref()) {
            return Ok(None);
        }
        let input = Input::find(path.as_ref())?;
        let Format::Raw(raw) = input.format else {
            return Ok(None);
        };
        let Some([surface, body]) = raw
            .open_shading_scan(&input.path, input.variable.as_deref())?
            .and_then(Recording::split_by_coils)
        else {
            return Ok(None);
        };
        let options = Self::new()
            .expect(Expect::KSpace)
            .fourier_sign(self.fourier_sign);
        Ok(Some([
            surface.assemble(&input.path, &options)?,
            body.assemble(&input.path, &options)?,
        ]))
    }

    fn selected(&self, data: Data) -> Result<Data> {
        if self.expect.is_companion() {
            return Ok(data);
        }
        if data.meta().stack.is_none()
            && let Some(number) = self.stack
        {
            super::raw::pick_stack(number, &[], false)?;
        }
        if self.expect.is_kspace() || data.part(part::MASK).is_some() {
            self.selection.require_whole_kspace()?;
        }
        self.calibrated(data.selected(&self.selection)?)
    }

    /// An array of k-space with the calibration scan that the options name, which is read as it was.
    fn calibrated(&self, kspace: Data) -> Result<Data> {
        let Some(path) = &self.calibration else {
            return Ok(kspace);
        };
        let mut options = Self {
            calibration: None,
            ..self.clone()
        }
        .expect(Expect::KSpace);
        let calibration = options.load(path).or_else(|error| {
            // That of a multi-band scan has slices where the scan may have none.
            options
                .axes
                .as_mut()
                .ok_or(error)?
                .insert(0, crate::Axis::Slice);
            options.load(path)
        })?;
        Ok(kspace.with_part(
            part::CALIBRATION,
            calibration.converted::<crate::num_complex::Complex32>()?,
        ))
    }
}
