//! The search for the best parameter in each voxel, on the device.

use clarmor::prelude::*;
use clarmor::{Footprint, Recipe};

use super::{AMPLITUDE, RESIDUAL, SignalModel};
use crate::processes::Routine;
use crate::processes::array::kernels::line_of;

/// Neighbours on the grid of a relaxation time differ by about a tenth.
const GRID: usize = 96;
/// The points of a field's grid for each lobe of its fit, and the most in all.
const POINTS_PER_LOBE: f64 = 8.0;
const LARGEST_GRID: usize = 4096;

const DECAY: &str = "float model(float x, float p) { return exp(-x / p); }";
const DIFFUSION: &str = "float model(float x, float p) { return exp(-x * p); }";
/// With T1 in units of TR. 1 − E·cos α is written so that nothing cancels where both E and cos α are near 1.
const SPOILED: &str = "float model(float x, float p) {
    const float recovered = -expm1(-1.0f / p), half_sine = sinpi(x / 360.0f);
    return sinpi(x / 180.0f) * recovered / (recovered + (1.0f - recovered) * 2.0f * half_sine * half_sine);
}";

#[derive(Clone, Debug)]
pub(super) struct Search {
    source: String,
    is_wave: bool,
    has_offset: bool,
    takes_phase: bool,
    bounds: [f64; 2],
    /// What the parameter is multiplied by for the map.
    unit: f64,
    grid: usize,
    axis: Axis,
    values: Vec<f64>,
    /// For a field whose values cannot be told from those a period away, in Hz.
    pub period: Option<f64>,
    quantity: Option<clarmor::Quantity>,
}

impl Search {
    /// For measurements at these `values` along `axis`.
    pub(super) fn new(
        model: &SignalModel,
        axis: Axis,
        values: Vec<f64>,
        repetition_time: f64,
    ) -> Self {
        let (source, bounds, unit) = match model {
            SignalModel::InversionRecovery => (DECAY, [10.0, 1e4], 1.0),
            SignalModel::VariableFlipAngle => (
                SPOILED,
                [10.0, 2e4].map(|t1| t1 / repetition_time),
                repetition_time,
            ),
            SignalModel::Diffusion => (DIFFUSION, [1e-6, 0.1], 1.0),
            SignalModel::Own { source, bounds, .. } => (source.as_str(), *bounds, 1.0),
            _ => (DECAY, [0.1, 1e4], 1.0),
        };
        let mut search = Self {
            source: source.into(),
            is_wave: *model == SignalModel::Field,
            has_offset: model.has_offset(),
            takes_phase: matches!(model, SignalModel::Field | SignalModel::InversionRecovery),
            bounds,
            unit,
            grid: GRID,
            axis,
            values,
            period: None,
            quantity: model.quantity(),
        };
        if search.is_wave {
            search.span_one_period();
        }
        search
    }

    /// The closest echoes tell frequencies apart over one period. If the others are whole steps away, so do all.
    fn span_one_period(&mut self) {
        let mut times = self.values.clone();
        times.sort_by(f64::total_cmp);
        times.dedup();
        let (first, span) = (times[0], times[times.len() - 1] - times[0]);
        let gap = times
            .array_windows()
            .map(|[one, next]| next - one)
            .fold(span, f64::min);
        // Files round their times.
        let step = span / (span / gap).round();
        let is_even = times
            .iter()
            .all(|time| ((time - first) / step + 0.02).fract() < 0.04);
        let reach = if is_even { 0.52 } else { 1.0 } / step;
        self.values.iter_mut().for_each(|time| *time -= first);
        (self.bounds, self.unit, self.period) =
            ([-reach, reach], 1e3, is_even.then_some(1e3 / step));
        self.grid = ((2.0 * reach * span * POINTS_PER_LOBE) as usize).clamp(GRID, LARGEST_GRID);
    }
}

impl Process for Search {
    type Plan = Routine;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [series] = expect_inputs(inputs)?;
        let map = Desc::new(series.shape().without(self.axis), ElementType::F32)
            .with_meta(series.meta().clone());
        let mut main = map.clone();
        main.meta_mut().quantity = self.quantity;
        Ok(main
            .with_part(AMPLITUDE, map.clone())
            .with_part(RESIDUAL, map)
            .into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Routine> {
        let (series, map) = (ports.input(0), ports.output(0));
        let (shape, element, count) = (
            cx.shape(series)?,
            cx.desc(series)?.element(),
            self.values.len(),
        );
        let source = Source::new("model.cl", self.source.clone())
            .and("search.cl", include_str!("../../kernels/fit/search.cl"))
            .element("INPUT", element)
            .define("COUNT", count)
            .define("GRID", self.grid)
            .define("IS_WAVE", u8::from(self.is_wave))
            .define(
                "IS_COMPLEX",
                u8::from(self.takes_phase && element.is_complex()),
            )
            .define("HAS_OFFSET", u8::from(self.has_offset));
        let program = cx.build(&source)?;

        let mut order = Vec::from_iter(0..count as i32);
        order.sort_by(|&one, &other| {
            self.values[one as usize].total_cmp(&self.values[other as usize])
        });
        let rising = Vec::from_iter(
            order
                .iter()
                .map(|&index| self.values[index as usize] as f32),
        );
        let line = Shape::line(Axis::Sample, count);
        let (order, x) = (
            cx.add(Data::from_slice(line.clone(), &order)?),
            cx.add(Data::from_slice(line.clone(), &rising)?),
        );
        let curve = if self.is_wave {
            ElementType::Complex64
        } else {
            ElementType::F32
        };
        let table = cx.alloc(&Desc::new(line.with(Axis::Shot, self.grid), curve))?;
        let (bounds, voxels) = (self.bounds.map(|bound| bound as f32), shape.count() / count);

        // Small groups keep the private arrays of many measurements within a CPU's stack.
        let range = |items: usize| {
            if count > 64 {
                Range::new([items]).local([8]).padded()
            } else {
                line_of(cx, items)
            }
        };
        let (places, all) = (range(self.grid), range(voxels));
        let tabulate = program
            .call("tabulate")
            .over(places)
            .reads("x", x)
            .value("bounds", bounds)
            .writes("table", table)
            .bind(cx)?;
        let search = program
            .call("search")
            .over(all)
            .reads("data", series)
            .reads("order", order)
            .reads("x", x)
            .reads("table", table)
            .value("bounds", bounds)
            .value("unit", self.unit as f32)
            .value("stride", shape.stride(self.axis))
            .value("voxels", voxels)
            .writes("map", map)
            .writes("amplitude", cx.part(map, AMPLITUDE)?)
            .writes("residual", cx.part(map, RESIDUAL)?)
            .bind(cx)?;
        Ok(Routine::from(tabulate).into_setup().then(search))
    }

    fn launch(&self, cx: &mut Context, search: &mut Routine) -> Result<()> {
        search.launch(cx)
    }
}

impl Recipe for Search {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        inputs
            .iter()
            .take(1)
            .flat_map(|series| series.shape().axes())
            .filter(|&axis| axis != self.axis)
            .collect()
    }

    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        let table = (self.grid + 1) * self.values.len() * size_of::<Complex32>();
        let own = |series: &Desc| {
            Footprint::of(series).total
                + (3 * series.shape().without(self.axis).count() * size_of::<f32>()) as u64
        };
        inputs.iter().map(own).sum::<u64>() + table as u64
    }
}
