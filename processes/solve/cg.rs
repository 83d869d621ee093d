//! Conjugate gradients for (AᴴA + λ·I) x = Aᴴy: the normal operator and three small kernels a step.

use clarmor::prelude::*;

use super::solver::{Iteration, System};
use crate::processes::Routine;

/// As `SCALARS` in the kernels.
const SCALARS: usize = 4;

pub(super) fn bind(cx: &mut Context, system: &System) -> Result<Iteration> {
    let System { operator, ref batch, rhs: r, x, ref l2, residuals, tolerance } = *system;
    let (read, write, update) = (Arg::read, Arg::write, Arg::read_write);
    let program = batch.build(cx, Source::new("cg.cl", include_str!("../../kernels/solve/cg.cl")))?;
    let (p, q) = (batch.vector(cx)?, batch.vector(cx)?);
    let (squares, curvatures, scalars) =
        (batch.partials(cx)?, batch.partials(cx)?, batch.scalars(cx, SCALARS)?);

    let mut bind = |kernel, args: &[&[Arg]]| batch.bind(cx, &program, kernel, args.concat());
    let start = Routine::from(bind("cg_start", &[&[write(x), read(r), write(p), write(squares)]])?)
        .then(bind("cg_begin", &[&[read(squares), write(scalars)]])?);
    let sums = [read(curvatures), write(squares), update(scalars), Arg::value(tolerance)];
    let step = Routine::from(bind("cg_curvature", &[&[read(p), read(q)], l2, &[write(curvatures)]])?)
        .then(bind("cg_residual", &[&[update(r), read(p), read(q)], l2, &sums])?)
        .then(bind(
            "cg_direction",
            &[&[update(x), read(r), update(p), read(squares), update(scalars), write(residuals)]],
        )?);
    Ok(Iteration { start, step: operator.normal(cx, p, q)?.then(step) })
}
