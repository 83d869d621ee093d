//! Any steps on one array, as a recipe.

use std::sync::Arc;

use clarmor::prelude::*;
use clarmor::{Footprint, Recipe};

use crate::processes::mri::TABLE_BYTES;

/// Steps that can be cut along every axis but those that they couple.
#[derive(Clone)]
pub(super) struct Stage {
    steps: Arc<dyn Fn() -> Chain + Send + Sync>,
    coupled: Vec<Axis>,
    /// The size of the largest array on the way, over the input's.
    growth: f64,
}

impl Stage {
    pub(super) fn new(
        coupled: impl Into<Vec<Axis>>,
        steps: impl Fn() -> Chain + Send + Sync + 'static,
    ) -> Self {
        Self { steps: Arc::new(steps), coupled: coupled.into(), growth: 1.0 }
    }

    /// For steps that zero-fill `images` along the coupled axes, as their acquisition asks.
    pub(super) fn zero_filling(self, images: &Desc) -> Self {
        let sizes = images.shape().space();
        let filled = images.meta().acquisition.as_ref().and_then(|known| known.zero_fill).unwrap_or(sizes);
        let axes = (0..3).filter(|&axis| self.coupled.contains(&Axis::SPACE[axis]));
        let growth = axes.map(|axis| filled[axis].max(sizes[axis]) as f64 / sizes[axis] as f64).product();
        Self { growth, ..self }
    }
}

impl Process for Stage {
    type Plan = <Chain as Process>::Plan;

    fn name(&self) -> String {
        (self.steps)().name()
    }

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        (self.steps)().describe(inputs)
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Self::Plan> {
        (self.steps)().init(cx, ports)
    }

    fn launch(&self, cx: &mut Context, plan: &mut Self::Plan) -> Result<()> {
        (self.steps)().launch(cx, plan)
    }
}

impl Recipe for Stage {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        inputs
            .iter()
            .flat_map(|input| input.shape().axes())
            .filter(|axis| !self.coupled.contains(axis))
            .collect()
    }

    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        self.footprint(inputs).total
    }

    /// The input, and three of the largest array: a step's input, its scratch and its output.
    fn footprint(&self, inputs: &[Desc]) -> Footprint {
        let need = |input: &Desc| {
            let largest = (input.bytes() as f64 * self.growth).ceil() as u64;
            Footprint::of(input).and(Footprint::new(3 * largest + TABLE_BYTES as u64, largest))
        };
        inputs.first().map(need).unwrap_or_default()
    }
}
