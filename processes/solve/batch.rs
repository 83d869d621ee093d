//! The host's side of `kernels/solve/blocks.h`: independent problems that lie one after the other.

use clarmor::prelude::*;
use clarmor::{Program, Schedule};

/// Enough blocks to fill a large device with one problem, and few enough for each group to add them up.
const MOST_BLOCKS: usize = 1024;

/// The unknowns of a solve, as problems and blocks.
#[derive(Clone, Debug)]
pub(super) struct Batch {
    /// The shape of all unknowns.
    pub(super) shape: Shape,
    /// Its slowest axes, along which problems are independent.
    pub(super) problems: Shape,
    blocks: usize,
    items: usize,
}

impl Batch {
    pub(super) fn new(cx: &Context, shape: Shape, independent: &[Axis]) -> Result<Self> {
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
        let blocks = (shape.count() / problems.count()).div_ceil(block).min(MOST_BLOCKS);
        Ok(Self { shape, problems, blocks, items })
    }

    /// Builds kernels that include `blocks.h`.
    pub(super) fn build(&self, cx: &mut Context, source: Source) -> Result<Program> {
        let source = source
            .header("blocks.h", include_str!("../../kernels/solve/blocks.h"))
            .header("lanes.h", include_str!("../../kernels/fourier/lanes.h"));
        cx.build(&source.define("ITEMS", self.items))
    }

    /// Binds a kernel over all blocks. Its last parameter, the size of a problem, is added to `args`.
    pub(super) fn bind(
        &self,
        cx: &mut Context,
        program: &Program,
        kernel: &str,
        args: impl IntoIterator<Item = Arg>,
    ) -> Result<BoundKernel> {
        let size = Arg::value((self.shape.count() / self.problems.count()) as u64);
        let range = Range::groups([self.blocks, self.problems.count()], [self.items, 1]);
        cx.bind(program, kernel, range, args.into_iter().chain([size]))
    }

    /// An array like the unknowns.
    pub(super) fn vector(&self, cx: &mut Context) -> Result<DataHandle> {
        cx.alloc(&Desc::new(self.shape.clone(), ElementType::Complex64))
    }

    /// `count` floats for each problem.
    pub(super) fn scalars(&self, cx: &mut Context, count: usize) -> Result<DataHandle> {
        cx.alloc(&Desc::new(Shape::line(Axis::Sample, count * self.problems.count()), ElementType::F32))
    }

    /// One float for each block.
    pub(super) fn partials(&self, cx: &mut Context) -> Result<DataHandle> {
        self.scalars(cx, self.blocks)
    }
}
