//! Memory that CUDA has allocated, as the way by which tensors reach an app.

use std::os::fd::{BorrowedFd, RawFd};

use clarmor::prelude::*;
use clarmor::raw;
use pyo3::prelude::*;

use crate::app::{App, Resident};
use crate::data::{Dims, shape};

#[pyclass(frozen, module = "clarmor._native")]
pub struct ExternalMemory(raw::ExternalMemory);

#[pymethods]
impl ExternalMemory {
    /// The caller closes its `file` afterwards.
    #[new]
    fn new(py: Python<'_>, app: &App, file: RawFd, bytes: usize) -> PyResult<Self> {
        // SAFETY: the package passes a descriptor that it holds open during this call.
        let file = unsafe { BorrowedFd::borrow_raw(file) }.try_clone_to_owned()?;
        app.with(py, None, |cx| raw::ExternalMemory::import(cx, file, bytes))
            .map(Self)
    }

    /// A copy of the complex array of this shape with which the memory starts.
    fn read(&self, py: Python<'_>, app: &App, dims: Dims) -> PyResult<Resident> {
        app.with(py, None, |cx| {
            let data = cx.alloc(&Desc::new(shape(&dims)?, ElementType::Complex64))?;
            self.0.copy_into(cx, data)?;
            Resident::of(cx, data)
        })
    }

    fn write(&self, py: Python<'_>, app: &App, data: &Resident) -> PyResult<()> {
        app.with(py, None, |cx| self.0.copy_from(cx, data.handle))
    }
}
