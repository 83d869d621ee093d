//! Linear operators, and the processes that apply them or solve with them.

use std::collections::BTreeMap;
use std::sync::Arc;

use clarmor::prelude::*;
use clarmor::processes::Routine;
use clarmor::processes::fourier::NufftOperator;
use clarmor::processes::mri::{CartesianEncoding, NonCartesianEncoding};
use clarmor::processes::solve::{self, Difference, Operator as _, Problem};
use pyo3::prelude::*;

use crate::app::{App, Resident};
use crate::call::OrRaise;
use crate::data::{Dims, axes, dims, shape};
use crate::maps::{Fourier, Functions, Normal, Shared};
use crate::penalty::{Penalty, wavelet};
use crate::process::Process;

#[pyclass(frozen, module = "clarmor._native")]
pub struct Operator(pub Shared);

impl Operator {
    fn new(operator: impl solve::Operator + 'static) -> Self {
        Self(Shared {
            operator: Arc::new(operator),
            _data: None,
        })
    }

    /// An operator on data that `make` puts into `app`, and that lives as long as the operator does.
    fn holding<A: solve::Operator + 'static>(
        py: Python<'_>,
        app: &App,
        make: impl FnOnce(&mut Context) -> Result<A> + Send,
    ) -> PyResult<Self> {
        let (operator, data) = app.with(py, None, |cx| cx.scoped(make))?;
        Ok(Self(Shared {
            operator: Arc::new(operator),
            _data: Some(Arc::new(data)),
        }))
    }
}

#[pymethods]
impl Operator {
    /// The SENSE operator of k-space of this shape with these parts.
    #[staticmethod]
    fn encoding(
        py: Python<'_>,
        app: &App,
        kspace: Dims,
        parts: BTreeMap<String, Bound<'_, Resident>>,
    ) -> PyResult<Self> {
        let handles = Vec::from_iter(
            parts
                .iter()
                .map(|(name, part)| (name.as_str(), part.get().handle)),
        );
        let group = |cx: &mut Context| {
            // Nothing writes it, so it takes no memory.
            let bare = cx.alloc(&Desc::new(shape(&kspace)?, ElementType::Complex64))?;
            handles
                .iter()
                .try_fold(bare, |group, &(name, part)| cx.with_part(group, name, part))
        };
        match parts.contains_key(part::TRAJECTORY) {
            true => Self::holding(py, app, |cx| {
                group(cx).and_then(|group| NonCartesianEncoding::of(cx, group))
            }),
            false => Self::holding(py, app, |cx| {
                group(cx).and_then(|group| CartesianEncoding::of(cx, group))
            }),
        }
    }

    #[staticmethod]
    fn nufft(
        py: Python<'_>,
        app: &App,
        image: Dims,
        trajectory: &Resident,
        weights: Option<&Resident>,
        accuracy: f64,
    ) -> PyResult<Self> {
        Self::holding(py, app, |cx| {
            let trajectory = cx.duplicate(trajectory.handle)?;
            let nufft = NufftOperator::new(cx, shape(&image)?, trajectory)?.accuracy(accuracy)?;
            let Some(weights) = weights else {
                return Ok(nufft);
            };
            let weights = cx.duplicate(weights.handle)?;
            nufft.weighted(cx, weights)
        })
    }

    #[staticmethod]
    fn fft(domain: Dims, along: Vec<String>) -> PyResult<Self> {
        Ok(Self::new(Fourier {
            shape: shape(&domain).or_raise()?,
            axes: axes(&along).or_raise()?,
        }))
    }

    #[staticmethod]
    fn wavelet(
        domain: Dims,
        is_haar: bool,
        along: Option<Vec<String>>,
        levels: Option<usize>,
    ) -> PyResult<Self> {
        Ok(Self::new(
            wavelet(is_haar, along, levels)?.transform(shape(&domain).or_raise()?),
        ))
    }

    #[staticmethod]
    fn difference(domain: Dims, along: &str, is_cyclic: bool) -> PyResult<Self> {
        let make = if is_cyclic {
            Difference::around
        } else {
            Difference::along
        };
        Ok(Self::new(make(
            along.parse().or_raise()?,
            shape(&domain).or_raise()?,
        )))
    }

    #[staticmethod]
    fn functions(
        domain: Dims,
        range: Dims,
        forward: Py<PyAny>,
        adjoint: Py<PyAny>,
    ) -> PyResult<Self> {
        let (domain, range) = (shape(&domain).or_raise()?, shape(&range).or_raise()?);
        Ok(Self::new(Functions {
            domain,
            range,
            forward: Arc::new(forward),
            adjoint: Arc::new(adjoint),
        }))
    }

    fn domain(&self) -> Dims {
        dims(&self.0.domain())
    }

    fn range(&self) -> Dims {
        dims(&self.0.range())
    }

    fn adjoint(&self) -> Self {
        Self::new(self.0.clone().into_adjoint())
    }

    fn normal(&self) -> Self {
        Self::new(Normal(self.0.clone()))
    }

    fn followed_by(&self, next: &Self) -> PyResult<Self> {
        self.0
            .clone()
            .followed_by(next.0.clone())
            .map(Self::new)
            .or_raise()
    }

    fn plus(&self, other: &Self) -> PyResult<Self> {
        self.0
            .clone()
            .plus(other.0.clone())
            .map(Self::new)
            .or_raise()
    }

    fn times(&self, real: f32, imaginary: f32) -> Self {
        Self::new(self.0.clone().times(Complex32::new(real, imaginary)))
    }

    /// The process from x to A·x.
    fn process(&self) -> PyResult<Process> {
        let operator = self.0.clone();
        Process::new(move || {
            Ok(Apply {
                operator: operator.clone(),
                problem: None,
                is_normal: false,
            })
        })
    }

    /// The process from y to the x that solves the problem.
    fn solve(
        &self,
        penalties: Vec<Bound<'_, Penalty>>,
        l2: f32,
        solver: &str,
        iterations: Option<usize>,
        tolerance: Option<f32>,
        independent: Vec<String>,
    ) -> PyResult<Process> {
        let problem = Problem::new(self.0.clone())
            .l2(l2)
            .solver(solver.parse().or_raise()?);
        let problem = problem.independent_along(axes(&independent).or_raise()?);
        let problem = penalties
            .iter()
            .map(|penalty| penalty.get().0.clone())
            .fold(problem, Problem::penalty);
        let problem = iterations.into_iter().fold(problem, Problem::iterations);
        let (operator, problem) = (
            self.0.clone(),
            tolerance.into_iter().fold(problem, Problem::tolerance),
        );
        Process::new(move || {
            Ok(Apply {
                operator: operator.clone(),
                problem: Some(problem.clone()),
                is_normal: false,
            })
        })
    }

    /// The process that applies (AᴴA + l2)⁻¹, by so many steps of conjugate gradients for each problem.
    fn inverse(&self, l2: f32, iterations: usize, independent: Vec<String>) -> PyResult<Process> {
        let operator = self.0.clone();
        let problem = Problem::new(operator.clone())
            .l2(l2)
            .iterations(iterations)
            .independent_along(axes(&independent).or_raise()?);
        Process::new(move || {
            Ok(Apply {
                operator: operator.clone(),
                problem: Some(problem.clone()),
                is_normal: true,
            })
        })
    }
}

/// Applies an operator, or with a problem, goes the other way by solving that.
struct Apply {
    operator: Shared,
    problem: Option<Problem>,
    /// Whether the solve starts from Aᴴ·y.
    is_normal: bool,
}

impl clarmor::Process for Apply {
    type Plan = Routine;

    fn name(&self) -> String {
        if self.problem.is_some() {
            "solve"
        } else {
            "operator"
        }
        .to_owned()
    }

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let ([input], domain, range) = (
            expect_inputs(inputs)?,
            self.operator.domain(),
            self.operator.range(),
        );
        let (from, to) = if self.is_normal {
            (domain.clone(), domain)
        } else if self.problem.is_some() {
            (range, domain)
        } else {
            (domain, range)
        };
        if input.element() != ElementType::Complex64 || input.shape().squeezed() != from.squeezed()
        {
            return Err(Error::shape(format!(
                "the operator takes complex64 {from}, but got {input}"
            )));
        }
        Ok(Desc::new(to, ElementType::Complex64)
            .with_meta(input.meta().clone())
            .into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Routine> {
        match &self.problem {
            Some(problem) if self.is_normal => {
                problem.bind_normal(cx, ports.input(0), ports.output(0))
            }
            Some(problem) => problem.bind(cx, ports.input(0), ports.output(0)),
            None => self.operator.forward(cx, ports.input(0), ports.output(0)),
        }
    }

    fn launch(&self, cx: &mut Context, work: &mut Routine) -> Result<()> {
        // An operator's own data never changes, so what is derived from that is derived once.
        if self.problem.is_some() {
            work.launch_afresh(cx)
        } else {
            work.launch(cx)
        }
    }
}
