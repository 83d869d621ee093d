//! The files of the fastMRI data sets: `kspace` as (slice, coil, readout, phase), perhaps with no coil axis, a `mask`
//! of the phase-encoding lines, and MRD's XML as `ismrmrd_header`.

use std::array::from_fn;
use std::path::Path;
use std::sync::Arc;

use num_complex::Complex32;
use rayon::prelude::*;

use super::hdf5::Hdf5;
use super::raw::{Header, Trajectory, in_file};
use super::source::tuple;
use super::{FourierSign, LoadOptions, limits, mrd};
use crate::{Acquisition, Axis, Data, Error, Geometry, Meta, Result, Shape, part};

const KSPACE: &str = "kspace";
const MASK: &str = "mask";
const HEADER: &str = "ismrmrd_header";

/// A dataset called `kspace` alone may have any layout.
pub(super) fn is_layout_of(file: &Hdf5) -> bool {
    file.has(KSPACE) && [HEADER, "reconstruction_rss", "reconstruction_esc"].iter().any(|name| file.has(name))
}

/// The files state no directions, so the only witness of their Fourier sign is their own `reconstruction_rss`. That is
/// a plain inverse FFT, and so k-space is not conjugated, although it comes from Siemens scanners.
pub(super) fn read(file: &Hdf5, options: &LoadOptions) -> Result<Data> {
    let path = file.path();
    let (variable, stored) = file.array(KSPACE)?;
    let [slices, coils, nx, ny] = match variable.sizes[..] {
        [slices, nx, ny] if variable.numeric(path)?.is_complex() => [slices, 1, nx, ny],
        [slices, coils, nx, ny] if variable.numeric(path)?.is_complex() => [slices, coils, nx, ny],
        _ => {
            let (file, found) = (path.display(), variable.describe());
            return Err(Error::unsupported(format!(
                "{file} holds {found}, which is not fastMRI's complex (slice, coil, readout, phase); \
                 read it as {file}:{KSPACE} with --axes"
            )));
        }
    };
    limits::COILS.check(path, coils)?;
    let header = file.has(HEADER).then(|| mrd::parse_header(&file.text(HEADER)?, path)).transpose()?;
    let meta = header.map_or(Ok(Meta::default()), |header| meta(header, [nx, ny], path))?;
    let mask = file.has(MASK).then(|| mask(file, ny)).transpose()?;

    let mut shape = Shape::line(Axis::X, nx).with(Axis::Y, ny).with(Axis::Coil, coils);
    if slices > 1 {
        shape = shape.with(Axis::Slice, slices);
    }
    let mut data = file.values(&variable, &stored)?.converted::<Complex32>()?.reshaped(shape)?;
    let conjugate = options.fourier_sign == FourierSign::Positive;
    data.values_mut::<Complex32>()?.par_chunks_mut(nx * ny).for_each_init(Vec::new, |stored, plane| {
        stored.clear();
        stored.extend(plane.iter().map(|value| if conjugate { value.conj() } else { *value }));
        for (y, line) in plane.chunks_mut(nx).enumerate() {
            match &mask {
                Some(mask) if !mask[y] => line.fill(Complex32::ZERO),
                _ => line.iter_mut().zip(stored[y..].iter().step_by(ny)).for_each(|(to, from)| *to = *from),
            }
        }
    });
    let data = data.with_meta(meta);
    if mask.is_none() {
        return Ok(data);
    }
    // A mask also marks the zeros with which the lines were padded to the encoded matrix.
    let lines = data.values::<Complex32>()?;
    let has_signal =
        |y| lines.chunks(nx).skip(y).step_by(ny).flatten().any(|&value| value != Complex32::ZERO);
    let measured = Vec::from_iter((0..ny).map(|y| f32::from(has_signal(y))));
    Ok(data.with_part(part::MASK, Data::from_slice(Shape::line(Axis::Y, ny), &measured)?))
}

fn mask(file: &Hdf5, lines: usize) -> Result<Vec<bool>> {
    let (variable, stored) = file.array(MASK)?;
    if !variable.sizes.iter().filter(|&&size| size != 1).eq([&lines]) {
        let problem = format!("has a mask of shape {} for {lines} lines", tuple(&variable.sizes));
        return Err(Error::format(file.path(), problem));
    }
    let mask = file.values(&variable, &stored)?.converted::<Complex32>()?;
    Ok(mask.values::<Complex32>()?.iter().map(|&value| value != Complex32::ZERO).collect())
}

/// K-space is zero-filled already, so the image is only cropped.
fn meta(header: Header, [nx, ny]: [usize; 2], path: &Path) -> Result<Meta> {
    let Some(encoding) = header.encodings.first() else { return Ok(Meta::default()) };
    encoding.require_single_slices().map_err(|error| in_file(error, path))?;
    if encoding.trajectory != Trajectory::Cartesian {
        return Err(Error::unsupported(format!(
            "{} is not Cartesian, and clarmor reads only fastMRI's Cartesian scans",
            path.display()
        )));
    }
    log::warn!(
        "fastMRI files state no directions, so the image has no orientation: do not tell left from right by it"
    );
    let sizes = [nx, ny, 1];
    let image_size = from_fn(|axis| encoding.recon.matrix[axis].clamp(1, sizes[axis]));
    let thickness = encoding.recon.voxel_size(2).unwrap_or(1.0);
    let voxel_size = encoding.encoded.voxel_size(0).zip(encoding.encoded.voxel_size(1));
    Ok(Meta {
        geometry: voxel_size.map(|(x, y)| Geometry::unoriented([x, y, thickness])),
        acquisition: Some(Acquisition {
            zero_fill: Some(sizes),
            image_size: Some(image_size),
            ..Acquisition::default()
        }),
        study: Some(Arc::new(header.study)),
        ..Meta::default()
    })
}
