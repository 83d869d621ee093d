//! Denoising by total variation.

use clarmor::prelude::*;

use super::volumes::{self, STRENGTHS, require_within, strips};
use crate::processes::array::Kernels;
use crate::processes::array::elementwise::Formula;
use crate::processes::array::types::{floating, require_real};

/// The u that minimises ½‖u − x‖² + weight · Σ|∇u|, for real x. It flattens noise and keeps edges.
///
/// The method is A. Chambolle's (J. Math. Imaging Vis. 20, 2004), as in scikit-image's `denoise_tv_chambolle`
/// with `eps=0`: the number of iterations is fixed, so the host never waits for the device.
#[derive(Clone, Debug)]
pub struct TvDenoise {
    weight: f64,
    iterations: usize,
}

impl TvDenoise {
    pub(super) const ITERATIONS: usize = 50;

    /// `weight` is in the units of the data. The standard deviation of the noise is a good start.
    pub fn new(weight: f64) -> Self {
        Self {
            weight,
            iterations: Self::ITERATIONS,
        }
    }

    /// Sets the number of iterations, which is 50 otherwise.
    #[must_use]
    pub fn iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }
}

impl Process for TvDenoise {
    type Plan = Kernels;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [input] = expect_inputs(inputs)?;
        require_within("the weight", self.weight, STRENGTHS)?;
        require_within("the number of iterations", self.iterations, 1..=100_000)?;
        require_real(input, "TV denoising")?;
        Ok(input.clone().with_element(floating(input.element())).into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Kernels> {
        volumes::plan(cx, ports, |cx, kernels, image, result| {
            let source = Source::new(
                "total_variation.cl",
                include_str!("../../kernels/imaging/total_variation.cl"),
            );
            let program = image.build(cx, source, image.lanes(cx))?;

            let voxels: usize = image.size.iter().product();
            let mut field = Vec::new();
            for length in [
                voxels + 1,
                voxels,
                if image.size[2] > 1 { voxels } else { 1 },
            ] {
                let component = image.scratch(cx, [length, 1, 1, 1])?.data;
                kernels.push(Formula::new("fill", image.element).bind(cx, &[], component)?);
                field.push(component);
            }
            let kernel = |name| {
                program
                    .call(name)
                    .over(strips(cx, image.size))
                    .value("size", image.size)
            };
            let primal = kernel("tv_primal")
                .reads("image", image.data)
                .reads("px", field[0])
                .reads("py", field[1])
                .reads("pz", field[2])
                .writes("u", result.data);

            let rank = image.reach(1).iter().sum::<usize>().max(1);
            let step = 0.5 / rank as f64;
            let dual = kernel("tv_dual")
                .reads("u", result.data)
                .updates("px", field[0])
                .updates("py", field[1])
                .updates("pz", field[2])
                .value("tau", step)
                .value("tau_over_weight", step / self.weight);
            kernels.push(primal.clone().bind(cx)?);
            kernels.repeat([dual.bind(cx)?, primal.bind(cx)?], self.iterations - 1);
            Ok(())
        })
    }

    fn launch(&self, cx: &mut Context, kernels: &mut Kernels) -> Result<()> {
        kernels.launch(cx)
    }
}
