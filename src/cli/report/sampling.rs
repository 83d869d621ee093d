//! Where a scan's samples lie.

use serde_json::{Value, json};

use crate::cli::journal;
use crate::processes::mri::Survey;
use crate::{Axis, Data, Result, part};

/// Of a larger mask, the JSON gives only the share that is sampled.
const MOST_LISTED: usize = 1 << 20;

pub(super) enum Sampling {
    Mask(Data),
    Trajectory(Data),
}

impl Sampling {
    pub(super) fn of(scan: &Data) -> Result<Self> {
        Ok(match (scan.part(part::TRAJECTORY), scan.part(part::MASK)) {
            (Some(trajectory), _) => Self::Trajectory(trajectory.try_clone()?),
            (None, Some(mask)) => Self::Mask(mask.try_clone()?),
            // The reconstruction surveys the scan again, and gives the warnings then.
            (None, None) => Self::Mask(journal::muted(|| Survey::of(scan))?.mask().try_clone()?),
        })
    }

    pub(super) fn pattern(&self) -> &Data {
        let (Self::Mask(pattern) | Self::Trajectory(pattern)) = self;
        pattern
    }

    pub(super) fn facts(&self) -> Result<Value> {
        let (shape, values) = (self.pattern().shape().squeezed(), self.pattern().values::<f32>()?);
        if let Self::Trajectory(_) = self {
            return Ok(json!({
                "kind": "trajectory",
                "shots": shape.size(Axis::Shot),
                "samples": shape.size(Axis::Sample),
                "dimensions": shape.size(Axis::Component),
                "extent": values.iter().fold(0f32, |most, k| most.max(k.abs())),
            }));
        }
        let fraction = values.iter().filter(|&&value| value != 0.0).count() as f64 / values.len() as f64;
        let digits =
            |row: &[f32]| String::from_iter(row.iter().map(|&value| if value == 0.0 { '0' } else { '1' }));
        let rows = values.chunks(shape.sizes().pop().unwrap_or(1)).map(digits);
        Ok(json!({
            "kind": "cartesian",
            "fraction": fraction,
            "axes": Vec::from_iter(shape.axes().map(|axis| axis.to_string())),
            "sizes": shape.sizes(),
            "rows": (values.len() <= MOST_LISTED).then(|| Vec::from_iter(rows)),
        }))
    }
}
