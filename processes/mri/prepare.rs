use clarmor::prelude::*;
pub(super) fn readout_length(d: &Desc) -> usize {
    d.shape().size(Axis::X)
}
