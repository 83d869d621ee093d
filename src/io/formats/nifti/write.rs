//! An image becomes a NIfTI file or pair.

use std::io::Write;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::affine;
use super::header::{DATATYPES, EXTENDER_BYTES, Header, NIFTI1_BYTES, NIFTI2_BYTES, unit};
use crate::io::arrays::recast::Recast;
use crate::io::file::names::has_extension;
use crate::io::file::staging::Staging;
use crate::{Axis, Data, ElementType, Error, Quantity, Result, Shape};

const TIMES: [Axis; 3] = [Axis::Time, Axis::CardiacPhase, Axis::Repetition];

/// Writes one file, or the values and the header of a pair.
pub(crate) fn write(
    data: &Data,
    files: &[PathBuf],
    is_version_2: bool,
    staging: &mut Staging,
) -> Result<()> {
    let (path, shape, meta) = (&files[0], data.shape(), data.meta());
    let is_colour =
        data.element() == ElementType::U8 && (3..=4).contains(&shape.size(Axis::Component));
    let colour = is_colour.then_some(Axis::Component);
    let axes = file_axes(
        &shape.filter(|axis| Some(axis) != colour),
        meta.geometry.is_some(),
    );

    let mut header = Header {
        dim: [1; 8],
        pixdim: [1.0; 8],
        scl_slope: 1.0,
        intent_name: meta.quantity.map(Quantity::label).unwrap_or_default(),
        ..Header::default()
    };
    if axes.len() >= header.dim.len() {
        return Err(Error::shape(format!(
            "{} cannot hold {shape}: NIfTI has 7 axes",
            path.display()
        )));
    }
    header.dim[0] = axes.len() as i64;
    for (dim, &axis) in header.dim[1..].iter_mut().zip(&axes) {
        *dim = shape.size(axis) as i64;
    }
    let is_too_long = header.dim.iter().any(|&size| size > i16::MAX.into());
    if is_too_long && !is_version_2 {
        log::info!(
            "{} will be NIfTI-2, as an axis is longer than {}",
            path.display(),
            i16::MAX
        );
    }
    let len = if is_too_long || is_version_2 {
        NIFTI2_BYTES
    } else {
        NIFTI1_BYTES
    };
    let channels = colour.map_or(1, |axis| shape.size(axis));
    let datatype = DATATYPES
        .iter()
        .find(|&&(_, element, count)| (element, count) == (data.element(), channels));
    header.datatype = datatype.expect("NIfTI has every type").0;
    header.bitpix = (8 * data.element().bytes() * channels) as i16;
    header.vox_offset = if files.len() == 2 {
        0
    } else {
        (len + EXTENDER_BYTES) as u64
    };
    if let Some(geometry) = &meta.geometry {
        affine::set_geometry(&mut header, geometry);
    }
    if let Some(seconds) = meta
        .frame_time
        .filter(|_| axes.get(3).is_some_and(|axis| TIMES.contains(axis)))
    {
        header.pixdim[4] = seconds;
        header.xyzt_units |= unit::SECOND;
    }

    let layout = Shape::new(
        colour
            .iter()
            .chain(&axes)
            .rev()
            .map(|&axis| (axis, shape.size(axis))),
    )?;
    let values = Recast::new(data, &layout)?;
    let header = header.encode(len, files.len() == 2);
    match files {
        [values_path, header_path] => {
            write_file(values_path, &[values.bytes()], staging)?;
            write_file(header_path, &[&header], staging)
        }
        _ => write_file(path, &[&header, values.bytes()], staging),
    }
}

fn write_file(path: &Path, pieces: &[&[u8]], staging: &mut Staging) -> Result<()> {
    let fill = |file: &mut dyn Write| pieces.iter().try_for_each(|piece| file.write_all(piece));
    staging.write(path, |file| {
        if !has_extension(path, ".gz") {
            return fill(file);
        }
        // Noisy images hardly shrink further at slower levels.
        let mut deflated = GzEncoder::new(file, Compression::fast());
        fill(&mut deflated).and_then(|()| deflated.try_finish())
    })
}

/// Fastest first: x, y, z or else slice, the times, and the rest in the standard order.
pub(crate) fn file_axes(shape: &Shape, has_geometry: bool) -> Vec<Axis> {
    let either = |usual, other| {
        if shape.size(usual) == 1 && shape.size(other) > 1 {
            other
        } else {
            usual
        }
    };
    let mut axes = vec![
        either(Axis::X, Axis::Sample),
        either(Axis::Y, Axis::Shot),
        either(Axis::Z, Axis::Slice),
    ];
    let times = Vec::from_iter(TIMES.into_iter().filter(|&axis| shape.size(axis) > 1));
    // A time axis of size 1 holds the place before a fifth axis.
    axes.extend(
        if times.is_empty() && shape.position(Axis::Time).is_some() {
            vec![Axis::Time]
        } else {
            times
        },
    );
    let rest = shape
        .squeezed()
        .standard()
        .filter(|axis| !axes.contains(&axis));
    axes.extend(rest.axes().rev());
    if axes[2..] == [Axis::Z] && shape.position(Axis::Z).is_none() && !has_geometry {
        axes.pop();
    }
    axes
}
