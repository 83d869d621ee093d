//! An operator and a prior of one's own, in every solver: deblurring an image that is known to lie in 0..1.
//!
//!     cargo run --release --example custom_prior

use clarmor::prelude::*;
use clarmor::processes::Routine;
use clarmor::processes::mri::Phantom;
use clarmor::processes::solve::{Operator, Penalty, Problem, Prox, Solver, TotalVariation};

const KERNELS: &str = r#"
#include "clarmor.h"

// The mean of each pixel and the next six in `direction`, round the row.
kernel void smear(global const float2* from, global float2* to, int width, int direction) {
    const int x = get_global_id(0), row = get_global_id(1) * width;
    float2 sum = 0.0f;
    for (int step = 0; step < 7; step++) sum += from[row + (x + direction * step + width) % width];
    to[row + x] = sum / 7.0f;
}

// The z in 0..1 that minimises ½|z − v|² + t·z.
kernel void dim(global const float2* v, global float2* z, global const float* thresholds, Layout layout, ulong count) {
    const size_t i = get_global_id(0);
    if (i < count) z[i] = (float2)(clamp(v[i].x - thresholds[layout_index(layout, i)], 0.0f, 1.0f), 0.0f);
}
"#;

/// Motion blur along x.
struct Blur(Shape);

impl Blur {
    fn smear(
        &self,
        cx: &mut Context,
        from: DataHandle,
        to: DataHandle,
        direction: i32,
    ) -> Result<Routine> {
        let (program, width) = (
            cx.build(&Source::new("prior.cl", KERNELS))?,
            self.0.size(Axis::X),
        );
        Ok(program
            .call("smear")
            .over(Range::new([width, self.0.count() / width]))
            .reads("from", from)
            .writes("to", to)
            .value("width", width)
            .value("direction", direction)
            .bind(cx)?
            .into())
    }
}

impl Operator for Blur {
    fn domain(&self) -> Shape {
        self.0.clone()
    }

    fn range(&self) -> Shape {
        self.0.clone()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        self.smear(cx, x, y, 1)
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        self.smear(cx, y, x, -1)
    }
}

/// R(x) = Σ x for real x in 0..1, and infinite elsewhere.
struct Dim;

impl Prox for Dim {
    fn bind(
        &self,
        cx: &mut Context,
        v: DataHandle,
        z: DataHandle,
        thresholds: DataHandle,
    ) -> Result<Routine> {
        let (program, shape) = (cx.build(&Source::new("prior.cl", KERNELS))?, cx.shape(v)?);
        let dim = program
            .call("dim")
            .each(&shape)
            .reads("v", v)
            .writes("z", z)
            .reads_broadcast("thresholds", thresholds);
        Ok(dim.bind(cx)?.into())
    }
}

fn main() -> Result<()> {
    let mut app = ClApp::new(PlatformTraits::any(), DeviceTraits::fastest())?;
    let mut truth = Phantom::new([128, 128, 1]).image()?;
    truth
        .values_mut::<Complex32>()?
        .iter_mut()
        .for_each(|value| *value = value.norm().min(1.0).into());
    let (shape, desc) = (truth.shape().clone(), truth.desc().clone());
    let (sharp, blurred, solution) = (
        app.add(truth.try_clone()?),
        app.alloc(&desc)?,
        app.alloc(&desc)?,
    );
    Blur(shape.clone())
        .forward(&mut app, sharp, blurred)?
        .launch(&mut app)?;
    println!("blurred: {:.4}", error(&app.get(blurred)?, &truth)?);

    let problem = Problem::new(Blur(shape))
        .penalty(Penalty::new(TotalVariation::spatial(), 5e-4))
        .penalty(Penalty::new(Dim, 1e-4));
    for solver in [Solver::Fista, Solver::Admm, Solver::Pdhg] {
        problem
            .clone()
            .solver(solver)
            .bind(&mut app, blurred, solution)?
            .launch(&mut app)?;
        println!("{solver}: {:.4}", error(&app.get(solution)?, &truth)?);
    }
    Ok(())
}

/// ‖image − truth‖ / ‖truth‖
fn error(image: &Data, truth: &Data) -> Result<f32> {
    let (image, truth) = (image.values::<Complex32>()?, truth.values::<Complex32>()?);
    let difference: f32 = image
        .iter()
        .zip(truth)
        .map(|(a, b)| (a - b).norm_sqr())
        .sum();
    Ok((difference / truth.iter().map(Complex32::norm_sqr).sum::<f32>()).sqrt())
}
