//! A scan as if only the samples of a mask had been measured.

use clarmor::AxisRole;
use clarmor::prelude::*;

use crate::processes::mri::encoding::WEIGHTS;
use crate::processes::mri::shots::offset;

/// The `scan` with only the samples where `mask` is not zero. Its axes are told by their sizes, slowest first: perhaps frames or
/// echoes, and then z and y, y and x, or one of y, z and shot.
pub(crate) fn undersample(mut scan: Data, mask: Data) -> Result<Data> {
    let (shape, sizes) = (scan.shape().clone(), mask.shape().squeezed().sizes());
    let within: [&[Axis]; 6] = [
        &[Axis::Z, Axis::Y],
        &[Axis::Y, Axis::X],
        &[Axis::Y],
        &[Axis::Z],
        &[Axis::Shot],
        &[Axis::Z, Axis::Y, Axis::X],
    ];
    let series = shape
        .axes()
        .filter(|axis| matches!(axis.role(), AxisRole::Frame | AxisRole::Contrast));
    let choices = [None]
        .into_iter()
        .chain(series.map(Some))
        .flat_map(|series| within.map(|axes| Vec::from_iter(series.iter().chain(axes).copied())));
    let mut choices = choices.filter(|axes| {
        axes.iter()
            .map(|&axis| shape.size(axis))
            .eq(sizes.iter().copied())
    });
    let Some(axes) = choices
        .next()
        .filter(|axes| axes.len() == 1 || !axes.contains(&Axis::Shot))
    else {
        return Err(Error::shape(format!(
            "the mask has the shape {}, which fits no lines or shots of the k-space {shape}; `clarmor mask --like` makes one that does",
            mask.shape().squeezed()
        )));
    };
    let mask = mask.converted::<Complex32>()?;
    let is_kept = Vec::from_iter(
        mask.values::<Complex32>()?
            .iter()
            .map(|&flag| flag != Complex32::ZERO),
    );
    if !is_kept.contains(&true) {
        return Err(Error::data("the mask is all zeros"));
    }
    if axes == [Axis::Shot] {
        return with_shots(scan, &is_kept);
    }
    // The survey finds what is left by its zeros.
    scan.take_part(part::MASK);
    let own = Shape::new(axes.into_iter().zip(sizes))?;
    let rows = shape.without(Axis::X);
    for (row, samples) in scan
        .values_mut::<Complex32>()?
        .chunks_mut(shape.size(Axis::X))
        .enumerate()
    {
        let flags = is_kept[offset(&rows, row, &own)..][..own.size(Axis::X)]
            .iter()
            .cycle();
        samples
            .iter_mut()
            .zip(flags)
            .filter(|(_, is_kept)| !**is_kept)
            .for_each(|(sample, _)| *sample = Complex32::ZERO);
    }
    Ok(scan)
}

/// The array with only the shots that are kept, and so its parts. Given weights were those of all shots, and go.
fn with_shots(mut data: Data, is_kept: &[bool]) -> Result<Data> {
    if data.shape().size(Axis::Shot) != is_kept.len() {
        return Ok(data);
    }
    let shape = data
        .shape()
        .with(Axis::Shot, is_kept.iter().filter(|&&kept| kept).count());
    let mut kept = Data::zeros(shape, data.element())?.with_meta(data.meta().clone());
    let length = data.shape().stride(Axis::Shot) * data.element().bytes();
    let shots = data
        .bytes()
        .chunks(length)
        .zip(is_kept.iter().cycle())
        .filter(|(_, is_kept)| **is_kept);
    kept.bytes_mut()
        .chunks_mut(length)
        .zip(shots)
        .for_each(|(target, (shot, _))| target.copy_from_slice(shot));
    for name in Vec::from_iter(data.desc().parts().map(|(name, _)| name.to_owned())) {
        if let Some(part) = data.take_part(&name).filter(|_| name != WEIGHTS) {
            kept = kept.with_part(&name, with_shots(part, is_kept)?);
        }
    }
    Ok(kept)
}
