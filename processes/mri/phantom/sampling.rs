//! Which readouts a simulated scan acquires.

use clarmor::{Axis, Error, Result};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

/// How much larger a Poisson disc is at the edge of k-space than at its centre.
const DISC_GROWTH: f64 = 3.0;

/// The halvings of the interval in which the size of the discs is sought.
const BISECTIONS: usize = 14;

/// All pairs are along y and z, the phase-encoding directions.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Sampling {
    pub size: [usize; 2],
    pub steps: [usize; 2],
    /// The acceleration of Poisson-disc sampling, which takes the place of the steps.
    pub poisson: Option<f32>,
    pub calibration: usize,
    /// The share of the lines that partial Fourier keeps.
    pub fraction: [f32; 2],
}

impl Sampling {
    /// The error speaks of it as the `subject`.
    pub(super) fn check(&self, subject: &str) -> Result<()> {
        let refuse = |problem: String| Err(Error::parameter(format!("{subject} {problem}")));
        for (index, axis) in [Axis::Y, Axis::Z].into_iter().enumerate() {
            let (lines, step, fraction) =
                (self.size[index], self.steps[index], self.fraction[index]);
            if !(1..=lines).contains(&step) {
                return refuse(format!(
                    "of size {lines} along {axis} takes an acceleration from 1 to {lines} there, not {step}"
                ));
            }
            if !(fraction > 0.5 && fraction <= 1.0) {
                return refuse(format!(
                    "takes a partial Fourier fraction above 0.5 and up to 1 along {axis}, not {fraction}"
                ));
            }
        }
        let Some(acceleration) = self.poisson else {
            return Ok(());
        };
        if self.steps != [1, 1] {
            return refuse(
                "cannot have both a regular and a Poisson-disc acceleration; give one".into(),
            );
        }
        let central: usize = self
            .size
            .iter()
            .map(|&size| self.calibration.clamp(1, size))
            .product();
        let most = self.count() as f32 / central as f32;
        if !(1.0..=most).contains(&acceleration) {
            return refuse(format!(
                "with {} calibration lines takes a Poisson-disc acceleration from 1 to {most:.1} at this size, not {acceleration}",
                self.calibration
            ));
        }
        Ok(())
    }

    pub(super) fn count(&self) -> usize {
        self.size[0] * self.size[1]
    }

    fn is_undersampled(&self, axis: usize) -> bool {
        self.steps[axis] > 1 || (self.poisson.is_some() && self.size[axis] > 1)
    }

    pub(super) fn varies_along(&self, axis: usize) -> bool {
        self.is_undersampled(axis) || self.first_line(axis) > 0
    }

    pub(super) fn varies_by_frame(&self) -> bool {
        (0..2).any(|axis| self.is_undersampled(axis))
    }

    /// Partial Fourier leaves out the lines before this one.
    fn first_line(&self, axis: usize) -> usize {
        ((1.0 - self.fraction[axis]) * self.size[axis] as f32).round() as usize
    }

    pub(super) fn line(&self, index: usize) -> [usize; 2] {
        [index % self.size[0], index / self.size[0]]
    }

    /// From the centre of k-space, in units of the way to its edge.
    pub(super) fn distance(&self, line: [usize; 2]) -> f64 {
        let [u, v] = [0, 1].map(|axis| {
            2.0 * line[axis].abs_diff(self.size[axis] / 2) as f64 / self.size[axis] as f64
        });
        u.hypot(v)
    }

    pub(super) fn is_central(&self, line: [usize; 2]) -> bool {
        (0..2)
            .filter(|&axis| self.is_undersampled(axis))
            .all(|axis| {
                let (centre, lines) = (self.size[axis] / 2, self.calibration.min(self.size[axis]));
                (centre - lines / 2..centre + lines.div_ceil(2)).contains(&line[axis])
            })
    }

    /// For each (z, y), whether that readout is acquired in `frame`.
    pub(super) fn readouts(&self, frame: usize, seed: u64) -> Vec<bool> {
        let shift = [frame, frame / self.steps[0]];
        let is_on_lattice = |line: [usize; 2]| {
            (0..2).all(|axis| {
                line[axis] % self.steps[axis]
                    == (self.size[axis] / 2 + shift[axis]) % self.steps[axis]
            })
        };
        let discs = self
            .poisson
            .map(|acceleration| self.poisson_disc(acceleration, frame, seed));
        let is_acquired = |index: usize| {
            let line = self.line(index);
            let is_chosen = discs
                .as_ref()
                .map_or_else(|| is_on_lattice(line), |discs| discs[index]);
            (is_chosen || self.is_central(line))
                && (0..2).all(|axis| line[axis] >= self.first_line(axis))
        };
        (0..self.count()).map(is_acquired).collect()
    }

    /// The readouts outside the calibration region, by darts with the largest discs that still give enough.
    fn poisson_disc(&self, acceleration: f32, frame: usize, seed: u64) -> Vec<bool> {
        let key: u64 = Pcg64::seed_from_u64(!seed).random();
        let mut order =
            Vec::from_iter((0..self.count()).filter(|&index| !self.is_central(self.line(index))));
        order.shuffle(&mut Pcg64::seed_from_u64(key ^ frame as u64));
        let total = (self.count() as f64 / f64::from(acceleration)).round() as usize;
        let wanted = total.saturating_sub(self.count() - order.len());

        let (mut hits, mut radii) = (order.clone(), [0.0, f64::from(acceleration)]);
        for _ in 0..BISECTIONS {
            let radius = f64::midpoint(radii[0], radii[1]);
            match self.throw_darts(&order, radius) {
                enough if enough.len() >= wanted => (hits, radii[0]) = (enough, radius),
                _ => radii[1] = radius,
            }
        }
        let mut chosen = vec![false; self.count()];
        hits.into_iter()
            .take(wanted)
            .for_each(|index| chosen[index] = true);
        chosen
    }

    /// Takes each readout of `order` that lies in no disc of one taken before. `radius` holds at the centre.
    fn throw_darts(&self, order: &[usize], radius: f64) -> Vec<usize> {
        let (mut covered, mut hits) = (vec![false; self.count()], Vec::new());
        for &index in order {
            if covered[index] {
                continue;
            }
            hits.push(index);
            let line = self.line(index);
            let radius = radius * (1.0 + DISC_GROWTH * self.distance(line));
            let near = |axis: usize| {
                line[axis].saturating_sub(radius as usize)
                    ..self.size[axis].min(line[axis] + radius as usize + 1)
            };
            for (y, z) in near(1).flat_map(|z| near(0).map(move |y| (y, z))) {
                let squared = y.abs_diff(line[0]).pow(2) + z.abs_diff(line[1]).pow(2);
                covered[z * self.size[0] + y] |= (squared as f64) < radius * radius;
            }
        }
        hits
    }
}
