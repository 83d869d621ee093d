//! Density compensation: w ← w / (C·w), where C blurs over about one cycle per field of view.

use clarmor::prelude::*;
use clarmor::{Footprint, Recipe};

use super::gridder::Gridder;
use super::launches::release;
use super::sampling::Sampling;
use super::window::Window;
use crate::processes::Routine;

/// The area of k-space that each sample of any trajectory stands for, by the iteration of Pipe and Menon
/// (Magn Reson Med 41, 1999).
///
/// The input is a [trajectory](part::TRAJECTORY) in cycles per field of view, and the output has its shape
/// without the components. A sample of a full Cartesian grid has the weight 1, so the adjoint
/// [`Nufft`](super::Nufft) of weighted samples has the image's own scale. Where samples lie more than about
/// 1.3 cycles apart the weights level off, since no weight can make up for a gap.
#[derive(Clone, Debug)]
#[must_use]
pub struct DensityWeights {
    matrix: [usize; 3],
    iterations: usize,
}

impl DensityWeights {
    pub(in crate::processes::fourier) const ITERATIONS: usize = 8;

    /// For an image with this many voxels along x, y and z.
    pub fn new(matrix: [usize; 3]) -> Self {
        Self {
            matrix,
            iterations: Self::ITERATIONS,
        }
    }

    /// The number of steps: 8 unless set.
    pub fn iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }

    fn sampling(&self, trajectory: &Desc) -> Result<Sampling> {
        let frames = trajectory.shape().filter(Axis::counts_channels);
        Sampling::new(
            &super::process::image_shape(&frames, self.matrix)?,
            trajectory,
            None,
        )
    }
}

impl Process for DensityWeights {
    type Plan = Routine;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [trajectory] = expect_inputs(inputs)?;
        if self.iterations == 0 {
            return Err(Error::parameter(
                "the number of iterations must be at least 1",
            ));
        }
        Ok(Desc::new(self.sampling(trajectory)?.kspace(), ElementType::F32).into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Routine> {
        let window = window();
        let sampling = self.sampling(cx.desc(ports.input(0))?)?;
        let gridder = Gridder::new(cx, &sampling, window, &sampling.matrix)?;
        let (weights, density) = (gridder.packs, cx.alloc(&cx.desc(gridder.packs)?.clone())?);
        // What they give for one unit of weight in each voxel of k-space.
        let voxels_per_cell =
            sampling.matrix.iter().product::<usize>() as f64 / gridder.cells() as f64;
        let unit = window.area().powi(2 * sampling.matrix.len() as i32) * voxels_per_cell;

        let start = gridder.pack_weights(cx)?;
        let reweigh = gridder
            .each("reweigh", &sampling.kspace())
            .updates("weights", weights)
            .reads("density", density)
            .value("unit", unit)
            .bind(cx)?;
        let step = (gridder.spread(cx)?)
            .then(gridder.interpolate(cx, density)?)
            .then(reweigh);
        Ok((gridder.sort(cx, ports.input(0), None)?.then(start))
            .then(step.repeated(self.iterations))
            .then(gridder.unpack_weights(cx, ports.output(0))?)
            .then(release(
                cx,
                &[&gridder.tables()[..], &[gridder.grid, weights, density]].concat(),
            )?))
    }

    fn launch(&self, cx: &mut Context, iterate: &mut Routine) -> Result<()> {
        iterate.launch_afresh(cx)
    }
}

impl Recipe for DensityWeights {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        inputs
            .iter()
            .flat_map(|path| path.shape().axes())
            .filter(|axis| axis.counts_channels())
            .collect()
    }

    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        self.footprint(inputs).total
    }

    fn footprint(&self, inputs: &[Desc]) -> Footprint {
        let need = |trajectory: &Desc| {
            let sampling = self.sampling(trajectory).ok()?;
            let [tables, packs, grid] =
                Gridder::bytes(&sampling, window(), &sampling.matrix).map(|bytes| bytes as u64);
            // The weights and their density are packs, and the output is half of one.
            Some(Footprint::of(trajectory).and(Footprint::new(
                tables + 3 * packs + grid,
                tables.max(packs).max(grid),
            )))
        };
        inputs.first().and_then(need).unwrap_or_default()
    }
}

/// Spreading and interpolating with this blurs just enough to hide the ripple of a Nyquist grid.
/// More blur would overweight the point where spokes meet.
fn window() -> Window {
    Window::new(4, 1.75)
}
