//! The process library. It uses only the framework's public API, so whatever it does, a user's crate can.

pub mod array;
pub mod fit;
pub mod fourier;
pub mod imaging;
pub mod motion;
pub mod mri;
mod routine;
pub mod solve;

pub use routine::Routine;

use clarmor::registry::Registry;

/// Every built-in process, by name.
pub fn registry() -> Registry {
    let folders: &[fn(Registry) -> Registry] = &[
        // One line for each folder.
        fourier::register,
        array::register,
        imaging::register,
        fit::register,
        motion::register,
        mri::register,
    ];
    folders
        .iter()
        .fold(Registry::new(), |registry, register| register(registry))
        .stable()
}
