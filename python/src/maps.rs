//! The linear maps that the library has no type for.

use std::sync::Arc;

use clarmor::Scope;
use clarmor::prelude::*;
use clarmor::processes::Routine;
use clarmor::processes::fourier::Transform;
use clarmor::processes::solve::Operator;
use pyo3::{Py, PyAny};

use crate::steps::routine;

/// An operator of any type that can be part of several others.
#[derive(Clone)]
pub struct Shared {
    pub operator: Arc<dyn Operator>,
    /// Owns the data whose handles the operator keeps.
    pub _data: Option<Arc<Scope>>,
}

impl Operator for Shared {
    fn domain(&self) -> Shape {
        self.operator.domain()
    }

    fn range(&self) -> Shape {
        self.operator.range()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        self.operator.forward(cx, x, y)
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        self.operator.adjoint(cx, y, x)
    }

    fn normal(&self, cx: &mut Context, x: DataHandle, out: DataHandle) -> Result<Routine> {
        self.operator.normal(cx, x, out)
    }

    fn squared_norm(&self, cx: &mut Context, out: DataHandle) -> Result<Routine> {
        self.operator.squared_norm(cx, out)
    }
}

/// AᴴA
pub struct Normal(pub Shared);

impl Operator for Normal {
    fn domain(&self) -> Shape {
        self.0.domain()
    }

    fn range(&self) -> Shape {
        self.0.domain()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        self.0.normal(cx, x, y)
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        self.0.normal(cx, y, x)
    }
}

/// The centred, unitary FFT.
pub struct Fourier {
    pub shape: Shape,
    pub axes: Vec<Axis>,
}

impl Operator for Fourier {
    fn domain(&self) -> Shape {
        self.shape.clone()
    }

    fn range(&self) -> Shape {
        self.shape.clone()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        Transform::forward(self.axes.iter().copied()).bind(cx, x, y)
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        Transform::inverse(self.axes.iter().copied()).bind(cx, y, x)
    }
}

/// A pair of Python functions.
pub struct Functions {
    pub domain: Shape,
    pub range: Shape,
    pub forward: Arc<Py<PyAny>>,
    pub adjoint: Arc<Py<PyAny>>,
}

impl Operator for Functions {
    fn domain(&self) -> Shape {
        self.domain.clone()
    }

    fn range(&self) -> Shape {
        self.range.clone()
    }

    fn forward(&self, _: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        Ok(routine(self.forward.clone(), vec![x], y))
    }

    fn adjoint(&self, _: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        Ok(routine(self.adjoint.clone(), vec![y], x))
    }
}
