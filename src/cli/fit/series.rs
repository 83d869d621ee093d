//! The measurements of a fit, from one file or from several, with what their headers and BIDS sidecars state.

use std::path::{Path, PathBuf};

use crate::io::{LoadOptions, holds_readouts};
use crate::processes::fit::SignalModel;
use crate::processes::mri::ReconOptions;
use crate::{Access, Axis, ClApp, Data, Error, Geometry, Result};

/// Files whose voxels lie further apart than so many millimetres are not of one series.
const SAME_PLACE: f64 = 0.1;

pub(super) struct Series {
    pub data: Data,
    /// The axis that counts the files, if there are several.
    pub axis: Option<Axis>,
    /// For each measurement, or none if a file does not state its own.
    pub values: Vec<f64>,
}

impl Series {
    pub(super) fn read(
        app: &mut ClApp,
        options: &LoadOptions,
        paths: &[PathBuf],
        model: &SignalModel,
    ) -> Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            let data = image(app, options, path)?;
            let values = model.stated_by(data.meta());
            files.push(Self {
                data,
                axis: None,
                values,
            });
        }
        if files.len() == 1 {
            Ok(files.swap_remove(0))
        } else {
            stacked(files, paths)
        }
    }
}

/// A raw file is reconstructed with no flags.
fn image(app: &mut ClApp, options: &LoadOptions, path: &Path) -> Result<Data> {
    if holds_readouts(path)? {
        let recon = ReconOptions::new();
        return recon.reconstruct(app, recon.open_with(path, options.clone())?);
    }
    options.load(path)
}

/// The files as the measurements of one array.
fn stacked(files: Vec<Series>, paths: &[PathBuf]) -> Result<Series> {
    let first = &files[0].data;
    let corners = |geometry: &Geometry| {
        [[0.0; 3], first.shape().space().map(|size| size as f64)]
            .map(|voxel| geometry.position(voxel))
    };
    for (Series { data, .. }, path) in files.iter().zip(paths) {
        let [own, other] = [data, first].map(|data| {
            data.meta()
                .geometry
                .as_ref()
                .filter(|geometry| geometry.is_oriented())
                .map(corners)
        });
        let is_elsewhere = own.zip(other).is_some_and(|(own, other)| {
            own.as_flattened()
                .iter()
                .zip(other.as_flattened())
                .any(|(one, other)| (one - other).abs() > SAME_PLACE)
        });
        let (path, first_path) = (path.display(), paths[0].display());
        if data.shape() != first.shape()
            || data.element().is_complex() != first.element().is_complex()
        {
            return Err(Error::shape(format!(
                "{path} holds {}, but {first_path} holds {}",
                data.desc(),
                first.desc()
            )));
        } else if is_elsewhere {
            return Err(Error::data(format!(
                "the voxels of {path} do not lie where those of {first_path} do; resample one to the other"
            )));
        }
    }

    let axis = [Axis::Echo, Axis::Set]
        .into_iter()
        .chain((0..=u8::MAX).map(Axis::Other))
        .find(|&axis| first.shape().position(axis).is_none());
    let axis = axis.expect("an array has fewer axes");
    let shape = crate::Shape::new(
        [(axis, files.len())]
            .iter()
            .chain(first.shape().dims())
            .copied(),
    )?;
    let element = if first.element().is_complex() {
        crate::ElementType::Complex64
    } else {
        crate::ElementType::F32
    };
    let mut meta = first.meta().clone();
    meta.access = Access::from_iter(files.iter().map(|file| file.data.desc().access()));
    let mut data = Data::zeros(shape, element)?.with_meta(meta);
    let values = Option::from_iter(
        files
            .iter()
            .map(|file| (file.values.len() == 1).then(|| file.values[0])),
    )
    .unwrap_or_default();
    let length = data.bytes().len() / files.len();
    for (target, file) in data.bytes_mut().chunks_mut(length).zip(files) {
        target.copy_from_slice(file.data.converted_to(element)?.bytes());
    }
    Ok(Series {
        data,
        axis: Some(axis),
        values,
    })
}
