//! OpenCLIPER's layout: `KData` or `XData` (x, y, coil, time), perhaps `SensitivityMaps` and `SamplingMasks`, and
//! `Dims` = [spatial rank, 1, coils, temporal rank, temporal sizes..., spatial sizes...].

use num_complex::Complex32;

use super::catalogue::{Catalogue, Entry};
use super::values;
use crate::io::bare::{BareArray, Listing};
use crate::io::source::tuple;
use crate::io::{Expect, LoadOptions};
use crate::{Axis, Data, Error, Result, Shape, part};

const DIMS: &str = "Dims";
const KSPACE: &str = "KData";
const IMAGE: &str = "XData";
const MAPS: &str = "SensitivityMaps";
const MASKS: &str = "SamplingMasks";
const TIMES: [Axis; 3] = [Axis::Time, Axis::Repetition, Axis::Other(12)];

/// The array that serves the purpose, if the file has this layout.
pub(super) fn array<'a>(catalogue: &'a Catalogue, expect: &Expect) -> Option<&'a Entry> {
    let names: &[&str] = match expect {
        Expect::Image => &[IMAGE, KSPACE],
        Expect::KSpace => &[KSPACE, IMAGE],
        Expect::CoilMaps(_) => &[MAPS],
        _ => &[],
    };
    catalogue.get(DIMS).and(names.iter().find_map(|name| catalogue.get(name)))
}

/// Whether `Dims` says what the axes of `entry` are.
pub(super) fn describes(catalogue: &Catalogue, entry: &Entry) -> bool {
    catalogue.get(DIMS).is_some() && [KSPACE, IMAGE].contains(&entry.name.as_str())
}

pub(super) fn read(catalogue: &Catalogue, entry: &Entry, options: &LoadOptions) -> Result<Data> {
    let path = catalogue.source.path();
    if entry.name == IMAGE && options.expect == Expect::KSpace {
        return Err(Error::data(format!(
            "{} holds images ({IMAGE}), and k-space ({KSPACE}) is needed",
            path.display()
        )));
    }
    let misfit = |entry: &Entry, other: &dyn std::fmt::Display| {
        Error::format(path, format!("holds {}, which does not fit {other}", entry.describe()))
    };
    let numbers = |name| catalogue.get(name).filter(|entry| entry.element != Err("empty"));

    let dims = numbers(DIMS).map(|dims| values::read(catalogue, dims)?.converted::<u32>()).transpose()?;
    let dims = dims.as_ref().map_or(Ok(&[][..]), Data::values::<u32>)?;
    let dims = Vec::from_iter(dims.iter().map(|&size| size as usize));
    let shape = shape_of(&entry.sizes, &dims)
        .ok_or_else(|| misfit(entry, &format!("its {DIMS} {}", tuple(&dims))))?;
    let (axes, sizes) = shape.dims().iter().rev().copied().unzip();
    let array = BareArray::new(values::read(catalogue, entry)?, sizes, Listing::Matlab);
    let mut data = array.named(axes).into_data(path, options)?;
    if entry.name != KSPACE {
        return Ok(data);
    }

    if let Some(maps) = numbers(MAPS) {
        let layout = shape.filter(|axis| axis <= Axis::Coil);
        let values = values::read(catalogue, maps)?.converted::<Complex32>()?;
        data = data.with_part(part::MAPS, values.reshaped(layout).map_err(|_| misfit(maps, &shape))?);
    }
    if let Some(masks) = numbers(MASKS) {
        let mut values = values::read(catalogue, masks)?.converted::<f32>()?;
        values.values_mut::<f32>()?.iter_mut().for_each(|value| *value = f32::from(*value != 0.0));
        let layout = mask_shape(&masks.sizes, &shape).ok_or_else(|| misfit(masks, &shape))?;
        data = data.with_part(part::MASK, values.reshaped(layout)?);
    }
    Ok(data)
}

/// The array's own spatial sizes, with the coils and frames that `Dims` gives. Images may lack the coils.
fn shape_of(sizes: &[usize], dims: &[usize]) -> Option<Shape> {
    let &[space_rank, _, coils, time_rank, ref rest @ ..] = dims else { return None };
    let space = Axis::SPACE.get(..space_rank)?.iter().zip(sizes);
    let times = TIMES.get(..time_rank)?.iter().zip(rest).filter(|&(_, &size)| size > 1);
    let shape = Shape::new(space.chain(times).map(|(&axis, &size)| (axis, size))).ok()?.standard();
    let count = sizes.iter().fold(1usize, |count, &size| count.saturating_mul(size));
    [shape.with(Axis::Coil, coils), shape].into_iter().find(|shape| shape.count() == count)
}

/// By pixel or by row, for each frame or for all.
fn mask_shape(sizes: &[usize], kspace: &Shape) -> Option<Shape> {
    let by_pixel = kspace.without(Axis::Coil);
    let by_row = by_pixel.without(Axis::X);
    let for_all = |shape: &Shape| shape.filter(Axis::is_spatial);
    let listed = Vec::from_iter(sizes.iter().rev().copied().filter(|&size| size > 1));
    let readings = [by_pixel.clone(), by_row.clone(), for_all(&by_pixel), for_all(&by_row)];
    readings.into_iter().find(|shape| shape.squeezed().sizes() == listed)
}
