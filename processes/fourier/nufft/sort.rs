//! Sorting samples by grid cell, on the host. `kernels/fourier/nufft.h` says how the tables are read.

use clarmor::prelude::*;
use rayon::prelude::*;

use super::sampling::{Sampling, offset};

/// Fewer samples than this are not worth another thread.
const GRAIN: usize = 1 << 13;

/// As `Place` in the kernels: the bits of three distances, and a cell.
type Place = [u32; 4];

/// The tables of all frames, and what they are made from.
#[derive(Clone)]
pub(super) struct Tables {
    pub(super) places: DataHandle,
    pub(super) starts: DataHandle,
    pub(super) ranks: DataHandle,
    pub(super) gains: DataHandle,
    sampling: Sampling,
    grid: Vec<usize>,
    width: usize,
}

impl Tables {
    pub(super) fn alloc(cx: &mut Context, sampling: &Sampling, grid: &[usize], width: usize) -> Result<Self> {
        let (count, cells) = (sampling.points.count(), grid.iter().product::<usize>());
        let mut table = |length: usize, element| {
            cx.alloc(&Desc::new(Shape::line(Axis::Sample, sampling.frames.count() * length), element))
        };
        Ok(Self {
            places: table(4 * count, ElementType::U32)?,
            starts: table(cells + 1, ElementType::U32)?,
            ranks: table(count, ElementType::U32)?,
            gains: table(count, ElementType::F32)?,
            sampling: sampling.clone(),
            grid: grid.to_vec(),
            width,
        })
    }

    pub(super) fn bytes(sampling: &Sampling, cells: usize) -> usize {
        sampling.frames.count() * (6 * sampling.points.count() + cells + 1) * size_of::<u32>()
    }

    pub(super) fn handles(&self) -> [DataHandle; 4] {
        [self.places, self.starts, self.ranks, self.gains]
    }

    pub(super) fn fill(
        &self,
        cx: &mut Context,
        trajectory: DataHandle,
        weights: Option<DataHandle>,
    ) -> Result<()> {
        let blank = |handle| Data::zeros(cx.shape(handle)?, cx.desc(handle)?.element());
        let (mut places, mut starts) = (blank(self.places)?, blank(self.starts)?);
        let (mut ranks, mut gains) = (blank(self.ranks)?, blank(self.gains)?);
        match weights {
            Some(weights) => self.find_gains(cx, weights, gains.values_mut()?)?,
            None => gains.values_mut()?.fill(1.0f32),
        }

        let shape = cx.shape(trajectory)?;
        let coordinates = cx.read::<f32>(trajectory)?.to_slice().expect("data is dense");
        if let Some(value) = coordinates.iter().find(|value| !value.is_finite()) {
            return Err(Error::data(format!("the trajectory holds {value}; repair or remove that sample")));
        }
        let (count, cells) = (self.sampling.points.count(), self.grid.iter().product::<usize>());
        let frames = (
            bytemuck::cast_slice_mut(places.values_mut::<u32>()?).par_chunks_mut(count),
            starts.values_mut()?.par_chunks_mut(cells + 1),
            ranks.values_mut()?.par_chunks_mut(count),
        );
        frames.into_par_iter().enumerate().for_each(|(frame, (places, starts, ranks))| {
            let own = &coordinates[offset(&self.sampling.frames, frame, &shape)..];
            let unsorted =
                (0..count).into_par_iter().with_min_len(GRAIN).map(|index| self.place(own, index, count));
            sort(&unsorted.collect::<Vec<_>>(), places, starts, ranks);
        });

        for (table, values) in self.handles().into_iter().zip([places, starts, ranks, gains]) {
            let values = cx.add(values);
            cx.assign_values(table, values)?;
            cx.delete(values)?;
        }
        Ok(())
    }

    /// In f64, since f32 would lose 1e-5 of a turn at the edge of a large grid.
    fn place(&self, coordinates: &[f32], index: usize, count: usize) -> Place {
        let (mut place, mut stride) = ([0; 4], 1);
        for (axis, (&cells, &voxels)) in self.grid.iter().zip(&self.sampling.matrix).enumerate() {
            let k = f64::from(coordinates[axis * count + index]);
            let mut position = k * (cells as f64 / voxels as f64) + (cells / 2) as f64;
            if !(0.0..cells as f64).contains(&position) {
                position = position.rem_euclid(cells as f64);
            }
            // A period is added, so that the cast rounds down.
            let first = (position + (cells + 1) as f64 - 0.5 * self.width as f64) as u32;
            place[axis] = ((f64::from(first) - cells as f64 - position) as f32).to_bits();
            place[3] += first % cells as u32 * stride;
            stride *= cells as u32;
        }
        place
    }

    fn find_gains(&self, cx: &mut Context, weights: DataHandle, gains: &mut [f32]) -> Result<()> {
        let shape = cx.shape(weights)?;
        let weights = cx.read::<f32>(weights)?.to_slice().expect("data is dense");
        if let Some(weight) = weights.iter().find(|weight| !(weight.is_finite() && **weight >= 0.0)) {
            return Err(Error::data(format!(
                "density weights must be zero or positive, but one is {weight}"
            )));
        }
        let Sampling { frames, points, .. } = &self.sampling;
        let (shots, step) = (points.size(Axis::Shot), shape.stride(Axis::Sample));
        for (line, gains) in gains.chunks_mut(points.size(Axis::Sample)).enumerate() {
            let start = offset(frames, line / shots, &shape) + line % shots * shape.stride(Axis::Shot);
            gains
                .iter_mut()
                .zip(0..)
                .for_each(|(gain, sample)| *gain = weights[start + sample * step].sqrt());
        }
        Ok(())
    }
}

/// A counting sort. It is stable, so sums run in the same order every time. `starts` comes as zeros.
fn sort(unsorted: &[Place], places: &mut [Place], starts: &mut [u32], ranks: &mut [u32]) {
    for (rank, &[.., cell]) in ranks.iter_mut().zip(unsorted) {
        *rank = starts[cell as usize];
        starts[cell as usize] += 1;
    }
    starts.iter_mut().fold(0, |before, start| before + std::mem::replace(start, before));
    for (rank, place) in ranks.iter_mut().zip(unsorted) {
        *rank += starts[place[3] as usize];
        places[*rank as usize] = *place;
    }
}
