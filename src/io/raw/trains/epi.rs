//! The correction of an echo-planar scan, in 2-D or 3-D and in one shot or several.

use std::collections::BTreeMap;

use num_complex::Complex32;
use rayon::prelude::*;

use super::phase::{Phase, Profiles, Turn};
use super::ramps::Regridder;
use super::shots::{Picture, Shots, has_hidden_segments, has_segments};
use super::unaided::{self, Halves};
use super::{Correction, LEAST_COHERENCE, LINES_PER_SHOT, alternates, run_both_ways};
use crate::io::raw::scan::Scan;
use crate::io::raw::{Head, Header, Payload, Readout, Role};
use crate::{Error, Result};

/// Phase-correction lines whose energies differ by more than this factor were encoded along z, and show no drift.
const MOST_ENERGY_RATIO: f32 = 1.25;

/// The correction, and the shot of each line of k-space.
pub(super) fn correction<P: Payload>(
    header: &Header,
    scan: &Scan<P>,
    readouts: &[Readout<P>],
) -> Result<(Correction, Vec<Option<usize>>)> {
    let (first, alternates) = (&scan.image[0].head, alternates(scan));
    let mut shots = Shots::of(readouts);
    // A calibration scan that is no EPI is a plain gradient echo, with neither ramps nor ghost.
    let runs_forwards = scan
        .calibration
        .iter()
        .all(|readout| !readout.head.reversed);
    if alternates && runs_forwards && !scan.calibration.is_empty() {
        let plain = shots
            .lines
            .iter_mut()
            .filter(|(readout, _)| readout.head.role == Role::Calibration);
        plain.for_each(|(_, shot)| *shot = None);
    }
    let mut slices = vec![None; shots.ghost_lines.len()];
    for (readout, shot) in &shots.lines {
        if let Some(shot) = *shot {
            require_alike(&readout.head, first)?;
            slices[shot] = Some(readout.head.slice());
        }
    }
    let pictures = shots.pictures();
    let is_segmented =
        |picture| has_segments(picture) || alternates && has_hidden_segments(picture);
    if header.is_diffusion_weighted && pictures.iter().any(is_segmented) {
        return Err(Error::unsupported(
            "the scan is segmented EPI with diffusion weighting, where motion gives each shot a phase that its \
             phase-correction lines cannot measure",
        ));
    }

    let mut correction = Correction {
        conjugate: scan.conjugate,
        regridder: Regridder::new(header, scan.encoding, first)?,
        profiles: Profiles::new(first.samples),
        turns: Vec::new(),
    };
    let mut turns = vec![Turn::default(); slices.len()];
    if alternates {
        correction.find_ghosts(scan, &shots, &slices, &mut turns)?;
    }
    for picture in pictures.iter().filter(|picture| has_segments(picture)) {
        correction.find_drifts(picture, &shots, first, &mut turns)?;
    }
    if alternates || turns.iter().any(|turn| turn.drift != Phase::default()) {
        correction.turns = turns;
    }
    Ok((
        correction,
        shots.lines.into_iter().map(|(_, shot)| shot).collect(),
    ))
}

impl Correction {
    /// `slices` has the slice of each shot that has lines of k-space.
    fn find_ghosts<P: Payload>(
        &self,
        scan: &Scan<P>,
        shots: &Shots<P>,
        slices: &[Option<u16>],
        turns: &mut [Turn],
    ) -> Result<()> {
        let like = &scan.image[0].head;
        let measure = |((turn, lines), slice): ((&mut Turn, &Vec<&Readout<P>>), &Option<u16>)| {
            let lines = last(lines);
            if slice.is_some() && run_both_ways(lines.iter().map(|line| &line.head)) {
                let [forward, reversed] =
                    [false, true].map(|reversed| self.sum(lines, reversed, like));
                turn.ghost = Phase::of_coils(&forward?, &reversed?, &self.profiles);
            }
            Result::Ok(())
        };
        turns
            .par_iter_mut()
            .zip(&shots.ghost_lines)
            .zip(slices)
            .try_for_each(measure)?;

        if turns
            .iter()
            .zip(slices)
            .any(|(turn, slice)| slice.is_some() && turn.ghost.is_empty())
        {
            log::info!(
                "the EPI lacks phase-correction lines, so its ghost is found from its images"
            );
            let of_slices = self.unaided(scan)?;
            for (turn, slice) in turns
                .iter_mut()
                .zip(slices)
                .filter(|(turn, _)| turn.ghost.is_empty())
            {
                let phase = slice.and_then(|slice| of_slices.get(&slice));
                turn.ghost = vec![phase.copied().unwrap_or_default(); like.coils];
            }
        }
        Ok(())
    }

    /// The ghost of each slice, from its first image, or from the central partition of that.
    fn unaided<P: Payload>(&self, scan: &Scan<P>) -> Result<BTreeMap<u16, Phase>> {
        let slices = Vec::from_iter(
            scan.image
                .chunk_by(|one, next| one.head.slice() == next.head.slice()),
        );
        let halves = |lines: &&[&Readout<P>]| {
            let centre = scan.encoding.centre_or_middle()[1];
            let plane = |head: &Head| {
                (
                    head.counters.frame,
                    head.counters.partition.abs_diff(centre),
                    head.counters.partition,
                )
            };
            let first = lines.iter().map(|line| plane(&line.head)).min();
            let lines = lines.iter().filter(|line| Some(plane(&line.head)) == first);
            let lines = lines.map(|line| {
                Ok((
                    line.head.counters.line,
                    line.head.reversed,
                    self.profile(line, &scan.image[0].head)?,
                ))
            });
            Ok(Halves::new(
                &lines.collect::<Result<Vec<_>>>()?,
                self.profiles.len(),
            ))
        };
        let halves: Vec<_> = slices.par_iter().map(halves).collect::<Result<_>>()?;
        let counters = slices.iter().map(|lines| lines[0].head.slice());
        Ok(counters
            .zip(unaided::ghosts(&halves, &self.profiles)?)
            .collect())
    }

    /// Breathing and a drifting field turn each shot of a `picture`. Its phase-correction lines show by how much.
    fn find_drifts<P: Payload>(
        &self,
        picture: &Picture,
        shots: &Shots<P>,
        like: &Head,
        turns: &mut [Turn],
    ) -> Result<()> {
        let mut measured = picture
            .keys()
            .filter_map(|&shot| Some((shot, *last(&shots.ghost_lines[shot]).first()?)));
        let Some((first_shot, first)) = measured.next() else {
            return Ok(());
        };
        let reference = self.profile_without_ghost(first, like, &turns[first_shot])?;
        let scale = reference
            .iter()
            .map(|value| value.l1_norm())
            .fold(f32::MIN_POSITIVE, f32::max);
        let energy = |profile: &[Complex32]| {
            profile
                .iter()
                .map(|value| (value / scale).norm_sqr())
                .sum::<f32>()
        };
        for (shot, line) in measured.filter(|(_, line)| line.head.reversed == first.head.reversed) {
            let own = self.profile_without_ghost(line, like, &turns[shot])?;
            let (drift, coherence) = Phase::between(&own, &reference, &self.profiles);
            let ratio = energy(&own) / energy(&reference);
            if coherence > LEAST_COHERENCE && ratio.max(ratio.recip()) < MOST_ENERGY_RATIO {
                turns[shot].drift = drift;
            }
        }
        Ok(())
    }

    /// The sum of the profiles of those `lines` that run one way.
    fn sum<P: Payload>(
        &self,
        lines: &[&Readout<P>],
        reversed: bool,
        like: &Head,
    ) -> Result<Vec<Complex32>> {
        let mut sum = vec![Complex32::ZERO; like.coils * like.samples];
        for line in lines.iter().filter(|line| line.head.reversed == reversed) {
            sum.iter_mut()
                .zip(self.profile(line, like)?)
                .for_each(|(sum, value)| *sum += value);
        }
        Ok(sum)
    }

    fn profile<P: Payload>(&self, line: &Readout<P>, like: &Head) -> Result<Vec<Complex32>> {
        Ok(self
            .profiles
            .of(self.regridded(line, like)?, line.head.reversed))
    }

    /// Shots may differ in their ghosts, which are no drift.
    fn profile_without_ghost<P: Payload>(
        &self,
        line: &Readout<P>,
        like: &Head,
        turn: &Turn,
    ) -> Result<Vec<Complex32>> {
        let mut samples = self.regridded(line, like)?;
        let ghost = Turn {
            ghost: turn.ghost.clone(),
            ..Turn::default()
        };
        ghost.remove(line.head.reversed, &mut samples, &self.profiles);
        Ok(self.profiles.of(samples, line.head.reversed))
    }

    fn regridded<P: Payload>(&self, line: &Readout<P>, like: &Head) -> Result<Vec<Complex32>> {
        require_alike(&line.head, like)?;
        let mut samples = vec![Complex32::ZERO; like.coils * like.samples];
        line.payload.read_samples(&mut samples)?;
        self.regrid(&line.head, true, &mut samples);
        Ok(samples)
    }
}

/// The phase-correction lines of a shot that count.
fn last<T>(lines: &[T]) -> &[T] {
    &lines[lines.len().saturating_sub(LINES_PER_SHOT)..]
}

fn require_alike(head: &Head, like: &Head) -> Result<()> {
    if (head.coils, head.samples) == (like.coils, like.samples) {
        return Ok(());
    }
    Err(Error::unsupported(format!(
        "some lines of the EPI scan have {} coils of {} samples, and others {} of {}",
        like.coils, like.samples, head.coils, head.samples
    )))
}
