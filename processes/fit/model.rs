//! How a voxel's signal depends on what is varied from one measurement to the next.

use std::fmt;
use std::str::FromStr;

use clarmor::{Error, Meta, Result};

/// A signal that is an amplitude times a curve of one parameter. Times are in milliseconds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum SignalModel {
    /// `t2`: a·exp(−TE/T2), on magnitudes, with T2 from 0.1 to 10,000 ms.
    T2,
    /// `t2star`: the same for gradient echoes.
    T2Star,
    /// `t1-ir`: a + b·exp(−TI/T1) on complex values, or the magnitude of that on real ones, with T1 from 10 to 10,000 ms.
    InversionRecovery,
    /// `t1-vfa`: a·sin α·(1 − E)/(1 − E·cos α) with E = exp(−TR/T1), on magnitudes, with T1 from 10 to 20,000 ms.
    VariableFlipAngle,
    /// `adc`: a·exp(−b·D) on magnitudes, with b in s/mm² and D from 10⁻⁶ to 0.1 mm²/s.
    Diffusion,
    /// `field`: a·exp(−2πi·f·TE) on complex values, with f in Hz, unwrapped in space.
    Field,
    /// A user's own, on magnitudes.
    Own {
        /// OpenCL C that defines the curve as `float model(float x, float p)`.
        source: String,
        /// The least and the largest p.
        bounds: [f64; 2],
        /// Whether a constant is fitted too.
        has_offset: bool,
    },
}

const NAMES: [(SignalModel, &str); 6] = [
    (SignalModel::T2, "t2"),
    (SignalModel::T2Star, "t2star"),
    (SignalModel::InversionRecovery, "t1-ir"),
    (SignalModel::VariableFlipAngle, "t1-vfa"),
    (SignalModel::Diffusion, "adc"),
    (SignalModel::Field, "field"),
];

impl SignalModel {
    /// The names of the built-in ones.
    pub(super) fn names() -> [&'static str; 6] {
        NAMES.map(|(_, name)| name)
    }

    /// What is varied, as the flag that gives it is called.
    pub fn varied(&self) -> &'static str {
        match self {
            Self::VariableFlipAngle => "flip-angles",
            Self::Diffusion => "b-values",
            _ => "times",
        }
    }

    /// What data with this metadata states of that, for each measurement: milliseconds, degrees or s/mm².
    pub fn stated_by(&self, meta: &Meta) -> Vec<f64> {
        let Some(sequence) = meta.study.as_ref().map(|study| &study.sequence) else {
            return Vec::new();
        };
        let milliseconds = |seconds: &[f64]| seconds.iter().map(|seconds| 1e3 * seconds).collect();
        match self {
            Self::InversionRecovery if sequence.inversion_times.is_empty() => {
                milliseconds(sequence.inversion_time.as_slice())
            }
            Self::InversionRecovery => milliseconds(&sequence.inversion_times),
            Self::VariableFlipAngle if sequence.flip_angles.is_empty() => {
                Vec::from_iter(sequence.flip_angle)
            }
            Self::VariableFlipAngle => sequence.flip_angles.clone(),
            Self::Diffusion => sequence.b_values.clone(),
            _ => milliseconds(&sequence.echo_times),
        }
    }

    /// The `given` values, or else those of the metadata, if there are enough to fit.
    pub(crate) fn values_for(&self, given: &[f64], meta: &Meta) -> Result<Vec<f64>> {
        let values = if given.is_empty() {
            self.stated_by(meta)
        } else {
            given.to_vec()
        };
        let mut distinct = values.clone();
        distinct.sort_by(f64::total_cmp);
        distinct.dedup();
        let (needed, varied) = (2 + usize::from(self.has_offset()), self.varied());
        let is_valid =
            |value: &f64| value.is_finite() && (*value >= 0.0 || matches!(self, Self::Own { .. }));
        if distinct.len() < needed || !values.iter().all(is_valid) {
            return Err(Error::parameter(format!(
                "the model {self} needs at least {needed} different {} that are not negative, and has {values:?}; pass --{varied}",
                varied.replace("flip-", "flip ")
            )));
        }
        Ok(values)
    }

    /// What its map measures.
    pub(super) fn quantity(&self) -> Option<clarmor::Quantity> {
        use clarmor::Quantity::{Adc, Field, T1, T2, T2Star};
        match self {
            Self::T2 => Some(T2),
            Self::T2Star => Some(T2Star),
            Self::InversionRecovery | Self::VariableFlipAngle => Some(T1),
            Self::Diffusion => Some(Adc),
            Self::Field => Some(Field),
            Self::Own { .. } => None,
        }
    }

    pub(super) fn has_offset(&self) -> bool {
        matches!(
            self,
            Self::InversionRecovery
                | Self::Own {
                    has_offset: true,
                    ..
                }
        )
    }
}

impl fmt::Display for SignalModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            NAMES
                .iter()
                .find(|(model, _)| model == self)
                .map_or("of your own", |(_, name)| name),
        )
    }
}

impl FromStr for SignalModel {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wanted = text.trim().replace('_', "-").replace('*', "star");
        let found = NAMES
            .into_iter()
            .find(|(_, name)| name.eq_ignore_ascii_case(&wanted));
        found.map(|(model, _)| model).ok_or_else(|| {
            Error::parameter(format!(
                "there is no model `{text}`; the models are {}",
                Self::names().join(", ")
            ))
        })
    }
}
