//! Readouts become the lines of Cartesian k-space, and a mask that says which were measured.

use std::collections::HashMap;
use std::ops::Range;

use num_complex::Complex32;
use rayon::prelude::*;

use super::frames::{Frames, where_it_varies};
use super::grid::Grid;
use super::scan::Scan;
use super::{Payload, Readout, merging};
use crate::{Axis, Data, ElementType, Error, Result, Shape, part};

/// The rows that one thread fills at a time.
const BLOCK: usize = 32;
/// Beyond this many grid points for each measured sample, the header is wrong. No scan is so undersampled.
const MOST_UNDERSAMPLING: usize = 4096;

/// A readout and its place.
struct Line<'a, P> {
    /// Counted through frames, z and y.
    row: usize,
    columns: Range<usize>,
    /// How many samples fall before the first column.
    skipped: usize,
    readout: &'a Readout<P>,
}

pub(super) fn assemble<P: Payload>(scan: &Scan<P>) -> Result<Data> {
    let grid = Grid::new(scan.encoding, scan.image.iter().map(|readout| &readout.head))?;
    require_counted_lines(scan, &grid)?;
    let mut data = gather(scan, &scan.image, &grid, &scan.frames)?;
    if let Some(peak) = stray_peak(&data)? {
        let centre = grid.sizes.map(|size| size / 2);
        log::warn!("the signal peaks at {peak:?} of k-space, far from its declared centre at {centre:?}");
    }
    data.meta_mut().geometry = scan.stack.geometry(grid.sizes, grid.voxel_size());
    data.meta_mut().acquisition = Some(grid.acquisition(scan.encoding));
    if scan.calibration.is_empty() {
        return Ok(data);
    }
    let heads = scan.calibration.iter().map(|readout| &readout.head);
    let (grid, frames) = (grid.of_calibration(heads.clone()), scan.frames.of_calibration(heads));
    Ok(data.with_part(part::CALIBRATION, gather(scan, &scan.calibration, &grid, &frames)?))
}

/// A sequence that does not count its lines would have them all averaged into one.
fn require_counted_lines<P>(scan: &Scan<P>, grid: &Grid) -> Result<()> {
    let (first, count, lines) = (scan.image[0].head.counters, scan.image.len(), grid.sizes[1]);
    if lines > 1 && count > 1 && scan.image.iter().all(|readout| readout.head.counters == first) {
        return Err(Error::unsupported(format!(
            "all {count} readouts are counted as line {} of {lines}, so their places are unknown; pass --traj FILE",
            first.line
        )));
    }
    Ok(())
}

fn gather<P: Payload>(
    scan: &Scan<P>,
    readouts: &[&Readout<P>],
    grid: &Grid,
    frames: &Frames,
) -> Result<Data> {
    let [nx, ny, nz] = grid.sizes;
    let rows = frames.shape().with(Axis::Z, nz).squeezed().with(Axis::Y, ny);
    let shape = rows.with(Axis::Coil, scan.coils).with(Axis::X, nx);
    let measured: usize = readouts.iter().map(|readout| readout.head.kept().len()).sum();
    if rows.count().saturating_mul(nx) / MOST_UNDERSAMPLING > measured {
        let count = readouts.len();
        return Err(Error::data(format!(
            "the header promises k-space of {shape}, far more than {count} readouts fill"
        )));
    }
    let mut lines = Vec::from_iter(readouts.iter().filter_map(|readout| place(readout, grid, frames)));
    lines.sort_by_key(|line| line.row);
    if lines.len() < readouts.len() {
        log::info!("leaving out {} readouts that lie outside {rows}", readouts.len() - lines.len());
    }
    let repeats = lines.chunk_by(|one, next| one.row == next.row);
    let thickness = grid.voxel_size()[2].unwrap_or(0.0) * nz as f64;
    merging::check_rows(repeats.map(|row| row.iter().map(|line| &line.readout.head)), thickness)?;
    warn_if_user_counters_are_merged(&lines);

    let mut data = Data::zeros(shape, ElementType::Complex64)?;
    let mut blocks = Vec::new();
    for (frame, values) in data.values_mut()?.chunks_mut(scan.coils * nz * ny * nx).enumerate() {
        let mut coils =
            Vec::from_iter(values.chunks_mut(nz * ny * nx).map(|coil| coil.chunks_mut(BLOCK * nx)));
        for first_row in (frame * nz * ny..(frame + 1) * nz * ny).step_by(BLOCK) {
            blocks.push((first_row, Vec::from_iter(coils.iter_mut().filter_map(Iterator::next))));
        }
    }
    blocks.into_par_iter().try_for_each_init(Vec::new, |scratch, (first_row, mut coils)| {
        let from = |row| lines.partition_point(|line| line.row < row);
        let lines = &lines[from(first_row)..from(first_row + coils[0].len() / nx)];
        lines.chunk_by(|one, next| one.row == next.row).try_for_each(|repeats| {
            let start = (repeats[0].row - first_row) * nx;
            let mut row = Vec::from_iter(coils.iter_mut().map(|coil| &mut coil[start..start + nx]));
            average(repeats, &mut row, scan.conjugate, scratch)
        })
    })?;
    Ok(data.with_part(part::MASK, mask(&lines, &rows, nx)?))
}

fn place<'a, P>(readout: &'a Readout<P>, grid: &Grid, frames: &Frames) -> Option<Line<'a, P>> {
    let ([nx, ny, nz], [x, y, z]) = (grid.sizes, grid.start(&readout.head));
    let inside = |index: isize, size| usize::try_from(index).ok().filter(|&index| index < size);
    let row = (frames.index(&readout.head.counters)? * nz + inside(z, nz)?) * ny + inside(y, ny)?;
    let [start, end] = [x, x + readout.head.kept().len() as isize].map(|x| x.clamp(0, nx as isize) as usize);
    (start < end).then(|| Line { row, columns: start..end, skipped: x.min(0).unsigned_abs(), readout })
}

/// Fills one row of each coil with the mean of the readouts that measured it.
fn average<P: Payload>(
    repeats: &[Line<P>],
    row: &mut [&mut [Complex32]],
    conjugate: bool,
    scratch: &mut Vec<Complex32>,
) -> Result<()> {
    for line in repeats {
        for (target, samples) in row.iter_mut().zip(line.readout.coils(conjugate, scratch)?) {
            if line.readout.head.reversed {
                samples.reverse();
            }
            let (target, samples) = (&mut target[line.columns.clone()], &samples[line.skipped..]);
            match repeats {
                [_] => target.copy_from_slice(&samples[..target.len()]),
                _ => target.iter_mut().zip(samples).for_each(|(sum, sample)| *sum += sample),
            }
        }
    }
    if repeats.len() > 1 {
        let mut counts = vec![0f32; row[0].len()];
        repeats.iter().flat_map(|line| line.columns.clone()).for_each(|column| counts[column] += 1.0);
        for target in row {
            target.iter_mut().zip(&counts).for_each(|(sum, count)| *sum /= count.max(1.0));
        }
    }
    Ok(())
}

/// The mask, with `y` and whichever other axes it varies along.
fn mask<P>(lines: &[Line<P>], rows: &Shape, nx: usize) -> Result<Data> {
    // Rows are compared by the number of their pattern of columns. Number 0 is the empty one.
    let mut patterns = HashMap::from([(Vec::new(), 0)]);
    let mut numbers = vec![0; rows.count()];
    for repeats in lines.chunk_by(|one, next| one.row == next.row) {
        let mut pattern = Vec::from_iter(repeats.iter().map(|line| (line.columns.start, line.columns.end)));
        pattern.sort_unstable();
        pattern.dedup();
        let next = patterns.len();
        numbers[repeats[0].row] = *patterns.entry(pattern).or_insert(next);
    }
    let mut columns = vec![vec![0f32; nx]; patterns.len()];
    for (pattern, number) in patterns {
        pattern.into_iter().for_each(|(start, end)| columns[number][start..end].fill(1.0));
    }
    let (shape, numbers) = where_it_varies(&numbers, rows, |axis| axis == Axis::Y);
    let has_whole_lines = columns[1..].iter().all(|pattern| !pattern.contains(&0.0));
    let (shape, width) = if has_whole_lines { (shape, 1) } else { (shape.with(Axis::X, nx), nx) };
    let mut mask = Data::zeros(shape, ElementType::F32)?;
    for (row, &number) in mask.values_mut::<f32>()?.chunks_mut(width).zip(&numbers) {
        row.copy_from_slice(&columns[number][..width]);
    }
    Ok(mask)
}

fn warn_if_user_counters_are_merged<P>(lines: &[Line<P>]) {
    let differ_only_there = |[one, next]: &[Line<P>; 2]| {
        let (a, b) = (one.readout.head.counters, next.readout.head.counters);
        one.row == next.row && a.average == b.average && a.user != b.user
    };
    if lines.array_windows().any(differ_only_there) {
        log::warn!(
            "averaging lines that differ only in their user counters, which may count separate images"
        );
    }
}

/// The strongest sample of the first frame, if it is far from the centre.
///
/// A wrong centre leaves a phase ramp on the image, and misleads calibration and partial Fourier.
pub(super) fn stray_peak(data: &Data) -> Result<Option<[usize; 3]>> {
    const COILS_TO_ASK: usize = 4;
    let sizes @ [nx, ny, nz] = data.shape().space();
    let (values, count) =
        (data.values::<Complex32>()?, nx * ny * nz * data.shape().size(Axis::Coil).min(COILS_TO_ASK));
    let stray = |echo: usize| {
        let values = &values[echo * data.shape().stride(Axis::Echo)..][..count];
        let strongest = values.iter().enumerate().fold((0, 0.0), |best, (index, value)| {
            if value.norm_sqr() > best.1 { (index, value.norm_sqr()) } else { best }
        });
        let peak = [strongest.0 % nx, strongest.0 / nx % ny, strongest.0 / (nx * ny) % nz];
        let is_far = |axis: usize| peak[axis].abs_diff(sizes[axis] / 2) > (sizes[axis] / 8).max(3);
        (strongest.1 > 0.0 && (0..3).any(is_far)).then_some(peak)
    };
    // The second echo may be a reversed one.
    Ok((0..data.shape().size(Axis::Echo).min(2)).find_map(stray))
}
