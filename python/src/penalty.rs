//! The terms of a problem.

use std::sync::Arc;

use clarmor::prelude::*;
use clarmor::processes::Routine;
use clarmor::processes::mri::Prior;
use clarmor::processes::solve::{self, L1, LocallyLowRank, Prox, TotalVariation, Wavelet};
use pyo3::prelude::*;

use crate::call::OrRaise;
use crate::data::axes;
use crate::operator::Operator;
use crate::steps::routine;

#[pyclass(frozen, module = "clarmor._native")]
pub struct Penalty(pub solve::Penalty);

pub fn wavelet(
    is_haar: bool,
    along: Option<Vec<String>>,
    levels: Option<usize>,
) -> PyResult<Wavelet> {
    let wavelet = if is_haar {
        Wavelet::haar()
    } else {
        Wavelet::daubechies()
    };
    let along = along.map(|names| axes(&names)).transpose().or_raise()?;
    Ok(levels.into_iter().fold(
        along.into_iter().fold(wavelet, Wavelet::along),
        Wavelet::levels,
    ))
}

#[pymethods]
impl Penalty {
    #[staticmethod]
    fn l1(weight: f32) -> Self {
        Self(solve::Penalty::new(L1::new(), weight))
    }

    #[staticmethod]
    fn wavelet(
        weight: f32,
        is_haar: bool,
        along: Option<Vec<String>>,
        levels: Option<usize>,
    ) -> PyResult<Self> {
        Ok(Self(solve::Penalty::new(
            wavelet(is_haar, along, levels)?,
            weight,
        )))
    }

    #[staticmethod]
    fn tv(weight: f32, along: Option<&str>, is_cyclic: bool) -> PyResult<Self> {
        let one_axis = if is_cyclic {
            TotalVariation::around
        } else {
            TotalVariation::along
        };
        let along = along.map(str::parse).transpose().or_raise()?;
        Ok(Self(solve::Penalty::new(
            along.map_or_else(TotalVariation::spatial, one_axis),
            weight,
        )))
    }

    #[staticmethod]
    fn low_rank(weight: f32, along: &str) -> PyResult<Self> {
        Ok(Self(solve::Penalty::new(
            LocallyLowRank::along(along.parse().or_raise()?),
            weight,
        )))
    }

    /// `prox` gets v and the thresholds. Nothing is known of it, so its weight is not eased.
    #[staticmethod]
    fn function(weight: f32, prox: Py<PyAny>) -> Self {
        Self(solve::Penalty::new(Function(Arc::new(prox)), weight).easing(0.0, 0))
    }

    fn of(&self, operator: &Operator) -> Self {
        Self(self.0.clone().of(operator.0.clone()))
    }
}

struct Function(Arc<Py<PyAny>>);

impl Prox for Function {
    fn bind(
        &self,
        _: &mut Context,
        v: DataHandle,
        z: DataHandle,
        thresholds: DataHandle,
    ) -> Result<Routine> {
        Ok(routine(self.0.clone(), vec![v, thresholds], z))
    }
}

/// A function in the place of a reconstruction's proximal operator: plug and play.
#[derive(Debug)]
pub struct Denoiser(pub Arc<Py<PyAny>>);

impl Prior for Denoiser {
    fn name(&self) -> &'static str {
        "denoiser"
    }

    fn coupled_axes(&self, _: &Shape) -> Result<Vec<Axis>> {
        Ok(Axis::SPACE.to_vec())
    }

    fn penalty(
        &self,
        _: &mut Context,
        _: DataHandle,
        _: &Shape,
        weight: solve::Weight,
    ) -> Result<solve::Penalty> {
        Ok(solve::Penalty::new(Function(self.0.clone()), weight).easing(0.0, 0))
    }
}
