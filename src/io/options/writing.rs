//! How to write a file.

use std::str::FromStr;

use crate::{Error, Result};

/// What an image file holds of complex values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ComplexPart {
    /// The absolute value, as `f32`.
    Magnitude,
    /// The angle in radians, from -π to π, as `f32`.
    Phase,
    /// Both, as complex64.
    Complex,
}

impl FromStr for ComplexPart {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "magnitude" => Ok(Self::Magnitude),
            "phase" => Ok(Self::Phase),
            "complex" => Ok(Self::Complex),
            _ => Err(Error::parameter(format!(
                "there is no part `{text}`; use magnitude, phase or complex"
            ))),
        }
    }
}

/// How to write a file.
///
/// An output replaces an image, or its own earlier result. A MATLAB file or a NumPy archive keeps its other variables,
/// and whatever else would be lost is an error. No file gets wider permissions than the data [came with](crate::Access).
#[derive(Clone, Debug, Default)]
pub struct SaveOptions {
    pub(crate) part: Option<ComplexPart>,
    pub(crate) compress: bool,
    pub(crate) nifti2: bool,
    pub(crate) anonymize: bool,
    pub(crate) images: bool,
    pub(crate) force: bool,
    pub(crate) plain_picture: bool,
    pub(crate) series_description: Option<String>,
    pub(crate) series_number: Option<i32>,
}

impl SaveOptions {
    /// Options that keep type and sign, as far as the format can.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses what a NIfTI or DICOM output holds and a picture shows. Array formats always get the values as they are.
    #[must_use]
    pub fn part(self, part: ComplexPart) -> Self {
        Self {
            part: Some(part),
            ..self
        }
    }

    /// Deflates MATLAB files, which makes them v7, and NumPy archives.
    #[must_use]
    pub fn compress(self, compress: bool) -> Self {
        Self { compress, ..self }
    }

    /// Writes NIfTI-2 even where NIfTI-1 would do. Its geometry is in double precision.
    #[must_use]
    pub fn nifti2(self, nifti2: bool) -> Self {
        Self { nifti2, ..self }
    }

    /// Whether DICOM, MRD and sidecars get only the [anonymized](crate::Study::anonymized) study. No other format
    /// holds any of it.
    #[must_use]
    pub fn anonymize(self, anonymize: bool) -> Self {
        Self { anonymize, ..self }
    }

    /// Names a DICOM series, even an anonymized one. By default it has its input's description, or else its protocol's name.
    #[must_use]
    pub fn series_description(self, description: impl Into<String>) -> Self {
        Self {
            series_description: Some(description.into()),
            ..self
        }
    }

    /// Numbers a DICOM series. By default it has its input's number, or else 1. A series of phases gets the next.
    #[must_use]
    pub fn series_number(self, number: i32) -> Self {
        Self {
            series_number: Some(number),
            ..self
        }
    }

    /// Says that the data is no k-space, so that it replaces none, and MRD holds it as images even if it is complex
    /// and has coils.
    #[must_use]
    pub fn images(self, images: bool) -> Self {
        Self { images, ..self }
    }

    /// Whether a picture has one pixel for each voxel, and nothing else. Otherwise a medical image is enlarged, and gets
    /// the letters of its orientation, and a map its colours and scale.
    #[must_use]
    pub fn plain_picture(self, plain_picture: bool) -> Self {
        Self {
            plain_picture,
            ..self
        }
    }

    /// Also replaces what would be lost, such as another scan. Even so, an image never replaces raw data.
    #[must_use]
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }
}
