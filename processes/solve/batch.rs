//! The host's side of `kernels/solve/blocks.h`: independent problems that lie one after the other.

use clarmor::Call;
use clarmor::prelude::*;
use clarmor::{Program, Schedule};

use super::program::build;

/// Enough blocks to fill a large device with one problem, and few enough for each group to add them up.
const MOST_BLOCKS: usize = 1024;

/// The unknowns of a solve, as problems and blocks.
#[derive(Clone, Debug)]
pub(crate) struct Batch {
    /// The shape of all unknowns.
    pub(crate) shape: Shape,
    /// Its slowest axes, along which problems are independent.
    pub(crate) problems: Shape,
    blocks: usize,
    items: usize,
}

impl Batch {
    pub(crate) fn new(cx: &Context, shape: Shape, independent: &[Axis]) -> Result<Self> {
        let problems = shape.squeezed().filter(|axis| independent.contains(&axis));
        if !shape.squeezed().dims().starts_with(problems.dims()) {
            return Err(Error::shape(format!(
                "the independent axes {problems} must be the slowest of {shape}"
            )));
        }
        let (items, block) = match cx.limits().schedule {
            Schedule::Cpu => (1, 8192),
            _ => (1 << cx.limits().group_size.min(256).ilog2(), 1024),
        };
        let blocks = (shape.count() / problems.count())
            .div_ceil(block)
            .min(MOST_BLOCKS);
        Ok(Self {
            shape,
            problems,
            blocks,
            items,
        })
    }

    /// The problems that the `f32` array `norms` has a value for.
    pub(crate) fn for_norms(cx: &Context, shape: Shape, norms: DataHandle) -> Result<Self> {
        let problems = cx.desc(norms)?.require::<f32>()?.shape().squeezed();
        let batch = Self::new(cx, shape, &problems.axes().collect::<Vec<_>>())?;
        if batch.problems != problems {
            return Err(Error::shape(format!(
                "norms of shape {problems} do not fit an operator on {}",
                batch.shape
            )));
        }
        Ok(batch)
    }

    /// The same problems with other unknowns.
    pub(crate) fn like(&self, cx: &Context, shape: Shape) -> Result<Self> {
        let other = Self::new(cx, shape, &self.problems.axes().collect::<Vec<_>>())?;
        if other.problems != self.problems {
            return Err(Error::shape(format!(
                "{} lacks the independent axes {}",
                other.shape, self.problems
            )));
        }
        Ok(other)
    }

    /// Builds kernels that include `blocks.h`.
    pub(crate) fn build(&self, cx: &mut Context, source: Source) -> Result<Program> {
        build(cx, source.define("ITEMS", self.items))
    }

    /// A kernel over all blocks. It has its parameter `size`, the number of unknowns of one problem.
    pub(crate) fn kernel(&self, program: &Program, name: &str) -> Call {
        let range = Range::groups([self.blocks, self.problems.count()], [self.items, 1]);
        program
            .call(name)
            .over(range)
            .value("size", self.shape.count() / self.problems.count())
    }

    /// An array like the unknowns.
    pub(crate) fn vector(&self, cx: &mut Context) -> Result<DataHandle> {
        cx.alloc(&Desc::new(self.shape.clone(), ElementType::Complex64))
    }

    /// One float for each problem, with the problems' axes.
    pub(crate) fn each(&self, cx: &mut Context) -> Result<DataHandle> {
        cx.alloc(&Desc::new(self.problems.clone(), ElementType::F32))
    }

    /// `count` floats for each problem.
    pub(crate) fn scalars(&self, cx: &mut Context, count: usize) -> Result<DataHandle> {
        cx.alloc(&Desc::new(
            Shape::line(Axis::Sample, count * self.problems.count()),
            ElementType::F32,
        ))
    }

    /// One float for each block.
    pub(crate) fn partials(&self, cx: &mut Context) -> Result<DataHandle> {
        self.scalars(cx, self.blocks)
    }
}
