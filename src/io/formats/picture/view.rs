//! How a plane of an image lies on the screen.

use nalgebra::Vector3;

use crate::{Axis, Data};

/// No pixel is stretched further than this.
const MOST_STRETCH: f64 = 32.0;

/// An axis of the image as a direction of the screen.
#[derive(Clone, Copy)]
pub(super) struct Direction {
    pub axis: Axis,
    size: usize,
    is_flipped: bool,
    /// The length on the screen, whose pixels are square.
    pub pixels: usize,
    /// The letters of the patient's sides that it runs from and to.
    pub sides: Option<[char; 2]>,
}

impl Direction {
    /// For each pixel, the two nearest indices along the axis and the weight of the second.
    pub(super) fn taps(&self) -> Vec<(usize, usize, f32)> {
        let last = self.size - 1;
        let tap = |pixel: usize| {
            let at = ((pixel as f64 + 0.5) * self.size as f64 / self.pixels as f64 - 0.5)
                .clamp(0.0, last as f64);
            let at = if self.is_flipped {
                last as f64 - at
            } else {
                at
            };
            (at as usize, last.min(at as usize + 1), at.fract() as f32)
        };
        (0..self.pixels).map(tap).collect()
    }
}

/// The directions to the right and down. An oriented image is turned as radiologists view it.
pub(super) fn directions(data: &Data) -> [Direction; 2] {
    let shape = data.shape();
    let third = if shape.size(Axis::Z) > 1 {
        Axis::Z
    } else {
        Axis::Slice
    };
    let (axes, geometry) = match shape.position(Axis::Sample) {
        Some(_) => ([Axis::Sample, Axis::Shot, third], None),
        None => ([Axis::X, Axis::Y, third], data.meta().geometry.as_ref()),
    };
    let long = Vec::from_iter((0..3).filter(|&index| shape.size(axes[index]) > 1));
    let mut plane = long.first_chunk().copied().unwrap_or([0, 1]);

    let (mut flips, mut sides) = ([false; 2], [None; 2]);
    if let Some(geometry) = geometry.filter(|geometry| geometry.is_oriented()) {
        let along = |index: usize| Vector3::from(geometry.steps()[index]).normalize();
        let (left, posterior, inferior) = (Vector3::x(), Vector3::y(), -Vector3::z());
        let screen = match along(plane[0]).cross(&along(plane[1])).iamax() {
            0 => [posterior, inferior],
            1 => [left, inferior],
            _ => [left, posterior],
        };
        let agreement =
            |plane: [usize; 2]| [0, 1].map(|side| along(plane[side]).dot(&screen[side]));
        let fit = |plane| agreement(plane).map(f64::abs).iter().sum::<f64>();
        if fit([plane[1], plane[0]]) > fit(plane) {
            plane.reverse();
        }
        flips = agreement(plane).map(|cosine| cosine < 0.0);
        sides =
            screen.map(|direction| Some([['R', 'L'], ['A', 'P'], ['H', 'F']][direction.iamax()]));
    }

    let voxel_size =
        plane.map(|index| geometry.map_or(1.0, |geometry| geometry.voxel_size()[index]));
    [0, 1].map(|side| {
        let (axis, stretch) = (axes[plane[side]], voxel_size[side] / voxel_size[1 - side]);
        let stretch = if stretch > 1.0 {
            stretch.min(MOST_STRETCH)
        } else {
            1.0
        };
        let size = shape.size(axis);
        Direction {
            axis,
            size,
            is_flipped: flips[side],
            sides: sides[side],
            pixels: (size as f64 * stretch).round() as usize,
        }
    })
}
