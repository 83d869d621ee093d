//! One kernel: a transform along one axis with its hooks. `kernels/fourier/hooks.h` has the formula.

use clarmor::prelude::*;

use super::butterfly::butterfly;
use super::factor::Factor;
use super::radices::{Stage, core_block, stages};
use super::schedule::{Needs, Tiling};
use crate::processes::Routine;

/// The outer axes that the kernel's stride vectors have room for.
pub(super) const MOST_OUTER_AXES: usize = 6;

/// What happens to each line.
#[derive(Clone, Copy, Debug)]
pub(super) enum Core {
    Forward,
    Inverse,
    /// Forward, a product with these weights, inverse.
    Filter(Factor),
}

/// Its arrays' shapes have been checked against each other.
#[derive(Clone, Debug)]
pub(super) struct Pass {
    pub(super) axis: Axis,
    pub(super) length: usize,
    pub(super) core: Core,
    /// The transforms themselves are not normalised.
    pub(super) scale: f64,
    pub(super) input: DataHandle,
    pub(super) output: DataHandle,
    pub(super) before: Vec<Factor>,
    pub(super) after: Vec<Factor>,
    /// The axes along which the lines are stacked.
    pub(super) stack: Shape,
    /// The axis that is summed on the way in.
    pub(super) input_sets: Option<Axis>,
    /// The axis that the factors after the transform add.
    pub(super) output_sets: Option<Axis>,
    /// The axis of `stack` that is summed on the way out.
    pub(super) terms: Option<Axis>,
}

/// An array as the kernel names it.
pub(super) struct Operand {
    name: String,
    pub(super) handle: DataHandle,
    pub(super) desc: Desc,
    pub(super) sets: Option<Axis>,
}

/// How the lines of a pass are dealt out to work-groups.
pub(super) struct Lines {
    /// The axis along which the lines of one group lie side by side, and its size.
    pub(super) lane_axis: Option<Axis>,
    pub(super) lanes: usize,
    /// The other axes, fastest first.
    pub(super) outer: Vec<(Axis, usize)>,
    pub(super) groups: usize,
}

impl Operand {
    pub(super) fn new(
        cx: &Context,
        name: String,
        handle: DataHandle,
        sets: Option<Axis>,
    ) -> Result<Self> {
        Ok(Self {
            name,
            handle,
            desc: cx.desc(handle)?.clone(),
            sets,
        })
    }

    pub(super) fn stride(&self, axis: Option<Axis>) -> i64 {
        axis.map_or(0, |axis| self.desc.shape().stride(axis) as i64)
    }

    pub(super) fn size(&self, axis: Option<Axis>) -> usize {
        axis.map_or(1, |axis| self.desc.shape().size(axis))
    }
}

impl Pass {
    /// The kernel for a length whose prime factors all have butterflies.
    pub(super) fn bind_direct(mut self, cx: &mut Context) -> Result<Routine> {
        let needs = self.needs(cx)?;
        let tiling = Tiling::new(&needs, cx.limits());
        let mut operands = vec![
            ("input".to_owned(), self.input, self.input_sets),
            ("output".to_owned(), self.output, self.output_sets),
        ];
        if tiling.holds_factor {
            self.after.remove(0);
            operands.push((
                "both".to_owned(),
                self.before.remove(0).data,
                self.input_sets,
            ));
        }
        operands.extend(
            self.before
                .iter()
                .zip(0..)
                .map(|(factor, i)| (format!("before{i}"), factor.data, self.input_sets)),
        );
        operands.extend(
            self.after
                .iter()
                .zip(0..)
                .map(|(factor, i)| (format!("after{i}"), factor.data, self.output_sets)),
        );
        if let Core::Filter(weights) = self.core {
            operands.push(("filter".to_owned(), weights.data, None));
        }
        let operands = operands
            .into_iter()
            .map(|(name, handle, sets)| Operand::new(cx, name, handle, sets));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let Lines {
            lane_axis,
            lanes,
            outer,
            groups,
        } = self.lines(&operands, &operands[1], tiling.lines)?;

        let (stages, twiddles) = stages(&tiling.radices);
        let source =
            self.with_hooks(self.with_stages(&tiling, &stages), &operands, lane_axis, cx)?;
        let program = cx.build(&source.define("OUTER_AXES", outer.len()))?;

        let mut pass = program
            .call("pass")
            .over(Range::groups([groups], [tiling.items]));
        for operand in &operands {
            let axes = [operand.sets, self.terms]
                .into_iter()
                .chain(outer.iter().map(|&(axis, _)| Some(axis)));
            let mut strides = [0i64; 8];
            strides
                .iter_mut()
                .zip(axes)
                .for_each(|(stride, axis)| *stride = operand.stride(axis));
            pass = match operand.name.as_str() {
                "output" => pass.writes("output", operand.handle),
                name => pass.reads(name, operand.handle),
            };
            pass = pass.value(&format!("{}_strides", operand.name), strides);
        }
        let scratch = Shape::line(
            Axis::Sample,
            tiling.scratch.map_or(1, |elements| elements * groups),
        );
        let outer_sizes: [usize; 8] =
            std::array::from_fn(|index| outer.get(index).map_or(1, |&(_, size)| size));
        let pass = pass
            .reads(
                "twiddles",
                cx.add(Data::from_array([Axis::Sample], &twiddles)?),
            )
            .writes(
                "scratch",
                cx.alloc(&Desc::new(scratch, ElementType::Complex64))?,
            )
            .value("outer_sizes", outer_sizes)
            .value("lane_count", lanes)
            .value("terms", self.terms.map_or(1, |axis| self.stack.size(axis)))
            .value("scale", self.scale);
        Ok(pass.bind(cx)?.into())
    }

    fn needs(&self, cx: &Context) -> Result<Needs> {
        let (input, output) = (cx.shape(self.input)?, cx.shape(self.output)?);
        let sets = |shape: &Shape, axis: Option<Axis>| axis.map_or(1, |axis| shape.size(axis));
        let (input_sets, output_sets) = (
            sets(&input, self.input_sets),
            sets(&output, self.output_sets),
        );
        let is_sandwich = matches!(self.core, Core::Filter(_))
            && (input.size(self.axis), self.input_sets)
                == (output.size(self.axis), self.output_sets)
            && self
                .before
                .first()
                .zip(self.after.first())
                .is_some_and(|(before, after)| {
                    let is_complex = cx
                        .desc(before.data)
                        .is_ok_and(|desc| desc.element().is_complex());
                    is_complex && before.data == after.data && !before.conjugate && after.conjugate
                });
        Ok(Needs {
            length: self.length,
            longer_end: input.size(self.axis).max(output.size(self.axis)),
            rows: input.stride(self.axis) == 1 || output.stride(self.axis) == 1,
            sums: if self.terms.is_some() { output_sets } else { 0 },
            inputs: if self.terms.is_some_and(|axis| input.size(axis) == 1) {
                input_sets
            } else {
                0
            },
            factors: if is_sandwich { input_sets } else { 0 },
        })
    }

    /// For work-groups that take so many lines `together`.
    pub(super) fn lines(
        &self,
        operands: &[Operand],
        output: &Operand,
        together: usize,
    ) -> Result<Lines> {
        let mut outer = self.stacked_dims(operands, output);
        let first = (!outer.is_empty()).then(|| outer.remove(0));
        let lanes = first.map_or(1, |(_, size)| size);
        let groups =
            lanes.div_ceil(together) * outer.iter().map(|&(_, size)| size).product::<usize>();
        if outer.len() > MOST_OUTER_AXES || groups > i32::MAX as usize || self.length > 1 << 28 {
            return Err(Error::unsupported(format!(
                "{} lines of {} points are too many for one FFT",
                self.stack, self.length
            )));
        }
        Ok(Lines {
            lane_axis: first.map(|(axis, _)| axis),
            lanes,
            outer,
            groups,
        })
    }

    /// The axes over which work-groups spread, fastest first. One that continues the last in every array joins it.
    fn stacked_dims(&self, operands: &[Operand], output: &Operand) -> Vec<(Axis, usize)> {
        let mut axes = self
            .stack
            .filter(|axis| Some(axis) != self.terms)
            .squeezed()
            .dims()
            .to_vec();
        axes.sort_by_key(|&(axis, _)| output.stride(Some(axis)));
        let mut dims: Vec<(Axis, usize)> = Vec::new();
        for (axis, size) in axes {
            match dims.last_mut() {
                Some((inner, span))
                    if operands.iter().all(|it| {
                        it.stride(Some(axis)) == it.stride(Some(*inner)) * *span as i64
                    }) =>
                {
                    *span *= size
                }
                _ => dims.push((axis, size)),
            }
        }
        dims
    }

    fn with_stages(&self, tiling: &Tiling, stages: &[Stage]) -> Source {
        let entry = |(
            index,
            Stage {
                radix,
                step,
                offset,
            },
        ): (usize, &Stage)| {
            format!("X({radix}, {step}, {offset}, {}) ", u8::from(index == 0))
        };
        let is_filtered = matches!(self.core, Core::Filter(_));
        let merges = stages.iter().enumerate().rev().filter(|_| is_filtered);
        let mut distinct = tiling.radices.clone();
        distinct.sort_unstable();
        distinct.dedup();
        let butterflies: String = distinct.into_iter().map(butterfly).collect();
        (tiling.source.clone())
            .header("lanes.h", include_str!("../../kernels/fourier/lanes.h"))
            .header("hooks.h", include_str!("../../kernels/fourier/hooks.h"))
            .header("stages.h", include_str!("../../kernels/fourier/stages.h"))
            .header("butterflies.h", butterflies)
            .define("LENGTH", self.length)
            .define(
                "SPLITS(X)",
                stages.iter().enumerate().map(entry).collect::<String>(),
            )
            .define("MERGES(X)", merges.map(entry).collect::<String>())
            .define("FIRST_RADIX", tiling.radices[0])
            .define("CORE_RADIX", tiling.radices[stages.len()])
            .define("CORE_BLOCK(f)", core_block(&tiling.radices))
            .define("INVERSE", u8::from(matches!(self.core, Core::Inverse)))
            .define("FILTERED", u8::from(is_filtered))
            .define("SPILLS", u8::from(tiling.scratch.is_some()))
            .define("HOLDS_INPUT", u8::from(tiling.holds_input))
            .define("HOLDS_FACTOR", u8::from(tiling.holds_factor))
    }

    fn with_hooks(
        &self,
        mut source: Source,
        operands: &[Operand],
        lane_axis: Option<Axis>,
        cx: &Context,
    ) -> Result<Source> {
        let mut list = String::new();
        for operand in operands {
            let (name, element) = (&operand.name, operand.desc.element().opencl_name());
            list += &match name.as_str() {
                // These two may be one array.
                "input" => format!("X({name}, const {element}, ) "),
                "output" => format!("X({name}, {element}, ) "),
                _ => format!("X({name}, const {element}, restrict) "),
            };
            source = source
                .define(format!("{name}_ALONG"), operand.stride(Some(self.axis)))
                .define(format!("{name}_ACROSS"), operand.stride(lane_axis))
                .define(format!("{name}_READ"), format!("read_{element}"));
        }
        for (side, factors) in [("before", &self.before), ("after", &self.after)] {
            let entries = factors
                .iter()
                .zip(0..)
                .map(|(factor, i)| Ok(format!("X({side}{i}, {}) ", factor.product(cx)?)));
            source = source.define(
                format!("{}(X)", side.to_uppercase()),
                entries.collect::<Result<String>>()?,
            );
        }
        if let Core::Filter(weights) = self.core {
            source = source.define("FILTER_PRODUCT", weights.product(cx)?);
        }
        let [input, output] = [&operands[0], &operands[1]];
        Ok(source
            .define("OPERANDS(X)", list)
            .define("INPUT_SIZE", input.size(Some(self.axis)))
            .define("OUTPUT_SIZE", output.size(Some(self.axis)))
            .define("INPUT_SETS", input.size(self.input_sets))
            .define("OUTPUT_SETS", output.size(self.output_sets))
            .define("SUMS", u8::from(self.terms.is_some())))
    }
}
