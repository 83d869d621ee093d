//! Solvers work on data of a size near 1, so that sums of squares stay in range.

use clarmor::Program;
use clarmor::prelude::*;

use super::batch::Batch;
use crate::processes::Routine;

pub(super) fn program(cx: &mut Context, batch: &Batch) -> Result<Program> {
    batch.build(cx, Source::new("scale.cl", include_str!("../../kernels/solve/scale.cl")))
}

/// The kernels that find each problem's scale and divide `rhs` by it, and that multiply `x` by it.
pub(super) fn bind(
    cx: &mut Context,
    batch: &Batch,
    rhs: DataHandle,
    x: DataHandle,
    scales: DataHandle,
) -> Result<(Routine, BoundKernel)> {
    let (program, partials) = (program(cx, batch)?, batch.partials(cx)?);
    let find = batch.bind(cx, &program, "find_largest", [Arg::read(rhs), Arg::write(partials)])?;
    let args = [Arg::read_write(rhs), Arg::read(partials), Arg::write(scales)];
    let down = batch.bind(cx, &program, "scale_down", args)?;
    let up = batch.bind(cx, &program, "scale_up", [Arg::read_write(x), Arg::read(scales)])?;
    Ok((Routine::from(find).then(down), up))
}
