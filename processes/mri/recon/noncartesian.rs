//! The recipe for k-space along a trajectory.

use std::str::FromStr;

use clarmor::prelude::*;

use super::Recon;

/// The unit in which a trajectory is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TrajectoryUnit {
    /// Cycles per field of view: ±N/2 for a matrix of N.
    Fov,
    /// Cycles per pixel: ±0.5.
    Pixel,
    /// Radians per pixel: ±π.
    Radian,
    /// Cycles per metre, which needs the field of view.
    PerMetre,
}

impl FromStr for TrajectoryUnit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "fov" => Ok(Self::Fov),
            "pixel" => Ok(Self::Pixel),
            "radian" => Ok(Self::Radian),
            "per-metre" | "per-meter" => Ok(Self::PerMetre),
            _ => Err(Error::parameter(format!(
                "there is no unit `{text}`; use fov, pixel, radian or per-metre"
            ))),
        }
    }
}

/// The settings of [`Recon`] that only a scan with a trajectory takes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Settings {
    pub(super) trajectory_unit: Option<TrajectoryUnit>,
    /// In millimetres: one size for all axes, or one for each from x on. Empty if not set.
    pub(super) fov: Vec<f64>,
    /// One size for all axes, or one for each from x on. Empty if not set.
    pub(super) matrix: Vec<usize>,
    pub(super) correct_delays: bool,
    pub(super) spokes_per_frame: Option<usize>,
}

pub(super) fn reconstruct(_: &Recon, _: &mut Context, _: DataHandle) -> Result<DataHandle> {
    Err(Error::unsupported("this scan is not Cartesian"))
}
