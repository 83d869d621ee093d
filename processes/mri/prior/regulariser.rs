//! A prior with its weight.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use clarmor::prelude::*;

use super::Prior;
use super::built_in::{Dct, LowRank, SpaceVariation, TimeVariation, Wavelets};

/// One term of [`Sense`](crate::processes::mri::methods::sense::Sense)'s objective, written `NAME` or `NAME=WEIGHT`.
///
/// The weight of `l2` is absolute: it adds W·I to the normal operator. Every other weight is a share of the
/// slice's signal level, so the same number suits data of any scale. By default weights follow the noise.
///
/// ```
/// use clarmor::processes::mri::Regulariser;
///
/// assert_eq!("time-tv=0.01".parse::<Regulariser>()?, Regulariser::time_tv().with_weight(0.01));
/// # Ok::<(), clarmor::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Regulariser {
    /// `l2` has none, since solvers add it to the normal operator.
    prior: Option<Arc<dyn Prior>>,
    weight: Option<f32>,
    /// Those of a sweep.
    weights: Vec<f32>,
}

impl Regulariser {
    /// Any prior, with its default weight.
    pub fn new(prior: impl Prior + 'static) -> Self {
        Self {
            prior: Some(Arc::new(prior)),
            weight: None,
            weights: Vec::new(),
        }
    }

    /// `l2`: the image's energy.
    pub fn l2() -> Self {
        Self {
            prior: None,
            weight: None,
            weights: Vec::new(),
        }
    }

    /// `wavelet`: sparsity in Daubechies wavelets, with cycle spinning.
    pub fn wavelet() -> Self {
        Self::new(Wavelets::Daubechies)
    }

    /// `haar`: sparsity in Haar wavelets, with cycle spinning.
    pub fn haar() -> Self {
        Self::new(Wavelets::Haar)
    }

    /// `dct`: sparsity in the discrete cosine transform of every patch of 5 × 5 voxels.
    pub fn dct() -> Self {
        Self::new(Dct)
    }

    /// `tv`: isotropic total variation in space.
    pub fn tv() -> Self {
        Self::new(SpaceVariation)
    }

    /// `time-tv`: total variation along cardiac phases, or else time, or else repetitions. The last frame is tied to
    /// the first for cardiac phases, and along time where the [survey](crate::processes::mri::Survey::is_periodic) finds so.
    /// Other series get [less weight](crate::processes::solve::Penalty::adaptive_variation) where they truly change.
    pub fn time_tv() -> Self {
        Self::new(TimeVariation)
    }

    /// `low-rank`: locally low rank along the coefficients of a basis, or the frames of `time-tv`, or else along echoes or sets.
    pub fn low_rank() -> Self {
        Self::new(LowRank)
    }

    /// Sets the weight, in place of the default.
    pub fn with_weight(self, weight: f32) -> Self {
        Self {
            weight: Some(weight),
            weights: Vec::new(),
            ..self
        }
    }

    /// Sets several weights, each of which [`Recon`](crate::processes::mri::Recon) makes an image with: `NAME=A,B,C`.
    pub fn with_weights(self, weights: impl Into<Vec<f32>>) -> Self {
        Self {
            weight: None,
            weights: weights.into(),
            ..self
        }
    }

    /// Those weights, if it has several.
    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// The weight, if one was set.
    pub fn weight(&self) -> Option<f32> {
        self.weight
    }

    /// The name by which it is parsed.
    pub fn name(&self) -> &'static str {
        self.prior().map_or("l2", Prior::name)
    }

    /// Its prior. `l2`, the only regulariser that keeps a reconstruction linear, has none.
    pub fn prior(&self) -> Option<&dyn Prior> {
        self.prior.as_deref()
    }

    /// Reads `NAME` or `NAME=WEIGHT`, where the name is one of `others` or a built-in one.
    pub fn parse_among(text: &str, others: &[Self]) -> Result<Self> {
        let (name, weight) = match text.split_once('=') {
            Some((name, weight)) => (name, Some(weight.trim())),
            None => (text, None),
        };
        let built_in = [
            Self::l2(),
            Self::wavelet(),
            Self::haar(),
            Self::dct(),
            Self::tv(),
            Self::time_tv(),
            Self::low_rank(),
        ];
        let known = || built_in.iter().chain(others);
        let wanted = name.trim().replace('_', "-");
        let Some(found) = known().rfind(|term| term.name().eq_ignore_ascii_case(&wanted)) else {
            let names = Vec::from_iter(known().map(Self::name)).join(", ");
            return Err(Error::parameter(format!(
                "there is no regulariser `{name}`; the regularisers are {names}"
            )));
        };
        let Some(weight) = weight else {
            return Ok(found.clone());
        };
        let Ok(numbers) = weight
            .split(',')
            .map(|number| number.trim().parse())
            .collect::<Result<Vec<f32>, _>>()
        else {
            let name = found.name();
            return Err(Error::parameter(format!(
                "the weight of {name} must be a number, but is `{weight}`"
            )));
        };
        numbers
            .iter()
            .try_for_each(|&number| found.clone().with_weight(number).check())?;
        Ok(match numbers[..] {
            [number] => found.clone().with_weight(number),
            _ => found.clone().with_weights(numbers),
        })
    }

    pub(crate) fn is_l2(&self) -> bool {
        self.prior.is_none()
    }

    pub(crate) fn is_time_tv(&self) -> bool {
        self.name() == TimeVariation.name()
    }

    /// The axes along which it couples images of this shape.
    pub(crate) fn coupled_axes(&self, image: &Shape) -> Result<Vec<Axis>> {
        self.prior()
            .map_or(Ok(Vec::new()), |prior| prior.coupled_axes(image))
    }

    /// Whether it lets images of this shape help each other.
    pub(crate) fn couples_images(&self, image: &Shape) -> bool {
        self.coupled_axes(image)
            .is_ok_and(|axes| axes.into_iter().any(Axis::counts_images))
    }

    pub(crate) fn check(&self) -> Result<()> {
        if !self.weights.is_empty() {
            return Err(Error::parameter(format!(
                "{self} has several weights, which only the whole reconstruction sweeps"
            )));
        }
        match self
            .weight
            .filter(|weight| !(weight.is_finite() && *weight >= 0.0))
        {
            Some(weight) => Err(Error::parameter(format!(
                "the weight of {} must be a finite number, zero or positive, but is {weight}",
                self.name()
            ))),
            None => Ok(()),
        }
    }
}

impl PartialEq for Regulariser {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name() && self.weight == other.weight && self.weights == other.weights
    }
}

impl fmt::Display for Regulariser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        let weights = Vec::from_iter(self.weight.iter().chain(&self.weights).map(f32::to_string));
        if weights.is_empty() {
            Ok(())
        } else {
            write!(f, "={}", weights.join(","))
        }
    }
}

impl FromStr for Regulariser {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse_among(text, &[])
    }
}
