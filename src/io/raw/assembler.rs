//! Readouts in any order are checked, and get their places in one k-space group.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::assembly::{Assembly, Placed};
use super::grid::Grid;
use super::scan::{Scan, encoding_of};
use super::trains;
use super::{
    EncodingSpace, Frame, Head, Header, Payload, Readout, Role, Trajectory, cartesian, flagged,
    merging, noise, partitions, repeats, selected, shots, timing, whole,
};
use crate::io::{Expect, FourierSign, LoadOptions, SliceCounter};
use crate::{Bands, Bytes, Data, Error, Geometry, Meta, Result, Selection, Study};

/// Collects readouts as they come. Sizes and order follow from the readouts themselves, not from the limits that a
/// header declares, so the array is laid out only in [`lay_out`](Self::lay_out).
pub(crate) struct Assembler<P> {
    rules: Rules,
    /// With the phase-correction lines, in the order of arrival, which tells the shot of EPI that they belong to.
    kspace: Vec<Readout<P>>,
    noise: Vec<Readout<P>>,
    count: usize,
}

/// All that assembling goes by, besides the readouts.
struct Rules {
    header: Header,
    expect: Expect,
    fourier_sign: FourierSign,
    slice_counter: SliceCounter,
    /// The central sample, line and partition, where the user gives them.
    centre: [Option<usize>; 3],
    /// The number of the one stack to take.
    stack: Option<usize>,
    scope: Scope,
    room: Option<Bytes>,
}

/// How much of a scan the readouts are, which decides what may be missing from them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// All of it. Broken images are left out, and missing slices and repetitions are warned of.
    Scan,
    /// Some of its slices and repetitions. Broken images are left out.
    Part,
    /// Some of its images, none of which [`Assembler::faulty`] has named.
    WholeImages,
    /// Anything. All is kept.
    Any,
}

/// How the readouts lie in k-space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sampling {
    Lines,
    EchoPlanar,
    StoredTrajectory,
    GivenTrajectory,
}

impl Sampling {
    pub(super) fn is_cartesian(self) -> bool {
        matches!(self, Self::Lines | Self::EchoPlanar)
    }
}

pub(crate) struct Assembled {
    pub data: Data,
    /// For each image, the readout that is nearest to the centre of k-space, which is when its contrast arises.
    pub central: BTreeMap<Frame, Head>,
}

impl<P: Payload> Assembler<P> {
    pub(crate) fn new(header: Header, options: &LoadOptions) -> Self {
        let rules = Rules {
            header,
            expect: options.expect.clone(),
            fourier_sign: options.fourier_sign,
            slice_counter: options.slice_counter,
            centre: options.centre.lines(),
            stack: options.stack,
            scope: if options.allows_incomplete {
                Scope::Any
            } else {
                Scope::Scan
            },
            room: None,
        };
        Self {
            rules,
            kspace: Vec::new(),
            noise: Vec::new(),
            count: 0,
        }
    }

    /// For a part of a scan, whose k-space may take no more than `room`.
    pub(crate) fn within(mut self, scope: Scope, room: Bytes) -> Self {
        if self.rules.scope != Scope::Any {
            self.rules.scope = scope;
        }
        self.rules.room = Some(room);
        self
    }

    /// Takes the next readout, and gives it the next [number](Head::number).
    pub(crate) fn push(&mut self, mut readout: Readout<P>) -> Result<()> {
        readout.head.number = self.count;
        self.count += 1;
        let head = &readout.head;
        let is_empty = head.coils == 0 || head.kept().is_empty();
        match head.role {
            Role::Other => {}
            Role::Noise | Role::PhaseCorrection if is_empty => {}
            Role::Noise => self.noise.push(readout),
            _ if is_empty && head.is_flagged_for_correction => {}
            _ if is_empty => {
                let (coils, kept) = (head.coils, head.kept().len());
                return Err(Error::data(format!(
                    "a readout is empty: it has {coils} coils of {kept} samples"
                )));
            }
            _ => self.kspace.push(readout),
        }
        Ok(())
    }

    /// Whether each readout is of no use to a scan that ends here: a stray, or a line of a broken image.
    pub(crate) fn faulty(mut self) -> Result<Vec<bool>> {
        flagged::drop_correction_scans(&self.rules.header, &mut self.kspace);
        if let Some(encoding) = encoding_of(&self.rules.header, &self.kspace)?
            && self.rules.scope != Scope::Any
        {
            let sampling = self.rules.sampling(encoding, &self.kspace)?;
            whole::drop_faulty(
                &self.rules.header,
                encoding,
                sampling,
                Scope::Scan,
                &mut self.kspace,
            )?;
        }
        let mut is_faulty = vec![true; self.count];
        self.kspace
            .iter()
            .chain(&self.noise)
            .for_each(|readout| is_faulty[readout.head.number] = false);
        Ok(is_faulty)
    }

    /// Reads all of the scan, or only its noise if that is expected.
    pub(crate) fn finish(self) -> Result<Assembled> {
        if let Expect::Noise(kspace) = &self.rules.expect {
            return Ok(Assembled {
                data: noise::alone(&self.noise, kspace, self.rules.conjugates())?,
                central: BTreeMap::new(),
            });
        }
        let assembly = self.lay_out(&Selection::all())?;
        Ok(Assembled {
            data: assembly.read_all()?,
            central: assembly.central_readouts(),
        })
    }

    /// Settles the places of the readouts that `selection` takes.
    pub(crate) fn lay_out(self, selection: &Selection) -> Result<Assembly<P>> {
        let Self {
            mut rules,
            mut kspace,
            noise,
            ..
        } = self;
        let conjugate = rules.conjugates();
        if rules.expect.is_companion() {
            return Err(Error::unsupported(
                "it is raw data, of which only the noise can accompany another scan",
            ));
        }
        flagged::drop_correction_scans(&rules.header, &mut kspace);
        let Some(mut encoding) = encoding_of(&rules.header, &kspace)?.cloned() else {
            let found = if noise.is_empty() {
                "no readouts of k-space"
            } else {
                "noise, but no k-space"
            };
            return Err(Error::data(format!("the scan holds {found}")));
        };
        // Readouts that follow a sequence were given the scanner's sign only so that they can be passed on.
        if conjugate && !rules.header.follows_sequence {
            log::info!(
                "the samples have the positive Fourier sign and are conjugated, which negates their phase"
            );
        }
        flagged::warn_of_missing_factors(&kspace);
        let sampling = rules.sampling(&encoding, &kspace)?;
        partitions::settle(&mut encoding, &mut kspace, rules.slice_counter)?;
        if matches!(rules.scope, Scope::Scan | Scope::Part) {
            whole::drop_faulty(&rules.header, &encoding, sampling, rules.scope, &mut kspace)?;
        }
        rules.fill_axes(&encoding, &mut kspace);
        let rest = selected::keep(selection, &mut rules.header, &encoding, &mut kspace)?;
        let stack = selected::keep_stack(rules.stack, &encoding, &mut kspace)?;

        let mut lines = trains::corrected(&rules.header, &encoding, sampling, kspace, conjugate)?;
        // Lines of EPI are conjugated as they are corrected.
        let is_pending = conjugate && sampling != Sampling::EchoPlanar;
        rules.merge_repeats(&encoding, sampling, &mut lines, is_pending)?;
        let mut scan = Scan::new(&encoding, &lines, is_pending)?;
        scan.room = rules.room;
        let grid = sampling
            .is_cartesian()
            .then(|| cartesian::grid(&scan, rules.centre))
            .transpose()?;
        let mut meta = rules.meta(&scan, sampling, grid.as_ref());
        meta.stack = stack;
        let noise = noise::of_coils(&noise, scan.coils, conjugate, &mut meta)?;
        let placed = Placed {
            outline: scan.outline(),
            sampling,
            grid,
            central_partition: rules.centre[2],
            meta,
            noise,
            rest,
        };
        Assembly::new(encoding, lines, placed)
    }
}

impl Rules {
    fn conjugates(&self) -> bool {
        self.header.has_positive_sign(self.fourier_sign)
    }

    fn sampling<P: Payload>(
        &self,
        encoding: &EncodingSpace,
        readouts: &[Readout<P>],
    ) -> Result<Sampling> {
        if self.expect == Expect::NonCartesianKSpace {
            return Ok(Sampling::GivenTrajectory);
        }
        let is_image = |readout: &&Readout<P>| {
            matches!(readout.head.role, Role::Image | Role::CalibrationAndImage)
        };
        let image = Vec::from_iter(readouts.iter().filter(is_image));
        let is_stored = image
            .first()
            .is_some_and(|readout| readout.head.trajectory_dimensions >= 2);
        let has_ghost_lines = trains::has_ghost_lines(readouts);
        match &encoding.trajectory {
            Trajectory::Cartesian
                if has_ghost_lines
                    && trains::alternates(&Scan::new(encoding, readouts, false)?) =>
            {
                Err(Error::unsupported(
                    "the readouts alternate in direction as those of EPI do, but the header calls them Cartesian and \
                     gives no gradient ramps; convert the scan as EPI",
                ))
            }
            Trajectory::Cartesian if is_stored && shots::leaves_the_grid(&image) => {
                log::warn!(
                    "the header calls the scan Cartesian, but its stored trajectory is not; following that"
                );
                Ok(Sampling::StoredTrajectory)
            }
            Trajectory::Cartesian => Ok(Sampling::Lines),
            Trajectory::EchoPlanar if !is_stored || has_ghost_lines => Ok(Sampling::EchoPlanar),
            Trajectory::Other(_) if !is_stored && self.header.is_pulseq() => {
                Err(Error::unsupported(
                    "the scan is of a Pulseq sequence, which alone knows its trajectory; put its .seq file beside it under the \
                 same name, or pass --seq FILE, --traj FILE or --trust-counters",
                ))
            }
            Trajectory::Other(name) if !is_stored => Err(Error::unsupported(format!(
                "the scan's trajectory is `{name}`, but it is not stored; pass --traj FILE, or --trust-counters if it has \
                 Cartesian lines and counts them"
            ))),
            _ => Ok(Sampling::StoredTrajectory),
        }
    }

    /// Leaves out images until those that remain fill their axes.
    fn fill_axes<P>(&self, encoding: &EncodingSpace, readouts: &mut Vec<Readout<P>>) {
        if self.scope != Scope::Any {
            whole::keep_rectangle(encoding, readouts);
        }
    }

    /// Decides which readouts measured the same thing, and how they join.
    fn merge_repeats<P: Payload>(
        &self,
        encoding: &EncodingSpace,
        sampling: Sampling,
        readouts: &mut Vec<Readout<P>>,
        conjugate: bool,
    ) -> Result<()> {
        let mut scan = Scan::new(encoding, readouts, conjugate)?;
        if sampling.is_cartesian() {
            merging::check_rows(&scan)?;
            if let Some(sets) = repeats::sets(&scan)? {
                sets.apply(readouts);
                self.fill_axes(encoding, readouts);
                scan = Scan::new(encoding, readouts, conjugate)?;
            }
        }
        if let Some(averages) = repeats::averages(&scan, sampling)? {
            averages.apply(readouts);
        }
        Ok(())
    }

    /// What is known of the scan, whose lines lie on `grid` if it is Cartesian.
    fn meta<P: Payload>(&self, scan: &Scan<P>, sampling: Sampling, grid: Option<&Grid>) -> Meta {
        let (mut geometry, mut acquisition) = match grid {
            Some(grid) => (
                scan.stack.geometry(grid.sizes, grid.voxel_size()),
                grid.acquisition(scan.encoding),
            ),
            None => shots::image(scan),
        };
        if sampling == Sampling::GivenTrajectory {
            geometry = geometry.map(|geometry| self.with_outside_trajectory(geometry));
        }
        let first = &scan.image[0].head;
        acquisition.dwell_time = first.known_dwell_time();
        acquisition.line_time =
            timing::line_time(scan).filter(|_| sampling == Sampling::EchoPlanar);
        acquisition.is_conjugated = self.conjugates();
        acquisition.bands = (self.header.spread_bands > 0).then_some(Bands {
            count: self.header.spread_bands,
            shift_factor: self.header.band_shift_factor,
        });

        let mut study = self.header.study.clone();
        // The samples of EPI and of a trajectory lie no even steps of k apart.
        if let (Sampling::Lines, Some(seconds), Some(grid)) =
            (sampling, acquisition.dwell_time, grid)
        {
            study.sequence.pixel_bandwidth = Some(1.0 / (seconds * grid.sizes[0] as f64));
        }
        if sampling.is_cartesian() && geometry.as_ref().is_some_and(Geometry::is_oriented) {
            study.sequence.phase_direction = Some(first.placement.directions[1]);
            if let Some((seconds, grid)) = acquisition.line_time.zip(grid) {
                timing::describe_epi(&self.header, scan, seconds, grid, &mut study.sequence);
            }
        }
        Meta {
            geometry,
            acquisition: Some(acquisition),
            frame_time: timing::frame_time(&self.header, scan),
            study: Some(Arc::new(study)).filter(|study| **study != Study::default()),
            ..Meta::default()
        }
    }

    /// The scanner's sign goes with the scanner's own idea of k, which a trajectory from outside need not share.
    fn with_outside_trajectory(&self, geometry: Geometry) -> Geometry {
        let is_settled = self.fourier_sign != FourierSign::Auto || self.header.follows_sequence;
        if is_settled || !self.conjugates() || !geometry.is_oriented() {
            return geometry;
        }
        log::warn!(
            "a trajectory from outside a Siemens file may have either sign, so the image may be turned by 180° \
             and has no orientation; --fourier-sign positive or negative settles it"
        );
        Geometry::unoriented(geometry.voxel_size())
    }
}
