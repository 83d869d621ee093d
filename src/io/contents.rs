//! What a file is, short of its values.

use std::path::Path;

use super::format::{Format, Input};
use super::numpy::npz;
use super::{Variable, dicom, foreign, hdf5, mat};
use crate::Result;

/// Whether `output` names MRD, which holds either raw data or images.
pub(crate) fn names_mrd(output: &Path) -> bool {
    Format::of_output(output).is_ok_and(|format| format == Format::Mrd)
}

/// A file's format, and what a colon after its name could pick if it has none.
pub(crate) struct Contents {
    pub format: String,
    pub variables: Vec<Variable>,
    pub series: Vec<dicom::Listed>,
}

impl Contents {
    pub(crate) fn of(name: &Path) -> Result<Self> {
        foreign::refuse(name)?;
        let Input { path, format, variable } = Input::find(name)?;
        let series = match format {
            Format::Dicom if variable.is_none() => dicom::choices(&path)?,
            _ => Vec::new(),
        };
        let variables = match format {
            _ if variable.is_some() => Vec::new(),
            Format::Mrd if let Some(variables) = hdf5::list(&path)? => {
                return Ok(Self { format: "HDF5".into(), variables, series });
            }
            Format::Mat => mat::list(&path)?,
            Format::Npz => npz::list(&path)?,
            _ => Vec::new(),
        };
        let format = match format {
            Format::Binary => "raw binary".into(),
            Format::Twix => "Siemens twix".into(),
            Format::Mat => "MATLAB".into(),
            Format::Npy | Format::Npz => "NumPy".into(),
            Format::Nifti | Format::NiftiPair => "NIfTI".into(),
            Format::Picture(format) => format!("{format:?}").to_uppercase(),
            other => format!("{other:?}").to_uppercase(),
        };
        Ok(Self { format, variables, series })
    }
}
