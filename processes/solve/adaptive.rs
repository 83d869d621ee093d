//! Total variation along an axis that spares true change.
//!
//! Plain total variation cuts every peak, and both ends of every ramp, by about s = w/c², where w is its weight and
//! c² the mean diagonal of AᴴA. That is the point where the image changes by noise alone, but it flattens a curve of
//! enhancement. So once the solve is close to convergence, each voxel's weight is multiplied by 1/(1 + (e/s)²), where e is
//! the largest departure of the voxel and its neighbours from their mean along the axis. This is the reweighted ℓ1
//! of Candès, Wakin and Boyd (J Fourier Anal Appl 14, 2008), with one weight for each line.
//!
//! Any earlier, the aliasing that is left would pass for change.

use clarmor::prelude::*;

use super::penalty::{Penalty, Shares};
use super::program::build;
use super::prox::TotalVariation;
use super::system::System;
use super::weight::Weight;
use crate::processes::Routine;

/// The shares are renewed so many times, and then stay, so that the solve converges.
const RENEWALS: f32 = 3.0;

/// They are renewed whenever the residual is down to this many times the tolerance.
const CLOSE: f32 = 2.0;

/// Even the liveliest voxel keeps this share of the weight.
const LEAST_SHARE: f32 = 0.03;

impl Penalty {
    /// Total variation along `axis` of images of the `domain`, with less weight where they truly change.
    /// It is not cyclic.
    pub fn adaptive_variation(
        cx: &mut Context,
        domain: &Shape,
        axis: Axis,
        weight: impl Into<Weight>,
    ) -> Result<Self> {
        let values = cx.add(Data::zeros(domain.without(axis), ElementType::F32)?);
        let penalty = Self::new(TotalVariation::along(axis).shares(values), weight);
        Ok(Self {
            shares: Some(Shares { axis, values }),
            ..penalty
        })
    }

    /// The same with its weights left as the last solve adapted them.
    pub fn frozen(self) -> Self {
        Self {
            shares: None,
            ..self
        }
    }
}

impl Shares {
    /// The work that starts a solve, and that which follows each look at its residuals. `x` is its iterate, and
    /// `weights` and `diagonals` have a value for each problem.
    pub(super) fn bind(
        self,
        cx: &mut Context,
        system: &System,
        [x, weights, diagonals]: [DataHandle; 3],
    ) -> Result<(Routine, Routine)> {
        let renewals_left = system.batch.each(cx)?;
        let reset = Routine::from_fn(move |cx| {
            cx.write::<f32>(self.values)?.fill(1.0);
            cx.write::<f32>(renewals_left)?.fill(RENEWALS);
            Ok(())
        });

        let close = CLOSE * system.tolerance.unwrap_or(system.usual_tolerance);
        let shape = cx.shape(x)?.squeezed();
        let stack = shape.filter(|axis| shape.position(axis) < shape.position(self.axis));
        let space = shape.filter(Axis::is_spatial).sizes();
        let [columns, rows] =
            [1, 2].map(|back| space.len().checked_sub(back).map_or(1, |at| space[at]));
        let stride = shape.stride(self.axis);
        let program = build(
            cx,
            Source::new(
                "adaptive.cl",
                include_str!("../../kernels/solve/adaptive.cl"),
            ),
        )?;
        let range = Range::new([stride, stack.count()])
            .local([cx.limits().group_size.min(64), 1])
            .padded();
        let adapt = program
            .call("adapt_shares")
            .over(range)
            .reads("x", x)
            .writes("shares", self.values)
            .value("stride", stride)
            .value("length", shape.size(self.axis))
            .value("columns", columns)
            .value("rows", rows)
            .reads("weights", weights)
            .reads("diagonals", diagonals)
            .reads("residuals", system.residuals)
            .reads("renewals_left", renewals_left)
            .value("close", close)
            .with(
                "problem_layout",
                Arg::layout(cx.view(weights)?.layout_over(&stack)?),
            )
            .value("least", LEAST_SHARE)
            .bind(cx)?;
        let count = program
            .call("count_renewal")
            .over(Range::new([system.batch.problems.count()]))
            .updates("residuals", system.residuals)
            .updates("renewals_left", renewals_left)
            .value("close", close)
            .bind(cx)?;
        Ok((reset, Routine::from(adapt).then(count)))
    }
}
