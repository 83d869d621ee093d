//! The mean of averages whose phases differ: x = Σ tₐ·xₐ / A over the A averages.
//!
//! The turn tₐ is the phase of the blurred product of the other averages' sum with conj(xₐ).

use clarmor::Recipe;
use clarmor::prelude::*;

use crate::processes::Routine;

/// Merges the [`Axis::Average`] of complex images, as diffusion weighting needs it: motion gives each average a smooth
/// phase of its own, and a plain mean would cancel.
///
/// The result has the phase of the first average. Coils and map sets share their turns. A voxel is turned by what its
/// neighbours show, so unlike a mean of magnitudes this does not lift noise.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MergeAverages {}

impl Process for MergeAverages {
    type Plan = Routine;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [images] = expect_inputs(inputs)?;
        let shape = images.require::<Complex32>()?.shape();
        if shape.squeezed() != shape.squeezed().standard() {
            return Err(Error::shape(format!(
                "averages are merged in the standard layout, but this is {shape}"
            )));
        }
        Ok(images
            .clone()
            .without_parts()
            .with_shape(shape.without(Axis::Average))
            .into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Routine> {
        let text = include_str!("../../../kernels/mri/merge_averages.cl");
        let program = cx.build(&Source::new("merge_averages.cl", text))?;
        let (images, sum) = (ports.input(0), ports.output(0));
        let shape = cx.shape(images)?;
        let averages = shape.size(Axis::Average);
        let channels = shape.filter(is_channel).count();
        let [nx, ny, nz] = shape.space();
        let voxels = nx * ny * nz;

        let of_all = Desc::new(
            shape.filter(|axis| !is_channel(axis)),
            ElementType::Complex64,
        );
        let of_one = of_all
            .clone()
            .with_shape(of_all.shape().without(Axis::Average));
        let (turns, products) = (cx.alloc(&of_all)?, cx.alloc(&of_one)?);
        let kernel = |name| {
            program
                .call(name)
                .each(of_one.shape())
                .reads("images", images)
                .value("averages", averages)
                .value("channels", channels)
        };

        let start = kernel("start_sum")
            .writes("sum", sum)
            .writes("turns", turns)
            .value("voxels", voxels);
        let mut routine = Routine::from(start.bind(cx)?);
        // At the edge of an object, a ramp biases the blurred phase. The second round sees almost no ramp.
        for is_summed in [false, true] {
            for average in 1..averages {
                let step = |name| {
                    kernel(name)
                        .value("average", average)
                        .value("is_summed", is_summed)
                };
                let correlate = step("correlate_average")
                    .reads("sum", sum)
                    .reads("turns", turns)
                    .writes("products", products)
                    .value("voxels", voxels);
                let add = step("add_average")
                    .updates("sum", sum)
                    .updates("turns", turns)
                    .reads("products", products)
                    .value("nx", nx)
                    .value("ny", ny)
                    .value("nz", nz);
                routine = routine.then(correlate.bind(cx)?).then(add.bind(cx)?);
            }
        }
        Ok(routine)
    }

    fn launch(&self, cx: &mut Context, merge: &mut Routine) -> Result<()> {
        merge.launch(cx)
    }
}

impl Recipe for MergeAverages {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        inputs
            .iter()
            .flat_map(|images| images.shape().axes())
            .filter(|&axis| is_frame(axis))
            .collect()
    }

    /// The input and its turns, and the output and its products.
    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        let peak = |images: &Desc| {
            let with_turns =
                images.bytes() + images.bytes() / images.shape().filter(is_channel).count();
            with_turns + with_turns / images.shape().size(Axis::Average)
        };
        inputs.iter().map(peak).sum::<usize>() as u64
    }
}

/// In the standard layout, frames are slower than the averages, and channels lie between those and space.
fn is_frame(axis: Axis) -> bool {
    axis.counts_images() && axis != Axis::Average
}

fn is_channel(axis: Axis) -> bool {
    !axis.is_spatial() && axis != Axis::Average && !is_frame(axis)
}
