//! Data as the kernels of `volume.h` see it: volumes one after another, with x fastest.

use clarmor::Program;
use clarmor::prelude::*;

use crate::processes::array::Kernels;
use crate::processes::array::elementwise::Formula;
use crate::processes::array::grid::volume_axes;
use crate::processes::array::kernels::{is_cpu, line_of, quiet};

/// The sizes along x, y and z, and the number of volumes.
pub(super) type Sizes = [usize; 4];

/// How a filter sees what lies beyond the edge of a b c.
#[derive(Clone, Copy)]
pub(super) enum Edge {
    /// c b a, SciPy's `reflect`.
    Reflect = 0,
    /// b a, SciPy's `mirror`.
    Mirror = 1,
}

#[derive(Clone, Copy)]
pub(super) struct Volumes {
    pub(super) data: DataHandle,
    pub(super) size: Sizes,
    pub(super) element: ElementType,
}

pub(super) fn sizes(shape: &Shape) -> Sizes {
    let [x, y, z] = volume_axes(shape).map(|axis| shape.size(axis));
    [x, y, z, shape.count() / (x * y * z)]
}

/// The plan that runs `filter` from the input to the output, both as volumes of the output's element type.
/// Data that has another type or layout is copied on the way in or out.
pub(super) fn plan(
    cx: &mut Context,
    ports: &Ports,
    filter: impl FnOnce(&mut Context, &mut Kernels, Volumes, Volumes) -> Result<()>,
) -> Result<Kernels> {
    let (mut kernels, element) = (Kernels::default(), cx.desc(ports.output(0))?.element());
    let (input, output) = (
        Volumes::like(cx, ports.input(0), element)?,
        Volumes::like(cx, ports.output(0), element)?,
    );
    if input.data != ports.input(0) {
        kernels.push(Formula::copy(cx, ports.input(0), input.data)?);
    }
    filter(cx, &mut kernels, input, output)?;
    if output.data != ports.output(0) {
        kernels.push(Formula::copy(cx, output.data, ports.output(0))?);
    }
    Ok(kernels)
}

impl Volumes {
    /// `data` itself if it has the layout and the type, or else room for it.
    fn like(cx: &mut Context, data: DataHandle, element: ElementType) -> Result<Self> {
        let shape = cx.shape(data)?.squeezed();
        let spatial = volume_axes(&shape);
        let axes = shape
            .axes()
            .filter(|axis| !spatial.contains(axis))
            .chain(spatial.into_iter().rev());
        let wanted = Shape::new(axes.map(|axis| (axis, shape.size(axis))))?.squeezed();
        let suits = wanted == shape && cx.desc(data)?.element() == element;
        let data = if suits {
            data
        } else {
            cx.alloc(&Desc::new(wanted, element))?
        };
        Ok(Self {
            data,
            size: sizes(&shape),
            element,
        })
    }

    /// Room for volumes of the same type.
    pub(super) fn scratch(self, cx: &mut Context, size: Sizes) -> Result<Self> {
        let shape = Shape::new(
            [Axis::X, Axis::Y, Axis::Z, Axis::Other(0)]
                .into_iter()
                .zip(size)
                .rev(),
        )?;
        Ok(Self {
            data: cx.alloc(&Desc::new(shape, self.element))?,
            size,
            ..self
        })
    }

    /// `radius` along each axis that has more than one voxel.
    pub(super) fn reach(self, radius: usize) -> [usize; 3] {
        [0, 1, 2].map(|axis| if self.size[axis] > 1 { radius } else { 0 })
    }

    /// The values in a `Vector` of `volume.h`.
    pub(super) fn lanes(self, cx: &Context) -> usize {
        if is_cpu(cx) {
            (4 * cx.limits().vector_width / self.element.real().bytes()).clamp(2, 16)
        } else {
            1
        }
    }

    /// Builds a kernel's source with what `volume.h` needs.
    pub(super) fn build(self, cx: &mut Context, source: Source, lanes: usize) -> Result<Program> {
        let source =
            quiet(source).header("volume.h", include_str!("../../kernels/imaging/volume.h"));
        cx.build(&source.element("T", self.element).define("LANES", lanes))
    }

    /// A copy that is rounded up to whole `tile`s and has `margin` voxels more on each side.
    /// `program` holds [`EXTEND`].
    pub(super) fn extended(
        self,
        cx: &mut Context,
        (kernels, program): (&mut Kernels, &Program),
        [tile, margin]: [[usize; 3]; 2],
        edge: Edge,
    ) -> Result<Self> {
        let [x, y, z] =
            [0, 1, 2].map(|axis| self.size[axis].next_multiple_of(tile[axis]) + 2 * margin[axis]);
        let extended = self.scratch(cx, [x, y, z, self.size[3]])?;
        kernels.push(
            program
                .call("extend")
                .over(strips(cx, extended.size))
                .reads("in", self.data)
                .writes("out", extended.data)
                .value("size", self.size)
                .value("extended", extended.size)
                .value("margin", margin)
                .value("mirrors", edge as i32)
                .bind(cx)?,
        );
        Ok(extended)
    }
}

/// The source of the kernel behind [`Volumes::extended`].
pub(super) const EXTEND: &str = include_str!("../../kernels/imaging/extend.cl");

/// The range for `own_strip`.
pub(super) fn strips(cx: &Context, [x, y, z, volumes]: Sizes) -> Range {
    line_of(cx, y * z * volumes * if is_cpu(cx) { 1 } else { x })
}

/// `source` with the sides of a box that reaches `radius` voxels from its centre.
pub(super) fn with_box(source: Source, radius: [usize; 3]) -> Source {
    let sides = ["WIDTH", "HEIGHT", "DEPTH"].into_iter().zip(radius);
    sides.fold(source, |source, (name, radius)| {
        source.define(name, 2 * radius + 1)
    })
}

/// Refuses a parameter outside `range`, and NaN.
pub(super) fn require_within<T: PartialOrd + std::fmt::Debug>(
    name: &str,
    value: T,
    range: std::ops::RangeInclusive<T>,
) -> Result<()> {
    if !range.contains(&value) {
        let (least, greatest) = range.into_inner();
        return Err(Error::parameter(format!(
            "{name} is {value:?}, but must be from {least:?} to {greatest:?}"
        )));
    }
    Ok(())
}

/// The strengths that float32 holds together with their inverses, in the units of the data.
pub(super) const STRENGTHS: std::ops::RangeInclusive<f64> = 1e-36..=1e36;
