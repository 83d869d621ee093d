//! A scan whose readouts have their places, from which any images can be read.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::assembler::Sampling;
use super::filter::{EveryCoil, LineFilter};
use super::frames::Frames;
use super::gather::{gather, place};
use super::grid::Grid;
use super::scan::{Outline, Scan};
use super::trains::Corrected;
use super::{EncodingSpace, Frame, Head, Payload, Readout, cartesian, in_file, shots};
use crate::{Axis, Data, Error, Meta, Result, Selection, Shape, part};

/// A raw scan that is checked and laid out, with its samples still on disk.
///
/// It can be read in pieces: some slices, repetitions, cardiac phases, sets or echoes. A piece has the parts that belong
/// to it, and the whole scan's metadata.
///
/// ```no_run
/// use clarmor::io::{Expect, LoadOptions, Opened};
/// use clarmor::{Axis, Selection};
///
/// if let Opened::Raw(scan) = LoadOptions::new().expect(Expect::KSpace).open("scan.h5")? {
///     for slice in 0..scan.shape().size(Axis::Slice) {
///         let kspace = scan.read(&Selection::all().with(Axis::Slice, slice..slice + 1, 1))?;
///     }
/// }
/// # Ok::<(), clarmor::Error>(())
/// ```
pub struct Assembly<P = Box<dyn Payload>> {
    encoding: EncodingSpace,
    /// Those of k-space, in the order of their counters.
    readouts: Vec<Readout<Corrected<P>>>,
    placed: Placed,
    /// Where the lines of a separate calibration scan go.
    calibration: Option<(Grid, Frames)>,
    shape: Shape,
    has_whole_readouts: bool,
    path: Option<PathBuf>,
}

/// What the assembler has settled.
pub(super) struct Placed {
    pub outline: Outline,
    pub sampling: Sampling,
    /// A trajectory has none.
    pub grid: Option<Grid>,
    /// The counter that the user gave.
    pub central_partition: Option<usize>,
    pub meta: Meta,
    pub noise: Option<Data>,
    /// What the user selects besides images, such as coils.
    pub rest: Selection,
}

impl<P: Payload> Assembly<P> {
    pub(super) fn new(
        encoding: EncodingSpace,
        mut readouts: Vec<Readout<Corrected<P>>>,
        mut placed: Placed,
    ) -> Result<Self> {
        readouts.retain(|readout| readout.head.role.is_kspace());
        readouts.sort_by_cached_key(|readout| readout.head.counters);
        let scan = placed
            .outline
            .scan(&encoding, &readouts, placed.outline.frames.clone());
        let (mut calibration, mut has_whole_readouts) = (None, false);
        let shape = match &placed.grid {
            Some(grid) => {
                let heads = scan.calibration.iter().map(|readout| &readout.head);
                if !scan.calibration.is_empty() {
                    let (grid, frames) = (
                        grid.of_calibration(heads.clone()),
                        scan.frames.of_calibration(heads),
                    );
                    cartesian::require_filled(
                        &scan,
                        &scan.calibration,
                        &cartesian::shape(&grid, &frames, scan.coils),
                    )?;
                    calibration = Some((grid, frames));
                }
                let mut lines = readouts
                    .iter()
                    .filter_map(|readout| place(readout, grid, 0));
                has_whole_readouts = lines.all(|line| line.columns.len() == grid.sizes[0]);
                cartesian::shape(grid, &scan.frames, scan.coils)
            }
            None => shots::shape(&scan)?,
        };
        let lines = match placed.grid {
            Some(_) => {
                let line = |readout: &&Readout<_>| {
                    (
                        readout.head.counters.frame,
                        readout.head.place(),
                        readout.head.merging.average,
                    )
                };
                HashSet::<_>::from_iter(scan.image.iter().map(line)).len()
            }
            None => shape.without(Axis::Sample).without(Axis::Coil).count(),
        };
        // A few lines that were measured twice, as calibration lines may be, are no averaging.
        let averages =
            Some((scan.image.len() as f64 / lines as f64).round()).filter(|&count| count > 1.0);
        let acquisition = placed.meta.acquisition.get_or_insert_default();
        acquisition.averages = averages;
        acquisition.acquired = placed
            .grid
            .as_ref()
            .map(|grid| grid.extent(scan.image.iter().map(|readout| &readout.head)));
        Ok(Self {
            encoding,
            readouts,
            placed,
            calibration,
            shape,
            has_whole_readouts,
            path: None,
        })
    }

    /// The same, whose errors name the file `path`.
    pub(super) fn of_file(self, path: &Path) -> Self {
        Self {
            path: Some(path.to_owned()),
            ..self
        }
    }

    /// The shape of all its k-space.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The metadata of all its pieces.
    pub fn meta(&self) -> &Meta {
        &self.placed.meta
    }

    pub(crate) fn meta_mut(&mut self) -> &mut Meta {
        &mut self.placed.meta
    }

    /// Whether its lines lie on a grid.
    pub fn is_cartesian(&self) -> bool {
        self.placed.grid.is_some()
    }

    /// Whether it is Cartesian, and each readout spans the grid. Those of an asymmetric echo do not.
    pub fn has_whole_readouts(&self) -> bool {
        self.has_whole_readouts
    }

    /// Whether it has lines that only calibrate, which become the part [`CALIBRATION`](part::CALIBRATION).
    pub fn has_calibration_scan(&self) -> bool {
        self.calibration.is_some()
    }

    /// The lines of k-space over its readouts, which is its net acceleration if it is Cartesian.
    pub fn undersampling(&self) -> f64 {
        let lines = self
            .shape
            .filter(|axis| ![Axis::X, Axis::Sample, Axis::Coil].contains(&axis));
        lines.count() as f64 / self.readouts.len() as f64
    }

    /// Whether its pieces make up what [`read_all`](Self::read_all) gives. They do not if coils or shots are selected.
    pub fn is_sum_of_pieces(&self) -> bool {
        self.placed.rest.is_all()
    }

    /// All of k-space, with its parts.
    pub fn read_all(&self) -> Result<Data> {
        self.read(&Selection::all())?.selected(&self.placed.rest)
    }

    /// The k-space of some images.
    pub fn read(&self, images: &Selection) -> Result<Data> {
        match &self.placed.grid {
            Some(grid) => self.read_lines(images, grid, &self.unchanged(grid)),
            None => self.read_shots(images),
        }
        .map_err(|error| self.named(error))
    }

    /// Some images of a Cartesian scan, of which only so many central `lines` along y and z are read.
    pub fn read_centre(&self, images: &Selection, lines: usize) -> Result<Data> {
        self.read_through(images, lines, &self.unchanged(self.grid()?))
    }

    /// The same, with each line treated by `filter`. The parts stay as the file has them.
    pub fn read_through(
        &self,
        images: &Selection,
        lines: usize,
        filter: &dyn LineFilter,
    ) -> Result<Data> {
        self.read_lines(images, &self.grid()?.central(lines), filter)
            .map_err(|error| self.named(error))
    }

    /// For each image, the readout that is nearest to the centre of k-space.
    pub(super) fn central_readouts(&self) -> BTreeMap<Frame, Head> {
        let [line, partition] = self.encoding.centre_or_middle();
        let distance = |head: &&Head| {
            (
                head.counters.partition.abs_diff(partition),
                head.counters.line.abs_diff(line),
                head.number,
            )
        };
        let scan = self.scan(self.placed.outline.frames.clone());
        let images = scan
            .image
            .chunk_by(|one, next| one.head.counters.frame == next.head.counters.frame);
        let nearest = images.filter_map(|image| {
            image
                .iter()
                .map(|readout| &readout.head)
                .min_by_key(distance)
        });
        nearest
            .map(|head| (head.counters.frame, head.clone()))
            .collect()
    }

    fn read_lines(&self, images: &Selection, grid: &Grid, filter: &dyn LineFilter) -> Result<Data> {
        let scan = self.scan(self.placed.outline.frames.selected(images)?);
        let mut data = gather(&scan.image, grid, &scan.frames, scan.conjugate, filter)?;
        if let Some((grid, frames)) = &self.calibration {
            let frames = frames.selected(images)?;
            let lines = gather(
                &scan.calibration,
                grid,
                &frames,
                scan.conjugate,
                &self.unchanged(grid),
            )?;
            data = data.with_part(part::CALIBRATION, lines);
        }
        self.completed(data)
    }

    fn read_shots(&self, images: &Selection) -> Result<Data> {
        let scan = self.scan(self.placed.outline.frames.selected(images)?);
        let (mut data, centre) = (shots::assemble(&scan)?, self.placed.central_partition);
        if self.placed.sampling == Sampling::StoredTrajectory {
            data = data.with_part(part::TRAJECTORY, shots::trajectory(&scan, centre)?);
        } else if let Some(partitions) = shots::partitions(&scan, centre)? {
            data = data.with_part(part::PARTITIONS, partitions);
        }
        self.completed(data)
    }

    /// K-space with what all pieces share.
    fn completed(&self, kspace: Data) -> Result<Data> {
        let kspace = kspace.with_meta(self.placed.meta.clone());
        Ok(match &self.placed.noise {
            Some(noise) => kspace.with_part(part::NOISE, noise.try_clone()?),
            None => kspace,
        })
    }

    fn scan(&self, frames: Frames) -> Scan<'_, Corrected<P>> {
        self.placed
            .outline
            .scan(&self.encoding, &self.readouts, frames)
    }

    fn grid(&self) -> Result<&Grid> {
        let missing = || {
            self.named(Error::shape(
                "the scan is not Cartesian, so it has no lines",
            ))
        };
        self.placed.grid.as_ref().ok_or_else(missing)
    }

    fn unchanged(&self, grid: &Grid) -> EveryCoil {
        EveryCoil {
            step: 1,
            coils: self.placed.outline.coils,
            samples: grid.sizes[0],
        }
    }

    fn named(&self, error: Error) -> Error {
        match &self.path {
            Some(path) => in_file(error, path),
            None => error,
        }
    }
}
