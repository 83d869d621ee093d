//! `clarmor._native`: the library, as plainly as Python can reach it. `clarmor/_native.pyi` has the types.
//!
//! Defaults, conversions and locking are the Python package's job. Whatever takes time runs detached from the
//! interpreter, through [`call::detached`].

// `cargo test --workspace --lib` would otherwise need Python's library to link a harness with no tests.
#![cfg(not(test))]

mod app;
mod batch;
mod call;
mod commands;
mod data;
#[cfg(unix)]
mod external;
mod files;
mod maps;
mod meta;
mod operator;
mod penalty;
mod process;
mod raw;
mod registry;
mod steps;

use std::ffi::OsString;
use std::process::ExitCode;

use pyo3::prelude::*;

/// Runs the command line, and returns its exit status. The first argument is the program's name.
#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    let status = py.detach(|| clarmor::cli::main_with(arguments, clarmor::processes::registry()));
    (0..=u8::MAX)
        .find(|&number| ExitCode::from(number) == status)
        .unwrap_or(1)
}

#[pymodule]
#[pyo3(name = "_native")]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(app::devices, module)?)?;
    module.add_function(wrap_pyfunction!(data::standard_order, module)?)?;
    module.add_function(wrap_pyfunction!(files::load, module)?)?;
    module.add_function(wrap_pyfunction!(files::save, module)?)?;
    module.add_function(wrap_pyfunction!(commands::answer, module)?)?;
    module.add_function(wrap_pyfunction!(commands::compare, module)?)?;
    module.add_function(wrap_pyfunction!(commands::page, module)?)?;
    module.add_class::<raw::Recording>()?;
    module.add_class::<app::App>()?;
    module.add_class::<app::Resident>()?;
    module.add_class::<batch::Batch>()?;
    #[cfg(unix)]
    module.add_class::<external::ExternalMemory>()?;
    module.add_class::<files::ReconOptions>()?;
    module.add_class::<files::Scan>()?;
    module.add_class::<meta::Meta>()?;
    module.add_class::<operator::Operator>()?;
    module.add_class::<penalty::Penalty>()?;
    module.add_class::<process::Process>()?;
    module.add_class::<registry::Registry>()
}
