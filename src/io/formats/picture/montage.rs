//! Any real image as one picture: its planes side by side, under one window.

use std::f32::consts::PI;

use super::legend::Legend;
use super::{gif, view};
use crate::io::ComplexPart;
use crate::io::arrays::recast::Recast;
use crate::{Axis, Data, ElementType, Result, Shape};

/// Of a longer series, evenly spaced planes are shown.
const MOST_TILES: usize = 256;
/// The share of values that the window leaves out at each end, so that a few outliers do not darken the rest.
const CLIPPED: f64 = 0.002;
/// The window is set from about this many values.
const WINDOW_SAMPLES: usize = 1 << 20;

/// A medical picture is enlarged by a whole factor, until its longer side has at least so many pixels.
const LEAST_SIDE: usize = 640;

/// How an image is shown.
#[derive(Clone, Copy)]
pub(super) struct Look {
    pub part: Option<ComplexPart>,
    /// Whether it is enlarged and gets a legend.
    pub is_medical: bool,
}

/// 8-bit pixels of shape (y, x, component).
pub(super) fn montage(data: &Data, look: Look) -> Result<Data> {
    let picture = tiled(data, look, false)?;
    let layout = picture.shape().without(Axis::Time);
    picture.reshaped(layout)
}

/// 8-bit pixels of shape (time, y, x, component): a montage of each frame, all under one window.
pub(super) fn film(data: &Data, look: Look) -> Result<Data> {
    tiled(data, look, true)
}

fn tiled(data: &Data, Look { part, is_medical }: Look, plays: bool) -> Result<Data> {
    let [mut right, mut down] = view::directions(data);
    let quantity = data
        .meta()
        .quantity
        .filter(|_| is_medical && part != Some(ComplexPart::Phase));
    let shape = data.shape();
    let channels = if shape.size(Axis::Component) == 3 && part.is_none() {
        3
    } else {
        1
    };
    let is_in_tile =
        |axis| axis == right.axis || axis == down.axis || (channels > 1 && axis == Axis::Component);
    let planes = shape.filter(|axis| !is_in_tile(axis)).standard();
    let playing = gif::playing_axis(&planes).filter(|_| plays);
    let (frames, frame_stride) =
        playing.map_or((1, 0), |axis| (shape.size(axis), shape.stride(axis)));
    let planes = planes.filter(|axis| Some(axis) != playing);
    let is_bytes = data.element() == ElementType::U8;
    let data = Recast::Borrowed(data).converted::<f32>()?;
    let values = data.values::<f32>()?;
    let (black, white) = match part {
        Some(ComplexPart::Phase) => (-PI, PI),
        _ if is_bytes && (channels > 1 || plays) => (0.0, 255.0),
        _ => window(values),
    };
    let (black, white) = match quantity {
        Some(quantity) if quantity.is_signed() => (black.min(-white), white.max(-black)),
        _ => (black, white),
    };

    let tiles = planes.count().min(MOST_TILES);
    if tiles < planes.count() {
        log::info!(
            "the picture shows {tiles} of the {} planes of {shape}",
            planes.count()
        );
    }
    let square = ((tiles * down.pixels) as f64 / right.pixels as f64).sqrt();
    let rows = tiles.div_ceil((square.ceil() as usize).clamp(1, tiles));
    let columns = tiles.div_ceil(rows);
    if is_medical {
        let zoom = LEAST_SIDE.div_ceil((rows * down.pixels).max(columns * right.pixels));
        right.pixels *= zoom;
        down.pixels *= zoom;
    }
    let (height, width) = (rows * down.pixels, columns * right.pixels);
    let layout = Shape::new([
        (Axis::Time, frames),
        (Axis::Y, height),
        (Axis::X, width),
        (Axis::Component, channels),
    ])?;
    let mut picture = Data::zeros(layout, ElementType::U8)?;
    let pixels = picture.values_mut::<u8>()?;

    let (across, along) = (right.taps(), down.taps());
    let [x_stride, y_stride, channel_stride] =
        [right.axis, down.axis, Axis::Component].map(|axis| shape.stride(axis));
    for (frame, tile) in (0..frames).flat_map(|frame| (0..tiles).map(move |tile| (frame, tile))) {
        let plane = tile * planes.count() / tiles;
        let offset = |&(axis, size): &(Axis, usize)| {
            plane / planes.stride(axis).max(1) % size * shape.stride(axis)
        };
        let start = frame * frame_stride + planes.dims().iter().map(offset).sum::<usize>();
        let corner =
            (frame * height + tile / columns * down.pixels) * width + tile % columns * right.pixels;
        for (row, &(y0, y1, lower)) in along.iter().enumerate() {
            let line = pixels[(corner + row * width) * channels..].chunks_mut(channels);
            for (pixel, &(x0, x1, further)) in line.zip(&across) {
                for (channel, level) in pixel.iter_mut().enumerate() {
                    let at = |x, y| {
                        values[start + channel * channel_stride + y * y_stride + x * x_stride]
                    };
                    let value = blend(
                        blend(at(x0, y0), at(x1, y0), further),
                        blend(at(x0, y1), at(x1, y1), further),
                        lower,
                    );
                    *level = (255.0 * ((value - black) / (white - black))).round() as u8;
                }
            }
        }
    }
    let sides = right.sides.zip(down.sides).filter(|_| is_medical);
    let legend = Legend {
        sides: sides.map(|([left, right], [top, bottom])| [left, right, top, bottom]),
        scale: quantity.map(|quantity| (quantity, [black, white])),
    };
    legend.around(picture)
}

/// With no weight, a neighbour that is NaN does not spread.
fn blend(first: f32, second: f32, weight: f32) -> f32 {
    if weight == 0.0 {
        first
    } else {
        first + weight * (second - first)
    }
}

/// The values that are shown as black and as white. Black is 0 unless there are negative values.
fn window(values: &[f32]) -> (f32, f32) {
    // Zeros are left out, so that a small object on an empty background keeps its contrast.
    let shown = || {
        values
            .iter()
            .copied()
            .filter(|value| value.is_finite() && *value != 0.0)
    };
    let mut sample = Vec::from_iter(shown().step_by((shown().count() / WINDOW_SAMPLES) | 1));
    let Some(last) = sample.len().checked_sub(1) else {
        return (0.0, 1.0);
    };
    let clipped = (sample.len() as f64 * CLIPPED) as usize;
    let [low, high] = [clipped, last - clipped]
        .map(|rank| *sample.select_nth_unstable_by(rank, f32::total_cmp).1);
    (low.min(0.0), high.max(0.0))
}
