//! What messages need to know of k-space that may be one [piece](clarmor::Piece) of a scan.

use clarmor::{Axis, Desc};

/// Whether nothing of the scan came before it.
pub(super) fn is_first(data: &Desc) -> bool {
    data.meta()
        .piece
        .as_ref()
        .is_none_or(|piece| piece.is_first)
}

/// Whether it is all of its scan.
pub(super) fn is_all(data: &Desc) -> bool {
    data.meta()
        .piece
        .as_ref()
        .is_none_or(|piece| piece.selection.is_all())
}

/// The level for a note that each piece would give.
pub(super) fn note_level(data: &Desc) -> log::Level {
    if is_first(data) {
        log::Level::Info
    } else {
        log::Level::Debug
    }
}

/// What its `index` along `axis` is in the whole scan.
pub(super) fn index(data: &Desc, axis: Axis, index: usize) -> usize {
    let piece = data.meta().piece.as_ref();
    piece.map_or(index, |piece| piece.selection.index_in_whole(axis, index))
}

/// Whether the work on `kspace` is [brief](clarmor::Context::expecting_brief): it is all of a small Cartesian scan.
pub(crate) fn is_brief(kspace: &Desc) -> bool {
    kspace.part(clarmor::part::TRAJECTORY).is_none()
        && kspace.meta().piece.is_none()
        && is_small(kspace)
}

/// Whether it is no more than a few slices.
pub(crate) fn is_small(kspace: &Desc) -> bool {
    /// In all coils.
    const MOST_POINTS: usize = 1 << 22;
    prepared_points(kspace) <= MOST_POINTS
}

/// The size of k-space once its oversampling is removed.
pub(crate) fn prepared_points(kspace: &Desc) -> usize {
    kspace.shape().without(Axis::X).count() * super::prepare::readout_length(kspace)
}
