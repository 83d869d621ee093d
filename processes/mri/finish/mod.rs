//! The last stages of every method: from images on the encoded grid, perhaps several for each slice and frame, to the
//! result. Each function uses up its input, and works in pieces that fit the device.

pub(super) mod finite;
pub(super) mod image_grid;
pub(super) mod map_sets;
pub(super) mod merge_averages;
pub(super) mod ringing;
pub(super) mod shading;
mod spectral;
pub(super) mod window;

use clarmor::Chunked;
use clarmor::prelude::*;

use super::groups::{advance, step, with_only};
use super::piecewise::{Piecewise, fits};
use image_grid::ToImageGrid;
use map_sets::JoinMapSets;
use merge_averages::MergeAverages;

/// What [`MergeAverages`] gives, if there are averages.
pub(super) fn merge_averages(cx: &mut Context, images: DataHandle) -> Result<DataHandle> {
    if cx.shape(images)?.size(Axis::Average) == 1 {
        return Ok(images);
    }
    let images = with_only(cx, images, |_| false)?;
    advance(cx, Chunked::new(MergeAverages::default()), images)
}

/// What [`ToImageGrid`] gives.
pub(super) fn to_image_grid(cx: &mut Context, images: DataHandle) -> Result<DataHandle> {
    let images = with_only(cx, images, |_| false)?;
    let desc = cx.desc(images)?.clone();
    let fused = Chunked::new(ToImageGrid::default());
    if fits(cx, &fused, images)? {
        return advance(cx, fused, images);
    }
    let resampled =
        ToImageGrid::changed_axes(&desc)
            .into_iter()
            .try_fold(images, |images, axis| {
                let whole = desc.clone();
                let stage = Piecewise::new([axis], move || ToImageGrid::steps(&whole, &[axis]))
                    .zero_filling(&desc);
                advance(cx, Chunked::new(stage), images)
            })?;
    let result = ToImageGrid::result(&desc)?;
    step(cx, resampled, |cx, images| cx.redescribed(images, &result))
}

/// What [`JoinMapSets`] gives, if there are several sets.
pub(super) fn join_map_sets(cx: &mut Context, images: DataHandle) -> Result<DataHandle> {
    if cx.shape(images)?.size(Axis::MapSet) == 1 {
        return Ok(images);
    }
    log::log!(
        super::piece::note_level(cx.desc(images)?),
        "the map sets are combined by root sum of squares, with the phase of the stronger"
    );
    advance(
        cx,
        Chunked::new(Piecewise::new([Axis::MapSet], || {
            Chain::new().then(JoinMapSets::default())
        })),
        images,
    )
}
