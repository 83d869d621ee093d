//! The CAIPI shifts of a raw file's bands.
//!
//! A header states at most the size of the shift. Its sign, and which band stays in place, differ between sequences. So each
//! choice is tried on coarse coil images: under the right one, the coil vector of a voxel of the sum is a mix of those that
//! the single slices have where they fold onto it. That holds whatever the contrast of the two scans.

use std::f32::consts::PI;

use clarmor::Bands;
use clarmor::prelude::*;
use rayon::prelude::*;
use rustfft::FftDirection;

use super::bands::turn;
use crate::processes::mri::calibrate::espirit::read_centre;
use crate::processes::mri::dense::{add_scaled, inner, normalise};
use crate::processes::mri::kspace::{Block, Kspace, Picture};
use crate::processes::mri::lines::transform_volumes;

/// The most central lines that are looked at, and the most groups of slices.
const LINES: usize = 32;
const GROUPS: usize = 4;

/// Where the header has no shift factor, those up to this or up to the number of bands are tried.
const USUAL_FACTORS: usize = 4;

/// The best choice must leave at most this share of the energy that the next one leaves.
const CLEAR: f64 = 0.5;

/// The share of the field of view by which each band is moved.
pub(super) fn measured_shifts(
    cx: &mut Context,
    kspace: DataHandle,
    bands: Bands,
) -> Result<Vec<f64>> {
    if bands.shift_factor == Some(1) {
        return Ok(vec![0.0; bands.count]);
    }
    let singles = read_centre(cx, cx.part(kspace, part::CALIBRATION)?, LINES)?;
    let sums = read_centre(cx, kspace, LINES)?;
    let images = Coarse::of(&sums, &singles, bands.count)?;
    let tried = candidates(bands, images.folds);
    let mut left: Vec<_> = tried
        .into_par_iter()
        .map(|shifts| (images.unexplained(&shifts), shifts))
        .collect();
    left.sort_by(|one, other| one.0.total_cmp(&other.0));
    let (least, shifts) = &left[0];
    if !left.get(1).is_some_and(|(next, _)| *least < CLEAR * next) {
        return Err(Error::data(
            "the single-band calibration does not show how the bands of the simultaneous multi-slice scan are shifted; if you \
             know, pass --band-shift",
        ));
    }
    if shifts.iter().all(|&shift| shift == shifts[0]) {
        return Err(Error::unsupported(
            "the bands of the simultaneous multi-slice scan are not shifted against its calibration: either that has the CAIPI \
             shifts too, which clarmor cannot undo, or the scan has none, which --band-shift 0 says",
        ));
    }
    log::info!(
        "the bands are shifted by {shifts:.3?} of the field of view, as the calibration shows"
    );
    Ok(shifts.clone())
}

/// Each way to shift the bands that gives other data, in a scan that samples one line in so many `folds`.
fn candidates(bands: Bands, folds: usize) -> Vec<Vec<f64>> {
    let factors = bands
        .shift_factor
        .map_or(2..=USUAL_FACTORS.max(bands.count), |factor| {
            factor..=factor.min(LINES)
        });
    let mut found = vec![vec![0.0; bands.count]];
    for factor in factors {
        for (step, first) in [1, factor - 1]
            .into_iter()
            .flat_map(|step| (0..factor).map(move |first| (step, first)))
        {
            let shifts = Vec::from_iter(
                (0..bands.count)
                    .map(|band| ((first + band * step) % factor) as f64 / (factor * folds) as f64),
            );
            if !found.contains(&shifts) {
                found.push(shifts);
            }
        }
    }
    found
}

/// The centres of k-space of some groups, on the lines that the calibration has.
struct Coarse<'a> {
    /// The sum of each group, and its bands.
    groups: Vec<(Picture<'a>, Vec<Picture<'a>>)>,
    /// The sizes of the sums and of the bands.
    sizes: [[usize; 3]; 2],
    coils: usize,
    /// The rows that are used lie within this distance of the centre.
    reach: usize,
    /// The distance between the sampled lines of the sums.
    folds: usize,
}

impl<'a> Coarse<'a> {
    fn of(sums: &'a Data, singles: &'a Data, bands: usize) -> Result<Self> {
        let [sums, singles] = [sums, singles].map(|data| {
            Result::Ok(Kspace {
                shape: data.shape(),
                values: data.values()?,
                mask: None,
            })
        });
        let (sums, singles) = (sums?, singles?);
        if singles.slices() != sums.slices() || singles.coils() != sums.coils() {
            return Err(Error::shape(format!(
                "the calibration {} does not fit the multi-band k-space {}",
                singles.shape, sums.shape
            )));
        }
        let count = sums.slices() / bands;
        let group = |group: usize| {
            (
                sums.picture(group, 0),
                (0..bands)
                    .map(|band| singles.picture(band * count + group, 0))
                    .collect(),
            )
        };
        let sizes = [sums, singles].map(|kspace| kspace.shape.space());
        let rows = |kspace: Kspace| {
            let [columns, rows, _] = kspace.shape.space();
            Vec::from_iter(
                (0..rows).filter(|&row| kspace.picture(0, 0).is_sampled([columns / 2, row, 0])),
            )
        };
        let (summed, single) = (rows(sums), rows(singles));
        let middle = sizes[1][1] / 2;
        let is_whole = |&reach: &usize| {
            single.contains(&(middle - reach)) && single.contains(&(middle + reach))
        };
        Ok(Self {
            groups: (0..count)
                .step_by(count.div_ceil(GROUPS))
                .map(group)
                .collect(),
            sizes,
            coils: sums.coils(),
            reach: (0..middle.min(sizes[0][1] / 2))
                .take_while(is_whole)
                .last()
                .unwrap_or(0),
            folds: summed
                .array_windows()
                .map(|[one, next]| next - one)
                .min()
                .unwrap_or(1),
        })
    }

    /// The coil vector of each voxel of a picture of these `sizes`, once it is moved by `shift`.
    fn vectors(&self, picture: &Picture, sizes: [usize; 3], shift: f64) -> Vec<Vec<Complex32>> {
        let grid = Block::whole([
            self.sizes[0][0].min(self.sizes[1][0]),
            2 * self.reach + 1,
            1,
        ]);
        let mut images = vec![Complex32::ZERO; self.coils * grid.count()];
        for (index, [x, y, _]) in grid.points().enumerate() {
            let [kx, ky] = [
                x as f32 - (grid.size[0] / 2) as f32,
                y as f32 - self.reach as f32,
            ];
            let window = ((PI * kx / (grid.size[0] + 1) as f32).cos()
                * (PI * ky / (grid.size[1] + 1) as f32).cos())
            .powi(2);
            let point = [
                sizes[0] / 2 + x - grid.size[0] / 2,
                sizes[1] / 2 + y - self.reach,
                0,
            ];
            for (coil, value) in picture.at(point).enumerate() {
                images[coil * grid.count() + index] = value * window * turn(f64::from(ky) * shift);
            }
        }
        transform_volumes(&mut images, grid.size, FftDirection::Inverse);
        // The squares of a scanner's values may be too small or too large.
        let scale = images
            .iter()
            .map(|value| value.l1_norm())
            .fold(f32::MIN_POSITIVE, f32::max);
        (0..grid.count())
            .map(|voxel| {
                images[voxel..]
                    .iter()
                    .step_by(grid.count())
                    .map(|value| value / scale)
                    .collect()
            })
            .collect()
    }

    /// The energy of the sums that no mix of their bands explains under these `shifts`.
    fn unexplained(&self, shifts: &[f64]) -> f64 {
        let mut energy = 0.0;
        for (sum, bands) in &self.groups {
            let places = bands.iter().zip(shifts).flat_map(|(band, shift)| {
                (0..self.folds).map(move |fold| (band, shift + fold as f64 / self.folds as f64))
            });
            let sources = Vec::from_iter(
                places.map(|(band, shift)| self.vectors(band, self.sizes[1], shift)),
            );
            for (voxel, mut rest) in self
                .vectors(sum, self.sizes[0], 0.0)
                .into_iter()
                .enumerate()
            {
                let mut basis: Vec<Vec<Complex32>> = Vec::new();
                for mut vector in sources.iter().map(|source| source[voxel].clone()) {
                    basis
                        .iter()
                        .for_each(|known| project_out(&mut vector, known));
                    normalise(&mut vector);
                    project_out(&mut rest, &vector);
                    basis.push(vector);
                }
                energy += f64::from(inner(&rest, &rest).re);
            }
        }
        energy
    }
}

fn project_out(vector: &mut [Complex32], unit: &[Complex32]) {
    add_scaled(vector, -inner(unit, vector), unit);
}
