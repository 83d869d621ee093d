//! SENSE: minimise ‖M·F·S·x − y‖² + λ‖x‖² for each slice and frame.

use clarmor::Recipe;
use clarmor::prelude::*;

use super::CartesianEncoding;
use crate::processes::Routine;
use crate::processes::solve::{Problem, Solver, Weight};

/// The part of k-space in which [`Sense`] looks for its default ℓ2 weights: `f32`, one for each slice.
pub(super) const L2_WEIGHT: &str = "l2-weight";

/// Parallel imaging for any Cartesian sampling, in 2-D or 3-D.
///
/// The input is k-space with the parts [`MAPS`](part::MAPS) and [`MASK`](part::MASK). The output is a
/// complex image for each slice, frame and map set, with the scale that solves y = M·F·S·x.
/// Wrap it in [`Chunked`](clarmor::Chunked) to fit any device.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Sense {
    l2: Option<f32>,
    solver: Solver,
    iterations: Option<usize>,
}

impl Sense {
    /// Sets λ. By default it is the one that the k-space's survey found, or else zero.
    pub fn l2(self, weight: f32) -> Self {
        Self { l2: Some(weight), ..self }
    }

    /// Picks the solver.
    pub fn solver(self, solver: Solver) -> Self {
        Self { solver, ..self }
    }

    /// Takes exactly this many steps, instead of stopping at convergence.
    pub fn iterations(self, count: usize) -> Self {
        Self { iterations: Some(count), ..self }
    }
}

/// The axes of k-space that count images.
pub(super) fn image_axes(kspace: &Shape) -> Vec<Axis> {
    kspace.axes().filter(|&axis| axis > Axis::MapSet).collect()
}

impl Process for Sense {
    type Plan = Routine;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [kspace] = expect_inputs(inputs)?;
        Ok(Desc::new(CartesianEncoding::image_shape(kspace)?, ElementType::Complex64)
            .with_meta(kspace.meta().clone())
            .into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Routine> {
        let kspace = ports.input(0);
        let surveyed = cx.part(kspace, L2_WEIGHT).ok().map(Weight::Each);
        let problem = Problem::new(CartesianEncoding::of(cx, kspace)?)
            .independent_along(image_axes(&cx.shape(kspace)?))
            .l2(self.l2.map(Weight::Fixed).or(surveyed).unwrap_or(Weight::Fixed(0.0)))
            .solver(self.solver);
        self.iterations.into_iter().fold(problem, Problem::iterations).bind(cx, kspace, ports.output(0))
    }

    fn launch(&self, cx: &mut Context, solve: &mut Routine) -> Result<()> {
        solve.launch_afresh(cx)
    }
}

impl Recipe for Sense {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        inputs.first().map_or_else(Vec::new, |kspace| image_axes(kspace.shape()))
    }

    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        let peak = |kspace: &Desc| {
            let image = CartesianEncoding::image_shape(kspace)
                .map_or(0, |shape| shape.count() * size_of::<Complex32>());
            // The coil images between passes, the solver's four vectors, and the tables and scalars.
            kspace.total_bytes() + kspace.bytes() + 4 * image + image / 64 + (256 << 10)
        };
        inputs.iter().map(peak).sum::<usize>() as u64
    }
}
