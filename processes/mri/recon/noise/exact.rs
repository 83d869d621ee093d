//! The variance in closed form, where sampling folds only a few voxels onto each other and the image is linear in the data.
//!
//! For those voxels the normal operator is a small matrix N, and their covariance is (N + λ)⁻¹·N·(N + λ)⁻¹.

use clarmor::ndarray::Array2;
use clarmor::num_complex::Complex64;
use clarmor::prelude::*;
use rayon::prelude::*;
use rustfft::FftDirection;

use crate::processes::mri::Sense;
use crate::processes::mri::dense::{inverse, widen};
use crate::processes::mri::kspace::Block;
use crate::processes::mri::lines::transform_volumes;
use crate::processes::mri::recon::Stage;
use crate::processes::mri::recon::sweep::Revisit;
use crate::processes::mri::survey::{L2_WEIGHT, read_level};

const MOST_FOLDS: usize = 16;

/// For each slice of the coil maps, the squared norm of each voxel's first set.
pub(super) fn map_powers(cx: &mut Context, kspace: DataHandle) -> Result<Option<Vec<Vec<f32>>>> {
    let Ok(maps) = cx.part(kspace, part::MAPS) else {
        return Ok(None);
    };
    let maps = cx.get(maps)?;
    let (shape, values) = (maps.shape(), maps.values::<Complex32>()?);
    let (voxels, coils) = (
        shape.space().iter().product::<usize>(),
        shape.size(Axis::Coil),
    );
    let of_slice = |slice: &[Complex32]| {
        let power = |voxel: usize| {
            slice[voxel..]
                .iter()
                .step_by(voxels)
                .take(coils)
                .map(|value| value.norm_sqr())
                .sum::<f32>()
        };
        (0..voxels).into_par_iter().map(power).collect()
    };
    Ok(Some(
        values
            .chunks(shape.count() / shape.size(Axis::Slice))
            .map(of_slice)
            .collect(),
    ))
}

/// The variance of each voxel of each slice on the encoded grid, if it has a closed form.
pub(super) fn variances(
    cx: &mut Context,
    scan: &Revisit,
    sense: Option<&Sense>,
) -> Result<Option<Vec<Vec<f32>>>> {
    let desc = cx.desc(scan.measured)?.clone();
    let (Some(coverage), Some(maps)) = (scan.survey.coverage(), desc.part(part::MAPS)) else {
        return Ok(None);
    };
    let keeps_noise = |stage: &Stage| {
        use Stage::{
            CheckedImage, CombineCoils, JoinMapSets, MergeAverages, SetMatrix, Solve, ToImageGrid,
        };
        matches!(
            stage,
            CheckedImage
                | CombineCoils
                | Solve(_)
                | MergeAverages
                | SetMatrix(_)
                | ToImageGrid
                | JoinMapSets
        )
    };
    let is_plain = scan.filling.is_empty()
        && scan.plan.imaging.iter().all(keeps_noise)
        && desc.shape().size(Axis::Average) == 1
        && coverage.mask().shape().filter(Axis::counts_images).count() == 1
        && maps
            .shape()
            .filter(|axis| axis.counts_channels() && axis != Axis::Coil && axis != Axis::Slice)
            .count()
            == 1;
    if !is_plain {
        return Ok(None);
    }
    let Some(sense) = sense else {
        let variance = |power: f32| {
            if power > 0.0 {
                coverage.sampled_share() as f32 / power
            } else {
                0.0
            }
        };
        let of_slice = |powers: Vec<f32>| powers.into_iter().map(variance).collect();
        return Ok(
            map_powers(cx, scan.measured)?.map(|slices| slices.into_iter().map(of_slice).collect())
        );
    };
    let is_linear = sense.regularisers.iter().all(|term| term.is_l2())
        && sense.iterations.is_none()
        && sense.encoding.is_none();
    let Some(folds) = Folds::of(coverage.mask(), desc.shape().space())?.filter(|_| is_linear)
    else {
        return Ok(None);
    };
    let given = sense.regularisers.first().and_then(|term| term.weight());
    let weights = read_level(cx, scan.measured, L2_WEIGHT)?;
    let maps = cx.get(cx.part(scan.measured, part::MAPS)?)?;
    let slices = maps
        .values::<Complex32>()?
        .chunks(maps.shape().without(Axis::Slice).count())
        .cycle();
    Ok(Some(
        slices
            .zip(weights)
            .map(|(maps, weight)| folds.variances(maps, given.map_or(weight, f64::from)))
            .collect(),
    ))
}

/// The peaks of a mask's point spread function, if it has nothing else.
struct Folds {
    grid: Block,
    /// How far each lies from the centre along x, y and z, and its height.
    peaks: Vec<([usize; 3], Complex64)>,
}

impl Folds {
    fn of(mask: &Data, sizes: [usize; 3]) -> Result<Option<Self>> {
        let own = Block::whole(mask.shape().space());
        let mut spread = mask.try_clone()?.converted::<Complex32>()?;
        let share = f64::from(
            spread
                .values::<Complex32>()?
                .iter()
                .map(|flag| flag.re)
                .sum::<f32>(),
        ) / own.count() as f64;
        transform_volumes(spread.values_mut()?, own.size, FftDirection::Inverse);
        let heights = spread
            .values::<Complex32>()?
            .iter()
            .map(|&value| widen(value) / (own.count() as f64).sqrt());
        let offset = |point: [usize; 3]| {
            std::array::from_fn(|axis| {
                (point[axis] + own.size[axis] - own.size[axis] / 2) % own.size[axis]
            })
        };
        let peaks = Vec::from_iter(
            own.points()
                .map(offset)
                .zip(heights)
                .filter(|(_, height)| height.norm() > 0.999 * share),
        );
        let is_lattice =
            peaks.len() <= MOST_FOLDS && (peaks.len() as f64 * share - 1.0).abs() < 1e-4;
        Ok(is_lattice.then_some(Self {
            grid: Block::whole(sizes),
            peaks,
        }))
    }

    /// For the (coil, voxel) `maps` of one slice and its ℓ2 `weight`.
    fn variances(&self, maps: &[Complex32], weight: f64) -> Vec<f32> {
        let (voxels, [columns, rows, _]) = (self.grid.count(), self.grid.size);
        let of_voxel = |voxel: usize| {
            maps[voxel..]
                .iter()
                .step_by(voxels)
                .map(|&value| widen(value))
        };
        let of_fold = |first: usize| {
            let point = self.grid.point(first);
            let member = |&(offset, height): &([usize; 3], Complex64)| {
                let [x, y, z] =
                    std::array::from_fn(|axis| (point[axis] + offset[axis]) % self.grid.size[axis]);
                ((z * rows + y) * columns + x, height)
            };
            let mut members = Vec::from_iter(self.peaks.iter().map(member));
            if members.iter().any(|&(voxel, _)| voxel < first) {
                return Vec::new();
            }
            members.retain(|&(voxel, _)| of_voxel(voxel).any(|value| value != Complex64::ZERO));
            let normal = Array2::from_shape_fn((members.len(), members.len()), |(row, column)| {
                let ((one, own), (other, others)) = (members[row], members[column]);
                own * others.conj() / own.norm()
                    * of_voxel(one)
                        .zip(of_voxel(other))
                        .map(|(one, other)| one.conj() * other)
                        .sum::<Complex64>()
            });
            // More voxels than coils have no finite noise; the ridge makes it large instead.
            let ridge = weight.max(1e-9 * normal.diag().sum().re);
            let solver = (!members.is_empty())
                .then(|| {
                    inverse(
                        &(&normal
                            + Array2::<Complex64>::eye(members.len()) * Complex64::from(ridge)),
                    )
                })
                .flatten();
            let covariance = solver.map(|solver| solver.dot(&normal).dot(&solver));
            covariance
                .iter()
                .flat_map(|covariance| members.iter().zip(covariance.diag()))
                .map(|(member, variance)| (member.0, variance.re.max(0.0) as f32))
                .collect()
        };
        let mut variances = vec![0.0; voxels];
        let found: Vec<_> = (0..voxels).into_par_iter().flat_map_iter(of_fold).collect();
        found
            .into_iter()
            .for_each(|(voxel, variance)| variances[voxel] = variance);
        variances
    }
}
