//! `y[n] = x[n + 1] − x[n]` along one axis.

use clarmor::prelude::*;

use super::Operator;
use super::algebra::elementwise;
use super::operator::require_same;
use crate::processes::Routine;

/// Forward differences along one axis. The result has the shape of the input.
#[derive(Clone, Debug)]
pub struct Difference {
    axis: Axis,
    shape: Shape,
    cyclic: bool,
}

impl Difference {
    /// On arrays of `shape`. The last difference is zero.
    pub fn along(axis: Axis, shape: Shape) -> Self {
        Self {
            axis,
            shape,
            cyclic: false,
        }
    }

    /// The same, where the last difference leads back to the first element.
    pub fn around(axis: Axis, shape: Shape) -> Self {
        Self {
            axis,
            shape,
            cyclic: true,
        }
    }

    fn bind(
        &self,
        cx: &mut Context,
        kernel: &str,
        from: DataHandle,
        to: DataHandle,
    ) -> Result<Routine> {
        for data in [from, to] {
            require_same(
                "a difference operator and its data",
                &self.shape,
                &cx.shape(data)?,
            )?;
        }
        let difference = elementwise(cx, kernel, to)?
            .reads("in", from)
            .writes("out", to)
            .value("stride", self.shape.stride(self.axis).max(1))
            .value("length", self.shape.size(self.axis))
            .value("cyclic", self.cyclic);
        Ok(difference.bind(cx)?.into())
    }
}

impl Operator for Difference {
    fn domain(&self) -> Shape {
        self.shape.clone()
    }

    fn range(&self) -> Shape {
        self.shape.clone()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        self.bind(cx, "difference", x, y)
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        self.bind(cx, "difference_adjoint", y, x)
    }
}
