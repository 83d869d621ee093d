//! The files of one scan.

use std::path::{Path, PathBuf};

use clarmor::io::{Expect, LoadOptions, Opened};
use clarmor::prelude::*;
use clarmor::{ErrorKind, Selection};

use crate::processes::mri::encoding::WEIGHTS;
use crate::processes::mri::prepare::undersampling::undersample;
use crate::processes::mri::{stack, terms};

/// K-space and the files that go with it, read into the one group that [`Recon`](super::Recon) takes.
#[derive(Clone, Debug)]
#[must_use]
pub struct ScanFiles {
    kspace: PathBuf,
    maps: Option<PathBuf>,
    trajectory: Option<PathBuf>,
    weights: Option<PathBuf>,
    noise: Option<PathBuf>,
    basis: Option<PathBuf>,
    field_map: Option<PathBuf>,
    undersampling: Option<PathBuf>,
    options: LoadOptions,
}

impl ScanFiles {
    /// A raw file, or an array of k-space.
    pub fn new(kspace: impl Into<PathBuf>) -> Self {
        Self {
            kspace: kspace.into(),
            maps: None,
            trajectory: None,
            weights: None,
            noise: None,
            basis: None,
            field_map: None,
            undersampling: None,
            options: LoadOptions::new(),
        }
    }

    /// Coil maps in the scan's own coils, to use instead of estimated ones.
    pub fn maps(self, path: impl Into<PathBuf>) -> Self {
        Self {
            maps: Some(path.into()),
            ..self
        }
    }

    /// The trajectory of non-Cartesian k-space.
    pub fn trajectory(self, path: impl Into<PathBuf>) -> Self {
        Self {
            trajectory: Some(path.into()),
            ..self
        }
    }

    /// Density weights for non-Cartesian k-space.
    pub fn weights(self, path: impl Into<PathBuf>) -> Self {
        Self {
            weights: Some(path.into()),
            ..self
        }
    }

    /// A noise scan of the same coils, to use instead of the scan's own: a raw file, or an array of coils and samples.
    pub fn noise(self, path: impl Into<PathBuf>) -> Self {
        Self {
            noise: Some(path.into()),
            ..self
        }
    }

    /// A temporal basis: a matrix of a few curves along the echoes or frames, either way round.
    pub fn basis(self, path: impl Into<PathBuf>) -> Self {
        Self {
            basis: Some(path.into()),
            ..self
        }
    }

    /// A field map in Hz, whose off-resonance is corrected.
    pub fn field_map(self, path: impl Into<PathBuf>) -> Self {
        Self {
            field_map: Some(path.into()),
            ..self
        }
    }

    /// A [mask](crate::processes::mri::Mask) of the samples to keep, as if no others had been measured.
    pub fn undersample(self, path: impl Into<PathBuf>) -> Self {
        Self {
            undersampling: Some(path.into()),
            ..self
        }
    }

    /// The body-coil reference of a raw file. One that cannot be read is done without.
    pub(super) fn shading_scans(&self) -> Option<[Data; 2]> {
        let warn = |error: &Error| {
            log::warn!(
                "the shading is estimated from the image, as the body-coil reference is of no use: {error}"
            )
        };
        self.options
            .load_shading_scans(&self.kspace)
            .inspect_err(warn)
            .ok()
            .flatten()
    }

    /// How to read the k-space: its axes, its layout and its Fourier sign.
    pub fn options(self, options: LoadOptions) -> Self {
        Self { options, ..self }
    }

    /// All files that [`load`](Self::load) reads.
    pub fn paths(&self) -> Vec<&Path> {
        let companions = [
            &self.maps,
            &self.trajectory,
            &self.weights,
            &self.noise,
            &self.basis,
            &self.field_map,
            &self.undersampling,
        ]
        .into_iter()
        .flatten();
        [&self.kspace]
            .into_iter()
            .chain(companions)
            .map(PathBuf::as_path)
            .chain(self.options.files())
            .collect()
    }

    /// Reads the files.
    pub fn load(&self) -> Result<Data> {
        let expect = if self.trajectory.is_some() {
            Expect::NonCartesianKSpace
        } else {
            Expect::KSpace
        };
        let options = self.options.clone().expect(expect);
        let selection = options.selection().clone();
        match self.complete(options.load(&self.kspace)?) {
            // The other files may go with the whole scan, and are then cut along with it.
            Err(misfit) if misfit.kind() == ErrorKind::Shape && !selection.is_all() => {
                let whole = options.select(Selection::all()).load(&self.kspace)?;
                self.complete(whole)?.selected(&selection)
            }
            other => other,
        }
    }

    /// Opens the k-space, unless the scan can only be [loaded](Self::load) as a whole.
    pub(super) fn open(&self) -> Result<Option<Opened>> {
        let goes_with_all = [
            &self.maps,
            &self.trajectory,
            &self.weights,
            &self.basis,
            &self.field_map,
            &self.undersampling,
        ]
        .iter()
        .any(|path| path.is_some());
        if goes_with_all || self.options.allows_incomplete() {
            return Ok(None);
        }
        self.options
            .clone()
            .expect(Expect::KSpace)
            .open(&self.kspace)
            .map(Some)
    }

    /// Checks k-space that has been read from its file, and adds what the others hold.
    pub(super) fn complete(&self, scan: Data) -> Result<Data> {
        if !scan.element().is_complex() {
            let message = format!(
                "{} holds {}, but k-space is complex; is it an image already? \
                 If real and imaginary parts alternate along an axis, name it with --complex-pairs",
                self.kspace.display(),
                scan.desc()
            );
            return Err(Error::shape(message));
        }
        self.accompany(scan)
    }

    /// Adds what the other files hold to k-space that has been read.
    pub(super) fn accompany(&self, mut scan: Data) -> Result<Data> {
        let read = |path, expect| self.options.clone().expect(expect).load(path);
        let shape = scan.shape().clone();
        if let Some(path) = &self.maps {
            let maps = read(path, Expect::CoilMaps(shape.clone()))?;
            if !maps.element().is_complex() {
                log::warn!(
                    "the coil maps in {} are real; if they have lost their phase, the image will be wrong",
                    path.display()
                );
            }
            scan = scan.with_part(part::MAPS, maps.converted::<Complex32>()?);
        }
        if let Some(path) = &self.trajectory {
            scan = stack::with_trajectory(scan, |shape| read(path, Expect::Trajectory(shape)))?;
        }
        if let Some(path) = &self.noise {
            let noise = read(path, Expect::Noise(shape.clone()))?;
            scan = with_noise(scan, noise).map_err(|error| error.within(path.display()))?;
        }
        if let Some(path) = &self.weights {
            scan = scan.with_part(WEIGHTS, read(path, Expect::Weights(shape))?);
        }
        if let Some(path) = &self.basis {
            let basis = terms::name_basis(self.options.for_images().load(path)?, scan.shape());
            scan = scan.with_part(
                terms::BASIS,
                basis.map_err(|error| error.within(path.display()))?,
            );
        }
        if let Some(path) = &self.field_map {
            scan = scan.with_part(terms::FIELD_MAP, self.options.for_images().load(path)?);
        }
        let scan = scan.converted::<Complex32>()?;
        match &self.undersampling {
            Some(path) => undersample(scan, self.options.for_images().load(path)?)
                .map_err(|error| error.within(path.display())),
            None => Ok(scan),
        }
    }
}

/// An array states no dwell time, so it is taken to have that of the scan.
fn with_noise(mut scan: Data, noise: Data) -> Result<Data> {
    if !noise.element().is_complex() {
        return Err(Error::shape(format!(
            "a noise scan is complex, but this is {}",
            noise.desc()
        )));
    }
    let dwell_time = noise
        .meta()
        .acquisition
        .as_ref()
        .and_then(|acquisition| acquisition.noise_dwell_time);
    if let Some(acquisition) = &mut scan.meta_mut().acquisition {
        acquisition.noise_dwell_time = dwell_time;
    }
    let coils = noise.shape().size(Axis::Coil);
    let shape = Shape::new([
        (Axis::Coil, coils),
        (Axis::Sample, noise.shape().count() / coils),
    ])?;
    Ok(scan.with_part(
        part::NOISE,
        noise.reshaped(shape)?.converted::<Complex32>()?,
    ))
}
