//! Raw data, whatever its source.
//!
//! A [`RawFormat`] opens a file as a [`Recording`]: a [`Header`] and [`Readout`]s whose samples stay on disk. All else is
//! the same for every format. Readouts are sorted, checked and merged, echo trains are corrected, and the result is k-space with
//! its geometry, which an [`Assembly`] reads whole or in pieces. `examples/rust-plugin` adds a format.

mod assembler;
mod assembly;
mod bands;
mod cartesian;
mod centre;
mod filter;
mod flagged;
mod format;
mod frames;
mod gather;
mod grid;
mod header;
mod merging;
mod noise;
mod partitions;
mod places;
mod readout;
mod recording;
mod reference;
mod repeats;
mod resample;
mod scan;
mod selected;
mod shots;
mod split;
mod stack;
#[cfg(test)]
mod tests;
mod timing;
mod trains;
mod units;
mod whole;

pub(crate) use assembler::{Assembled, Assembler, Scope};
pub use assembly::Assembly;
pub(crate) use bands::unseparated;
pub use filter::{LineFilter, filter_lines};
pub use format::RawFormat;
pub(crate) use header::SIEMENS_TICK;
pub use header::{CalibrationMode, EncodingSpace, Header, Ramps, Space, Trajectory};
pub(crate) use partitions::may_count_partitions;
pub(crate) use places::{slice_order, stacked};
pub use readout::{
    Counters, FRAME_AXES, Frame, Head, InMemory, Marks, Merging, Payload, Placement, Readout, Role,
};
pub(crate) use readout::{RoleFlags, conjugate_all};
pub use recording::Recording;
pub(crate) use recording::in_file;
pub(crate) use resample::Resampler;
pub(crate) use split::Split;
pub(crate) use stack::pick_stack;
pub(crate) use units::{Announced, Unit, Units};
