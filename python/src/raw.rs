//! The readouts of a raw file, as columns of numbers. `clarmor/_raw.py` gives those their types.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use clarmor::io::SharedRecording;
use clarmor::io::raw::{
    EncodingSpace, FRAME_AXES, Head, InMemory, Payload, Readout, Role, Trajectory,
};
use clarmor::num_complex::Complex32;
use clarmor::{Axis, Error, Result};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use serde_json::json;

use crate::call::{OrRaise, detached};
use crate::files::ReconOptions;

/// In the order of `ROLES` in the package.
const ROLES: [Role; 6] = [
    Role::Image,
    Role::Calibration,
    Role::CalibrationAndImage,
    Role::Noise,
    Role::PhaseCorrection,
    Role::Other,
];

/// The matrix and the field of view of a grid.
type Grid = ([usize; 3], [f64; 3]);
/// The encoded grid, that of the image, the central line and partition, the trajectory's name and the acceleration.
type Encoding = (Grid, Grid, [Option<usize>; 2], String, [usize; 2]);

/// Passes each number of a head through `visit`, in the order of `HEAD` in the package, and keeps what it returns.
fn visit_numbers(head: &mut Head, mut visit: impl FnMut(f64) -> f64) {
    let role = ROLES
        .iter()
        .position(|&role| role == head.role)
        .unwrap_or_default();
    head.role = ROLES[(visit(role as f64) as usize).min(ROLES.len() - 1)];
    let counters = &mut head.counters;
    let own = [
        &mut counters.partition,
        &mut counters.line,
        &mut counters.average,
        &mut counters.segment,
    ];
    for counter in counters
        .frame
        .iter_mut()
        .chain(own)
        .chain(&mut counters.user)
    {
        *counter = visit(f64::from(*counter)) as u16;
    }
    let [before, after] = &mut head.discard;
    for count in [&mut head.encoding, before, after, &mut head.centre_sample] {
        *count = visit(*count as f64) as usize;
    }
    for flag in [&mut head.reversed, &mut head.marks.is_last] {
        *flag = visit(f64::from(*flag)) != 0.0;
    }
    for ticks in [&mut head.time_stamp, &mut head.since_trigger] {
        *ticks = visit(f64::from(*ticks)) as u32;
    }
    let place = &mut head.placement;
    for number in [&mut head.dwell_time]
        .into_iter()
        .chain(&mut place.position)
        .chain(place.directions.as_flattened_mut())
    {
        *number = visit(*number);
    }
    // These describe the values, and change only with them.
    for size in [head.coils, head.samples, head.trajectory_dimensions] {
        visit(size as f64);
    }
}

#[pyclass(frozen, module = "clarmor._native")]
pub struct Recording(pub Arc<SharedRecording>);

impl Recording {
    /// A copy with these readouts.
    fn with(&self, readouts: Vec<Readout<Arc<dyn Payload>>>) -> SharedRecording {
        let mut copy = SharedRecording::new(Default::default(), Vec::new());
        (copy.header, copy.readouts) = (self.0.header.clone(), readouts);
        copy
    }

    fn copies(&self) -> impl Iterator<Item = Readout<Arc<dyn Payload>>> {
        self.0
            .readouts
            .iter()
            .map(|Readout { head, payload }| Readout {
                head: head.clone(),
                payload: payload.clone(),
            })
    }
}

#[pymethods]
impl Recording {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, options: &ReconOptions) -> PyResult<Self> {
        detached(py, || options.0.load_options().readouts(path))
            .map(|recording| Self(recording.into()))
    }

    /// The header as JSON, with times in seconds.
    fn header(&self) -> String {
        let header = &self.0.header;
        let (system, sequence) = (&header.study.system, &header.study.sequence);
        let encoding = |space: &EncodingSpace| {
            json!({
                "matrix": space.encoded.matrix,
                "field_of_view": space.encoded.field_of_view,
                "image_matrix": space.recon.matrix,
                "image_field_of_view": space.recon.field_of_view,
                "centre": space.centre,
                "trajectory": match &space.trajectory {
                    Trajectory::Cartesian => "cartesian",
                    Trajectory::EchoPlanar => "epi",
                    Trajectory::Other(name) => name,
                },
                "acceleration": space.acceleration,
            })
        };
        let fields = json!({
            "vendor": header.vendor,
            "model": system.model,
            "field_strength": system.field_strength,
            "frequency": system.frequency,
            "protocol": header.study.series.protocol,
            "sequence": sequence.name,
            "repetition_time": sequence.repetition_time,
            "echo_times": sequence.echo_times,
            "inversion_time": sequence.inversion_time,
            "flip_angle": sequence.flip_angle,
            "encodings": Vec::from_iter(header.encodings.iter().map(encoding)),
        });
        fields.to_string()
    }

    fn with_encodings(&self, encodings: Vec<Encoding>) -> Self {
        let mut copy = self.with(self.copies().collect());
        copy.header
            .encodings
            .resize(encodings.len(), EncodingSpace::default());
        for (space, (encoded, image, centre, trajectory, acceleration)) in
            copy.header.encodings.iter_mut().zip(encodings)
        {
            (space.encoded.matrix, space.encoded.field_of_view) = encoded;
            (space.recon.matrix, space.recon.field_of_view) = image;
            space.centre = centre;
            space.acceleration = acceleration;
            space.trajectory = match trajectory.as_str() {
                "cartesian" => Trajectory::Cartesian,
                "epi" => Trajectory::EchoPlanar,
                _ => Trajectory::Other(trajectory),
            };
        }
        Self(copy.into())
    }

    /// The numbers of each head, one head after another.
    fn heads<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        let mut numbers = Vec::new();
        for mut readout in self.copies() {
            visit_numbers(&mut readout.head, |number| {
                numbers.push(number);
                number
            });
        }
        PyArray1::from_vec(py, numbers)
    }

    /// They do not fit among the numbers of [`heads`](Self::heads), which are floats.
    fn flags<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<u64>> {
        PyArray1::from_iter(py, self.0.readouts.iter().map(|readout| readout.head.flags))
    }

    /// The readouts at these `indices`, with new `numbers` for their heads. They count as a whole scan.
    fn edited(&self, indices: Vec<usize>, numbers: PyReadonlyArray1<f64>) -> PyResult<Self> {
        let (mut numbers, mut readouts) = (numbers.as_slice()?.iter(), Vec::new());
        for Readout { head, payload } in indices
            .iter()
            .filter_map(|&index| self.0.readouts.get(index))
        {
            let mut head = head.clone();
            visit_numbers(&mut head, |old| numbers.next().copied().unwrap_or(old));
            readouts.push(Readout {
                head,
                payload: payload.clone(),
            });
        }
        let mut copy = self.with(readouts);
        self.follow_counters(&indices, &mut copy);
        let ends = self
            .0
            .readouts
            .iter()
            .any(|readout| readout.head.marks.is_last);
        if let Some(last) = copy
            .readouts
            .iter_mut()
            .rfind(|readout| matches!(readout.head.role, Role::Image | Role::CalibrationAndImage))
        {
            last.head.marks.is_last |= ends;
        }
        for space in &mut copy.header.encodings {
            (space.slices, space.repetitions) = (0, 0);
        }
        Ok(Self(copy.into()))
    }

    /// All samples, one readout after another, as the file has them.
    fn samples<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<Complex32>>> {
        Ok(PyArray1::from_vec(
            py,
            detached(py, || self.gathered(|values| values.samples))?,
        ))
    }

    fn trajectory<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f32>>> {
        Ok(PyArray1::from_vec(
            py,
            detached(py, || self.gathered(|values| values.trajectory))?,
        ))
    }

    /// The same heads with other values, for which each has so many coils, samples and dimensions.
    fn with_values(
        &self,
        sizes: [usize; 3],
        samples: PyReadonlyArray1<Complex32>,
        trajectory: PyReadonlyArray1<f32>,
    ) -> PyResult<Self> {
        let ([coils, length, dimensions], samples, trajectory) =
            (sizes, samples.as_slice()?, trajectory.as_slice()?);
        let count = self.0.readouts.len();
        if coils * length == 0
            || [samples.len(), trajectory.len()]
                != [coils, dimensions].map(|size| count * length * size)
        {
            return Err(Error::shape("the values do not fit the readouts")).or_raise();
        }
        let replaced = |(index, Readout { mut head, .. }): (usize, Readout<_>)| {
            (head.coils, head.samples, head.trajectory_dimensions) = (coils, length, dimensions);
            let span = |size: usize| index * length * size..(index + 1) * length * size;
            let values = InMemory {
                samples: samples[span(coils)].to_vec(),
                trajectory: trajectory[span(dimensions)].to_vec(),
            };
            Readout {
                head,
                payload: Arc::new(values) as _,
            }
        };
        Ok(Self(
            self.with(self.copies().enumerate().map(replaced).collect())
                .into(),
        ))
    }
}

impl Recording {
    /// Has the times in the header of `copy` follow its readouts, which were those at `indices`.
    fn follow_counters(&self, indices: &[usize], copy: &mut SharedRecording) {
        let is_image = |head: &&Head| matches!(head.role, Role::Image | Role::CalibrationAndImage);
        let images = || {
            self.0
                .readouts
                .iter()
                .map(|readout| &readout.head)
                .filter(is_image)
        };
        // Each new value of the counter along `axis`, with the rank of the old value that its readouts had.
        let origins = |axis: Axis| {
            let counter = |head: &Head| {
                head.counters.frame[FRAME_AXES
                    .iter()
                    .take_while(|&&other| other != axis)
                    .count()]
            };
            let old = Vec::from_iter(BTreeSet::from_iter(images().map(counter)));
            let pairs = copy
                .readouts
                .iter()
                .zip(indices)
                .filter(|(new, _)| is_image(&&new.head));
            let pairs = pairs.map(|(new, &index)| {
                (
                    counter(&new.head),
                    old.binary_search(&counter(&self.0.readouts[index].head))
                        .unwrap_or(old.len()),
                )
            });
            (Vec::from_iter(BTreeSet::from_iter(pairs)), old.len())
        };
        let keeps_frames = [Axis::Repetition, Axis::CardiacPhase]
            .into_iter()
            .all(|axis| {
                let is_next =
                    |pair: &[(u16, usize)]| pair[0].0 < pair[1].0 && pair[0].1 + 1 == pair[1].1;
                origins(axis).0.windows(2).all(is_next)
            });
        let (echoes, count) = origins(Axis::Echo);
        let (counters, mut ranks): (BTreeSet<_>, Vec<_>) = echoes.into_iter().unzip();
        // Echoes that were joined or split have no time.
        if counters.len() != ranks.len() || BTreeSet::from_iter(&ranks).len() != ranks.len() {
            ranks.clear();
        }
        let header = &mut copy.header;
        header.frame_time = header.frame_time.filter(|_| keeps_frames);
        // A list of another length is about some other counter.
        if header.study.sequence.echo_times.len() == count {
            header.study.sequence.pick(Axis::Echo, &ranks);
        }
    }

    fn gathered<T>(&self, pick: fn(InMemory) -> Vec<T>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for readout in &self.0.readouts {
            all.extend(pick(readout.loaded(false)?.payload));
        }
        Ok(all)
    }
}
