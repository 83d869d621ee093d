//! A matrix applied to the coils of an array.

use clarmor::prelude::*;

/// The description of a matrix over `coils`: rows are the new coils, columns the old.
pub(super) fn matrix_desc(coils: usize) -> Result<Desc> {
    Ok(Desc::new(Shape::new([(Axis::Coil, coils), (Axis::Component, coils)])?, ElementType::Complex64))
}

/// Binds target = matrix·source, for a complex `source` with the matrix's coils and a `target` of its shape.
pub(super) fn bind(
    cx: &mut Context,
    matrix: DataHandle,
    source: DataHandle,
    target: DataHandle,
) -> Result<BoundKernel> {
    let program =
        cx.build(&Source::new("mix_coils.cl", include_str!("../../../kernels/mri/mix_coils.cl")))?;
    let shape = cx.shape(source)?;
    let coils = shape.size(Axis::Coil);
    let samples = if coils > 1 { shape.stride(Axis::Coil) } else { shape.count() };
    let blocks = shape.count() / (coils * samples);
    let samples_per_item = if cx.limits().vector_width == 1 { 1 } else { 4 };
    let range = Range::new([blocks * samples.div_ceil(samples_per_item)]).padded();
    let data = [Arg::read(matrix), Arg::read(source), Arg::write(target)];
    let sizes = [Arg::value(blocks as u64), Arg::value(coils as i32), Arg::value(samples as u64)];
    cx.bind(&program, "mix_coils", range, data.into_iter().chain(sizes))
}
