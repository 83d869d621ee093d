//! Filters for pictures and volumes.
//!
//! A volume spans x, y, and z or else slice; each index of any other axis is filtered by itself. Lengths are in
//! voxels, and lists go in the order x, y, z. Integers give float32, except where a filter only selects values.
//!
//! ```
//! use clarmor::prelude::*;
//! use clarmor::processes::imaging::{Gaussian, Median};
//!
//! let mut app = ClApp::new(PlatformTraits::any(), DeviceTraits::fastest())?;
//! let line = app.add(Data::from_array([Axis::X], &[7u8, 7, 255, 7, 7])?);
//! let smooth = app.run(&mut Median::new(1).then(Gaussian::new(2.0)), line)?;
//! assert!(app.read::<f32>(smooth)?.iter().all(|value| (value - 7.0).abs() < 1e-5));
//! # Ok::<(), Error>(())
//! ```

mod correlate;
mod gaussian;
mod median;
mod non_local_means;
mod registry;
mod resample;
mod target;
mod threshold;
mod total_variation;
mod volumes;

pub use gaussian::{Gaussian, GradientMagnitude};
pub use median::Median;
pub use non_local_means::NonLocalMeans;
pub(super) use registry::{per_axis, register};
pub use resample::{Interpolation, Resample};
pub use threshold::Threshold;
pub use total_variation::TvDenoise;
