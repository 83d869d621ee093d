//! How far an image is from a reference.

mod similarity;

use num_complex::Complex64;
use serde::Serialize;

use crate::io::ComplexPart;
use crate::{Data, ElementType, Error, Result};

/// How far rounding in single precision takes a magnitude off the positive real axis, as a share of the largest value.
const ROUNDING: f64 = 1e-6;

/// Figures of the difference between an image `a` and a reference `b`. It needs no device.
///
/// If either is complex and either has no phase, all figures are of magnitudes. An array has no phase if it is real, or
/// holds magnitudes in a complex type, as a CFL file must.
///
/// ```
/// use clarmor::{Axis, Comparison, Data};
///
/// let reference = Data::from_array([Axis::X], &[0.0f32, 3.0, 4.0])?;
/// let twice = Data::from_array([Axis::X], &[0.0f32, 6.0, 8.0])?;
/// let comparison = Comparison::new(&twice, &reference)?;
/// assert_eq!((comparison.score, comparison.scale, comparison.nrmse), (0.0, 0.5, 1.0));
/// # Ok::<(), clarmor::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// ‖s·|a| − |b|‖ / ‖b‖ inside the object, which is where |b| exceeds a tenth of its 99th percentile.
    pub score: f64,
    /// The factor s that makes the score least.
    pub scale: f64,
    /// ‖a − b‖ / ‖b‖ over all elements, with phase and sign, and with no factor fitted.
    pub nrmse: f64,
    /// 20·log₁₀(max |b| / rms(a − b)) in decibels; infinite if they are equal.
    pub psnr: f64,
    /// The structural similarity as scikit-image gives it for `data_range = b.max() - b.min()`, of magnitudes if the values
    /// are complex. An axis of under 7 counts separate images, and an array with no longer axis has none.
    pub ssim: Option<f64>,
    /// max |a − b|
    pub largest_error: f64,
    /// Whether a and b stand for magnitudes in all figures.
    pub magnitudes: bool,
}

impl Comparison {
    /// Compares the main arrays element by element. Axes of size 1 and the names of axes do not count.
    ///
    /// # Errors
    /// The sizes differ, a value is not finite, or the reference is all zero.
    pub fn new(image: &Data, reference: &Data) -> Result<Self> {
        Self::of_part(image, reference, None)
    }

    /// Like [`new`](Self::new), for one `part` of the values. Each phase is taken within π of the reference's.
    pub fn of_part(image: &Data, reference: &Data, part: Option<ComplexPart>) -> Result<Self> {
        let [shape, expected] = [image, reference].map(|data| data.shape().squeezed());
        if shape.sizes() != expected.sizes() {
            return Err(Error::shape(format!(
                "the image has the shape {shape}, but the reference has {expected}"
            )));
        }
        let (mut a, mut b) = (widened(image, "image")?, widened(reference, "reference")?);
        let (a, b) = (a.values_mut::<Complex64>()?, b.values_mut::<Complex64>()?);
        let magnitudes = match [image, reference].map(|data| data.element().is_complex()) {
            _ if part.is_some() => part == Some(ComplexPart::Magnitude),
            [false, false] => false,
            [true, true] => !has_phase(a) || !has_phase(b),
            _ => true,
        };
        if magnitudes {
            a.iter_mut()
                .chain(b.iter_mut())
                .for_each(|value| *value = value.norm().into());
        }
        if part == Some(ComplexPart::Phase) {
            for (a, b) in a.iter_mut().zip(b.iter_mut()) {
                let gap = Complex64::cis(a.arg() - b.arg()).arg();
                (*a, *b) = ((b.arg() + gap).into(), b.arg().into());
            }
        }
        let (a, b) = (&*a, &*b);
        let is_real = a.iter().chain(b).all(|value| value.im == 0.0);
        let [shown, wanted] = [a, b].map(|values| {
            Vec::from_iter(
                values
                    .iter()
                    .map(|value| if is_real { value.re } else { value.norm() }),
            )
        });
        let peak = b.iter().map(|b| b.norm()).fold(0.0, f64::max);
        if peak == 0.0 {
            return Err(Error::data(
                "the reference is zero everywhere, so no error is relative to it",
            ));
        }
        let errors = || a.iter().zip(b).map(|(a, b)| (a - b).norm());
        let squared_error: f64 = errors().map(|error| error * error).sum();
        let (score, scale) = score(a, b, reference.element());
        Ok(Self {
            score,
            scale,
            nrmse: (squared_error / b.iter().map(Complex64::norm_sqr).sum::<f64>()).sqrt(),
            psnr: 20.0 * (peak / (squared_error / b.len() as f64).sqrt()).log10(),
            ssim: similarity::structural_similarity(&shown, &wanted, &expected.sizes()),
            largest_error: errors().fold(0.0, f64::max),
            magnitudes,
        })
    }
}

fn widened(data: &Data, role: &str) -> Result<Data> {
    let wide = data.try_clone()?.converted::<Complex64>()?;
    if let Some(index) = wide
        .values::<Complex64>()?
        .iter()
        .position(|value| !value.is_finite())
    {
        return Err(Error::data(format!(
            "the {role} holds a NaN or an infinity, first at element {index}"
        )));
    }
    Ok(wide)
}

/// A negative value has the phase π.
fn has_phase(values: &[Complex64]) -> bool {
    let rounding = ROUNDING * values.iter().map(|value| value.norm()).fold(0.0, f64::max);
    values
        .iter()
        .any(|value| value.im.abs() > rounding || value.re < -rounding)
}

/// The score and the fitted factor.
fn score(image: &[Complex64], reference: &[Complex64], element: ElementType) -> (f64, f64) {
    // A phantom has whole regions at a tenth of its peak. They fall on the same side as in NumPy only if
    // the threshold is found in the reference's own precision.
    let rounded = |value: f64| {
        if element.real() == ElementType::F32 {
            f64::from(value as f32)
        } else {
            value
        }
    };
    let magnitude = |value: &Complex64| rounded(value.norm());
    let threshold = rounded(
        rounded(0.1) * rounded(percentile(reference.iter().map(magnitude).collect(), 0.99)),
    );
    let pairs = image
        .iter()
        .zip(reference)
        .filter(|(_, b)| magnitude(b) > threshold);
    let inside = Vec::from_iter(pairs.map(|(a, b)| (a.norm(), b.norm())));
    let sum = |term: &dyn Fn(f64, f64) -> f64| inside.iter().map(|&(a, b)| term(a, b)).sum::<f64>();
    let energy = sum(&|a, _| a * a);
    let scale = if energy > 0.0 {
        sum(&|a, b| a * b) / energy
    } else {
        0.0
    };
    (
        (sum(&|a, b| (scale * a - b).powi(2)) / sum(&|_, b| b * b)).sqrt(),
        scale,
    )
}

/// Interpolated linearly between the two nearest ranks.
fn percentile(mut values: Vec<f64>, fraction: f64) -> f64 {
    let rank = fraction * (values.len() - 1) as f64;
    let (_, &mut below, larger) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let above = larger.iter().copied().reduce(f64::min).unwrap_or(below);
    below + (above - below) * rank.fract()
}
