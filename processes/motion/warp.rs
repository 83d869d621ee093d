//! y(p) = x(p + u(p))

use clarmor::Call;
use clarmor::prelude::*;
use clarmor::{Layout, Program};

use super::frames::{Frames, extent, require_plane};
use super::{build, volumes};
use crate::processes::Routine;
use crate::processes::solve::{Operator, rows_range};

/// The voxels that share their bounds in the adjoint. No CPU's vector is wider.
const TILE: [usize; 3] = [16, 4, 4];

/// The warp y(p) = x(p + u(p)) as a linear operator on complex images, with its exact adjoint.
///
/// It interpolates by cubic convolution, and a position outside the image counts as the nearest inside. The adjoint
/// gathers, so it repeats exactly. It takes any field, and is quickest on a smooth one.
#[derive(Clone, Debug)]
pub struct Warp {
    images: Shape,
    fields: DataHandle,
    kernels: Warping,
}

impl Warp {
    /// On arrays of the shape `images`, by [displacement `fields`](super), which it reads at each launch. Both are in
    /// the standard layout. Images along an axis that the fields lack share one field; two components leave z alone.
    pub fn new(cx: &Context, images: Shape, fields: DataHandle) -> Result<Self> {
        let vectors = cx.desc(fields)?.require::<f32>()?.shape();
        if [&images, vectors]
            .iter()
            .any(|shape| shape.squeezed() != shape.squeezed().standard())
        {
            return Err(Error::shape(format!(
                "a warp needs the standard layout, but the images are {images} and the fields {vectors}"
            )));
        }
        Ok(Self {
            kernels: Warping::new(&images, vectors)?,
            images,
            fields,
        })
    }
}

impl Operator for Warp {
    fn domain(&self) -> Shape {
        self.images.clone()
    }

    fn range(&self) -> Shape {
        self.images.clone()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        require_images(cx, &self.images, [x, y])?;
        self.kernels
            .forward(cx, self.fields, x, y)
            .map(Routine::from)
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        require_images(cx, &self.images, [x, y])?;
        self.kernels.adjoint(cx, self.fields, y, x)
    }
}

pub(super) fn require_images(cx: &Context, shape: &Shape, arrays: [DataHandle; 2]) -> Result<()> {
    for desc in arrays.map(|data| cx.desc(data)) {
        let desc = desc?.require::<Complex32>()?;
        if desc.shape().squeezed() != shape.squeezed() {
            return Err(Error::shape(format!(
                "a warp of images of the shape {shape} cannot take {desc}"
            )));
        }
    }
    Ok(())
}

/// The host's side of `warp.cl`.
#[derive(Clone, Debug)]
pub(super) struct Warping {
    size: [usize; 3],
    dims: usize,
    images: usize,
    fields: usize,
    /// The number of each image's field.
    sharing: Layout,
    /// For differences: the number of frames, their distance in images, and whether they are cyclic.
    series: [usize; 3],
}

impl Warping {
    /// For images and fields of these shapes, once both are in the standard layout.
    pub(super) fn new(images: &Shape, vectors: &Shape) -> Result<Self> {
        let shape = images.squeezed().standard();
        let (space, stack) = (
            shape.filter(Axis::is_spatial),
            shape.filter(|axis| !axis.is_spatial()),
        );
        require_plane(&space, images)?;
        let fields = vectors
            .standard()
            .filter(|axis| !axis.is_spatial() && axis != Axis::Component);
        let dims = vectors.size(Axis::Component);
        let is_whole =
            fields.squeezed().axes().all(Axis::counts_channels) && fields.broadcasts_to(&stack);
        if vectors.space() != images.space()
            || !(2..=space.dims().len()).contains(&dims)
            || !is_whole
        {
            return Err(Error::shape(format!(
                "the fields {vectors} do not fit the images {images}; they need the same sizes, and a component for each spatial axis"
            )));
        }
        let strides = stack
            .dims()
            .iter()
            .rev()
            .map(|&(axis, size)| (size, fields.stride(axis) as isize));
        let sharing = Layout::new(0, strides)?;
        Ok(Self {
            size: extent(&space),
            dims,
            images: stack.count(),
            fields: fields.count(),
            sharing,
            series: [0; 3],
        })
    }

    /// For a field of each frame.
    pub(super) fn of(frames: &Frames) -> Result<Self> {
        let (images, fields) = (frames.image_count(), frames.field_count());
        let sharing = Layout::new(0, [(frames.channels, 0), (fields, 1)])?;
        Ok(Self {
            size: frames.size(),
            dims: frames.dims,
            images,
            fields,
            sharing,
            series: [0; 3],
        })
    }

    /// For the warp of the next frame, less the frame itself.
    pub(super) fn differences(frames: &Frames) -> Result<Self> {
        Ok(Self {
            series: [frames.count(), frames.channels, frames.is_cyclic().into()],
            ..Self::of(frames)?
        })
    }

    /// The same differences, with or without one from the last frame to the first.
    pub(super) fn cyclic(mut self, is_cyclic: bool) -> Self {
        self.series[2] = is_cyclic.into();
        self
    }

    /// The same warp, with no differences.
    pub(super) fn plain(&self) -> Self {
        Self {
            series: [0; 3],
            ..self.clone()
        }
    }

    pub(super) fn forward(
        &self,
        cx: &mut Context,
        fields: DataHandle,
        x: DataHandle,
        y: DataHandle,
    ) -> Result<BoundKernel> {
        self.warping(cx, "warp", fields)?
            .reads("in", x)
            .writes("out", y)
            .bind(cx)
    }

    pub(super) fn adjoint(
        &self,
        cx: &mut Context,
        fields: DataHandle,
        y: DataHandle,
        x: DataHandle,
    ) -> Result<Routine> {
        let (program, tiles) = (
            self.program(cx)?,
            [0, 1, 2].map(|axis| self.size[axis].div_ceil(TILE[axis])),
        );
        let reach = volumes(cx, tiles, 2 * self.dims * self.fields, ElementType::I32)?;
        let count = cx.shape(reach)?.count();
        let clear = program
            .call("clear_reach")
            .over(Range::new([count]).padded())
            .writes("reach", reach)
            .value("count", count)
            .bind(cx)?;
        let mark = program
            .call("mark_reach")
            .over(rows_range(cx, self.size, self.fields))
            .reads("fields", fields)
            .updates("reach", reach)
            .value("size", self.size)
            .bind(cx)?;
        let gather = self
            .warping(cx, "warp_adjoint", fields)?
            .reads("in", y)
            .writes("out", x)
            .reads("reach", reach)
            .bind(cx)?;
        Ok(Routine::from(clear).then(mark).into_setup().then(gather))
    }

    /// From the `fields` that take a common grid to each frame, to the `steps` that take each frame to the next.
    pub(super) fn steps(
        &self,
        cx: &mut Context,
        fields: DataHandle,
        steps: DataHandle,
    ) -> Result<BoundKernel> {
        self.program(cx)?
            .call("frame_to_frame")
            .over(rows_range(cx, self.size, self.fields))
            .reads("fields", fields)
            .writes("steps", steps)
            .value("size", self.size)
            .value("frames", self.series[0])
            .bind(cx)
    }

    /// What the warp and its adjoint share.
    fn warping(&self, cx: &mut Context, kernel: &str, fields: DataHandle) -> Result<Call> {
        let [frames, apart, cyclic] = self.series;
        Ok(self
            .program(cx)?
            .call(kernel)
            .over(rows_range(cx, self.size, self.images))
            .reads_through("fields", fields, self.sharing.clone())
            .value("size", self.size)
            .value("frames", frames)
            .value("apart", apart)
            .value("cyclic", cyclic))
    }

    fn program(&self, cx: &mut Context) -> Result<Program> {
        let source = Source::new("warp.cl", include_str!("../../kernels/motion/warp.cl"));
        build(
            cx,
            source.constant(
                "TILE",
                [TILE[0], TILE[1], TILE[2], 1].map(|size| size as i32),
            ),
            self.dims,
        )
    }
}
