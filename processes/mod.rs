//! The process library. It uses only the framework's public API, so whatever it does, a user's crate can.

pub mod mri;
