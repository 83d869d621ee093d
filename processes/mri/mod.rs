//! Magnetic resonance imaging: from raw k-space to coil maps and images.
//!
//! A reconstruction has three steps. A [`Survey`] says what was measured. [`Recon::plan`] turns that and the settings
//! into a [`ReconPlan`], with no device. The plan's [stages](Stage) then run in a row.
//!
//! | Folder | Job |
//! |---|---|
//! | `survey` | What was measured, and how noisy it is |
//! | `prepare` | Oversampling, whitening, compression; a trajectory's unit, delays, frames and weights |
//! | `calibrate` | Coil maps, and their check against the data |
//! | `encoding`, `prior` | The two halves of the model: how an image becomes k-space, and what it looks like |
//! | `methods` | Root sum of squares, coil combination, GRAPPA, partial Fourier, SENSE |
//! | `finish` | Averages, the image's grid, map sets, windows, ringing, shading |
//! | `recon` | The settings, the option table, the plan and its stages |

mod calibrate;
mod dense;
pub mod encoding;
mod finish;
mod groups;
mod kspace;
mod lines;
mod methods;
mod pattern;
mod phantom;
mod piece;
mod piecewise;
mod placed;
mod prepare;
mod prior;
mod recon;
mod shots;
mod stack;
mod survey;
pub mod terms;

pub use calibrate::early::EarlyMaps;
pub use calibrate::espirit::Espirit;
pub use calibrate::nlinv::ImageAndCoils;
pub use calibrate::{Calibrator, Estimator};
pub use encoding::{CartesianEncoding, Encoding, NonCartesianEncoding};
pub use finish::image_grid::ToImageGrid;
pub use finish::map_sets::JoinMapSets;
pub use finish::merge_averages::MergeAverages;
pub use finish::ringing::RemoveRinging;
pub use finish::shading::CorrectShading;
pub use finish::window::{Window, WindowShape};
pub use methods::combine::CombineCoils;
pub use methods::grappa::Grappa;
pub use methods::partial_fourier::PartialFourier;
pub use methods::sense::Sense;
pub use phantom::Phantom;
pub use phantom::mask::Mask;
pub use prepare::compress::{COMPRESSION, CompressCoils};
pub use prepare::units::{TrajectorySettings, TrajectoryUnit};
pub use prepare::{Prepare, UnwhitenedMaps, WHITENER};
pub use prior::{Prior, Regulariser};
pub(super) use recon::register;
pub use recon::{
    G_FACTOR, Method, OpenScan, Purpose, RESIDUAL, Recon, ReconOption, ReconOptions, ReconPlan,
    SNR, ScanFiles, Stage,
};
pub use survey::{Coverage, Sampling, Survey, Surveyed};

/// What a recipe adds to its peak for twiddles, tables and scalars.
const TABLE_BYTES: usize = 256 << 10;
pub(crate) use recon::REPLICATING;
