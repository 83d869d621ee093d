//! From a trajectory as it was stored to cycles per field of view, and the image that goes with it.

use std::array::from_fn;
use std::f64::consts::{PI, TAU};
use std::str::FromStr;

use clarmor::Geometry;
use clarmor::prelude::*;

/// The unit in which a trajectory is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TrajectoryUnit {
    /// Cycles per field of view: ±N/2 for a matrix of N.
    Fov,
    /// Cycles per pixel: ±0.5.
    Pixel,
    /// Radians per pixel: ±π.
    Radian,
    /// Cycles per metre, which needs the field of view.
    PerMetre,
}

impl FromStr for TrajectoryUnit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "fov" => Ok(Self::Fov),
            "pixel" => Ok(Self::Pixel),
            "radian" => Ok(Self::Radian),
            "per-metre" | "per-meter" => Ok(Self::PerMetre),
            _ => Err(Error::parameter(format!(
                "there is no unit `{text}`; use fov, pixel, radian or per-metre"
            ))),
        }
    }
}

/// A trajectory within this was most likely stored per pixel, in cycles or in radians.
const PER_PIXEL: f64 = 1.1 * PI;

/// No scan has more voxels along an axis.
const LARGEST_MATRIX: usize = 8192;

/// What the user said. Sizes are one for all axes or one for each from x on, and empty if not set.
pub(in crate::processes::mri) struct Given<'a> {
    pub unit: Option<TrajectoryUnit>,
    /// In millimetres.
    pub fov: &'a [f64],
    pub matrix: &'a [usize],
}

/// The k-space with its trajectory in cycles per field of view and the image's geometry, and the image's size.
pub(in crate::processes::mri) fn settle(
    cx: &mut Context,
    kspace: DataHandle,
    given: &Given,
) -> Result<(DataHandle, [usize; 3])> {
    let (desc, mut trajectory) = (cx.desc(kspace)?.clone(), cx.get(cx.part(kspace, part::TRAJECTORY)?)?);
    let extent = Extent::of(&trajectory)?;
    let rank = extent.reach.len();
    if let Some(size) = given.fov.iter().find(|size| !(size.is_finite() && **size > 0.0)) {
        return Err(Error::parameter(format!("the field of view must be above 0 mm, but is {size}")));
    }
    let fov = per_axis(given.fov, rank, "--fov")?;
    let mut meta = desc.meta().clone();
    let stated = meta.acquisition.as_ref().and_then(|known| known.image_size);
    let stated = stated.filter(|sizes| sizes[..rank].iter().all(|&size| size > 1));
    let stated_fov = stated.zip(meta.geometry.as_ref()).map(|(sizes, geometry)| {
        Vec::from_iter((0..rank).map(|axis| sizes[axis] as f64 * geometry.voxel_size()[axis]))
    });

    let known = chosen_matrix(&desc, given.matrix, rank)?.or(stated.map(|sizes| sizes[..rank].to_vec()));
    let scales = scales(given.unit, &extent, known.as_deref(), fov.as_deref().or(stated_fov.as_deref()))?;
    let reach = Vec::from_iter(extent.reach.iter().zip(&scales).map(|(reach, scale)| reach * scale));
    let sizes = known.unwrap_or_else(|| enclosing(&reach));
    check_fit(&extent, &reach, &sizes)?;
    let matrix = from_fn(|axis| sizes.get(axis).copied().unwrap_or(1));

    let points = trajectory.shape().stride(Axis::Component);
    for (line, scale) in trajectory.values_mut::<f32>()?.chunks_mut(points).zip(scales.iter().cycle()) {
        line.iter_mut().for_each(|k| *k = (f64::from(*k) * scale) as f32);
    }
    meta.geometry = geometry(meta.geometry.as_ref().zip(stated), &sizes, fov.as_deref());
    if let Some(acquisition) = &mut meta.acquisition {
        (acquisition.zero_fill, acquisition.image_size) = (None, None);
    }
    let (trajectory, placed) = (cx.add(trajectory), cx.with_meta(kspace, meta)?);
    let settled = cx.with_part(placed, part::TRAJECTORY, trajectory)?;
    cx.delete(placed).map(|()| (settled, matrix))
}

/// The stored values of a trajectory.
struct Extent {
    /// The largest magnitude of each component.
    reach: Vec<f64>,
    range: [f32; 2],
}

impl Extent {
    fn of(trajectory: &Data) -> Result<Self> {
        let (shape, values) = (trajectory.shape(), trajectory.values::<f32>()?);
        if let Some(value) = values.iter().find(|value| !value.is_finite()) {
            return Err(Error::data(format!("the trajectory holds {value}; repair or remove that sample")));
        }
        let (mut reach, mut range) = (vec![0.0f64; shape.size(Axis::Component)], [f32::MAX, f32::MIN]);
        for (line, axis) in values.chunks(shape.stride(Axis::Component)).zip((0..reach.len()).cycle()) {
            let [least, most] = line.iter().fold([f32::MAX, f32::MIN], |[a, b], &k| [a.min(k), b.max(k)]);
            reach[axis] = reach[axis].max(f64::from(most.max(-least)));
            range = [range[0].min(least), range[1].max(most)];
        }
        match reach.iter().position(|&reach| reach == 0.0) {
            Some(axis) => Err(Error::data(format!(
                "the trajectory's k{} is 0 throughout, so it encodes no image along that axis",
                Axis::SPACE[axis]
            ))),
            None => Ok(Self { reach, range }),
        }
    }

    fn spans(&self) -> String {
        let [least, most] = self.range.map(|k| format!("{k:.3e}").parse().unwrap_or(k));
        format!("the trajectory spans {least} to {most}")
    }
}

fn per_axis<T: Copy>(given: &[T], rank: usize, flag: &str) -> Result<Option<Vec<T>>> {
    match given {
        [] => Ok(None),
        &[all] => Ok(Some(vec![all; rank])),
        each if each.len() == rank => Ok(Some(each.to_vec())),
        each => Err(Error::parameter(format!(
            "{flag} has {} sizes, but the trajectory is {rank}-D; give one or {rank}",
            each.len()
        ))),
    }
}

/// The size that the user or the coil maps ask for.
fn chosen_matrix(kspace: &Desc, given: &[usize], rank: usize) -> Result<Option<Vec<usize>>> {
    let given = if rank == 2 && matches!(given, [_, _, 1]) { &given[..2] } else { given };
    let of_maps = kspace.part(part::MAPS).map(|maps| maps.shape().space()[..rank].to_vec());
    match (per_axis(given, rank, "--matrix")?, of_maps) {
        (Some(given), Some(maps)) if given != maps => Err(Error::parameter(format!(
            "the matrix is {}, but the coil maps are {}; leave out --matrix",
            dimensions(&given),
            dimensions(&maps)
        ))),
        (Some(given), _) if !given.iter().all(|size| (2..=LARGEST_MATRIX).contains(size)) => {
            Err(Error::parameter(format!(
                "the matrix must have 2 to {LARGEST_MATRIX} voxels along each axis, but is {}",
                dimensions(&given)
            )))
        }
        (given, maps) => Ok(given.or(maps)),
    }
}

/// What each component is multiplied by.
fn scales(
    unit: Option<TrajectoryUnit>,
    extent: &Extent,
    matrix: Option<&[usize]>,
    fov: Option<&[f64]>,
) -> Result<Vec<f64>> {
    let per_pixel = |turn: f64| {
        let missing = || {
            Error::parameter("a trajectory per pixel does not say how many pixels there are; pass --matrix")
        };
        Ok(matrix.ok_or_else(missing)?.iter().map(|&size| size as f64 / turn).collect())
    };
    match unit {
        None if extent.reach.iter().all(|&reach| reach <= PER_PIXEL) => Err(Error::data(format!(
            "{}, which is too little for cycles per field of view; pass --traj-unit pixel (for ±0.5) or radian (for ±π)",
            extent.spans()
        ))),
        None => {
            log::info!(
                "{}, read as cycles per field of view; --traj-unit names another unit",
                extent.spans()
            );
            Ok(vec![1.0; extent.reach.len()])
        }
        Some(TrajectoryUnit::Fov) => Ok(vec![1.0; extent.reach.len()]),
        Some(TrajectoryUnit::Pixel) => per_pixel(1.0),
        Some(TrajectoryUnit::Radian) => per_pixel(TAU),
        Some(TrajectoryUnit::PerMetre) => {
            let missing = || {
                Error::parameter("a trajectory in cycles per metre needs the field of view; pass --fov MM")
            };
            Ok(fov.ok_or_else(missing)?.iter().map(|millimetres| millimetres / 1000.0).collect())
        }
    }
}

/// The smallest even matrix that holds the trajectory.
fn enclosing(reach: &[f64]) -> Vec<usize> {
    // A few spokes or interleaves fall short of their circle along some axis.
    let furthest = reach.iter().copied().fold(0.0, f64::max);
    let rounded = reach.iter().map(|&reach| if reach > 0.9 * furthest { furthest } else { reach });
    rounded.map(|reach| (2.0 * (reach - 0.01).ceil()).clamp(2.0, LARGEST_MATRIX as f64) as usize).collect()
}

fn check_fit(extent: &Extent, reach: &[f64], matrix: &[usize]) -> Result<()> {
    let (spans, sizes, furthest) =
        (extent.spans(), dimensions(matrix), reach.iter().copied().fold(0.0, f64::max));
    // Measured trajectories overshoot a little. Much more would fold back into the band.
    if let Some(axis) = (0..reach.len()).find(|&axis| reach[axis] > 0.52 * matrix[axis] as f64 + 1.0) {
        return Err(Error::data(format!(
            "{spans}, which is {:.1} cycles per field of view along {}, but a matrix of {sizes} holds only {}; check --traj-unit, --fov and --matrix",
            reach[axis],
            Axis::SPACE[axis],
            matrix[axis] / 2
        )));
    }
    if furthest < 2.0 {
        return Err(Error::data(format!(
            "{spans}, which is only {furthest:.2} cycles per field of view; check --traj-unit and --fov"
        )));
    }
    if reach.iter().zip(matrix).all(|(&reach, &size)| reach < 0.2 * size as f64) {
        log::warn!(
            "the trajectory reaches only {furthest:.1} cycles per field of view in a matrix of {sizes}; is its unit right?"
        );
    }
    Ok(())
}

/// The header's geometry with the voxels that `matrix` and `fov` give, about the same centre.
fn geometry(
    stated: Option<(&Geometry, [usize; 3])>,
    matrix: &[usize],
    fov: Option<&[f64]>,
) -> Option<Geometry> {
    let voxel = |axis: usize| Some(fov?.get(axis)? / matrix[axis] as f64);
    let Some((geometry, sizes)) = stated else {
        return fov.map(|_| Geometry::unoriented(from_fn(|axis| voxel(axis).unwrap_or(1.0))));
    };
    let matrix: [usize; 3] = from_fn(|axis| matrix.get(axis).copied().unwrap_or(sizes[axis]));
    let ratio: [f64; 3] = from_fn(|axis| match voxel(axis) {
        Some(voxel) => voxel / geometry.voxel_size()[axis],
        None => sizes[axis] as f64 / matrix[axis] as f64,
    });
    let offset = from_fn(|axis| (sizes[axis] / 2) as f64 - (matrix[axis] / 2) as f64 * ratio[axis]);
    Some(geometry.regridded(offset, from_fn(|new| from_fn(|old| if new == old { ratio[new] } else { 0.0 }))))
}

pub(in crate::processes::mri) fn dimensions(sizes: &[usize]) -> String {
    Vec::from_iter(sizes.iter().map(usize::to_string)).join(" x ")
}
