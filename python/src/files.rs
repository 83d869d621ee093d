//! Loading and saving, and the options of `recon`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use clarmor::io::{ArrayForm, Expect, LoadOptions, SaveOptions};
use clarmor::processes::mri;
use clarmor::processes::mri::OpenScan;
use clarmor::registry::Registry;
use clarmor::{Error, ErrorKind, Result};
use pyo3::prelude::*;

use crate::call::{OrRaise, detached};
use crate::data::{pack, unpack};
use crate::penalty::Denoiser;
use crate::raw::Recording;

/// An array or a recording that stands in for the file of this name, and whether its axes are named or else in Fortran order.
pub type StandIn<'py> = (PathBuf, Bound<'py, PyAny>, bool, bool);

/// Reads a file with those of `options` that bear on reading.
#[pyfunction]
#[pyo3(signature = (path, is_kspace, options, arrays, philips_scale = false))]
pub fn load<'py>(
    py: Python<'py>,
    path: PathBuf,
    is_kspace: bool,
    options: &ReconOptions,
    arrays: Vec<StandIn<'py>>,
    philips_scale: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let expect = if is_kspace {
        Expect::KSpace
    } else {
        Expect::Image
    };
    let options = options
        .reading(arrays)?
        .expect(expect)
        .philips_scale(philips_scale);
    pack(py, detached(py, || options.load(path))?)
}

/// Writes files. The data keeps its type unless `part` says otherwise.
#[pyfunction]
pub fn save(
    py: Python<'_>,
    data: &Bound<'_, PyAny>,
    paths: Vec<PathBuf>,
    part: Option<&str>,
    switches: [bool; 3],
    series: (Option<String>, Option<i32>),
) -> PyResult<()> {
    let data = unpack(data)?;
    let [anonymize, force, plain_picture] = switches;
    let mut options = SaveOptions::new()
        .anonymize(anonymize)
        .force(force)
        .plain_picture(plain_picture);
    if let Some(part) = part {
        options = options.part(part.parse().or_raise()?);
    }
    let (description, number) = series;
    if let Some(description) = description {
        options = options.series_description(description);
    }
    if let Some(number) = number {
        options = options.series_number(number);
    }
    detached(py, || options.save_all(&data, &paths))
}

#[pyclass(frozen, module = "clarmor._native")]
pub struct ReconOptions(pub mri::ReconOptions);

impl ReconOptions {
    /// How files are read, with `arrays` in place of some.
    pub fn reading(&self, arrays: Vec<StandIn>) -> PyResult<LoadOptions> {
        arrays.into_iter().try_fold(
            self.0.load_options(),
            |options, (name, array, is_named, is_fortran)| {
                if let Ok(recording) = array.cast::<Recording>() {
                    return options.edited(name, recording.get().0.clone()).or_raise();
                }
                let form = match (is_named, is_fortran) {
                    (true, _) => ArrayForm::Named,
                    (false, true) => ArrayForm::ColumnMajor,
                    (false, false) => ArrayForm::RowMajor,
                };
                Ok(options.array(name, unpack(&array)?, form))
            },
        )
    }
}

#[pymethods]
impl ReconOptions {
    /// With a `denoiser`, `reg` can name that too.
    #[new]
    #[pyo3(signature = (values, denoiser = None))]
    fn new(values: Vec<(String, Vec<OsString>)>, denoiser: Option<Py<PyAny>>) -> PyResult<Self> {
        let provide = |registry: Registry, function| {
            registry.providing(mri::Regulariser::new(Denoiser(Arc::new(function))))
        };
        let mut options =
            mri::ReconOptions::for_registry(&denoiser.into_iter().fold(Registry::new(), provide));
        values
            .iter()
            .try_for_each(|(name, values)| options.set_all(name, values).map(drop))
            .or_raise()?;
        Ok(Self(options))
    }

    /// The name of each option, and whether it names a file to read, or one to write.
    #[staticmethod]
    fn all() -> Vec<(&'static str, bool, bool)> {
        let all = mri::ReconOptions::all().iter();
        all.map(|option| (option.name(), option.is_input(), option.is_output()))
            .collect()
    }

    fn check_outputs(&self, py: Python<'_>, input: PathBuf, outputs: Vec<PathBuf>) -> PyResult<()> {
        detached(py, || self.0.check_outputs(input, &outputs))
    }

    fn save(&self, py: Python<'_>, image: &Bound<'_, PyAny>, paths: Vec<PathBuf>) -> PyResult<()> {
        let image = unpack(image)?;
        detached(py, || self.0.save(image, &paths))
    }
}

/// A scan that has been read for one reconstruction. Reading needs no app, so other threads can use that meanwhile.
#[pyclass(frozen, module = "clarmor._native")]
pub struct Scan(Mutex<Option<OpenScan>>);

#[pymethods]
impl Scan {
    #[new]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        options: &ReconOptions,
        arrays: Vec<StandIn<'_>>,
    ) -> PyResult<Self> {
        let reading = options.reading(arrays)?;
        detached(py, || options.0.open_with(path, reading)).map(|scan| Self(Mutex::new(Some(scan))))
    }
}

impl Scan {
    pub fn take(&self) -> Result<OpenScan> {
        let scan = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        scan.ok_or_else(|| Error::new(ErrorKind::Handle, "the scan has been reconstructed already"))
    }
}
