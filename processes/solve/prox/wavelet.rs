//! R(x) = Σ |details of W·x|, with W an orthogonal wavelet transform.

use clarmor::prelude::*;

use super::images::Images;
use super::interface::{Prox, common_shape, threshold_layout};
use super::spin::spinning;
use crate::processes::Routine;
use crate::processes::solve::operator::Operator;
use crate::processes::solve::program::build;

/// An axis is halved for as long as it has this many points, which holds the longest filter.
const SHORTEST: usize = 4;

/// The ℓ1 norm of an image's wavelet details; the coarsest approximation is free.
///
/// The transform is periodic, and orthogonal at any size: where a length is odd, the last point joins the
/// details as it is. By default it has three levels along all spatial axes, and spins with the seed 0.
#[derive(Clone, Debug)]
#[must_use]
pub struct Wavelet {
    taps: usize,
    axes: Vec<Axis>,
    levels: usize,
    seed: Option<u64>,
}

/// One level along one axis.
#[derive(Clone, Copy)]
struct Pass {
    level: usize,
    dim: usize,
    /// The box that the level transforms.
    extent: [usize; 3],
    /// In a level's last pass, the box of its approximation.
    coarse: Option<[usize; 3]>,
}

impl Wavelet {
    /// Daubechies' wavelet with two vanishing moments (db2), for smooth tissue.
    pub fn daubechies() -> Self {
        Self {
            taps: 4,
            axes: Axis::SPACE.to_vec(),
            levels: 3,
            seed: Some(0),
        }
    }

    /// Haar's wavelet, for flat regions with sharp edges.
    pub fn haar() -> Self {
        Self {
            taps: 2,
            ..Self::daubechies()
        }
    }

    /// Transforms only these axes, which must be among the three fastest.
    pub fn along(self, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self {
            axes: axes.into_iter().collect(),
            ..self
        }
    }

    /// Sets the most levels. An axis drops out once it has fewer than four points.
    pub fn levels(self, levels: usize) -> Self {
        Self { levels, ..self }
    }

    /// Sets the seed of the shifts by which the grid moves at each launch. With `None` it stands still.
    pub fn spin(self, seed: Option<u64>) -> Self {
        Self { seed, ..self }
    }

    /// W itself, with no shift, on arrays of `shape`. Each level leaves its approximation in the first corner.
    pub fn transform(self, shape: Shape) -> impl Operator {
        WaveletTransform {
            wavelet: self,
            shape,
        }
    }

    /// The slowest axis comes first in each level, so that the last pass has whole rows of details.
    fn passes(&self, images: &Images) -> Vec<Pass> {
        let (mut passes, mut extent) = (Vec::new(), images.size);
        for level in 0..self.levels.min(u32::BITS as usize) {
            let splits =
                |dim: usize| extent[dim] >= SHORTEST && self.axes.contains(&images.axes[dim]);
            let coarse = std::array::from_fn(|dim| {
                if splits(dim) {
                    extent[dim] / 2
                } else {
                    extent[dim]
                }
            });
            let last = (0..3).find(|&dim| splits(dim));
            let pass = |dim| Pass {
                level,
                dim,
                extent,
                coarse: (Some(dim) == last).then_some(coarse),
            };
            passes.extend((0..3).rev().filter(|&dim| splits(dim)).map(pass));
            extent = coarse;
        }
        passes
    }

    /// With `shrink`, the arguments that give the thresholds, this is analysis; without, synthesis.
    fn kernel(
        &self,
        cx: &mut Context,
        images: &Images,
        pass: Pass,
        [from, to]: [DataHandle; 2],
        shrink: Option<DataHandle>,
    ) -> Result<BoundKernel> {
        let source = Source::new(
            "wavelet.cl",
            include_str!("../../../kernels/solve/wavelet.cl"),
        );
        let program = build(cx, source.define("TAPS", self.taps))?;
        let mut items = pass.extent;
        items[pass.dim] = items[pass.dim].div_ceil(2);
        let target = if pass.extent == images.size {
            Arg::write(to)
        } else {
            Arg::read_write(to)
        };
        let call = match shrink {
            Some(thresholds) => program
                .call("analyse")
                .value("coarse", pass.coarse.unwrap_or_default())
                .value("shrinks", pass.coarse.is_some())
                .reads_through(
                    "thresholds",
                    thresholds,
                    threshold_layout(cx, thresholds, &images.stack)?,
                ),
            None => program.call("synthesise"),
        };
        call.over(images.range(cx, items))
            .reads("from", from)
            .with("to", target)
            .value("size", images.size)
            .value("box", pass.extent)
            .value("axis", pass.dim)
            .value("shift", 0)
            .bind(cx)
    }
}

impl Prox for Wavelet {
    fn bind(
        &self,
        cx: &mut Context,
        v: DataHandle,
        z: DataHandle,
        thresholds: DataHandle,
    ) -> Result<Routine> {
        let shape = common_shape(cx, v, z)?;
        let images = Images::of(&shape, &self.axes)?;
        let passes = self.passes(&images);
        if passes.is_empty() {
            return Ok(Routine::from_fn(move |cx| {
                cx.copy(&cx.view(v)?, &cx.view(z)?)
            }));
        }
        // Passes alternate between two arrays, and each level's details stay wherever they end up.
        let arrays = [cx.alloc(&Desc::new(shape, ElementType::Complex64))?, z];
        let mut kernels = Vec::new();
        for (index, &pass) in passes.iter().enumerate() {
            let route = [
                if index == 0 {
                    v
                } else {
                    arrays[(index + 1) % 2]
                },
                arrays[index % 2],
            ];
            kernels.push((
                pass,
                self.kernel(cx, &images, pass, route, Some(thresholds))?,
            ));
        }
        for (index, &pass) in passes.iter().enumerate().rev() {
            let route = [arrays[index % 2], arrays[(index + 1) % 2]];
            kernels.push((pass, self.kernel(cx, &images, pass, route, None)?));
        }
        // A shift of the image is a shift by one point at each level whose bit it has.
        Ok(spinning(self.seed, move |cx, shift| {
            kernels.iter_mut().try_for_each(|(pass, kernel)| {
                kernel.set(cx, "shift", Arg::number(shift[pass.dim] >> pass.level & 1))?;
                cx.launch(kernel).map(drop)
            })
        }))
    }

    fn is_homogeneous(&self) -> bool {
        true
    }

    fn jitter(&self) -> f32 {
        self.seed.map_or(0.0, |_| 1.0)
    }
}

struct WaveletTransform {
    wavelet: Wavelet,
    shape: Shape,
}

impl WaveletTransform {
    /// Copies the input, then works level by level on the output, through a scratch array.
    fn bind(
        &self,
        cx: &mut Context,
        input: DataHandle,
        output: DataHandle,
        analyses: bool,
    ) -> Result<Routine> {
        let images = Images::of(&common_shape(cx, input, output)?, &self.wavelet.axes)?;
        let scratch = cx.alloc(&Desc::new(cx.shape(output)?, ElementType::Complex64))?;
        let zero = cx.add(Data::from_slice(Shape::default(), &[0f32])?);
        let mut passes = self.wavelet.passes(&images);
        if !analyses {
            passes.reverse();
        }
        let mut routine = Routine::from_fn(move |cx| cx.copy(&cx.view(input)?, &cx.view(output)?));
        for level in passes.chunk_by(|a, b| a.level == b.level) {
            let mut route = [output, scratch];
            for &pass in level {
                routine = routine.then(self.wavelet.kernel(
                    cx,
                    &images,
                    pass,
                    route,
                    analyses.then_some(zero),
                )?);
                route.reverse();
            }
            if route[0] == scratch {
                let mut extents = images.axes.iter().zip(level[0].extent);
                let whole = (cx.view(scratch)?, cx.view(output)?);
                let (from, to) = extents.try_fold(whole, |(from, to), (&axis, size)| {
                    Result::Ok((from.slice(axis, 0..size)?, to.slice(axis, 0..size)?))
                })?;
                routine = routine.then(Routine::from_fn(move |cx| cx.copy(&from, &to)));
            }
        }
        Ok(routine)
    }
}

impl Operator for WaveletTransform {
    fn domain(&self) -> Shape {
        self.shape.clone()
    }

    fn range(&self) -> Shape {
        self.shape.clone()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        self.bind(cx, x, y, true)
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        self.bind(cx, y, x, false)
    }

    fn normal(&self, _: &mut Context, x: DataHandle, out: DataHandle) -> Result<Routine> {
        Ok(Routine::from_fn(move |cx| {
            cx.copy(&cx.view(x)?, &cx.view(out)?)
        }))
    }
}
