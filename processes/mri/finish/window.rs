//! A window over the measured part of k-space, which trades sharpness for less ringing and noise.

use std::f32::consts::PI;
use std::str::FromStr;

use clarmor::prelude::*;
use clarmor::{Footprint, Recipe};

use super::spectral::{self, Resolution};
use crate::processes::Routine;
use crate::processes::fourier::{Factor, Transform};

/// The shape of a window, in r from 0 at the centre of k-space to 1 at the edge of what was measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WindowShape {
    /// ½ + ½·cos πr
    Hann,
    /// 0.54 + 0.46·cos πr
    Hamming,
    /// 1 up to r = ½, and from there on a Hann window.
    Tukey,
    /// 1 / (1 + exp((r − 0.9) / 0.04))
    Fermi,
    /// exp(−2r²)
    Gaussian,
}

impl WindowShape {
    pub(crate) const NAMES: [&str; 5] = ["hann", "hamming", "tukey", "fermi", "gaussian"];

    fn at(self, r: f32) -> f32 {
        match self {
            _ if r > 1.0 => 0.0,
            Self::Hann => 0.5 + 0.5 * (PI * r).cos(),
            Self::Hamming => 0.54 + 0.46 * (PI * r).cos(),
            Self::Tukey => Self::Hann.at((2.0 * r - 1.0).max(0.0)),
            Self::Fermi => (1.0 + ((r - 0.9) / 0.04).exp()).recip(),
            Self::Gaussian => (-2.0 * r * r).exp(),
        }
    }
}

impl FromStr for WindowShape {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut known = [
            Self::Hann,
            Self::Hamming,
            Self::Tukey,
            Self::Fermi,
            Self::Gaussian,
        ]
        .into_iter()
        .zip(Self::NAMES);
        let found = known.find(|(_, name)| name.eq_ignore_ascii_case(text.trim()));
        found
            .map(|(shape, _)| shape)
            .ok_or_else(|| Error::unknown("window", text, Self::NAMES))
    }
}

/// Multiplies the k-space of an image by a window along each of x, y and z. Real images give float32.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Window {
    shape: WindowShape,
    resolution: Resolution,
}

impl Window {
    /// A window over all of k-space.
    pub fn new(shape: WindowShape) -> Self {
        Self {
            shape,
            resolution: Resolution::default(),
        }
    }

    /// For an image that was zero-filled by these factors along x, y and z, so that the window is that much narrower.
    pub fn zero_filled_by(self, factors: [f64; 3]) -> Self {
        Self {
            resolution: Resolution(factors),
            ..self
        }
    }

    fn bind(&self, cx: &mut Context, input: DataHandle, output: DataHandle) -> Result<Routine> {
        let sizes = cx.shape(input)?.space();
        let mut forward = Transform::forward(Axis::SPACE);
        for (axis, size) in sizes.into_iter().enumerate().filter(|&(_, size)| size > 1) {
            let reach = (size as f64 / self.resolution.0[axis] / 2.0) as f32;
            let weights = Vec::from_iter(
                (0..size).map(|at| self.shape.at(at.abs_diff(size / 2) as f32 / reach)),
            );
            forward = forward.after(Factor::of(cx.add(Data::from_slice(
                Shape::line(Axis::SPACE[axis], size),
                &weights,
            )?)));
        }
        Ok(forward
            .bind(cx, input, output)?
            .then(Transform::inverse(Axis::SPACE).bind(cx, output, output)?))
    }
}

impl Process for Window {
    type Plan = Routine;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        self.resolution.check()?;
        spectral::describe(inputs)
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Routine> {
        spectral::on_complex(cx, ports, |cx, input, output| self.bind(cx, input, output))
    }

    fn launch(&self, cx: &mut Context, routine: &mut Routine) -> Result<()> {
        routine.launch(cx)
    }
}

impl Recipe for Window {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        spectral::pictures(inputs)
    }

    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        self.footprint(inputs).total
    }

    fn footprint(&self, inputs: &[Desc]) -> Footprint {
        spectral::footprint(inputs, 4, 1)
    }
}
