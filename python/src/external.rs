//! Memory that CUDA has allocated, as the way by which tensors reach an app.

use std::os::fd::{BorrowedFd, RawFd};

use clarmor::prelude::*;
use clarmor::raw;
use pyo3::prelude::*;

use crate::app::{App, Resident};
use crate::data::{Dims, shape};
use crate::process::Process;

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
        self.finishing(py, app, &dims, Resident::of)
    }

    /// Replaces that array by what a process makes of it.
    fn run(&self, py: Python<'_>, app: &App, dims: Dims, process: &Process) -> PyResult<()> {
        self.finishing(py, app, &dims, |cx, input| {
            let result = process.run(cx, &[input])?[0];
            self.0.copy_from(cx, result).map(drop)
        })
    }
}

impl ExternalMemory {
    /// Does `work` on a copy of the array. Even if that fails, the app has finished with the memory afterwards.
    fn finishing<T: Send>(
        &self,
        py: Python<'_>,
        app: &App,
        dims: &Dims,
        work: impl FnOnce(&mut Context, DataHandle) -> Result<T> + Send,
    ) -> PyResult<T> {
        app.with(py, None, |cx| {
            let data = cx.alloc(&Desc::new(shape(dims)?, ElementType::Complex64))?;
            let result = self.0.copy_into(cx, data).and_then(|_| work(cx, data));
            cx.finish().and(result)
        })
    }
}
