//! The NUFFT as a linear operator, with the Toeplitz form of its normal operator.

use clarmor::prelude::*;

use super::gridder::Gridder;
use super::launches::release;
use super::sampling::Sampling;
use super::window::Window;
use crate::processes::Routine;
use crate::processes::fourier::radices::fast_length;
use crate::processes::fourier::{Factor, Transform};
use crate::processes::solve::Operator;

/// From a stack of 2-D or 3-D images to their samples along a trajectory: A = √w·F.
///
/// F has the scale, sign and centre of [`Fft`](crate::processes::fourier::Fft), and equals it where k is whole.
/// The [trajectory](part::TRAJECTORY) is in cycles per field of view, and may differ along any of the stack's
/// axes. It and the weights w count as constant; see [`Routine`]. Results are the same in every run.
///
/// The normal operator is a convolution, which takes two FFTs of twice the image's size and no gridding.
#[derive(Clone, Debug)]
#[must_use]
pub struct NufftOperator {
    image: Shape,
    sampling: Sampling,
    trajectory: DataHandle,
    weights: Option<DataHandle>,
    accuracy: f64,
}

impl NufftOperator {
    /// The relative error that is allowed unless another is set.
    pub(crate) const ACCURACY: f64 = 1e-4;

    /// For images of this shape, in the standard layout. It keeps the trajectory's handle.
    pub fn new(cx: &Context, image: Shape, trajectory: DataHandle) -> Result<Self> {
        let sampling = Sampling::new(&image, cx.desc(trajectory)?, None)?;
        Ok(Self {
            image,
            sampling,
            trajectory,
            weights: None,
            accuracy: Self::ACCURACY,
        })
    }

    /// Sets w: `f32`, not negative, broadcast over k-space by axis name.
    pub fn weighted(self, cx: &Context, weights: DataHandle) -> Result<Self> {
        let sampling = Sampling::new(
            &self.image,
            cx.desc(self.trajectory)?,
            Some(cx.desc(weights)?),
        )?;
        Ok(Self {
            sampling,
            weights: Some(weights),
            ..self
        })
    }

    /// Sets the relative error in the ℓ2 norm, from 1e-5 to 0.1. It is 1e-4 unless set.
    pub fn accuracy(self, error: f64) -> Result<Self> {
        Window::check(error).map(|()| Self {
            accuracy: error,
            ..self
        })
    }

    /// The forward transform, with `hooks` on the image's side of its FFT.
    pub(crate) fn forward_with(
        &self,
        cx: &mut Context,
        hooks: impl FnOnce(Transform) -> Transform,
        x: DataHandle,
        y: DataHandle,
    ) -> Result<Routine> {
        self.check_samples(cx, y)?;
        let sizes = &self.sampling.matrix;
        let window = self.sampling.window(self.accuracy, sizes);
        let gridder = Gridder::new(cx, &self.sampling, window, sizes)?;
        let fft = corrections(cx, window, sizes)?
            .fold(hooks(Transform::forward(Axis::SPACE)), Transform::before);
        Ok((gridder.sort(cx, self.trajectory, self.weights)?)
            .then(fft.bind(cx, x, gridder.grid)?)
            .then(gridder.interpolate(cx, gridder.packs)?)
            .then(gridder.unpack(cx, y)?)
            .then(release(cx, &[gridder.grid, gridder.packs])?))
    }

    /// The adjoint, with `hooks` on the image's side of its FFT.
    pub(crate) fn adjoint_with(
        &self,
        cx: &mut Context,
        hooks: impl FnOnce(Transform) -> Transform,
        y: DataHandle,
        x: DataHandle,
    ) -> Result<Routine> {
        self.check_samples(cx, y)?;
        let sizes = &self.sampling.matrix;
        let window = self.sampling.window(self.accuracy, sizes);
        let gridder = Gridder::new(cx, &self.sampling, window, sizes)?;
        let fft = corrections(cx, window, sizes)?
            .fold(hooks(Transform::inverse(Axis::SPACE)), Transform::after);
        Ok((gridder.sort(cx, self.trajectory, self.weights)?)
            .then(gridder.pack(cx, y)?)
            .then(gridder.spread(cx)?)
            .then(release(cx, &[gridder.packs])?)
            .then(fft.bind(cx, gridder.grid, x)?)
            .then(release(cx, &[gridder.grid])?))
    }

    /// The normal operator, with `hooks` around its filter.
    ///
    /// It convolves with the point spread function Σ w·exp(2πi k·d) / N, whose lags d reach to ±(size − 1).
    /// So that is gridded at twice the size; padding one of the image's size would be wrong by a tenth.
    pub(crate) fn normal_with(
        &self,
        cx: &mut Context,
        hooks: impl FnOnce(Transform) -> Transform,
        x: DataHandle,
        out: DataHandle,
    ) -> Result<Routine> {
        let (single, sizes) = (self.sampling.single(), self.sampling.doubled());
        let (window, shape) = (single.window(self.accuracy, &sizes), single.stacked(&sizes));
        let gridder = Gridder::new(cx, &single, window, &sizes)?;
        let spread = cx.alloc(&Desc::new(shape.clone(), ElementType::Complex64))?;
        let response = cx.alloc(&Desc::new(shape.clone(), ElementType::F32))?;
        let to_lags = corrections(cx, window, &sizes)?
            .fold(Transform::inverse(Axis::SPACE), Transform::after);
        let growth =
            sizes.iter().product::<usize>() as f64 / single.matrix.iter().product::<usize>() as f64;
        let setup = (gridder.sort(cx, self.trajectory, self.weights)?)
            .then(gridder.pack_weights(cx)?)
            .then(gridder.spread(cx)?)
            .then(release(
                cx,
                &[&gridder.tables()[..], &[gridder.packs]].concat(),
            )?)
            .then(to_lags.bind(cx, gridder.grid, spread)?)
            .then(release(cx, &[gridder.grid])?)
            .then(
                Transform::forward(Axis::SPACE)
                    .scaled(growth)
                    .bind(cx, spread, spread)?,
            )
            // The function is Hermitian at all lags that are used.
            .then(
                gridder
                    .each("real_part", &shape)
                    .reads("input", spread)
                    .writes("output", response)
                    .bind(cx)?,
            )
            .then(release(cx, &[spread])?);
        Ok(setup
            .into_setup()
            .then(hooks(Transform::filter(Axis::SPACE, Factor::of(response))).bind(cx, x, out)?))
    }

    /// The filters on the [doubled grid](Sampling::on_doubled_grid) that stand for Fᴴ·w·F, for a stack of complex weights w
    /// on all samples; and the work that fills them in.
    pub(crate) fn responses(
        &self,
        cx: &mut Context,
        weights: DataHandle,
    ) -> Result<(DataHandle, Routine)> {
        let stack = cx.shape(weights)?.filter(Axis::counts_channels);
        let image = Sampling {
            stack,
            ..self.sampling.clone()
        }
        .stacked(&self.sampling.matrix);
        let sampling = Sampling::new(&image, cx.desc(self.trajectory)?, None)?;
        let sizes = sampling.doubled();
        let window = sampling.window(self.accuracy, &sizes);
        let gridder = Gridder::new(cx, &sampling, window, &sizes)?;
        let responses = cx.alloc(&Desc::new(sampling.stacked(&sizes), ElementType::Complex64))?;
        let to_lags = corrections(cx, window, &sizes)?
            .fold(Transform::inverse(Axis::SPACE), Transform::after);
        let growth = sizes.iter().product::<usize>() as f64
            / sampling.matrix.iter().product::<usize>() as f64;
        let work = (gridder.sort(cx, self.trajectory, None)?)
            .then(gridder.pack(cx, weights)?)
            .then(gridder.spread(cx)?)
            .then(release(
                cx,
                &[&gridder.tables()[..], &[gridder.packs]].concat(),
            )?)
            .then(to_lags.bind(cx, gridder.grid, responses)?)
            .then(release(cx, &[gridder.grid])?)
            .then(
                Transform::forward(Axis::SPACE)
                    .scaled(growth)
                    .bind(cx, responses, responses)?,
            );
        Ok((responses, work))
    }

    fn check_samples(&self, cx: &Context, samples: DataHandle) -> Result<()> {
        require_shape(cx, samples, &self.range())
    }
}

impl Operator for NufftOperator {
    fn domain(&self) -> Shape {
        self.image.clone()
    }

    fn range(&self) -> Shape {
        self.sampling.kspace()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        require_shape(cx, x, &self.image)?;
        self.forward_with(cx, |plain| plain, x, y)
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        require_shape(cx, x, &self.image)?;
        self.adjoint_with(cx, |plain| plain, y, x)
    }

    fn normal(&self, cx: &mut Context, x: DataHandle, out: DataHandle) -> Result<Routine> {
        [x, out]
            .into_iter()
            .try_for_each(|image| require_shape(cx, image, &self.image))?;
        self.normal_with(cx, |plain| plain, x, out)
    }
}

impl Sampling {
    /// The sizes of the circular convolution.
    fn doubled(&self) -> Vec<usize> {
        self.matrix
            .iter()
            .map(|&size| fast_length(2 * size))
            .collect()
    }

    /// An array for each image of the stack of `shape`, with the sizes of that convolution.
    pub(crate) fn on_doubled_grid(&self, shape: &Shape) -> Shape {
        Self {
            stack: shape.filter(Axis::counts_channels),
            ..self.clone()
        }
        .stacked(&self.doubled())
    }

    /// The most device memory that the adjoint and two normal operators take together, at the default accuracy.
    pub(crate) fn workspace_bytes(&self) -> u64 {
        let gridding = |sampling: &Self, sizes: &[usize]| {
            let [tables, packs, grid] = Gridder::bytes(
                sampling,
                sampling.window(NufftOperator::ACCURACY, sizes),
                sizes,
            );
            // The passes of the FFT crop one axis each, which together takes less than the grid again, twice.
            (tables, packs.max(grid * sizes.len() / 2) + grid)
        };
        let (single, doubled) = (self.single(), self.doubled());
        let ((tables, adjoint), (lag_tables, lags)) =
            (gridding(self, &self.matrix), gridding(&single, &doubled));
        let response = single.stacked(&doubled).count() * size_of::<f32>();
        // All but the last axis are padded in memory, on the way there and back.
        let images = self.stacked(&self.matrix).count() * size_of::<Complex32>();
        let filter = images * if doubled.len() == 2 { 4 } else { 10 };
        (tables + 2 * response + adjoint.max(lag_tables + lags + 2 * response).max(filter)) as u64
    }
}

fn require_shape(cx: &Context, data: DataHandle, shape: &Shape) -> Result<()> {
    match cx.desc(data)? {
        desc if desc.shape().squeezed() == shape.squeezed() => Ok(()),
        desc => Err(Error::shape(format!(
            "this NUFFT works on arrays of shape {shape}, but got {desc}"
        ))),
    }
}

/// The factors that undo the window, one for each axis.
fn corrections(
    cx: &mut Context,
    window: Window,
    sizes: &[usize],
) -> Result<impl Iterator<Item = Factor> + use<>> {
    let factor = |(&axis, &size)| {
        Ok(Factor::of(
            cx.add(Data::from_array([axis], &window.correction(size))?),
        ))
    };
    Axis::SPACE
        .iter()
        .zip(sizes)
        .map(factor)
        .collect::<Result<Vec<_>>>()
        .map(Vec::into_iter)
}
