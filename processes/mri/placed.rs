//! Small volumes on the host, which meet by their places in the patient.

use std::array::from_fn;

use clarmor::Geometry;
use clarmor::prelude::*;
use nalgebra::{Matrix3, Vector3};

/// The sizes along the three axes of a geometry.
pub(super) fn grid(shape: &Shape) -> [usize; 3] {
    let [x, y, z] = shape.space();
    [x, y, z * shape.size(Axis::Slice)]
}

/// A volume on another grid, by linear interpolation, unless the two do not overlap. Beyond its edges it goes on as it is there.
pub(super) fn resampled(
    values: &[f32],
    (from, sizes): (&Geometry, [usize; 3]),
    (to, targets): (&Geometry, [usize; 3]),
) -> Option<Vec<f32>> {
    let to_index = Matrix3::from(from.steps()).try_inverse()?;
    let origin = Vector3::from(from.position([0.0; 3]));
    let mut overlaps = false;
    let value = |index: usize| {
        let voxel = [
            index % targets[0],
            index / targets[0] % targets[1],
            index / targets[0] / targets[1],
        ];
        let place = to_index * (Vector3::from(to.position(voxel.map(|at| at as f64))) - origin);
        overlaps |= (0..3).all(|axis| (-1.0..=sizes[axis] as f64).contains(&place[axis]));
        let place: [f64; 3] = from_fn(|axis| place[axis].clamp(0.0, (sizes[axis] - 1) as f64));
        let corner = |corner: usize| {
            let is_upper = |axis: usize| corner >> axis & 1 == 1;
            let [x, y, z] = from_fn(|axis| {
                (place[axis] as usize + usize::from(is_upper(axis))).min(sizes[axis] - 1)
            });
            let share: f64 = (0..3)
                .map(|axis| {
                    if is_upper(axis) {
                        place[axis].fract()
                    } else {
                        1.0 - place[axis].fract()
                    }
                })
                .product();
            share * f64::from(values[(z * sizes[1] + y) * sizes[0] + x])
        };
        (0..8).map(corner).sum::<f64>() as f32
    };
    let field = (0..targets.iter().product()).map(value).collect();
    overlaps.then_some(field)
}

/// The geometry of so many `blocks`, which divide a grid of these `sizes` evenly.
pub(super) fn coarser(geometry: &Geometry, sizes: [usize; 3], blocks: [usize; 3]) -> Geometry {
    let ratio: [f64; 3] = from_fn(|axis| sizes[axis] as f64 / blocks[axis] as f64);
    let steps = from_fn(|new| from_fn(|old| if new == old { ratio[new] } else { 0.0 }));
    geometry.regridded(ratio.map(|ratio| (ratio - 1.0) / 2.0), steps)
}
