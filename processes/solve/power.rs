//! The size of an operator, from what its normal operator does to a random vector.

use clarmor::prelude::*;

use super::Operator;
use super::batch::Batch;
use crate::processes::Routine;

/// After this many steps, an eigenvalue a quarter above the rest has gained a factor of 10⁴ in energy.
const POWER_STEPS: usize = 20;

/// Power iteration approaches from below, and a step size needs a value from above.
const MARGIN: f32 = 1.05;

/// ‖A‖² for each problem.
pub(super) fn largest_eigenvalue<A: Operator + ?Sized>(
    cx: &mut Context,
    operator: &A,
    out: DataHandle,
) -> Result<Routine> {
    let vector = Desc::new(operator.domain(), ElementType::Complex64);
    let vectors = [cx.alloc(&vector)?, cx.alloc(&vector)?];
    power_iteration(cx, operator, vectors, out, POWER_STEPS, MARGIN)
}

/// The mean of the diagonal of AᴴA where it is not zero, for each problem (Hutchinson's estimate).
pub(super) fn mean_diagonal(
    cx: &mut Context,
    operator: &dyn Operator,
    vectors: [DataHandle; 2],
    out: DataHandle,
) -> Result<Routine> {
    power_iteration(cx, operator, vectors, out, 1, 1.0)
}

fn power_iteration<A: Operator + ?Sized>(
    cx: &mut Context,
    operator: &A,
    [v, q]: [DataHandle; 2],
    out: DataHandle,
    steps: usize,
    margin: f32,
) -> Result<Routine> {
    let batch = Batch::for_norms(cx, operator.domain(), out)?;
    let program = batch.build(cx, Source::new("power.cl", include_str!("../../kernels/solve/power.cl")))?;
    let (products, squares) = (batch.partials(cx)?, batch.partials(cx)?);
    let (read, write) = (Arg::read, Arg::write);
    let probe = batch.bind(cx, &program, "probe", [write(v)])?;
    let sums =
        batch.bind(cx, &program, "rayleigh_sums", [read(v), read(q), write(products), write(squares)])?;
    let args = [write(v), read(q), read(products), read(squares), Arg::value(margin), write(out)];
    let step = operator.normal(cx, v, q)?.then(sums).then(batch.bind(cx, &program, "power_step", args)?);
    Ok(Routine::from(probe).then(step.repeated(steps)))
}
