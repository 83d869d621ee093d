//! How a reduction is split into passes of `reduce.cl`.

use clarmor::prelude::*;

use super::elementwise::Formula;
use super::kernels::{group_size, is_cpu, lanes, line_of, with_packs};
use super::types::floating;

/// The most values that one lane adds up in a row. Rounding errors grow with this, and with the number of passes.
const TERMS: usize = 64;

/// The packs of one work item on a CPU when lanes run across columns, so that it reads whole pages.
const CPU_TILE: usize = 128;

/// The packs that a work item on a GPU should read before its team meets in local memory.
const GPU_PACKS: usize = 16;

/// Each is also the way to combine its own partial results. The numbers are those of `reduce.cl`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Reduction {
    Sum = 0,
    Norm = 1,
    Min = 2,
    Max = 3,
    /// The largest magnitude.
    Peak = 4,
}

/// An array as (blocks, length, columns), to be reduced along its length.
#[derive(Clone, Copy)]
struct Pass {
    blocks: usize,
    length: usize,
    columns: usize,
}

impl Reduction {
    pub(super) fn result(self, element: ElementType) -> ElementType {
        match self {
            Self::Sum if element.is_integer() && element != ElementType::U64 => ElementType::I64,
            Self::Sum | Self::Min | Self::Max => element,
            Self::Norm | Self::Peak => floating(element).real(),
        }
    }

    /// The kernels that reduce `input` over the axes that `output` lacks.
    pub(super) fn bind(
        self,
        cx: &mut Context,
        input: DataHandle,
        output: DataHandle,
    ) -> Result<Vec<BoundKernel>> {
        let (result, kept) = (cx.desc(output)?.element(), cx.shape(output)?);
        let mut passes = passes(&cx.shape(input)?, &kept).into_iter().peekable();
        if passes.peek().is_none() {
            return Ok(vec![match self {
                Self::Norm | Self::Peak => {
                    Formula::new("magnitude", result).bind(cx, &[input], output)?
                }
                _ => Formula::copy(cx, input, output)?,
            }]);
        }
        let (mut kernels, mut source) = (Vec::new(), input);
        while let Some(mut pass) = passes.next() {
            while pass.length > 1 {
                let elements = [cx.desc(source)?.element(), result];
                // Two registers of real values, like the two of a complex pack, hide the latency of a CPU's sum.
                let is_wide = is_cpu(cx) && !elements[0].is_complex();
                let lanes = if is_wide { 16 } else { lanes(cx, &elements) };
                let segments = pass.length.div_ceil(pass.longest_segment(cx, lanes));
                let target = match segments == 1 && passes.peek().is_none() {
                    true => output,
                    false => {
                        let count = pass.blocks * segments * pass.columns;
                        cx.alloc(&Desc::new(Shape::line(Axis::X, count), result))?
                    }
                };
                kernels.push(self.bind_pass(cx, [source, target], pass, lanes)?);
                (source, pass.length) = (target, segments);
            }
        }
        Ok(kernels)
    }

    fn bind_pass(
        self,
        cx: &mut Context,
        [input, output]: [DataHandle; 2],
        pass: Pass,
        lanes: usize,
    ) -> Result<BoundKernel> {
        let (result, tile) = (
            cx.desc(output)?.element(),
            if is_cpu(cx) { CPU_TILE } else { 1 },
        );
        let source = Source::new("reduce.cl", include_str!("../../kernels/array/reduce.cl"))
            .element("A_TYPE", cx.desc(input)?.element())
            .element("OUT_TYPE", result)
            .define("REDUCTION", self as u8)
            .define("TILE", tile)
            .define("GROUP", group_size(cx));
        let program = cx.build(&with_packs(source, result, lanes))?;

        let segment = pass.longest_segment(cx, lanes).min(pass.length);
        let segments = pass.length.div_ceil(segment);
        let results = pass.blocks * segments;
        let call = if pass.columns == 1 {
            let team = team_size(cx, segment.div_ceil(lanes));
            program
                .call("reduce_rows")
                .over(line_of(cx, results * team))
                .value("team_bits", team.ilog2())
                .value("results", results)
        } else {
            let items = results * pass.columns.div_ceil(tile * lanes);
            program
                .call("reduce_columns")
                .over(line_of(cx, items))
                .value("columns", pass.columns)
                .value("items", items)
        };
        call.reads("in", input)
            .writes("out", output)
            .value("length", pass.length)
            .value("segments", segments)
            .value("segment", segment)
            .bind(cx)
    }
}

impl Pass {
    fn longest_segment(&self, cx: &Context, lanes: usize) -> usize {
        match self.columns {
            1 if is_cpu(cx) => TERMS * lanes,
            1 => GPU_PACKS * lanes * group_size(cx),
            _ => TERMS,
        }
    }
}

/// The work items that share a segment of `packs` packs. Eight read one cache line of a GPU together.
fn team_size(cx: &Context, packs: usize) -> usize {
    packs
        .div_ceil(GPU_PACKS)
        .max(packs.min(8))
        .next_power_of_two()
        .min(group_size(cx))
}

/// One pass for each run of neighbouring axes that go, slowest first: those read the longest rows.
fn passes(shape: &Shape, kept: &Shape) -> Vec<Pass> {
    let (shape, is_kept) = (shape.squeezed(), |&(axis, _): &(Axis, usize)| {
        kept.size(axis) > 1
    });
    let (mut blocks, mut columns, mut passes) = (1, shape.count(), Vec::new());
    for run in shape.dims().chunk_by(|a, b| is_kept(a) == is_kept(b)) {
        let length: usize = run.iter().map(|&(_, size)| size).product();
        columns /= length;
        match is_kept(&run[0]) {
            true => blocks *= length,
            false => passes.push(Pass {
                blocks,
                length,
                columns,
            }),
        }
    }
    passes
}
