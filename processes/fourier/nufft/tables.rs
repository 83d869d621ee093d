//! Samples sorted by grid cell: the host's side of `kernels/fourier/nufft_tables.cl`.

use std::array::from_fn;

use clarmor::Call;
use clarmor::Schedule;
use clarmor::prelude::*;
use rayon::prelude::*;

use super::launches::{padded, release};
use super::radix_sort::Lists;
use super::sampling::Sampling;
use crate::processes::Routine;

/// The tables of all frames, and what they are made from. `kernels/fourier/nufft.h` says how they are read.
pub(super) struct Tables {
    pub(super) places: DataHandle,
    pub(super) starts: DataHandle,
    pub(super) ranks: DataHandle,
    pub(super) gains: DataHandle,
    sampling: Sampling,
    grid: Vec<usize>,
    width: usize,
}

fn lists(sampling: &Sampling, cells: usize) -> Lists {
    Lists {
        lists: sampling.frames.count(),
        count: sampling.points.count(),
        keys: cells,
    }
}

impl Tables {
    pub(super) fn alloc(
        cx: &mut Context,
        sampling: &Sampling,
        grid: &[usize],
        width: usize,
    ) -> Result<Self> {
        let frames @ Lists {
            lists,
            count,
            keys: cells,
        } = lists(sampling, grid.iter().product());
        Ok(Self {
            places: frames.table(cx, 4 * count)?,
            starts: frames.table(cx, cells + 1)?,
            ranks: frames.table(cx, count)?,
            gains: cx.alloc(&Desc::new(
                Shape::line(Axis::Sample, lists * count),
                ElementType::F32,
            ))?,
            sampling: sampling.clone(),
            grid: grid.to_vec(),
            width,
        })
    }

    /// The bytes of the tables, and those that it takes besides to fill them.
    pub(super) fn bytes(sampling: &Sampling, cells: usize) -> [usize; 2] {
        let frames = lists(sampling, cells);
        [
            frames.lists * (6 * frames.count + cells + 1),
            frames.words(),
        ]
        .map(|words| words * size_of::<u32>())
    }

    pub(super) fn handles(&self) -> [DataHandle; 4] {
        [self.places, self.starts, self.ranks, self.gains]
    }

    /// The work that fills the tables.
    pub(super) fn fill(
        &self,
        cx: &mut Context,
        trajectory: DataHandle,
        weights: Option<DataHandle>,
    ) -> Result<Routine> {
        let source = Source::new(
            "nufft_tables.cl",
            include_str!("../../../kernels/fourier/nufft_tables.cl"),
        );
        let (program, frames) = (
            cx.build(&source)?,
            lists(&self.sampling, self.grid.iter().product()),
        );
        let kernel = |cx: &Context, name, items| {
            program
                .call(name)
                .over(padded(cx, &[items], frames.lists))
                .value("count", frames.count)
        };
        let entries = frames.alloc(cx)?;
        let enter = self
            .placing(cx, kernel(cx, "enter_samples", frames.count), trajectory)?
            .writes("entries", entries)
            .bind(cx)?;
        let (sort, sorted) = frames.sort(cx, entries)?;
        let place = self
            .placing(cx, kernel(cx, "place_samples", frames.count), trajectory)?
            .reads("sorted", sorted)
            .writes("places", self.places)
            .writes("ranks", self.ranks)
            .bind(cx)?;

        let run = if cx.limits().schedule == Schedule::Cpu {
            256
        } else {
            1
        };
        let find_starts = kernel(cx, "find_starts", frames.keys / run + 1)
            .reads("sorted", sorted)
            .writes("starts", self.starts)
            .value("cells", frames.keys)
            .value("run", run)
            .bind(cx)?;
        // Without weights, the trajectory stands in for them, and is not read.
        let layout = match weights {
            Some(weights) => cx
                .view(weights)?
                .layout_over(&self.sampling.single().kspace())?,
            None => cx.view(trajectory)?.layout()?,
        };
        let find_gains = kernel(cx, "find_gains", frames.count)
            .reads_through("weights", weights.unwrap_or(trajectory), layout)
            .value("is_weighted", weights.is_some())
            .writes("gains", self.gains);
        Ok(Routine::from_fn(move |cx| check(cx, trajectory, weights))
            .then(enter)
            .then(sort)
            .then(place)
            .then(find_starts)
            .then(release(cx, &[sorted])?)
            .then(find_gains.bind(cx)?))
    }

    /// Adds the parameters `PLACING` to a `call`.
    fn placing(&self, cx: &Context, call: Call, trajectory: DataHandle) -> Result<Call> {
        let rank = self.grid.len();
        let samples = self.sampling.single().kspace();
        let layout = cx
            .view(trajectory)?
            .layout_over(&samples.with(Axis::Component, rank))?;
        let each = |sizes: &[usize]| -> [usize; 4] {
            from_fn(|axis| sizes.get(axis).copied().unwrap_or(1))
        };
        let (cells, voxels) = (each(&self.grid), each(&self.sampling.matrix));
        let ratios: [f64; 4] = from_fn(|axis| cells[axis] as f64 / voxels[axis] as f64);
        // What single precision loses of each ratio.
        let rest = ratios.map(|ratio| ratio - f64::from(ratio as f32));
        Ok(call
            .reads_through("trajectory", trajectory, layout)
            .value("rank", rank)
            .value("width", self.width)
            .value("cells", cells)
            .value("voxels", voxels)
            .value("ratio", ratios)
            .value("rest", rest))
    }
}

/// The kernels' indices are only in range for finite coordinates.
fn check(cx: &mut Context, trajectory: DataHandle, weights: Option<DataHandle>) -> Result<()> {
    if let Some(value) = first_outside(cx, trajectory, f32::MIN)? {
        return Err(Error::data(format!(
            "the trajectory holds {value}; repair or remove that sample"
        )));
    }
    match weights
        .map(|weights| first_outside(cx, weights, 0.0))
        .transpose()?
        .flatten()
    {
        Some(weight) => Err(Error::data(format!(
            "density weights must be zero or positive, but one is {weight}"
        ))),
        None => Ok(()),
    }
}

/// The first value that is below `least`, or not finite.
fn first_outside(cx: &mut Context, data: DataHandle, least: f32) -> Result<Option<f32>> {
    let values = cx.read::<f32>(data)?.to_slice().expect("data is dense");
    let is_inside = |value: f32| (value >= least) & (value <= f32::MAX);
    let is_clean = |span: &[f32]| span.iter().fold(true, |all, &value| all & is_inside(value));
    let span = values
        .par_chunks(1 << 18)
        .find_first(|span| !is_clean(span));
    Ok(span.and_then(|span| span.iter().copied().find(|&value| !is_inside(value))))
}
