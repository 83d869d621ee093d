//! Raw data, whatever its source: a [`Header`] and [`Readout`]s, and the [`Assembler`] that makes k-space of them.

mod assembler;
mod cartesian;
mod frames;
mod grid;
mod header;
mod readout;
mod shots;
mod split;
mod stack;
#[cfg(test)]
mod tests;

pub(crate) use assembler::Assembler;
pub(crate) use header::{CalibrationMode, Encoding, Header, Space, Trajectory};
pub(crate) use readout::{Counters, FRAME_AXES, Head, InMemory, Payload, Placement, Readout, Role};
pub(crate) use split::Split;
