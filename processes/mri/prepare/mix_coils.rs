//! A matrix applied to the coils of an array.

use clarmor::ndarray::Array2;
use clarmor::num_complex::Complex64;
use clarmor::prelude::*;

use crate::processes::mri::dense::widen;

/// The description of a matrix over `coils`: rows are the new coils, columns the old.
pub(super) fn matrix_desc(coils: usize) -> Result<Desc> {
    Ok(Desc::new(Shape::new([(Axis::Coil, coils), (Axis::Component, coils)])?, ElementType::Complex64))
}

/// The matrix of each slice in the part called `name`, if `group` has that.
pub(in crate::processes::mri) fn read(
    cx: &mut Context,
    group: DataHandle,
    name: &str,
) -> Result<Option<Vec<Array2<Complex64>>>> {
    let Ok(part) = cx.part(group, name) else { return Ok(None) };
    let data = cx.get(part)?.into_standard_layout()?;
    let (rows, columns) = (data.shape().size(Axis::Coil), data.shape().size(Axis::Component));
    let matrix = |values: &[Complex32]| {
        Array2::from_shape_fn((rows, columns), |(a, b)| widen(values[a * columns + b]))
    };
    Ok(Some(data.values()?.chunks(rows * columns).map(matrix).collect()))
}

/// Binds target = matrix·source, for a complex `source` with the matrix's coils and a `target` of its shape but
/// for the coils. If the matrix has slices, the layouts are standard; a target with none takes the first's.
pub(in crate::processes::mri) fn bind(
    cx: &mut Context,
    matrix: DataHandle,
    source: DataHandle,
    target: DataHandle,
) -> Result<BoundKernel> {
    let program =
        cx.build(&Source::new("mix_coils.cl", include_str!("../../../kernels/mri/mix_coils.cl")))?;
    let (from, to) = (cx.shape(source)?, cx.shape(target)?);
    let (coils, rows) = (from.size(Axis::Coil), to.size(Axis::Coil));
    let samples =
        if coils.max(rows) > 1 { from.stride(Axis::Coil).max(to.stride(Axis::Coil)) } else { from.count() };
    let (blocks, source_blocks) = (to.count() / (rows * samples), from.count() / (coils * samples));
    let matrices = cx.shape(matrix)?.size(Axis::Slice).min(to.size(Axis::Slice));
    let samples_per_item = if cx.limits().vector_width == 1 { 1 } else { 4 };
    let range = Range::new([blocks * samples.div_ceil(samples_per_item)]).padded();
    let data = [Arg::read(matrix), Arg::read(source), Arg::write(target)];
    let counts = [blocks, source_blocks, blocks / matrices].map(|count| Arg::value(count as u64));
    let sizes = [Arg::value(rows as i32), Arg::value(coils as i32), Arg::value(samples as u64)];
    cx.bind(&program, "mix_coils", range, data.into_iter().chain(counts).chain(sizes))
}
