//! The model of NLINV: the samples of ρ·c for each coil, from an image ρ and coil sensitivities c that are all unknown.

use std::sync::Arc;

use clarmor::Call;
use clarmor::prelude::*;

use crate::processes::Routine;
use crate::processes::array::kernels::line_of;
use crate::processes::fourier::{Factor, Transform};
use crate::processes::mri::kspace::Block;
use crate::processes::solve::{Model, Operator};

/// A sensitivity's coefficient at k cycles per field of view is weighted by (1 + (k/WIDTH)²)^−ORDER, which makes it smooth.
const WIDTH: f32 = 10.0;
const ORDER: i32 = 16;

/// The joint model of an image and its coil sensitivities (Uecker et al., Magn Reson Med 60, 2008).
///
/// Its unknowns lie along `coil`: the k-space of the image, and then each sensitivity's k-space over its Sobolev weight.
#[derive(Clone)]
pub struct ImageAndCoils {
    pub(super) sampling: Arc<dyn Operator>,
    /// For each unknown.
    weights: DataHandle,
}

impl ImageAndCoils {
    /// `sampling` leads from the images of all coils of one slice to their samples.
    pub fn new(cx: &mut Context, sampling: impl Operator + 'static) -> Result<Self> {
        let weights = cx.add(weights(&sampling.domain())?);
        Ok(Self {
            sampling: Arc::new(sampling),
            weights,
        })
    }

    /// The shape of the unknowns.
    pub fn unknowns(&self) -> Shape {
        with_image(&self.sampling.domain())
    }
}

fn with_image(coil_images: &Shape) -> Shape {
    coil_images.with(Axis::Coil, coil_images.size(Axis::Coil) + 1)
}

/// The weights of the unknowns for coil images of this shape.
pub(super) fn weights(coil_images: &Shape) -> Result<Data> {
    let grid = Block::whole(coil_images.space());
    let weight = |point: [usize; 3]| {
        let squares: f32 = point
            .iter()
            .zip(grid.size)
            .map(|(&at, size)| (at as f32 - (size / 2) as f32).powi(2))
            .sum();
        // What is cut off here would only make denormal numbers, which are slow.
        Some((1.0 + squares / WIDTH.powi(2)).powi(-ORDER))
            .filter(|&weight| weight > 1e-6)
            .unwrap_or(0.0)
    };
    let smooth = Vec::from_iter(grid.points().map(weight)).repeat(coil_images.size(Axis::Coil));
    Data::from_slice(
        with_image(coil_images),
        &[vec![1.0; grid.count()], smooth].concat(),
    )
}

impl Model for ImageAndCoils {
    /// The model is bilinear, so it is half of its derivative along the point itself.
    fn apply(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        let (images, work) = Jacobian {
            model: self.clone(),
            at: x,
        }
        .coil_images(cx, x, 0.5)?;
        Ok(work.then(self.sampling.forward(cx, images, y)?))
    }

    fn jacobian(&self, _: &mut Context, at: DataHandle) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Jacobian {
            model: self.clone(),
            at,
        }))
    }
}

struct Jacobian {
    model: ImageAndCoils,
    at: DataHandle,
}

impl Jacobian {
    fn array(cx: &mut Context, shape: Shape) -> Result<DataHandle> {
        cx.alloc(&Desc::new(shape, ElementType::Complex64))
    }

    /// The image and the sensitivities that `unknowns` stand for.
    fn in_space(&self, cx: &mut Context, unknowns: DataHandle) -> Result<(DataHandle, Routine)> {
        let values = Self::array(cx, self.domain())?;
        let transform = Transform::inverse(Axis::SPACE).before(Factor::of(self.model.weights));
        Ok((values, transform.bind(cx, unknowns, values)?))
    }

    /// The `kernel` at the point, with its set-up. `more` gives it its other arguments.
    fn at_point(
        &self,
        cx: &mut Context,
        kernel: &str,
        more: impl FnOnce(Call) -> Call,
    ) -> Result<Routine> {
        let program = cx.build(&Source::new(
            "nlinv.cl",
            include_str!("../../../../kernels/mri/nlinv.cl"),
        ))?;
        let (point, setup) = self.in_space(cx, self.at)?;
        let images = self.model.sampling.domain();
        let voxels = images.without(Axis::Coil).count();
        let call = program
            .call(kernel)
            .over(line_of(cx, voxels))
            .reads("at", point);
        let call = call
            .value("voxels", voxels)
            .value("coils", images.size(Axis::Coil));
        Ok(setup.into_setup().then(more(call).bind(cx)?))
    }

    /// `scale` times the change of the coil images along `x`.
    fn coil_images(
        &self,
        cx: &mut Context,
        x: DataHandle,
        scale: f32,
    ) -> Result<(DataHandle, Routine)> {
        let (change, transform) = self.in_space(cx, x)?;
        let images = Self::array(cx, self.model.sampling.domain())?;
        let multiply = self.at_point(cx, "product_rule", |call| {
            call.reads("change", change)
                .writes("out", images)
                .value("scale", scale)
        })?;
        Ok((images, transform.then(multiply)))
    }

    /// The adjoint of that, from `images` to `x`.
    fn unknowns(&self, cx: &mut Context, images: DataHandle, x: DataHandle) -> Result<Routine> {
        let change = Self::array(cx, self.domain())?;
        let multiply = self.at_point(cx, "product_rule_adjoint", |call| {
            call.reads("images", images).writes("change", change)
        })?;
        let transform = Transform::forward(Axis::SPACE).after(Factor::of(self.model.weights));
        Ok(multiply.then(transform.bind(cx, change, x)?))
    }
}

impl Operator for Jacobian {
    fn domain(&self) -> Shape {
        self.model.unknowns()
    }

    fn range(&self) -> Shape {
        self.model.sampling.range()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        let (images, work) = self.coil_images(cx, x, 1.0)?;
        Ok(work.then(self.model.sampling.forward(cx, images, y)?))
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        let images = Self::array(cx, self.model.sampling.domain())?;
        Ok(self
            .model
            .sampling
            .adjoint(cx, y, images)?
            .then(self.unknowns(cx, images, x)?))
    }

    fn normal(&self, cx: &mut Context, x: DataHandle, out: DataHandle) -> Result<Routine> {
        let (images, work) = self.coil_images(cx, x, 1.0)?;
        let filtered = Self::array(cx, self.model.sampling.domain())?;
        Ok(work
            .then(self.model.sampling.normal(cx, images, filtered)?)
            .then(self.unknowns(cx, filtered, out)?))
    }
}

/// From coil images to their Cartesian k-space under a mask.
pub(super) struct Masked {
    pub shape: Shape,
    pub mask: DataHandle,
}

impl Operator for Masked {
    fn domain(&self) -> Shape {
        self.shape.clone()
    }

    fn range(&self) -> Shape {
        self.shape.clone()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        Transform::forward(Axis::SPACE)
            .after(Factor::of(self.mask))
            .bind(cx, x, y)
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        Transform::inverse(Axis::SPACE)
            .before(Factor::of(self.mask))
            .bind(cx, y, x)
    }

    fn normal(&self, cx: &mut Context, x: DataHandle, out: DataHandle) -> Result<Routine> {
        Transform::filter(Axis::SPACE, Factor::of(self.mask)).bind(cx, x, out)
    }
}
