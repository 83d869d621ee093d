//! Denoising by non-local means.

use clarmor::prelude::*;

use super::volumes::{self, EXTEND, Edge, STRENGTHS, require_within, strips, with_box};
use crate::processes::array::Kernels;
use crate::processes::array::kernels::is_cpu;
use crate::processes::array::types::{floating, require_real};

/// Each voxel becomes the mean of those around it, weighted by exp(−max(d² − 2σ², 0) / h²), for real data.
///
/// d² is the mean squared difference between the patches that are centred on the two voxels, with mirrored edges
/// (A. Buades, B. Coll and J.-M. Morel, Image Processing On Line 1, 2011).
#[derive(Clone, Debug)]
pub struct NonLocalMeans {
    h: f64,
    sigma: f64,
    patch_radius: usize,
    search_radius: usize,
}

impl NonLocalMeans {
    pub(super) const PATCH_RADIUS: usize = 1;
    pub(super) const SEARCH_RADIUS: usize = 3;

    /// `h` is in the units of the data. The standard deviation of the noise is a good start; more smooths more.
    pub fn new(h: f64) -> Self {
        Self {
            h,
            sigma: 0.0,
            patch_radius: Self::PATCH_RADIUS,
            search_radius: Self::SEARCH_RADIUS,
        }
    }

    /// Sets σ, the standard deviation of the noise, which is 0 otherwise. With it a smaller `h` does.
    #[must_use]
    pub fn noise(self, sigma: f64) -> Self {
        Self { sigma, ..self }
    }

    /// Sets how far a patch reaches from its centre: 1 voxel otherwise.
    #[must_use]
    pub fn patch_radius(self, patch_radius: usize) -> Self {
        Self {
            patch_radius,
            ..self
        }
    }

    /// Sets how far away voxels are averaged: 3 voxels otherwise.
    #[must_use]
    pub fn search_radius(self, search_radius: usize) -> Self {
        Self {
            search_radius,
            ..self
        }
    }
}

impl Process for NonLocalMeans {
    type Plan = Kernels;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [input] = expect_inputs(inputs)?;
        require_within("h", self.h, STRENGTHS)?;
        require_within("sigma", self.sigma, 0.0..=1e6 * self.h)?;
        require_within("the patch radius", self.patch_radius, 0..=7)?;
        require_within("the search radius", self.search_radius, 0..=50)?;
        require_real(input, "non-local means")?;
        Ok(input.clone().with_element(floating(input.element())).into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Kernels> {
        volumes::plan(cx, ports, |cx, kernels, input, output| {
            let (patch, search) = (
                input.reach(self.patch_radius),
                input.reach(self.search_radius),
            );
            let [x, y, z, count] = input.size;
            // A CPU's tile fills its first cache, a GPU's its registers.
            let (lanes, [rows, planes]) =
                (input.lanes(cx), if is_cpu(cx) { [8, 8] } else { [4, 2] });
            let planes = if z > 1 { planes } else { 1 };
            let source = Source::new(
                "non_local_means.cl",
                include_str!("../../kernels/imaging/non_local_means.cl"),
            )
            .and("extend.cl", EXTEND)
            .define("ROWS", rows)
            .define("PLANES", planes);
            let program = input.build(cx, with_box(source, patch), lanes)?;

            let margin = [0, 1, 2].map(|axis| patch[axis] + search[axis]);
            let extended = input.extended(
                cx,
                (kernels, &program),
                [[lanes, rows, planes], margin],
                Edge::Mirror,
            )?;
            let tiles = [x, y.div_ceil(rows), z.div_ceil(planes), count];
            let patch_voxels: usize = patch.iter().map(|radius| 2 * radius + 1).product();
            kernels.push(
                program
                    .call("non_local_means")
                    .over(strips(cx, tiles))
                    .reads("in", extended.data)
                    .writes("out", output.data)
                    .value("size", input.size)
                    .value("extended", extended.size)
                    .value("tiles", tiles)
                    .value("search", search)
                    .value("scale", 1.0 / (self.h * (patch_voxels as f64).sqrt()))
                    .value("allowance", 2.0 * (self.sigma / self.h).powi(2))
                    .bind(cx)?,
            );
            Ok(())
        })
    }

    fn launch(&self, cx: &mut Context, kernels: &mut Kernels) -> Result<()> {
        kernels.launch(cx)
    }
}
