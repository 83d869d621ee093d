//! From OpenCL C source to a checked launch.

mod arg;
mod bound;
mod build_log;
mod cache;
mod call;
mod check;
mod launch;
mod number;
mod program;
mod range;
mod source;
mod value;

pub use arg::{Arg, Operand};
pub use bound::BoundKernel;
pub(crate) use cache::DiskCache;
pub use call::Call;
pub use number::Number;
pub use program::Program;
pub(crate) use program::{Programs, program_key};
pub use range::{Range, round_up};
pub use source::Source;
pub use value::Value;
