//! A bound on the norm of the Cartesian encoding, from one pass over the coil maps.

use clarmor::prelude::*;
use rayon::prelude::*;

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
    let batch = Batch::new(
        cx,
        shape.filter(|axis| axis.is_spatial() || independent.contains(&axis)),
        independent,
    )?;
    let program = batch.build(
        cx,
        Source::new("gain.cl", include_str!("../../../../kernels/mri/gain.cl")),
    )?;
    let (partials, gains) = (batch.partials(cx)?, batch.each(cx)?);
    let pictures = shape
        .filter(|axis| axis.counts_images() && !independent.contains(&axis))
        .count();
    let voxels = batch
        .kernel(&program, "voxel_gains")
        .reads("maps", maps)
        .value("pictures", pictures)
        .value("sets", shape.size(Axis::MapSet))
        .value("coils", shape.size(Axis::Coil))
        .writes("partials", partials)
        .bind(cx)?;
    let largest = batch
        .kernel(&program, "largest_gain")
        .reads("partials", partials)
        .writes("gains", gains)
        .bind(cx)?;
    Ok(Some((gains, Routine::from(voxels).then(largest))))
}

/// The same for maps that do not fit the device.
pub(super) fn on_host(
    cx: &mut Context,
    maps: DataHandle,
    independent: &[Axis],
) -> Result<Option<(DataHandle, Routine)>> {
    let shape = cx.shape(maps)?.squeezed();
    if shape != shape.standard() {
        return Ok(None);
    }
    let problems = shape.filter(|axis| independent.contains(&axis));
    let (sets, coils) = (shape.size(Axis::MapSet), shape.size(Axis::Coil));
    let (voxels, each) = (
        shape.space().iter().product::<usize>(),
        shape.count() / problems.count(),
    );
    let gains = cx.alloc(&Desc::new(problems, ElementType::F32))?;
    let bound = move |picture: &[Complex32]| {
        let circle = |voxel: usize, row: usize| {
            let map = |set: usize, coil: usize| picture[(set * coils + coil) * voxels + voxel];
            let entry = |column| {
                (0..coils)
                    .map(|coil| map(row, coil) * map(column, coil).conj())
                    .sum::<Complex32>()
            };
            (0..sets).map(|column| entry(column).norm()).sum::<f32>()
        };
        let circles = (0..sets * voxels)
            .into_par_iter()
            .map(|at| circle(at % voxels, at / voxels));
        circles.reduce(|| 0.0, f32::max)
    };
    let find = move |cx: &mut Context| {
        let values = cx
            .read::<Complex32>(maps)?
            .to_slice()
            .expect("data is dense");
        let largest = |own: &[Complex32]| {
            own.chunks(sets * coils * voxels)
                .map(bound)
                .fold(0.0, f32::max)
        };
        let found = Vec::from_iter(values.chunks(each).map(largest));
        cx.write::<f32>(gains)?
            .iter_mut()
            .zip(found)
            .for_each(|(gain, found)| *gain = found);
        Ok(())
    };
    Ok(Some((gains, Routine::from_fn(find))))
}
