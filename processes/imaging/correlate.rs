//! Filters that work along one axis at a time.

use clarmor::prelude::*;

use super::volumes::{Edge, Volumes};
use crate::processes::array::Kernels;
use crate::processes::array::kernels::{is_cpu, line_of};

/// Two of AVX's registers hide the latency of a sum, and use up a cache line at once.
const CPU_LANES: usize = 16;
const CPU_SPAN: usize = 4096;

/// Weights for the voxels from −radius to radius along the axis with this number.
#[derive(Clone)]
pub(super) struct Taps {
    pub(super) axis: usize,
    pub(super) weights: Vec<f64>,
    pub(super) edge: Edge,
}

/// What becomes of the filtered values. The numbers are those of `correlate.cl`.
#[derive(Clone, Copy)]
pub(super) enum Action {
    Keep = 0,
    StartMagnitude = 1,
    AddToMagnitude = 2,
}

/// Applies each of `filters` in turn. Results go to `targets` by turns, so that the last is in the first target.
/// Returns where the result is: `input` if there are no filters.
pub(super) fn separable(
    cx: &mut Context,
    kernels: &mut Kernels,
    filters: &[Taps],
    input: Volumes,
    targets: [Volumes; 2],
) -> Result<Volumes> {
    filters
        .iter()
        .enumerate()
        .try_fold(input, |source, (done, taps)| {
            let target = targets[(filters.len() - 1 - done) % 2];
            kernels.push(taps.bind(cx, source, target, Action::Keep)?);
            Ok(target)
        })
}

impl Taps {
    pub(super) fn bind(
        &self,
        cx: &mut Context,
        input: Volumes,
        output: Volumes,
        action: Action,
    ) -> Result<BoundKernel> {
        let (lanes, span) = if is_cpu(cx) {
            (CPU_LANES, CPU_SPAN)
        } else {
            (1, 1)
        };
        let source = Source::new(
            "correlate.cl",
            include_str!("../../kernels/imaging/correlate.cl"),
        );
        let program = input.build(cx, source.define("SPAN", span), lanes)?;

        let weights = Data::from_array([Axis::X], &self.weights)?;
        let is_double = input.element.real() == ElementType::F64;
        let weights = cx.add(if is_double {
            weights
        } else {
            weights.converted::<f32>()?
        });
        let parts = if input.element.is_complex() { 2 } else { 1 };
        let columns = parts * input.size[..self.axis].iter().product::<usize>();
        let (length, blocks) = (
            input.size[self.axis],
            input.size[self.axis + 1..].iter().product::<usize>(),
        );
        program
            .call("correlate")
            .over(line_of(cx, blocks * (length * columns).div_ceil(span)))
            .reads("in", input.data)
            .with(
                "out",
                if matches!(action, Action::AddToMagnitude) {
                    Arg::read_write(output.data)
                } else {
                    Arg::write(output.data)
                },
            )
            .reads("weights", weights)
            .value("radius", self.weights.len() / 2)
            .value("mirrors", self.edge as i32)
            .value("action", action as i32)
            .value("blocks", blocks)
            .value("length", length)
            .value("columns", columns)
            .bind(cx)
    }
}
