//! K-space that is sampled along a trajectory.

mod encoding;

pub use encoding::NonCartesianEncoding;
