//! What the filters share that work through an image's k-space.

use clarmor::Footprint;
use clarmor::prelude::*;

use crate::processes::Routine;
use crate::processes::array::{Convert, RealPart};
use crate::processes::mri::TABLE_BYTES;

/// The voxels of an image for each one that was measured, along x, y and z.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Resolution(pub [f64; 3]);

impl Default for Resolution {
    fn default() -> Self {
        Self([1.0; 3])
    }
}

impl Resolution {
    pub(super) fn check(self) -> Result<()> {
        match self
            .0
            .iter()
            .find(|factor| !(factor.is_finite() && **factor >= 1.0))
        {
            Some(factor) => Err(Error::parameter(format!(
                "an image is zero-filled by a factor of at least 1, and not {factor}"
            ))),
            None => Ok(()),
        }
    }

    /// The measured sizes of k-space for an image of these `sizes`.
    pub(super) fn extent(self, sizes: [usize; 3]) -> [usize; 3] {
        std::array::from_fn(|axis| {
            ((sizes[axis] as f64 / self.0[axis]).round() as usize).max(sizes[axis].min(2))
        })
    }
}

/// The output for one image in the standard layout: float32 if it is real, and else complex64.
pub(super) fn describe(inputs: &[Desc]) -> Result<Outputs> {
    let [image] = expect_inputs(inputs)?;
    let shape = image.shape().squeezed();
    if shape != shape.standard() || shape.size(Axis::Sample) > 1 {
        return Err(Error::shape(format!(
            "expected an image in the standard layout, but this is {image}"
        )));
    }
    let element = if image.element().is_complex() {
        ElementType::Complex64
    } else {
        ElementType::F32
    };
    Ok(image.clone().with_element(element).into())
}

/// Binds `work` from one complex64 array to another, and converts the input and the output where they are not such.
pub(super) fn on_complex(
    cx: &mut Context,
    ports: &Ports,
    work: impl FnOnce(&mut Context, DataHandle, DataHandle) -> Result<Routine>,
) -> Result<Routine> {
    let (input, output) = (ports.input(0), ports.output(0));
    if cx.desc(input)?.element() == ElementType::Complex64 {
        return work(cx, input, output);
    }
    let mut widen = Step::new(cx, Convert::to(ElementType::Complex64), &[input])?;
    let values = widen.output(0);
    let widen = Routine::from_fn(move |cx| widen.launch(cx));
    if cx.desc(output)?.element().is_complex() {
        return Ok(widen.then(work(cx, values, output)?));
    }
    let result = cx.alloc(&Desc::new(cx.shape(output)?, ElementType::Complex64))?;
    let mut narrow = Step::new(cx, RealPart, &[result])?;
    let narrow = Routine::from_fn(move |cx| {
        narrow
            .launch(cx)
            .and_then(|()| cx.assign_values(output, narrow.output(0)))
    });
    Ok(widen.then(work(cx, values, result)?).then(narrow))
}

/// The axes that count pictures.
pub(super) fn pictures(inputs: &[Desc]) -> Vec<Axis> {
    inputs
        .iter()
        .flat_map(|image| image.shape().axes())
        .filter(|axis| !axis.is_spatial())
        .collect()
}

/// The input and so many complex `arrays` of its size, of which the `largest` is so many.
pub(super) fn footprint(inputs: &[Desc], arrays: usize, largest: usize) -> Footprint {
    let need = |image: &Desc| {
        let bytes = image.shape().count() * size_of::<Complex32>();
        Footprint::of(image).and(Footprint::new(
            (arrays * bytes + TABLE_BYTES) as u64,
            (largest * bytes) as u64,
        ))
    };
    inputs.first().map(need).unwrap_or_default()
}
