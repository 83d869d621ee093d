//! What the commands `info`, `phantom`, `compare` and `view` do, with no terminal.

use std::ffi::OsString;

use clarmor::Comparison;
use pyo3::prelude::*;

use crate::call::{OrRaise, detached};
use crate::data::unpack;

/// What `info` or `phantom` prints.
#[pyfunction]
pub fn answer(py: Python<'_>, words: Vec<OsString>) -> PyResult<String> {
    detached(py, || clarmor::cli::answer(words))
}

/// The score, the scale, the NRMSE, the PSNR and the largest error; the SSIM; and whether they are of magnitudes.
#[pyfunction]
pub fn compare(
    py: Python<'_>,
    image: &Bound<'_, PyAny>,
    reference: &Bound<'_, PyAny>,
    part: Option<&str>,
) -> PyResult<([f64; 5], Option<f64>, bool)> {
    let (image, reference, part) = (
        unpack(image)?,
        unpack(reference)?,
        part.map(str::parse).transpose().or_raise()?,
    );
    let found = detached(py, || Comparison::of_part(&image, &reference, part))?;
    Ok((
        [
            found.score,
            found.scale,
            found.nrmse,
            found.psnr,
            found.largest_error,
        ],
        found.ssim,
        found.magnitudes,
    ))
}

/// The viewer's page for one array or two.
#[pyfunction]
pub fn page(
    py: Python<'_>,
    first: &Bound<'_, PyAny>,
    second: Option<&Bound<'_, PyAny>>,
) -> PyResult<String> {
    let (first, second) = (unpack(first)?, second.map(unpack).transpose()?);
    detached(py, || {
        Ok(clarmor::view::page(
            ("image", &first),
            second.as_ref().map(|data| ("other", data)),
        ))
    })
}
