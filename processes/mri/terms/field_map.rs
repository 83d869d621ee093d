//! A field map on the grid of the image.

use clarmor::Geometry;
use clarmor::prelude::*;

use crate::processes::mri::placed::{grid, resampled};

/// In Hz. A shimmed field stays well below this, unless it is in radians per second.
const LARGEST_USUAL: f32 = 1500.0;
/// No scanner is shimmed so well, but a field in ppm stays below it.
const LEAST_USUAL: f32 = 5.0;

/// The `field` for images of `kspace` that have these `sizes`: resampled if both are oriented, and else as it is.
pub(super) fn on_grid(field: Data, kspace: &Desc, sizes: [usize; 3]) -> Result<Data> {
    let slices = kspace.shape().filter(|axis| axis == Axis::Slice);
    let shape = slices.with_space(sizes).squeezed();
    let own = field.shape().squeezed();
    let [from, to] = [field.meta(), kspace.meta()]
        .map(|meta| meta.geometry.clone().filter(Geometry::is_oriented));
    let values = field.converted::<Complex32>()?;
    let values = values.values::<Complex32>()?;
    if !values
        .iter()
        .all(|value| value.re.is_finite() && value.im == 0.0)
    {
        return Err(Error::data(
            "a field map is real and finite, but this one is not; put 0 Hz where it is unknown",
        ));
    }
    let values = Vec::from_iter(values.iter().map(|value| value.re));
    let is_volume = own
        .axes()
        .all(|axis| axis.is_spatial() || axis == Axis::Slice && own.size(Axis::Z) == 1);
    match (from, to) {
        (Some(from), Some(to)) if is_volume => Data::from_slice(
            shape.clone(),
            &resampled(&values, (&from, grid(&own)), (&to, grid(&shape))).ok_or_else(|| {
                Error::data(
                    "the field map and the image lie in different places, and do not overlap",
                )
            })?,
        ),
        _ if own.sizes() == shape.sizes() => Data::from_slice(shape, &values),
        _ => Err(Error::shape(format!(
            "the field map has the shape {own}, and the image is solved on {shape}; only a map and a scan that are both \
             oriented can differ"
        ))),
    }
}

pub(super) fn warn_of_unit(field: &Data) -> Result<()> {
    let mut sizes = Vec::from_iter(field.values::<f32>()?.iter().map(|hertz| hertz.abs()));
    // Noise in the air may reach further than the field.
    let rank = sizes.len() * 99 / 100;
    let reach = *sizes.select_nth_unstable_by(rank, f32::total_cmp).1;
    if reach > LARGEST_USUAL {
        log::warn!(
            "the field map reaches {reach:.0}, which is taken as Hz; if it is in rad/s, divide it by 2π"
        );
    } else if reach > 0.0 && reach < LEAST_USUAL {
        log::warn!(
            "the field map reaches only {reach:.2}, which is taken as Hz; if it is in ppm, multiply it by the scanner's frequency in MHz"
        );
    }
    Ok(())
}
