//! Scans that serve another: one in a file of its own that calibrates it, and one that measures its shading.

use std::collections::{BTreeMap, BTreeSet};

use num_complex::Complex32;

use super::scan::{encoding_of, has_separate_calibration};
use super::trains::LINES_PER_SHOT;
use super::{CalibrationMode, EncodingSpace, Head, Readout, Recording, Role, Trajectory};
use crate::{Error, Result};

/// With no phase encoding, two lines of one direction correlate at least so well.
const LEAST_LIKENESS: f32 = 0.9;

/// With no phase encoding, the first line has at least this share of the central line's energy.
const LEAST_ENERGY: f32 = 0.1;

impl Recording {
    /// The scan with the lines of `reference`. Those of EPI with no phase encoding measure its ghost, and any others
    /// calibrate its coils.
    pub(crate) fn calibrated_by(mut self, reference: Recording) -> Result<Self> {
        let (Some(own), Some(other)) = (self.encoding()?, reference.encoding()?) else {
            return Err(Error::data("it holds no k-space to calibrate by"));
        };
        if [&own, &other]
            .iter()
            .any(|encoding| matches!(encoding.trajectory, Trajectory::Other(_)))
        {
            return Err(Error::unsupported(
                "--calibration is for Cartesian scans and EPI; give other scans their coil maps with --maps",
            ));
        }
        if !other.sees_as(&own) {
            let [own, other] = [&own, &other].map(|encoding| encoding.encoded.field_of_view);
            return Err(Error::data(format!(
                "its field of view is {other:.1?} mm, and the scan's {own:.1?} mm"
            )));
        }

        let mut slices = first_images(reference.readouts);
        let centre = other.centre_or_middle();
        let is_epi = other.trajectory == Trajectory::EchoPlanar;
        let lines = match slices.values().next() {
            Some(lines) if is_epi && lack_phase_encoding(lines, centre[0])? => {
                log::info!("the calibration scan has no phase encoding, so it measures the ghost");
                self.readouts
                    .retain(|readout| readout.head.role != Role::PhaseCorrection);
                let ghost_lines = |lines: &mut Vec<Readout>| {
                    let start = central(lines, centre[0]).min(lines.len() - LINES_PER_SHOT);
                    Vec::from_iter(lines.drain(start..start + LINES_PER_SHOT))
                };
                let whole = slices
                    .values_mut()
                    .filter(|lines| lines.len() >= LINES_PER_SHOT);
                let mut lines = Vec::from_iter(whole.flat_map(ghost_lines));
                lines
                    .iter_mut()
                    .for_each(|line| line.head.role = Role::PhaseCorrection);
                lines
            }
            _ => {
                self.drop_calibration(&own);
                let mut lines = Vec::from_iter(slices.into_values().flatten());
                let index = self.header.encodings.len();
                let [line, partition] =
                    [0, 1].map(|axis| own.centre_or_middle()[axis].wrapping_sub(centre[axis]));
                for Readout { head, .. } in &mut lines {
                    (head.role, head.encoding) = (Role::Calibration, index);
                    head.counters.line = head.counters.line.wrapping_add(line);
                    head.counters.partition = head.counters.partition.wrapping_add(partition);
                }
                // Lines beyond the scan's own grid have wrapped around.
                lines.retain(|line| {
                    usize::from(line.head.counters.line) < own.encoded.matrix[1]
                        && usize::from(line.head.counters.partition) < own.encoded.matrix[2].max(1)
                });
                self.header.encodings.push(own);
                self.header
                    .encodings
                    .iter_mut()
                    .for_each(|encoding| encoding.calibration = CalibrationMode::Separate);
                lines
            }
        };
        self.readouts.splice(..0, lines);
        Ok(self)
    }

    fn encoding(&self) -> Result<Option<EncodingSpace>> {
        Ok(encoding_of(&self.header, &self.readouts)?.cloned())
    }

    /// Leaves the scan its image lines alone.
    fn drop_calibration(&mut self, encoding: &EncodingSpace) {
        let heads = self.readouts.iter().map(|readout| &readout.head);
        if has_separate_calibration(encoding, heads.filter(|head| head.role.is_kspace())) {
            self.readouts
                .retain(|readout| readout.head.role != Role::Calibration);
        }
        let lines = self
            .readouts
            .iter_mut()
            .filter(|readout| readout.head.role.is_kspace());
        lines.for_each(|line| line.head.role = Role::Image);
    }
}

/// The lines of each slice's first image, in the order of the file.
fn first_images(readouts: Vec<Readout>) -> BTreeMap<u16, Vec<Readout>> {
    let mut slices: BTreeMap<u16, Vec<Readout>> = BTreeMap::new();
    for readout in readouts
        .into_iter()
        .filter(|readout| readout.head.role.is_kspace())
    {
        let lines = slices.entry(readout.head.slice()).or_default();
        if lines
            .first()
            .is_none_or(|first| first.head.counters.frame == readout.head.counters.frame)
        {
            lines.push(readout);
        }
    }
    slices
}

/// The index of the line whose counter is nearest to `centre`.
fn central(lines: &[Readout], centre: u16) -> usize {
    let distance = |&index: &usize| lines[index].head.counters.line.abs_diff(centre);
    (0..lines.len()).min_by_key(distance).unwrap_or(0)
}

/// Whether the train begins with echoes that are alike, and as strong as its central one.
fn lack_phase_encoding(lines: &[Readout], centre: u16) -> Result<bool> {
    if lines.len() < LINES_PER_SHOT {
        return Ok(false);
    }
    let samples = |index: usize| Result::Ok(lines[index].loaded(false)?.payload.samples);
    let (first, third, central) = (samples(0)?, samples(2)?, samples(central(lines, centre))?);
    let scale = central
        .iter()
        .map(|value| value.l1_norm())
        .fold(f32::MIN_POSITIVE, f32::max);
    let inner = |one: &[Complex32], other: &[Complex32]| {
        let pairs = one.iter().zip(other);
        pairs
            .map(|(one, other)| (one / scale) * (other / scale).conj())
            .sum::<Complex32>()
            .norm()
    };
    let energy = |line: &[Complex32]| inner(line, line);
    Ok(
        inner(&first, &third) > LEAST_LIKENESS * (energy(&first) * energy(&third)).sqrt()
            && energy(&first) > LEAST_ENERGY * energy(&central),
    )
}

impl Recording {
    /// Of a scan that measures shading, the part with the surface coils and that with the body coil.
    pub(crate) fn split_by_coils(self) -> Option<[Self; 2]> {
        let kind = |head: &Head| (std::cmp::Reverse(head.coils), head.counters.frame[3]);
        let kinds = BTreeSet::from_iter(
            self.readouts
                .iter()
                .filter(|readout| readout.head.role.is_kspace())
                .map(|readout| kind(&readout.head)),
        );
        let [surface, body] = Vec::from_iter(kinds)[..] else {
            return None;
        };
        // Only the surface coils are whitened, as those of the scan are.
        let is_of_surface = |head: &Head| match head.role {
            Role::Noise => head.coils == surface.0.0,
            _ => kind(head) == surface,
        };
        let (of_surface, mut of_body): (Vec<_>, Vec<_>) = self
            .readouts
            .into_iter()
            .partition(|readout| is_of_surface(&readout.head));
        of_body.retain(|readout| readout.head.role.is_kspace() && kind(&readout.head) == body);
        Some([of_surface, of_body].map(|readouts| Self {
            header: self.header.clone(),
            readouts,
        }))
    }
}
