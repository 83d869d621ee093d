//! Operators that are built from others: products, sums, multiples, adjoints and stacks.

use std::sync::Arc;

use clarmor::Call;
use clarmor::prelude::*;

use super::operator::{Adjoint, Multiple, Operator, Product, Sum, require_same};
use super::program::build;
use crate::processes::Routine;

/// A kernel of `operators.cl`, for each element of `output`.
pub(super) fn elementwise(cx: &mut Context, kernel: &str, output: DataHandle) -> Result<Call> {
    let program = build(
        cx,
        Source::new(
            "operators.cl",
            include_str!("../../kernels/solve/operators.cl"),
        ),
    )?;
    Ok(program.call(kernel).each(&cx.shape(output)?))
}

fn array(cx: &mut Context, shape: Shape) -> Result<DataHandle> {
    cx.alloc(&Desc::new(shape, ElementType::Complex64))
}

/// Adds up in `sum` what `term(cx, index, target)` writes, for `count` indices.
fn sum_of(
    cx: &mut Context,
    count: usize,
    sum: DataHandle,
    term: impl Fn(&mut Context, usize, DataHandle) -> Result<Routine>,
) -> Result<Routine> {
    let part = array(cx, cx.shape(sum)?)?;
    (1..count).try_fold(term(cx, 0, sum)?, |routine, index| {
        let routine = routine.then(term(cx, index, part)?);
        let add = elementwise(cx, "add_to", sum)?
            .updates("sum", sum)
            .reads("part", part);
        Ok(routine.then(add.bind(cx)?))
    })
}

impl<A: Operator, B: Operator> Operator for Product<A, B> {
    fn domain(&self) -> Shape {
        self.0.domain()
    }

    fn range(&self) -> Shape {
        self.1.range()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        let between = array(cx, self.0.range())?;
        Ok(self
            .0
            .forward(cx, x, between)?
            .then(self.1.forward(cx, between, y)?))
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        let between = array(cx, self.0.range())?;
        Ok(self
            .1
            .adjoint(cx, y, between)?
            .then(self.0.adjoint(cx, between, x)?))
    }

    /// Aᴴ·(BᴴB)·A, which keeps any shortcut of B's.
    fn normal(&self, cx: &mut Context, x: DataHandle, out: DataHandle) -> Result<Routine> {
        let there = array(cx, self.0.range())?;
        let back = array(cx, self.0.range())?;
        Ok(self
            .0
            .forward(cx, x, there)?
            .then(self.1.normal(cx, there, back)?)
            .then(self.0.adjoint(cx, back, out)?))
    }
}

impl Operator for Sum {
    fn domain(&self) -> Shape {
        self.0[0].domain()
    }

    fn range(&self) -> Shape {
        self.0[0].range()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        sum_of(cx, 2, y, |cx, index, target| {
            self.0[index].forward(cx, x, target)
        })
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        sum_of(cx, 2, x, |cx, index, target| {
            self.0[index].adjoint(cx, y, target)
        })
    }
}

fn multiply(cx: &mut Context, data: DataHandle, factor: Complex32) -> Result<BoundKernel> {
    elementwise(cx, "multiply", data)?
        .updates("data", data)
        .value("factor", factor)
        .bind(cx)
}

impl<A: Operator> Operator for Multiple<A> {
    fn domain(&self) -> Shape {
        self.0.domain()
    }

    fn range(&self) -> Shape {
        self.0.range()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        Ok(self.0.forward(cx, x, y)?.then(multiply(cx, y, self.1)?))
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        Ok(self
            .0
            .adjoint(cx, y, x)?
            .then(multiply(cx, x, self.1.conj())?))
    }

    fn normal(&self, cx: &mut Context, x: DataHandle, out: DataHandle) -> Result<Routine> {
        Ok(self
            .0
            .normal(cx, x, out)?
            .then(multiply(cx, out, self.1.norm_sqr().into())?))
    }
}

impl<A: Operator> Operator for Adjoint<A> {
    fn domain(&self) -> Shape {
        self.0.range()
    }

    fn range(&self) -> Shape {
        self.0.domain()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        self.0.adjoint(cx, x, y)
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        self.0.forward(cx, y, x)
    }
}

/// Operators on one domain, whose results follow each other along an axis.
///
/// ```
/// use clarmor::processes::solve::{Difference, Operator, Stack};
/// use clarmor::{Axis, Shape};
///
/// let image = Shape::new([(Axis::Y, 6), (Axis::X, 8)])?;
/// let along = |axis| Difference::along(axis, image.clone());
/// let gradient = Stack::along(Axis::Component, along(Axis::X)).and(along(Axis::Y))?;
/// assert_eq!(gradient.range().to_string(), "(component 2, y 6, x 8)");
/// # Ok::<(), clarmor::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Stack {
    axis: Axis,
    operators: Vec<Arc<dyn Operator>>,
}

impl Stack {
    /// A stack of one. `axis` may be one of its range, or a new one.
    pub fn along(axis: Axis, first: impl Operator + 'static) -> Self {
        Self {
            axis,
            operators: vec![Arc::new(first)],
        }
    }

    /// Appends an operator.
    ///
    /// # Errors
    /// Its domain differs, or its range does along another axis.
    pub fn and(mut self, next: impl Operator + 'static) -> Result<Self> {
        require_same(
            "the domains of stacked operators",
            &self.domain(),
            &next.domain(),
        )?;
        let what = format!("apart from {}, the ranges of stacked operators", self.axis);
        require_same(
            &what,
            &self.range().without(self.axis),
            &next.range().without(self.axis),
        )?;
        self.operators.push(Arc::new(next));
        Ok(self)
    }

    /// An array for the result of operator number `index`, and its place in `y`.
    fn piece(&self, cx: &mut Context, index: usize, y: DataHandle) -> Result<(View, View)> {
        let piece = array(cx, self.operators[index].range())?;
        Ok((
            cx.view(piece)?,
            cx.view(y)?
                .slice(self.axis, self.start(index)..self.start(index + 1))?,
        ))
    }

    fn start(&self, index: usize) -> usize {
        self.operators[..index]
            .iter()
            .map(|operator| operator.range().size(self.axis))
            .sum()
    }
}

impl Operator for Stack {
    fn domain(&self) -> Shape {
        self.operators[0].domain()
    }

    fn range(&self) -> Shape {
        self.operators[0]
            .range()
            .with(self.axis, self.start(self.operators.len()))
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        self.operators
            .iter()
            .enumerate()
            .try_fold(Routine::new(), |routine, (index, operator)| {
                let (piece, place) = self.piece(cx, index, y)?;
                let routine = routine.then(operator.forward(cx, x, piece.handle())?);
                Ok(routine.then(Routine::from_fn(move |cx| cx.copy(&piece, &place))))
            })
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        sum_of(cx, self.operators.len(), x, |cx, index, target| {
            let (piece, place) = self.piece(cx, index, y)?;
            let adjoint = self.operators[index].adjoint(cx, piece.handle(), target)?;
            Ok(Routine::from_fn(move |cx| cx.copy(&place, &piece)).then(adjoint))
        })
    }

    fn normal(&self, cx: &mut Context, x: DataHandle, out: DataHandle) -> Result<Routine> {
        sum_of(cx, self.operators.len(), out, |cx, index, target| {
            self.operators[index].normal(cx, x, target)
        })
    }
}
