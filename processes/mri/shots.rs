//! Non-Cartesian k-space as the host reads it.

use std::f64::consts::PI;

use clarmor::prelude::*;
use rayon::prelude::*;

use crate::processes::fourier::Sampling;
use crate::processes::mri::kspace::coordinates;

/// Checks that complex k-space is in the standard layout, and that its trajectory fits it.
pub(crate) fn check(kspace: &Desc) -> Result<()> {
    let shape = kspace.require::<Complex32>()?.shape();
    let Some(trajectory) = kspace.part(part::TRAJECTORY) else {
        return Err(Error::shape(format!(
            "the k-space, {kspace}, has no trajectory; pass --traj"
        )));
    };
    if shape.space() != [1; 3] || shape.size(Axis::MapSet) > 1 {
        return Err(Error::shape(format!(
            "k-space along a trajectory has the axes sample, shot and coil, but this is {shape}; name them with --axes"
        )));
    }
    let stack = shape.filter(Axis::counts_channels);
    if Sampling::new(&stack, trajectory, None)?.kspace().squeezed() != shape.squeezed() {
        let path = trajectory.shape();
        return Err(Error::shape(format!(
            "a trajectory of shape {path} does not fit k-space of shape {shape}"
        )));
    }
    Ok(())
}

/// K-space that passed [`check`], seen as (picture, coil, point). A picture is one frame of one slice, and
/// points run over shots and samples.
pub(crate) struct Shots<'a> {
    pub shape: Shape,
    /// The axes that count pictures. Slices are the slowest.
    pub pictures: Shape,
    values: &'a [Complex32],
    path: Shape,
    coordinates: &'a [f32],
}

impl<'a> Shots<'a> {
    pub(crate) fn of(cx: &'a mut Context, kspace: DataHandle) -> Result<Self> {
        cx.download(kspace)?;
        let (shape, trajectory) = (cx.shape(kspace)?, cx.part(kspace, part::TRAJECTORY)?);
        Ok(Self {
            pictures: shape.filter(Axis::counts_images),
            shape,
            values: cx.peek(kspace)?.to_slice().expect("data is dense"),
            path: cx.shape(trajectory)?,
            coordinates: cx.peek(trajectory)?.to_slice().expect("data is dense"),
        })
    }

    pub(crate) fn points(&self) -> usize {
        self.shape.size(Axis::Shot) * self.shape.size(Axis::Sample)
    }

    pub(crate) fn rank(&self) -> usize {
        self.path.size(Axis::Component)
    }

    /// The pictures of one slice.
    pub(crate) fn frames(&self, slice: usize) -> std::ops::Range<usize> {
        let count = self.pictures.count() / self.shape.size(Axis::Slice);
        slice * count..(slice + 1) * count
    }

    /// What one coil received at each point.
    pub(crate) fn values(&self, picture: usize, coil: usize) -> &'a [Complex32] {
        &self.values[(picture * self.shape.size(Axis::Coil) + coil) * self.points()..]
            [..self.points()]
    }

    /// How much the first picture is undersampled; see [`acceleration`].
    pub(crate) fn acceleration(&self) -> f64 {
        acceleration(&self.path, self.coordinates)
    }

    /// Where each point lies, with a kz of 0 in 2-D.
    pub(crate) fn path(&self, picture: usize) -> impl Fn(usize) -> [f32; 3] + use<'a> {
        let own = &self.coordinates[offset(&self.pictures, picture, &self.path)..];
        let (points, rank) = (self.points(), self.rank());
        move |point| {
            std::array::from_fn(|axis| {
                if axis < rank {
                    own[axis * points + point]
                } else {
                    0.0
                }
            })
        }
    }
}

/// Where element number `index` of `shape` lies in an array of shape `within`, by axis name.
pub(crate) fn offset(shape: &Shape, index: usize, within: &Shape) -> usize {
    coordinates(shape, index)
        .map(|(axis, at)| at * within.stride(axis))
        .sum()
}

/// The sizes along x, y and z of the image of k-space along a trajectory.
pub(crate) fn matrix(kspace: &Desc) -> Result<[usize; 3]> {
    let of_maps = || kspace.part(part::MAPS).map(|maps| maps.shape().space());
    kspace.meta().matrix.or_else(of_maps).ok_or_else(|| {
        Error::shape(
            "nothing says how large the image of this k-space is; run the step `trajectory` first",
        )
    })
}

/// Below this [`acceleration`] a trajectory has no gaps that matter.
pub(crate) const WITHOUT_GAPS: f64 = 1.3;

/// How much the first frame of a trajectory is undersampled: the area of the ellipse (or the volume of the ellipsoid)
/// that it reaches, over the number of cells of the k-space grid that hold a sample.
pub(crate) fn acceleration(path: &Shape, coordinates: &[f32]) -> f64 {
    let points = path.stride(Axis::Component);
    let components = Vec::from_iter(coordinates.chunks(points).take(path.size(Axis::Component)));
    let reach =
        |component: &&[f32]| f64::from(component.iter().fold(0.0, |reach, k| k.abs().max(reach)));
    let unit_ball = if components.len() == 3 {
        PI * 4.0 / 3.0
    } else {
        PI
    };
    let range = unit_ball * components.iter().map(reach).product::<f64>();

    // No matrix has 2²⁰ cells along an axis, so the indices of a cell fit one number.
    let cell = |point: usize| {
        components.iter().fold(0, |cell: i64, k| {
            (cell << 20).wrapping_add(k[point].round() as i64)
        })
    };
    let mut cells = Vec::from_iter((0..points).map(cell));
    // Neighbours along a shot often share their cell, which leaves less to sort.
    cells.dedup();
    cells.par_sort_unstable();
    cells.dedup();
    range / cells.len() as f64
}

/// The sizes of the grid on which the image of any k-space is solved. An image has its own.
pub(crate) fn grid(data: &Desc) -> Result<[usize; 3]> {
    match data.part(part::TRAJECTORY) {
        Some(_) => matrix(data),
        None => Ok(data.shape().space()),
    }
}
