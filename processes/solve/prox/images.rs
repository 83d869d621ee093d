//! The host's side of `kernels/solve/rows.h`: a stack of images.

use clarmor::Schedule;
use clarmor::prelude::*;

/// An array as images of up to three axes, which are its fastest.
#[derive(Clone, Debug)]
pub(super) struct Images {
    /// The images' axes, fastest first. None has size 1.
    pub(super) axes: Vec<Axis>,
    /// Their sizes, padded with ones.
    pub(super) size: [usize; 3],
    /// The other axes.
    pub(super) stack: Shape,
}

impl Images {
    /// The smallest images that hold all of `axes`.
    pub(super) fn of(shape: &Shape, axes: &[Axis]) -> Result<Self> {
        let shape = shape.squeezed();
        let slowest = shape
            .axes()
            .rev()
            .enumerate()
            .filter(|(_, axis)| axes.contains(axis))
            .last();
        let axes: Vec<Axis> = shape
            .axes()
            .rev()
            .take(slowest.map_or(0, |(index, _)| index + 1))
            .collect();
        if axes.len() > 3
            || axes
                .iter()
                .any(|&axis| shape.size(axis) > i32::MAX as usize / 2)
        {
            return Err(Error::shape(format!(
                "a spatial penalty works on the three fastest axes, of under 2³⁰ points each, but got {shape}"
            )));
        }
        let size = std::array::from_fn(|dim| axes.get(dim).map_or(1, |&axis| shape.size(axis)));
        Ok(Self {
            stack: shape.filter(|axis| !axes.contains(&axis)),
            axes,
            size,
        })
    }

    /// The items for this many elements, rows and planes of each image.
    pub(super) fn range(&self, cx: &Context, [width, rows, planes]: [usize; 3]) -> Range {
        rows_range(cx, [width, rows, planes], self.stack.count())
    }
}

/// The items for this many elements, rows and planes of each of `images`.
pub(crate) fn rows_range(cx: &Context, [width, rows, planes]: [usize; 3], images: usize) -> Range {
    match cx.limits().schedule {
        Schedule::Cpu => Range::groups([1, rows, planes * images], [1; 3]),
        _ => Range::new([width, rows, planes * images])
            .local([32, (cx.limits().group_size / 32).clamp(1, 4), 1])
            .padded(),
    }
}
