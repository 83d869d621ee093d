//! Fits a rigid or affine map between two volumes by Gauss-Newton steps, from coarse to fine; see `affine.cl`.
//!
//! The device sums the normal equations, and the host solves them in double precision.

use clarmor::Program;
use clarmor::prelude::*;
use nalgebra::{DMatrix, DVector, Matrix4, Vector3};

use super::descent::blurred;
use super::free_form::Scale;
use super::placed::Placed;
use super::{build, or_stand_in, volumes};
use crate::processes::Routine;
use crate::processes::array::kernels::{group_size, is_cpu, line_of};
use crate::processes::solve::rows_range;

/// The coarsest level has at least this many samples along the volume's longest side.
const LEAST_SAMPLES: f64 = 12.0;
const MOST_STEPS: usize = 60;
/// A level ends when no corner moves further than this, and no step is longer than that, in samples.
const SETTLED: f64 = 1e-3;
const LONGEST_STEP: f64 = 2.0;
/// On the finest level, a residual of this many times their root mean square has half the weight. So what only one
/// volume shows cannot pull the other. The floor is in typical magnitudes.
const OUTLIER: f64 = 2.0;
const LEAST_OUTLIER: f64 = 0.02;
/// Headers that place the volumes with less than this share of the overlap that they could have are not believed.
const LEAST_OVERLAP: f64 = 0.25;
/// The sums that come back from the device, each over a run of items.
const RUNS: usize = 64;

/// A position in the fixed volume, times `motion`, is one in the moving volume whose value v matches gain·v + offset.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pose {
    pub(super) motion: Matrix4<f64>,
    pub(super) gain: f64,
    pub(super) offset: f64,
}

/// The two volumes.
#[derive(Clone, Debug)]
pub(super) struct Pair {
    pub(super) moving: Placed,
    pub(super) fixed: Placed,
}

impl Pair {
    pub(super) fn program(&self, cx: &mut Context) -> Result<Program> {
        build(
            cx,
            Source::new("affine.cl", include_str!("../../kernels/motion/affine.cl")),
            self.fixed.dims,
        )
    }

    /// From the fixed volume's indices to the moving one's.
    pub(super) fn index_map(&self, motion: &Matrix4<f64>) -> Matrix4<f64> {
        self.moving.to_indices * motion * self.fixed.to_world
    }

    /// The same, with indices counted from the fixed volume's middle.
    fn centred_map(&self, motion: &Matrix4<f64>) -> Matrix4<f64> {
        self.index_map(motion) * Matrix4::new_translation(&self.fixed.middle())
    }
}

/// A map as kernels take it.
pub(super) fn by_rows(map: &Matrix4<f64>) -> [f64; 16] {
    std::array::from_fn(|index| map[(index / 4, index % 4)])
}

struct Level {
    blur: Routine,
    sum: BoundKernel,
    /// The distance between samples in millimetres.
    pitch: f64,
}

/// A registration that is bound to its volumes.
pub(super) struct AffineFit {
    pair: Pair,
    /// The motions that a step combines, as derivatives in the world.
    generators: Vec<Matrix4<f64>>,
    mark: Routine,
    levels: Vec<Level>,
    add: BoundKernel,
    sums: DataHandle,
}

/// Shifts, and turns or else all linear maps, along the first `dims` axes.
fn generators(dims: usize, is_rigid: bool) -> impl Iterator<Item = Matrix4<f64>> {
    let unit = |row, column| Matrix4::from_fn(|i, j| f64::from((i, j) == (row, column)));
    let elements = (0..dims).flat_map(move |row| (0..dims).map(move |column| (row, column)));
    let linear = elements.filter(move |(row, column)| !is_rigid || row < column);
    let linear = linear.map(move |(i, j)| {
        if is_rigid {
            unit(i, j) - unit(j, i)
        } else {
            unit(i, j)
        }
    });
    (0..dims).map(move |row| unit(row, 3)).chain(linear)
}

impl AffineFit {
    /// For real `images` of a typical magnitude of 1, the moving one first. It uses their imaginary parts.
    pub(super) fn bind(
        cx: &mut Context,
        pair: &Pair,
        is_rigid: bool,
        images: [DataHandle; 2],
        region: Option<DataHandle>,
    ) -> Result<Self> {
        let (Pair { moving, fixed }, program) = (pair, pair.program(cx)?);
        let (dims, items) = (fixed.dims, RUNS * if is_cpu(cx) { 4 } else { 256 });
        let products = Self::columns(dims) * (Self::columns(dims) + 1) / 2;
        let partials = volumes(cx, [products, 1, 1], items, ElementType::F32)?;
        let sums = volumes(cx, [products, 1, 1], RUNS, ElementType::F32)?;
        let range = Range::new([products, RUNS])
            .local([group_size(cx).min(32), 1])
            .padded();
        let add = program
            .call("add_products")
            .over(range)
            .reads("partials", partials)
            .value("count", items / RUNS)
            .writes("sums", sums)
            .bind(cx)?;

        let mut mark = Routine::new();
        for (image, size) in images.into_iter().zip([moving.size, fixed.size]) {
            mark = mark.then(
                program
                    .call("mark_filled")
                    .over(rows_range(cx, size, 1))
                    .updates("image", image)
                    .value("size", size)
                    .bind(cx)?,
            );
        }

        // Both volumes are smoothed to the coarser one's resolution.
        let smallest = |placed: &Placed| {
            placed.voxel_size()[..dims]
                .iter()
                .copied()
                .fold(f64::INFINITY, f64::min)
        };
        let unit = smallest(moving).max(smallest(fixed));
        let longest = (0..dims)
            .map(|axis| fixed.size[axis] as f64 * fixed.voxel_size()[axis] / unit)
            .fold(0.0, f64::max);
        let mut levels = Vec::new();
        for level in (0..=((longest / LEAST_SAMPLES).log2() as usize).min(6)).rev() {
            let scales = [moving, fixed].map(|placed| Scale {
                level,
                aspect: placed.voxel_size().map(|size| size / unit),
            });
            let (one, blur) = blurred(cx, images[0], scales[0].sigma(dims))?;
            let (other, blur_other) = blurred(cx, images[1], scales[1].sigma(dims))?;
            // Each step sets the map and the three numbers after it.
            let sum = program
                .call("sum_products")
                .over(line_of(cx, items))
                .reads("moving", one)
                .value("moving_size", moving.size)
                .reads("fixed", other)
                .value("size", fixed.size)
                .reads("region", or_stand_in(cx, region)?)
                .value("has_region", region.is_some())
                .value("stride", scales[1].stride(dims))
                .value("map", [0; 16])
                .value("gain", 0)
                .value("offset", 0)
                .value("outlier", 0)
                .writes("partials", partials)
                .bind(cx)?;
            levels.push(Level {
                blur: blur.then(blur_other),
                sum,
                pitch: unit * scales[1].factor(),
            });
        }
        let axes = fixed.own_axes();
        let back = axes.try_inverse().unwrap_or_default();
        let generators = generators(dims, is_rigid)
            .map(|generator| axes * generator * back)
            .collect();
        Ok(Self {
            pair: pair.clone(),
            generators,
            mark,
            levels,
            add,
            sums,
        })
    }

    /// As `COLUMNS` in the kernels.
    fn columns(dims: usize) -> usize {
        dims * (dims + 1) + 3
    }

    pub(super) fn run(&mut self, cx: &mut Context) -> Result<Pose> {
        self.mark.launch(cx)?;
        self.levels
            .iter_mut()
            .try_for_each(|level| level.blur.launch(cx))?;
        let mut pose = self.start(cx)?;
        for level in 0..self.levels.len() {
            let (pitch, is_finest) = (self.levels[level].pitch, level + 1 == self.levels.len());
            let mut outlier = if is_finest { 1.0 } else { 0.0 };
            for _ in 0..MOST_STEPS {
                let products = self.products(cx, level, &pose, outlier)?;
                if is_finest {
                    let squares = products[(products.nrows() - 1, products.nrows() - 1)];
                    outlier = (OUTLIER * (squares / overlap(&products)).sqrt()).max(LEAST_OUTLIER);
                }
                if self.step(&mut pose, &products, LONGEST_STEP * pitch) <= SETTLED * pitch {
                    break;
                }
            }
        }
        Ok(pose)
    }

    /// Where the headers put the volumes, or else centre on centre.
    fn start(&mut self, cx: &mut Context) -> Result<Pose> {
        let Pair { moving, fixed } = &self.pair;
        let is_placed = moving.is_oriented && fixed.is_oriented;
        let motions = [
            Matrix4::identity(),
            Matrix4::new_translation(&(moving.centre() - fixed.centre())),
        ];
        let [given, centred] = motions.map(|motion| Pose {
            motion,
            gain: 1.0,
            offset: 0.0,
        });
        let finest = self.levels.len() - 1;
        let mut shared = |pose| {
            self.products(cx, finest, pose, 0.0)
                .map(|products| overlap(&products))
        };
        match (shared(&given)?, shared(&centred)?) {
            (0.0, 0.0) => Err(Error::data(
                "the two images have no voxel in common; check the region and their geometry",
            )),
            (some, most) if is_placed && some >= LEAST_OVERLAP * most => Ok(given),
            _ => Ok(centred),
        }
    }

    /// The weighted products of the kernel's columns.
    fn products(
        &mut self,
        cx: &mut Context,
        level: usize,
        pose: &Pose,
        outlier: f64,
    ) -> Result<DMatrix<f64>> {
        let sum = &mut self.levels[level].sum;
        let map = by_rows(&self.pair.centred_map(&pose.motion));
        sum.set(cx, "map", Arg::number(map))?;
        for (name, value) in [
            ("gain", pose.gain),
            ("offset", pose.offset),
            ("outlier", outlier),
        ] {
            sum.set(cx, name, Arg::number(value))?;
        }
        cx.launch(sum)?;
        cx.launch(&mut self.add)?;
        let (runs, columns) = (
            cx.read::<f32>(self.sums)?,
            Self::columns(self.pair.fixed.dims),
        );
        let mut sums = vec![0.0; runs.len() / RUNS];
        (0..sums.len())
            .cycle()
            .zip(&runs)
            .for_each(|(product, &part)| sums[product] += f64::from(part));
        Ok(DMatrix::from_fn(columns, columns, |a, b| {
            sums[a.max(b) * (a.max(b) + 1) / 2 + a.min(b)]
        }))
    }

    /// Takes a step of at most `longest` millimetres at the fixed volume's corners, and returns its length.
    fn step(&self, pose: &mut Pose, products: &DMatrix<f64>, longest: f64) -> f64 {
        let (dims, columns, count) = (
            self.pair.fixed.dims,
            products.nrows() - 1,
            self.generators.len(),
        );
        // The chain rule, from the generators, the gain and the offset to the kernel's columns.
        let changes = Vec::from_iter(
            self.generators
                .iter()
                .map(|it| self.pair.centred_map(&(pose.motion * it))),
        );
        let chain = DMatrix::from_fn(columns, count + 2, |column, unknown| {
            match changes.get(unknown) {
                Some(change) if column < columns - 2 => {
                    let (row, arm) = (column / (dims + 1), column % (dims + 1));
                    change[(row, if arm < dims { arm } else { 3 })]
                }
                _ => f64::from(column + count + 2 == unknown + columns),
            }
        });
        let mut normal = chain.transpose() * products.view((0, 0), (columns, columns)) * &chain;
        // What the images say nothing of, as when they are flat, stays as it is.
        normal.set_diagonal(
            &normal
                .diagonal()
                .map(|value| value * (1.0 + 1e-5) + 1e-9 * overlap(products)),
        );
        let slope: DVector<f64> = chain.transpose() * products.column(columns).rows(0, columns);
        let Some(step) = normal.cholesky().map(|factors| -factors.solve(&slope)) else {
            return 0.0;
        };

        let velocity: Matrix4<f64> = self
            .generators
            .iter()
            .zip(&step)
            .map(|(it, &amount)| it * amount)
            .sum();
        let fixed = &self.pair.fixed;
        let corner = |bits: usize| {
            Vector3::from_fn(|axis, _| ((bits >> axis & 1) * (fixed.size[axis] - 1)) as f64)
        };
        let length = (0..8)
            .map(|bits| (velocity * fixed.to_world * corner(bits).push(1.0)).norm())
            .fold(0.0, f64::max);
        if !step.iter().all(|amount| amount.is_finite()) {
            return 0.0;
        }
        let share = (longest / length).min(1.0);
        pose.motion *= (velocity * share).exp();
        pose.gain += share * step[count];
        pose.offset += share * step[count + 1];
        length
    }
}

/// The weighted number of samples.
fn overlap(products: &DMatrix<f64>) -> f64 {
    products[(products.nrows() - 2, products.nrows() - 2)]
}
