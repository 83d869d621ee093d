mod app;
mod cache;
mod call;
mod data;
mod devices;
mod example;
mod images;
mod launch;
mod process;
mod profile;
mod ranges;
mod raw;
mod source;
mod tasks;
mod threads;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use clarmor::prelude::*;

const KERNELS: &str = r#"
#include "clarmor.h"
kernel void scale(global const float* in, global float* out, float factor, uint count) {
    size_t i = get_global_id(0);
    if (i < count) out[i] = factor * in[i];
}
kernel void bump(global float* data, Layout layout) {
    data[layout_index(layout, get_global_id(0))] += 100;
}
"#;

fn program(cx: &mut Context) -> clarmor::Program {
    cx.build(&Source::new("test.cl", KERNELS)).unwrap()
}

fn ramp(shape: Shape) -> Data {
    let values: Vec<f32> = (0..shape.count()).map(|i| i as f32).collect();
    Data::from_slice(shape, &values).unwrap()
}

fn values(cx: &mut Context, handle: DataHandle) -> Vec<f32> {
    cx.read(handle).unwrap().iter().copied().collect()
}

fn bind_scale(
    cx: &mut Context,
    input: DataHandle,
    output: DataHandle,
    factor: f32,
) -> Result<BoundKernel> {
    let (program, count) = (program(cx), cx.shape(input)?.count());
    let args = [
        Arg::read(input),
        Arg::write(output),
        Arg::value(factor),
        Arg::value(count as u32),
    ];
    cx.bind(&program, "scale", Range::new([count]).padded(), args)
}

/// Multiplies by a factor, and counts how often it is initialised.
#[derive(Clone)]
struct Scale {
    factor: f32,
    inits: Arc<AtomicUsize>,
}

fn scale(factor: f32) -> Scale {
    Scale {
        factor,
        inits: Arc::default(),
    }
}

impl Process for Scale {
    type Plan = BoundKernel;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        Ok(expect_inputs::<1>(inputs)?[0]
            .require::<f32>()?
            .clone()
            .into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<BoundKernel> {
        self.inits.fetch_add(1, Ordering::Relaxed);
        bind_scale(cx, ports.input(0), ports.output(0), self.factor)
    }

    fn launch(&self, cx: &mut Context, kernel: &mut BoundKernel) -> Result<()> {
        kernel.set(cx, "factor", Arg::value(self.factor))?;
        cx.launch(kernel).map(drop)
    }
}
