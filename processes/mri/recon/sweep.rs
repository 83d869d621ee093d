//! A reconstruction that comes back to its k-space: for each weight of a sweep, and for what describes each image.

use clarmor::prelude::*;

use super::{Recon, ReconPlan, Stage};
use crate::processes::mri::groups::replace_part;
use crate::processes::mri::{Sense, Survey};

pub(super) struct Revisit<'a> {
    pub recon: &'a Recon,
    pub plan: &'a ReconPlan,
    pub survey: &'a Survey,
    /// The k-space with its final coil maps, if it has any, and with white noise.
    pub measured: DataHandle,
    /// The stages that lie between that and the plan's imaging.
    pub filling: &'a [Stage],
}

impl Revisit<'_> {
    /// The image of calibrated `kspace`, which is used up, or that of each weight.
    pub(super) fn images(&self, cx: &mut Context, kspace: DataHandle) -> Result<DataHandle> {
        let Some((swept, sense)) = self.recon.sweeps.first().zip(self.plan.sense()) else {
            return self.described_image(cx, &self.plan.imaging, self.plan.sense(), kspace);
        };
        log::info!("the axis weight has an image for each of {swept}");
        let mut images = Vec::new();
        for &weight in swept.weights() {
            let sense = sense.clone().regularise(swept.clone().with_weight(weight));
            let copy = cx.duplicate(kspace)?;
            let image = self.described_image(
                cx,
                &self.plan.imaging_again(Some(&sense)),
                Some(&sense),
                copy,
            )?;
            images.push(cx.take(image)?);
        }
        cx.delete(kspace)?;
        Ok(cx.add(stacked(&Vec::from_iter(&images))?))
    }

    /// The image that the `stages` with this solve give of `kspace`, which is used up, with the parts that are asked for.
    fn described_image(
        &self,
        cx: &mut Context,
        stages: &[Stage],
        sense: Option<&Sense>,
        kspace: DataHandle,
    ) -> Result<DataHandle> {
        let (image, residual) = match self.unfolding(stages) {
            Some(count) => {
                let unfolded = super::run_stages(cx, &stages[..count], kspace)?;
                let residual = cx.section("Residual", |cx| self.residual(cx, stages, unfolded))?;
                (super::run_stages(cx, &stages[count..], unfolded)?, residual)
            }
            None => (self.recon.image(cx, stages, kspace)?, None),
        };
        let maps = self.noise_maps(cx, sense, image)?;
        maps.into_iter()
            .chain(residual)
            .try_fold(image, |image, (name, map)| {
                replace_part(cx, image, name, Some(map))
            })
    }
}

/// Arrays of one shape along the axis `weight`, and so their parts.
fn stacked(arrays: &[&Data]) -> Result<Data> {
    let first = arrays[0];
    let shape = Shape::new(
        [(Axis::Weight, arrays.len())]
            .iter()
            .chain(first.shape().dims())
            .copied(),
    )?;
    let mut all = Data::zeros(shape, first.element())?.with_meta(first.meta().clone());
    all.bytes_mut()
        .chunks_mut(first.bytes().len())
        .zip(arrays)
        .for_each(|(target, array)| target.copy_from_slice(array.bytes()));
    let mut all = all.into_standard_layout()?;
    for (name, _) in first.desc().parts() {
        all = all.with_part(
            name,
            stacked(&Vec::from_iter(
                arrays.iter().filter_map(|array| array.part(name)),
            ))?,
        );
    }
    Ok(all)
}
