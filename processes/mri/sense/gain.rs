//! A bound on the norm of the Cartesian encoding, from one pass over the coil maps.

use clarmor::prelude::*;

use crate::processes::Routine;
use crate::processes::solve::Batch;

/// The bound on ‖A‖² for each problem, and the work that finds it. None if the maps lie in an unusual order.
pub(super) fn bind(
    cx: &mut Context,
    maps: DataHandle,
    independent: &[Axis],
) -> Result<Option<(DataHandle, Routine)>> {
    let shape = cx.shape(maps)?.squeezed();
    if shape != shape.standard() {
        return Ok(None);
    }
    let batch =
        Batch::new(cx, shape.filter(|axis| axis.is_spatial() || independent.contains(&axis)), independent)?;
    let program = batch.build(cx, Source::new("gain.cl", include_str!("../../../kernels/mri/gain.cl")))?;
    let (partials, gains) = (batch.partials(cx)?, batch.each(cx)?);
    let pictures = shape.filter(|axis| axis > Axis::MapSet && !independent.contains(&axis)).count();
    let counts =
        [pictures, shape.size(Axis::MapSet), shape.size(Axis::Coil)].map(|count| Arg::value(count as i32));
    let args = [&[Arg::read(maps)][..], &counts, &[Arg::write(partials)]].concat();
    let voxels = batch.bind(cx, &program, "voxel_gains", args)?;
    let largest = batch.bind(cx, &program, "largest_gain", [Arg::read(partials), Arg::write(gains)])?;
    Ok(Some((gains, Routine::from(voxels).then(largest))))
}
