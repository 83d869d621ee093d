//! Readouts become the shots of non-Cartesian k-space, and their trajectory.

use std::array::from_fn;

use num_complex::Complex32;
use rayon::prelude::*;

use super::frames::where_it_varies;
use super::scan::Scan;
use super::{Payload, Readout, merging};
use crate::{Acquisition, Axis, Data, ElementType, Error, Result, Shape};

/// The readouts of each frame, and the shape (frame axes, shot, sample) that holds them.
struct Shots<'a, P> {
    frames: Vec<Vec<&'a Readout<P>>>,
    shape: Shape,
}

impl<'a, P> Shots<'a, P> {
    /// Every readout is a shot, an average too. A frame with fewer than the others repeats its own, which only adds
    /// to their weight, where zeros would be false measurements.
    fn of(scan: &Scan<'a, P>) -> Result<Self> {
        let layout = |readout: &Readout<P>| (readout.head.kept().len(), readout.head.trajectory_dimensions);
        let (samples, _) = layout(scan.image[0]);
        if scan.image.iter().any(|readout| layout(readout) != layout(scan.image[0])) {
            return Err(Error::unsupported("the scan's non-Cartesian readouts are not all of one length"));
        }
        let shape = scan.frames.shape();
        let mut frames = vec![Vec::new(); shape.count().min(scan.image.len() + 1)];
        for &readout in &scan.image {
            if let Some(frame) =
                scan.frames.index(&readout.head.counters).and_then(|index| frames.get_mut(index))
            {
                frame.push(readout);
            }
        }
        if frames.iter().any(Vec::is_empty) {
            return Err(Error::data(format!(
                "the scan is incomplete: some of its frames {shape} have no readouts"
            )));
        }
        let shots = frames.iter().map(Vec::len).max().unwrap_or(1);
        let frames = frames.into_iter().map(|own| own.into_iter().cycle().take(shots).collect()).collect();
        Ok(Self { frames, shape: shape.with(Axis::Shot, shots).with(Axis::Sample, samples) })
    }
}

pub(super) fn assemble<P: Payload>(scan: &Scan<P>) -> Result<Data> {
    let Shots { frames, shape } = Shots::of(scan)?;
    let thickness = scan.encoding.recon.field_of_view[2];
    frames
        .iter()
        .try_for_each(|frame| merging::check_shots(frame.iter().map(|shot| &shot.head), thickness))?;
    let (shots, samples) = (shape.size(Axis::Shot), shape.size(Axis::Sample));
    let mut data = Data::zeros(shape.with(Axis::Coil, scan.coils), ElementType::Complex64)?;
    let targets = data.values_mut::<Complex32>()?.par_chunks_mut(scan.coils * shots * samples);
    targets.zip(&frames).try_for_each_init(Vec::new, |scratch, (target, frame)| {
        for (shot, readout) in frame.iter().enumerate() {
            for (coil, values) in readout.coils(scan.conjugate, scratch)?.enumerate() {
                target[(coil * shots + shot) * samples..][..samples].copy_from_slice(values);
            }
        }
        Ok::<(), Error>(())
    })?;

    let recon = scan.encoding.recon;
    let mut sizes = recon.matrix.map(|size| size.max(1));
    if !is_volume(scan) {
        sizes[2] = 1;
    }
    data.meta_mut().geometry = scan.stack.geometry(sizes, from_fn(|axis| recon.voxel_size(axis)));
    data.meta_mut().acquisition = Some(Acquisition { image_size: Some(sizes), ..Acquisition::default() });
    Ok(data)
}

pub(super) fn trajectory<P: Payload>(scan: &Scan<P>) -> Result<Data> {
    let Shots { frames, shape } = Shots::of(scan)?;
    // What follows the coordinates is a density weight, or a kz of 0.
    let (stored, components) =
        (scan.image[0].head.trajectory_dimensions, if is_volume(scan) { 3 } else { 2 });
    if stored < components {
        return Err(Error::unsupported(
            "the scan is a 3-D stack whose trajectory lacks kz; pass --traj FILE",
        ));
    }
    let (shots, samples) = (shape.size(Axis::Shot), shape.size(Axis::Sample));
    let shape = shape.with(Axis::Component, components);
    let (mut coordinates, mut scratch) = (vec![0.0; shape.count()], Vec::new());
    for (target, frame) in coordinates.chunks_mut(components * shots * samples).zip(&frames) {
        for (shot, Readout { head, payload }) in frame.iter().enumerate() {
            scratch.resize(head.samples * stored, 0.0);
            payload.read_trajectory(&mut scratch)?;
            for (sample, point) in scratch.chunks(stored).skip(head.kept().start).take(samples).enumerate() {
                for component in 0..components {
                    target[(component * shots + shot) * samples + sample] = point[component];
                }
            }
        }
    }
    let (shape, coordinates) = where_it_varies(&coordinates, &shape, |axis| axis <= Axis::Component);
    Data::from_array(shape.axes(), coordinates)
}

/// Whether the stored trajectory is anything but parallel lines, judged by kx and ky of some readouts.
pub(super) fn leaves_the_grid<P: Payload>(scan: &Scan<P>) -> bool {
    const ASKED: usize = 8;
    /// The share of its length by which a line may stray, as a measured one does.
    const MOST_STRAY: f32 = 0.05;
    let spread = scan.image.iter().step_by(scan.image.len().div_ceil(ASKED));
    let paths = Vec::from_iter(scan.image.iter().take(ASKED).chain(spread).filter_map(|shot| path(shot)));
    let steps = || paths.iter().flat_map(|path| path.iter().map(|k| k - path[0]));
    let longest =
        steps().max_by(|one, other| one.norm_sqr().total_cmp(&other.norm_sqr())).unwrap_or_default();
    steps().any(|step| (step * longest.conj()).im.abs() > MOST_STRAY * longest.norm_sqr())
}

/// kx + i·ky of the samples that are kept, if they are stored.
fn path<P: Payload>(Readout { head, payload }: &Readout<P>) -> Option<Vec<Complex32>> {
    let stored = Some(head.trajectory_dimensions).filter(|&stored| stored >= 2)?;
    // Reading nothing fails if the trajectory is missing, before room is made for what the head promises.
    payload.read_trajectory(&mut []).ok()?;
    let mut values = vec![0.0; head.samples * stored];
    payload.read_trajectory(&mut values).ok()?;
    let points = values.chunks(stored).skip(head.kept().start).take(head.kept().len());
    Some(points.map(|k| Complex32::new(k[0], k[1])).collect())
}

fn is_volume<P>(scan: &Scan<P>) -> bool {
    scan.encoding.encoded.matrix[2] > 1
}
