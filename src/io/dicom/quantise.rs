//! The 16-bit integers that stand for a series' values, and the window that shows them.

use std::f64::consts::PI;

use dicom_dictionary_std::tags;

use super::attributes::{Attributes, decimal_string};

/// The share of pixels that the window lets saturate, so that a few bright ones do not darken the rest.
const SATURATED: f64 = 0.002;

/// value = slope · stored, with one slope for the whole series, so that zero stays zero and images compare.
pub(super) struct Quantiser {
    slope: f64,
    is_signed: bool,
    /// The values that are shown as black and as white.
    window: [f64; 2],
}

impl Quantiser {
    /// Whole numbers that fit are stored as they are. `None` if a value is not finite.
    pub(super) fn fit(values: &[f32], is_phase: bool) -> Option<Self> {
        let (mut least, mut most, mut are_whole) = (f64::INFINITY, f64::NEG_INFINITY, true);
        for value in values.iter().copied().map(f64::from) {
            value.is_finite().then_some(())?;
            (least, most, are_whole) = (least.min(value), most.max(value), are_whole && value.fract() == 0.0);
        }
        let is_signed = least < 0.0;
        let (lowest, highest) =
            if is_signed { (i16::MIN.into(), i16::MAX.into()) } else { (0.0, f64::from(u16::MAX)) };
        let slope = match are_whole && least >= lowest && most <= highest {
            true => 1.0,
            // Readers will use the slope as its text gives it.
            false => decimal_string(most.max(-least) / highest).parse().ok()?,
        };
        let mut counts = vec![0usize; 1 << 16];
        values.iter().for_each(|&value| {
            counts[(f64::from(value) / slope - lowest).round().min(65535.0) as usize] += 1
        });
        let mut spare = (SATURATED * values.len() as f64) as usize;
        let top =
            counts.iter().rposition(|&count| spare.checked_sub(count).map(|left| spare = left).is_none())?;
        let white =
            Some((top as f64 + lowest) * slope).filter(|&white| white > least + slope).unwrap_or(most);
        let window = if is_phase { [-PI, PI] } else { [least, white.max(least + slope)] };
        Some(Self { slope, is_signed, window })
    }

    pub(super) fn is_signed(&self) -> bool {
        self.is_signed
    }

    pub(super) fn stored(&self, value: f32) -> u16 {
        let steps = (f64::from(value) / self.slope).round();
        if self.is_signed { (steps as i16).cast_unsigned() } else { steps as u16 }
    }

    pub(super) fn describe(&self, attributes: &mut Attributes) {
        let [black, white] = self.window;
        attributes
            .short(tags::SAMPLES_PER_PIXEL, 1)
            .code(tags::PHOTOMETRIC_INTERPRETATION, "MONOCHROME2")
            .short(tags::BITS_ALLOCATED, 16)
            .short(tags::BITS_STORED, 16)
            .short(tags::HIGH_BIT, 15)
            .short(tags::PIXEL_REPRESENTATION, self.is_signed.into())
            .decimals(tags::WINDOW_CENTER, [black.midpoint(white)])
            .decimals(tags::WINDOW_WIDTH, [white - black]);
        if self.slope != 1.0 {
            attributes
                .decimals(tags::RESCALE_SLOPE, [self.slope])
                .decimals(tags::RESCALE_INTERCEPT, [0.0])
                .code(tags::RESCALE_TYPE, "US")
                // The usual function is made for whole numbers, and allows no width below 1.
                .code(tags::VOILUT_FUNCTION, "LINEAR_EXACT");
        }
    }
}
