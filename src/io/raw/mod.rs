//! Raw data, whatever its source: a [`Header`] and [`Readout`]s, and the [`Assembler`] that makes k-space of them.

mod assembler;
mod cartesian;
mod epi;
mod frames;
mod grid;
mod header;
mod merging;
mod noise;
mod places;
mod readout;
mod recording;
mod scan;
mod shots;
mod split;
mod stack;
#[cfg(test)]
mod tests;
mod timing;
mod units;

pub(crate) use assembler::Assembler;
pub(crate) use header::{CalibrationMode, Encoding, Header, Ramps, SIEMENS_TICK, Space, Trajectory};
pub(crate) use places::{slice_order, stacked};
pub(crate) use readout::{
    Counters, FRAME_AXES, Head, InMemory, Payload, Placement, Readout, Role, RoleFlags,
};
pub(crate) use recording::{Recording, in_file};
pub(crate) use split::Split;
pub(crate) use units::{Announced, Marks, Unit, Units};
