//! The files of the fastMRI data sets: `kspace` as (slice, coil, readout, phase), perhaps with no coil axis, a `mask`
//! of the phase-encoding lines, and MRD's XML as `ismrmrd_header`.
//!
//! The T2 scans of fastMRI Prostate have a first axis of averages and `calibration_data`, and are not padded with zeros
//! (`t2_reconstruction` in cai2r/fastMRI_prostate).

use std::array::from_fn;
use std::path::Path;
use std::sync::Arc;

use num_complex::Complex32;
use quick_xml::events::Event;
use rayon::prelude::*;

use super::hdf5::Hdf5;
use super::mrd;
use crate::io::arrays::Provenance;
use crate::io::arrays::bare::with_sign;
use crate::io::file::limits;
use crate::io::file::source::tuple;
use crate::io::raw::{Trajectory, in_file};
use crate::io::{LoadOptions, arrays};
use crate::{Acquisition, Axis, Data, ElementType, Error, Geometry, Meta, Result, Shape, part};

const KSPACE: &str = "kspace";
const MASK: &str = "mask";
const HEADER: &str = "ismrmrd_header";
const CALIBRATION: &str = "calibration_data";
/// Only the diffusion scans have these.
const NAVIGATORS: &str = "phase_correction";
/// A header cannot ask for more than this many times the measured lines.
const MOST_ZERO_FILL: usize = 8;

/// A dataset called `kspace` alone may have any layout.
pub(crate) fn is_layout_of(file: &Hdf5) -> bool {
    file.has(KSPACE)
        && [HEADER, "reconstruction_rss", "reconstruction_esc"]
            .iter()
            .any(|name| file.has(name))
}

/// The files state no directions, so the only witness of their Fourier sign is their own `reconstruction_rss`. That is
/// a plain inverse FFT, and so k-space is not conjugated, although it comes from Siemens scanners.
pub(crate) fn read(file: &Hdf5, options: &LoadOptions) -> Result<Data> {
    let path = file.path();
    let (variable, stored) = file.array(KSPACE)?;
    let is_complex = variable.numeric(path)?.is_complex();
    let [averages, slices, coils, nx, ny] = match variable.sizes[..] {
        [slices, nx, ny] if is_complex => [1, slices, 1, nx, ny],
        [slices, coils, nx, ny] if is_complex => [1, slices, coils, nx, ny],
        [_, _, _, _, _] if file.has(NAVIGATORS) => {
            return Err(Error::unsupported(format!(
                "{0} is a diffusion scan of fastMRI Prostate, whose EPI clarmor cannot regrid; \
                 its own images are {0}:trace_b50, {0}:trace_b1000 and {0}:adc_map",
                path.display()
            )));
        }
        [averages, slices, coils, nx, ny] if is_complex && file.has(CALIBRATION) => {
            [averages, slices, coils, nx, ny]
        }
        _ => {
            let (file, found) = (path.display(), variable.describe());
            return Err(Error::unsupported(format!(
                "{file} holds {found}, which is not fastMRI's complex (slice, coil, readout, phase); \
                 read it as {file}:{KSPACE} with --axes"
            )));
        }
    };
    limits::COILS.check(path, coils)?;
    let is_padded = variable.sizes.len() < 5;
    let xml = file.has(HEADER).then(|| file.text(HEADER)).transpose()?;
    let meta = xml.map_or(Ok(Meta::default()), |xml| {
        meta(&xml, [nx, ny], is_padded, path)
    })?;
    let mask = file.has(MASK).then(|| mask(file, ny)).transpose()?;

    let mut shape = Shape::line(Axis::X, nx)
        .with(Axis::Y, ny)
        .with(Axis::Coil, coils);
    if slices > 1 {
        shape = shape.with(Axis::Slice, slices);
    }
    let values = file.values(&variable, &stored)?.converted::<Complex32>()?;
    let values = if averages > 1 {
        mean_of_averages(&values, &shape)?
    } else {
        values.reshaped(shape.clone())?
    };
    let mut data = with_readout_fastest(values, mask.as_deref())?.with_meta(meta);
    if mask.is_some() {
        // A mask also marks the zeros with which the lines were padded to the encoded matrix.
        data = with_measured_lines(data)?;
    }
    if !is_padded {
        data = data.with_part(part::CALIBRATION, calibration(file, &shape, options)?);
    }
    // The header says how k-space lies, so only what the user states can move it.
    let provenance = Provenance {
        path,
        sizes: variable.sizes,
        axes: shape.axes().collect(),
        is_guessed: false,
    };
    let data = if options.moves_kspace() {
        arrays::into_kspace(data, &provenance, options)?
    } else {
        data
    };
    with_sign(data, options)
}

/// Each average measures some of the lines and has zeros for the others, so a line is the mean of those that have it.
fn mean_of_averages(averages: &Data, shape: &Shape) -> Result<Data> {
    let ny = shape.size(Axis::Y);
    let plane = shape.size(Axis::X) * ny;
    let averages = averages.values::<Complex32>()?;
    let mut mean = Data::zeros(shape.clone(), ElementType::Complex64)?;
    mean.values_mut::<Complex32>()?
        .par_chunks_mut(plane)
        .enumerate()
        .for_each(|(index, mean)| {
            let mut counts = vec![0.0_f32; ny];
            for average in averages.chunks(shape.count()) {
                let mut is_measured = vec![false; ny];
                for (sums, values) in mean.chunks_mut(ny).zip(average[index * plane..].chunks(ny)) {
                    for ((sum, is_measured), value) in
                        sums.iter_mut().zip(&mut is_measured).zip(values)
                    {
                        *sum += value;
                        *is_measured |= *value != Complex32::ZERO;
                    }
                }
                counts
                    .iter_mut()
                    .zip(is_measured)
                    .for_each(|(count, is_measured)| *count += f32::from(is_measured));
            }
            mean.iter_mut()
                .zip(counts.iter().cycle())
                .for_each(|(sum, count)| *sum /= count.max(1.0));
        });
    Ok(mean)
}

/// Transposes each plane of the file, which has the lines fastest, and empties the lines that `mask` leaves out.
fn with_readout_fastest(mut data: Data, mask: Option<&[bool]>) -> Result<Data> {
    let [nx, ny, _] = data.shape().space();
    data.values_mut::<Complex32>()?
        .par_chunks_mut(nx * ny)
        .for_each_init(Vec::new, |stored, plane| {
            stored.clear();
            stored.extend_from_slice(plane);
            for (y, line) in plane.chunks_mut(nx).enumerate() {
                match mask {
                    Some(mask) if !mask[y] => line.fill(Complex32::ZERO),
                    _ => line
                        .iter_mut()
                        .zip(stored[y..].iter().step_by(ny))
                        .for_each(|(to, from)| *to = *from),
                }
            }
        });
    Ok(data)
}

/// `data` with a mask of the lines that are not zero.
fn with_measured_lines(data: Data) -> Result<Data> {
    let [nx, ny, _] = data.shape().space();
    let lines = data.values::<Complex32>()?;
    let has_signal = |y| {
        lines
            .chunks(nx)
            .skip(y)
            .step_by(ny)
            .flatten()
            .any(|&value| value != Complex32::ZERO)
    };
    let measured = Vec::from_iter((0..ny).map(|y| f32::from(has_signal(y))));
    Ok(data.with_part(
        part::MASK,
        Data::from_slice(Shape::line(Axis::Y, ny), &measured)?,
    ))
}

/// The central lines that were measured apart, for k-space of the shape `kspace`.
fn calibration(file: &Hdf5, kspace: &Shape, options: &LoadOptions) -> Result<Data> {
    let (variable, stored) = file.array(CALIBRATION)?;
    let expected = [Axis::Slice, Axis::Coil, Axis::X].map(|axis| kspace.size(axis));
    let lines = match variable.sizes[..] {
        [slices, coils, nx, lines]
            if [slices, coils, nx] == expected && lines <= kspace.size(Axis::Y) =>
        {
            lines
        }
        _ => {
            let problem = format!(
                "holds {}, which does not fit its k-space {kspace}",
                variable.describe()
            );
            return Err(Error::format(file.path(), problem));
        }
    };
    let values = file
        .values(&variable, &stored)?
        .converted::<Complex32>()?
        .reshaped(kspace.with(Axis::Y, lines))?;
    with_sign(
        with_measured_lines(with_readout_fastest(values, None)?)?,
        options,
    )
}

fn mask(file: &Hdf5, lines: usize) -> Result<Vec<bool>> {
    let (variable, stored) = file.array(MASK)?;
    if !variable
        .sizes
        .iter()
        .filter(|&&size| size != 1)
        .eq([&lines])
    {
        let problem = format!(
            "has a mask of shape {} for {lines} lines",
            tuple(&variable.sizes)
        );
        return Err(Error::format(file.path(), problem));
    }
    let mask = file.values(&variable, &stored)?.converted::<Complex32>()?;
    Ok(mask
        .values::<Complex32>()?
        .iter()
        .map(|&value| value != Complex32::ZERO)
        .collect())
}

/// K-space that `is_padded` has the image's resolution already, so that is only cropped.
fn meta(xml: &str, [nx, ny]: [usize; 2], is_padded: bool, path: &Path) -> Result<Meta> {
    let header = mrd::parse_header(xml, path)?;
    let Some(encoding) = header.encodings.first() else {
        return Ok(Meta::default());
    };
    header
        .require_single_slices()
        .map_err(|error| in_file(error, path))?;
    if encoding.trajectory != Trajectory::Cartesian {
        return Err(Error::unsupported(format!(
            "{} is not Cartesian, and clarmor reads only fastMRI's Cartesian scans",
            path.display()
        )));
    }
    log::warn!(
        "fastMRI files state no directions, so the image has no orientation: do not tell left from right by it"
    );
    let mut sizes = [nx, ny, 1];
    let mut voxel_y = encoding.encoded.voxel_size(1);
    if let Some(wanted) = encoding
        .recon
        .voxel_size(1)
        .filter(|_| !is_padded && voxel_y.is_some())
    {
        let field_of_view = encoding.encoded.field_of_view[1];
        voxel_y = Some(field_of_view / ny as f64);
        sizes[1] = ((field_of_view / wanted).round() as usize).clamp(ny, MOST_ZERO_FILL * ny);
    }
    let image_size = from_fn(|axis| encoding.recon.matrix[axis].clamp(1, sizes[axis]));
    let spacing = slice_spacing(xml)
        .or(encoding.recon.voxel_size(2))
        .unwrap_or(1.0);
    let voxel_size = encoding.encoded.voxel_size(0).zip(voxel_y);
    Ok(Meta {
        geometry: voxel_size.map(|(x, y)| Geometry::unoriented([x, y, spacing])),
        acquisition: Some(Acquisition {
            zero_fill: Some(sizes),
            image_size: Some(image_size),
            ..Acquisition::default()
        }),
        study: Some(Arc::new(header.study)),
        ..Meta::default()
    })
}

/// The distance between slices in millimetres. MRD's schema has only their thickness, so M4Raw adds an element.
fn slice_spacing(xml: &str) -> Option<f64> {
    let mut reader = quick_xml::Reader::from_str(xml);
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) if tag.local_name().as_ref() == b"spacingBetweenSlices" => break,
            Event::Eof => return None,
            _ => {}
        }
    }
    let Event::Text(text) = reader.read_event().ok()? else {
        return None;
    };
    text.decode()
        .ok()?
        .trim()
        .parse()
        .ok()
        .filter(|mm: &f64| mm.is_finite() && *mm > 0.0)
}
