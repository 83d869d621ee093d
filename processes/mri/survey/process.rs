//! The survey as a step, which leaves its findings in the k-space's parts.

use clarmor::prelude::*;

use super::Survey;
use super::group::Group;

// Each of these parts is `f32`, with one value for each slice.
pub(in crate::processes::mri) const SIGNAL_LEVEL: &str = "signal-level";
pub(in crate::processes::mri) const NOISE_LEVEL: &str = "noise-level";
pub(in crate::processes::mri) const L2_WEIGHT: &str = "l2-weight";

/// Checks Cartesian k-space as [`Survey`] does, and adds what later steps need: its [mask](part::MASK), and
/// the parts `signal-level`, `noise-level` and `l2-weight`, from which default weights come.
///
/// It goes first, before [`Prepare`](crate::processes::mri::Prepare).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Surveyed {}

impl Process for Surveyed {
    type Plan = Ports;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [kspace] = expect_inputs(inputs)?;
        crate::processes::mri::kspace::check(kspace)?;
        Ok(Outputs::DataDependent(1))
    }

    fn init(&self, _: &mut Context, ports: &Ports) -> Result<Ports> {
        Ok(ports.clone())
    }

    fn launch(&self, cx: &mut Context, ports: &mut Ports) -> Result<()> {
        let (kspace, _) = survey(cx, ports.input(0))?;
        cx.assign(ports.output(0), kspace)
    }
}

/// The k-space with the findings as parts, and the findings themselves.
pub(in crate::processes::mri) fn survey(
    cx: &mut Context,
    kspace: DataHandle,
) -> Result<(DataHandle, Survey)> {
    let survey = Survey::of_group(Group::held(cx, kspace)?)?;
    let mask = cx.add(survey.mask().try_clone()?);
    let masked = cx.with_part(kspace, part::MASK, mask)?;
    let surveyed = with_levels(cx, masked, survey.signal(), survey.noise(), survey.l2_weight())?;
    cx.delete(masked).map(|()| (surveyed, survey))
}

/// The k-space with these values for its slices as parts.
pub(in crate::processes::mri) fn with_levels(
    cx: &mut Context,
    kspace: DataHandle,
    signal: &[f64],
    noise: &[f64],
    l2_weight: &[f64],
) -> Result<DataHandle> {
    let levels = [(SIGNAL_LEVEL, signal), (NOISE_LEVEL, noise), (L2_WEIGHT, l2_weight)];
    let each = Desc::new(Shape::line(Axis::Slice, signal.len()), ElementType::F32);
    let desc =
        levels.iter().fold(cx.desc(kspace)?.clone(), |desc, (name, _)| desc.with_part(name, each.clone()));
    let group = cx.redescribed(kspace, &desc)?;
    for (name, values) in levels {
        let mut part = cx.write::<f32>(cx.part(group, name)?)?;
        part.iter_mut().zip(values).for_each(|(to, &value)| *to = value as f32);
    }
    Ok(group)
}
