//! From k-space as the scanner wrote it to k-space as reconstructions want it.

pub(super) mod binning;
pub(super) mod compress;
pub(super) mod delays;
mod levels;
pub(super) mod mix_coils;
mod oversampling;
pub(super) mod partitions;
pub(super) mod reading;
mod treatment;
pub(super) mod undersampling;
pub(super) mod units;
mod virtual_coils;
pub(super) mod weighting;
mod whiten;

use clarmor::Recipe;
use clarmor::prelude::*;

use super::lines::Mixer;
use super::survey::whitener::Whitener;
pub(super) use oversampling::readout_length;
use treatment::Treatment;
pub use whiten::{UnwhitenedMaps, WHITENER};

/// Removes readout oversampling and whitens the noise. Data that needs neither is passed on with no copy.
///
/// It works on the host, and only on the lines that were sampled.
///
/// **Oversampling.** If the [`Acquisition`](clarmor::Acquisition) crops the image along x, readouts are
/// transformed, cropped and transformed back, which keeps the image's values and the noise level. Geometry
/// and acquisition are updated. Readouts that the mask shows to be incomplete, as with an asymmetric echo,
/// would be smeared over their gaps; they stay as they are, and the acquisition still asks for the crop.
///
/// **Whitening.** With a [noise scan](part::NOISE), the coils are mixed by a matrix W that makes their noise
/// independent and equally strong. W keeps the mean noise variance, and so the data's units. The output holds
/// it as the part [`WHITENER`], for [`UnwhitenedMaps`].
///
/// The [calibration scan](part::CALIBRATION) and given [maps](part::MAPS), which are in the file's own coils,
/// follow k-space. All arrays are complex64. Preparing data a second time changes nothing.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Prepare {
    /// Whether it only whitens.
    keeps_length: bool,
}

impl Prepare {
    /// The output's description, or `None` if there is nothing to do.
    fn prepared(&self, input: &Desc) -> Result<Option<Desc>> {
        let kept = match self.keeps_length {
            true => input.shape().size(Axis::X),
            false => readout_length(input),
        };
        let mut output = oversampling::shortened(input, kept);
        if whiten::is_needed(input) {
            output = output.with_part(
                WHITENER,
                mix_coils::matrix_desc(input.shape().size(Axis::Coil))?,
            );
        }
        Ok(Some(output).filter(|output| output != input))
    }
}

impl Process for Prepare {
    type Plan = Ports;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [input] = expect_inputs(inputs)?;
        let coils = input.require::<Complex32>()?.shape().size(Axis::Coil);
        for (name, what) in [
            (part::CALIBRATION, "the calibration scan"),
            (part::MAPS, "the coil maps"),
        ] {
            let Some(part) = input.part(name) else {
                continue;
            };
            let own = part
                .require::<Complex32>()
                .map_err(|error| error.within(what))?
                .shape()
                .size(Axis::Coil);
            if own != coils {
                return Err(Error::shape(format!(
                    "k-space has {coils} coils, but there are {own} in {what}"
                )));
            }
        }
        Whitener::check(input)?;
        Ok(self
            .prepared(input)?
            .unwrap_or_else(|| input.clone())
            .into())
    }

    fn init(&self, _: &mut Context, ports: &Ports) -> Result<Ports> {
        Ok(ports.clone())
    }

    fn launch(&self, cx: &mut Context, ports: &mut Ports) -> Result<()> {
        let (input, output) = (ports.input(0), ports.output(0));
        let desc = cx.desc(input)?.clone();
        let Some(prepared) = self.prepared(&desc)? else {
            return cx.assign(output, input);
        };
        let mut mixers = Vec::new();
        if whiten::is_needed(&desc) {
            let noise = cx.get(cx.part(input, part::NOISE)?)?;
            let whitener = Whitener::new(&desc, noise.values()?)?;
            whitener
                .caveat
                .iter()
                .for_each(|caveat| log::warn!("{caveat}"));
            mixers.push(Mixer::new(&whitener.matrix));
            let matrix = cx.add(mix_coils::as_data(&[whitener.matrix])?);
            cx.assign_values(cx.part(output, WHITENER)?, matrix)?;
        }

        let kept = prepared.shape().size(Axis::X);
        let mut arrays = vec![("", input, output)];
        for name in [part::CALIBRATION, part::MAPS, part::NOISE] {
            arrays.extend(
                cx.part(input, name)
                    .ok()
                    .zip(cx.part(output, name).ok())
                    .map(|(from, to)| (name, from, to)),
            );
        }
        for (name, from, to) in arrays {
            let shape = cx.shape(from)?;
            if mixers.is_empty() && shape == cx.shape(to)? {
                cx.assign_values(to, from)?;
                continue;
            }
            let treatment = match name {
                _ if shape == cx.shape(to)? => Treatment::mixing(&mixers, &shape),
                part::MAPS => Treatment::of_images(&mixers, &shape, kept),
                _ => Treatment::of_kspace(&mixers, &shape, kept),
            };
            let values = cx
                .read::<Complex32>(from)?
                .to_slice()
                .expect("data is dense");
            let treated = treatment.of_array(values, &shape)?;
            let treated = cx.add(treated);
            cx.assign_values(to, treated)?;
        }
        pass_on_calibration_mask(cx, ports)
    }
}

/// It takes nothing of the device, so it fits any.
impl Recipe for Prepare {
    fn independent_axes(&self, _: &[Desc]) -> Vec<Axis> {
        Vec::new()
    }

    fn peak_bytes(&self, _: &[Desc]) -> u64 {
        0
    }

    fn passes_on(&self, _: &[Desc]) -> bool {
        true
    }
}

/// Hands on the mask of the calibration scan. A part's own parts are not passed on once it is written.
fn pass_on_calibration_mask(cx: &mut Context, ports: &Ports) -> Result<()> {
    let mask = |group| {
        cx.part(cx.part(group, part::CALIBRATION).ok()?, part::MASK)
            .ok()
    };
    match mask(ports.input(0)).zip(mask(ports.output(0))) {
        Some((from, to)) => cx.assign(to, from),
        None => Ok(()),
    }
}
