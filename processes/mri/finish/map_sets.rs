//! One image from those of several map sets.

use clarmor::prelude::*;

/// The root sum of squares over the map sets, with the phase of the strongest set in each voxel.
///
/// Where the object folds over, the sets are different tissue in one voxel, and would cancel in a complex sum.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JoinMapSets {}

impl Process for JoinMapSets {
    type Plan = BoundKernel;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [sets] = expect_inputs(inputs)?;
        let shape = sets.require::<Complex32>()?.shape().without(Axis::MapSet);
        Ok(sets.clone().without_parts().with_shape(shape).into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<BoundKernel> {
        let program = cx.build(&Source::new(
            "map_sets.cl",
            include_str!("../../../kernels/mri/map_sets.cl"),
        ))?;
        let join = program.call("join_sets").each(&cx.shape(ports.output(0))?);
        join.reads_along("sets", ports.input(0), Axis::MapSet)
            .writes("image", ports.output(0))
            .bind(cx)
    }

    fn launch(&self, cx: &mut Context, kernel: &mut BoundKernel) -> Result<()> {
        cx.launch(kernel).map(drop)
    }
}
