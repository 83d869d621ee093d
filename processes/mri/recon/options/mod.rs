//! The one table of options, from which the command line, Python, presets, batches and the step `recon` take theirs.

mod option;
mod parameter;
mod saving;
mod stacks;
mod table;
mod values;

pub use option::{Purpose, ReconOption};
pub use values::ReconOptions;
