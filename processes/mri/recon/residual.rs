//! The part of the data that an image leaves unexplained: y − A·x.

use clarmor::prelude::*;
use clarmor::{Chunked, Footprint, Recipe};

use super::Stage;
use super::sweep::Revisit;
use crate::processes::Routine;
use crate::processes::mri::calibrate::misfit::IMAGE;
use crate::processes::mri::encoding;
use crate::processes::mri::groups::{advance, with_only};
use crate::processes::mri::piecewise::fits;

/// The part of an image with the root sum of squares of the coil images of what it leaves unexplained: `f32`. It holds
/// only noise if the model is right.
pub const RESIDUAL: &str = "residual";

impl Revisit<'_> {
    /// How many of the `stages` lead to images that the usual encoding turns into the k-space, if a residual is wanted.
    pub(super) fn unfolding(&self, stages: &[Stage]) -> Option<usize> {
        let unfolds = |stage: &Stage| {
            matches!(
                stage,
                Stage::CheckedImage | Stage::CombineCoils | Stage::Solve(_) | Stage::JoinPlanes
            )
        };
        let last = stages.iter().rposition(unfolds)?;
        (self.recon.diagnoses && self.recon.sense.encoding.is_none()).then_some(last + 1)
    }

    /// The residual of the `unfolded` images on the grid that the `stages` end on, unless it does not fit the device.
    pub(super) fn residual(
        &self,
        cx: &mut Context,
        stages: &[Stage],
        unfolded: DataHandle,
    ) -> Result<Option<(&'static str, Data)>> {
        let images = cx.redescribed(unfolded, &cx.desc(unfolded)?.clone().without_parts())?;
        let group = cx.with_part(self.measured, IMAGE, images)?;
        let group = with_only(cx, group, |name| {
            [IMAGE, part::MAPS, part::MASK, part::TRAJECTORY].contains(&name)
        })?;
        if !fits(cx, &Chunked::new(Prediction), group)? {
            return cx.delete(group).map(|()| None);
        }
        let predicted = advance(cx, Chunked::new(Prediction), group)?;
        let predicted = cx.take(predicted)?;
        let left = cx.duplicate(self.measured)?;
        let left = with_only(cx, left, |name| name == part::TRAJECTORY)?;
        let mut samples = cx.write::<Complex32>(left)?;
        samples -= &predicted.view::<Complex32>()?;

        let regridding = stages
            .iter()
            .filter(|stage| matches!(stage, Stage::SetMatrix(_)))
            .cloned();
        let image = super::run_stages(
            cx,
            &Vec::from_iter(regridding.chain([Stage::RootSumOfSquares])),
            left,
        )?;
        let image = cx.take(image)?;
        let magnitudes = Vec::from_iter(image.values::<Complex32>()?.iter().map(|value| value.re));
        Ok(Some((
            RESIDUAL,
            Data::from_slice(image.shape().clone(), &magnitudes)?.with_meta(image.meta().clone()),
        )))
    }
}

/// A·x, for k-space whose part [`IMAGE`] is x.
struct Prediction;

impl Process for Prediction {
    type Plan = Routine;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [kspace] = expect_inputs(inputs)?;
        Ok(kspace.clone().without_parts().into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Routine> {
        let kspace = ports.input(0);
        let operator = encoding::of(cx.desc(kspace)?).bind(cx, kspace)?;
        operator.forward(cx, cx.part(kspace, IMAGE)?, ports.output(0))
    }

    fn launch(&self, cx: &mut Context, routine: &mut Routine) -> Result<()> {
        routine.launch_afresh(cx)
    }
}

impl Recipe for Prediction {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        inputs
            .iter()
            .flat_map(|kspace| kspace.shape().axes())
            .filter(|&axis| axis.counts_images() || axis == Axis::Coil)
            .collect()
    }

    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        self.footprint(inputs).total
    }

    fn footprint(&self, inputs: &[Desc]) -> Footprint {
        let need = |kspace: &Desc| {
            Footprint::of(kspace)
                .and(Footprint::of(&kspace.clone().without_parts()))
                .and(encoding::of(kspace).footprint(kspace))
        };
        inputs.first().map(need).unwrap_or_default()
    }
}
