//! Flipping and permuting. The elements move in memory; the anatomy stays where it is in the world.

use clarmor::Layout;
use clarmor::prelude::*;

use super::elementwise::{Formula, walk};
use super::grid::{Placement, follow_images, regridded, volume_axes, without_parts_along};
use super::{Axes, Kernels};

/// Reverses axes: index i becomes N − 1 − i.
#[derive(Clone, Debug)]
pub struct Flip {
    axes: Axes,
}

impl Flip {
    /// Along one axis or several.
    pub fn along(axes: impl Into<Axes>) -> Self {
        Self { axes: axes.into() }
    }
}

impl Process for Flip {
    type Plan = Kernels;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [input] = expect_inputs(inputs)?;
        let placement = |axis| match input.shape().size(axis) {
            size @ 2.. if self.axes.contains(axis) => Placement {
                offset: (size - 1) as f64,
                step: -1.0,
            },
            _ => Placement::SAME,
        };
        Ok(regridded(input, input.shape().clone(), placement).into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Kernels> {
        let shape = cx.shape(ports.input(0))?;
        let flipped = shape
            .dims()
            .iter()
            .filter(|&&(axis, _)| self.axes.contains(axis));
        let last = flipped
            .map(|&(axis, size)| (size - 1) * shape.stride(axis))
            .sum();
        let stride =
            |axis| shape.stride(axis) as isize * if self.axes.contains(axis) { -1 } else { 1 };
        gather(cx, ports, last, stride)
    }

    fn launch(&self, cx: &mut Context, kernels: &mut Kernels) -> Result<()> {
        kernels.launch(cx)
    }
}

/// Exchanges axes, or reorders them in memory.
#[derive(Clone, Debug)]
pub struct Permute(Permutation);

#[derive(Clone, Debug)]
enum Permutation {
    Axes { from: Vec<Axis>, to: Vec<Axis> },
    Layout(Vec<Axis>),
}

impl Permute {
    /// What ran along `from[i]` runs along `to[i]`. Both list the same axes; the layout stays.
    ///
    /// The geometry goes if a spatial axis is exchanged with another kind.
    pub fn axes(from: impl Into<Vec<Axis>>, to: impl Into<Vec<Axis>>) -> Self {
        Self(Permutation::Axes {
            from: from.into(),
            to: to.into(),
        })
    }

    /// Transposes: what ran along `a` runs along `b`, and the other way round.
    pub fn swap(a: Axis, b: Axis) -> Self {
        Self::axes([a, b], [b, a])
    }

    /// Makes these the fastest axes in memory, slowest first. Each axis keeps its name and meaning.
    pub fn layout(order: impl Into<Vec<Axis>>) -> Self {
        Self(Permutation::Layout(order.into()))
    }

    /// The axis of the input that runs along `axis` of the output.
    fn source_of(&self, axis: Axis) -> Axis {
        match &self.0 {
            Permutation::Axes { from, to } => to
                .iter()
                .position(|&to| to == axis)
                .map_or(axis, |at| from[at]),
            Permutation::Layout(_) => axis,
        }
    }

    fn exchanged(&self, input: &Desc, from: &[Axis], to: &[Axis]) -> Result<Desc> {
        let is_once_in =
            |axis: &Axis, list: &[Axis]| list.iter().filter(|&other| other == axis).count() == 1;
        if !from
            .iter()
            .chain(to)
            .all(|axis| is_once_in(axis, from) && is_once_in(axis, to))
        {
            let list = |axes: &[Axis]| {
                axes.iter()
                    .map(Axis::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            let (from, to) = (list(from), list(to));
            return Err(Error::parameter(format!(
                "({to}) is no reordering of ({from}); name each axis once in both"
            )));
        }
        let old = input.shape();
        let shape = to.iter().fold(old.clone(), |shape, &axis| {
            match old.size(self.source_of(axis)) {
                1 if old.position(axis).is_none() => shape,
                size => shape.with(axis, size),
            }
        });

        let mut output = without_parts_along(input, |axis| self.source_of(axis) != axis);
        // A list stays true of its images while nothing else lies along its axis.
        follow_images(&mut output, |axis| {
            (self.source_of(axis) != axis && shape.size(axis) > 1 && old.size(axis) > 1)
                .then(Vec::new)
        });
        let (before, after) = (volume_axes(old), volume_axes(&shape));
        let index_of = |axis: Axis| {
            let is_flat_third = old.size(before[2]) == 1 && matches!(axis, Axis::Z | Axis::Slice);
            before
                .iter()
                .position(|&known| known == axis)
                .or(is_flat_third.then_some(2))
        };
        let mut indices = after.map(|axis| index_of(self.source_of(axis)));
        // An axis of one voxel takes whichever direction is left.
        for new in (0..3).filter(|&new| shape.size(after[new]) == 1) {
            if indices[new].is_none()
                || indices
                    .iter()
                    .filter(|&&index| index == indices[new])
                    .count()
                    > 1
            {
                indices[new] = (0..3).find(|&old| !indices.contains(&Some(old)));
            }
        }
        let is_spatial = (0..3).all(|index| indices.contains(&Some(index)));
        let steps = indices.map(|index| [0, 1, 2].map(|old| f64::from(index == Some(old))));
        let geometry = input.meta().geometry.as_ref().filter(|_| is_spatial);
        output.meta_mut().geometry = geometry.map(|geometry| geometry.regridded([0.0; 3], steps));
        Ok(output.with_shape(shape))
    }
}

impl Process for Permute {
    type Plan = Kernels;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [input] = expect_inputs(inputs)?;
        match &self.0 {
            Permutation::Axes { from, to } => self.exchanged(input, from, to).map(Outputs::from),
            Permutation::Layout(order) => {
                let shape = input.shape();
                let axes = shape
                    .axes()
                    .filter(|axis| !order.contains(axis))
                    .chain(order.iter().copied());
                Ok(input
                    .clone()
                    .with_shape(Shape::new(axes.map(|axis| (axis, shape.size(axis))))?)
                    .into())
            }
        }
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Kernels> {
        let shape = cx.shape(ports.input(0))?;
        gather(cx, ports, 0, |axis| {
            shape.stride(self.source_of(axis)) as isize
        })
    }

    fn launch(&self, cx: &mut Context, kernels: &mut Kernels) -> Result<()> {
        kernels.launch(cx)
    }
}

/// Copies the input from `offset` on, with a step of `stride` for each step along an axis of the output.
fn gather(
    cx: &mut Context,
    ports: &Ports,
    offset: usize,
    stride: impl Fn(Axis) -> isize,
) -> Result<Kernels> {
    let (shape, element) = (
        cx.shape(ports.output(0))?,
        cx.desc(ports.output(0))?.element(),
    );
    let from = Layout::new(
        offset,
        shape
            .dims()
            .iter()
            .rev()
            .map(|&(axis, size)| (size, stride(axis))),
    )?;
    let to = walk(cx, ports.output(0), &shape)?;
    if from == to.1 {
        return Ok(Kernels::passing_on(ports));
    }
    let copy = Formula::new("copy", element).bind_walks(
        cx,
        &[(ports.input(0), from)],
        to,
        shape.count(),
    )?;
    Ok(Kernels::of([copy]))
}
