//! The work of filling k-space, as the tables of `grappa.cl`.

use std::collections::BTreeMap;

use clarmor::prelude::*;

use super::stencil::{Room, Stencil, minus, plus};
use crate::processes::mri::kspace::{Block, frame_axes};
use crate::processes::mri::pattern::{Lattice, Offset, Pattern, picture_axes, picture_in, signed};

/// The (target, coil) pairs that a work item computes; `OUTPUTS` in the kernel.
pub(super) const OUTPUTS: usize = 8;

/// The sampling of one picture, and what is to become of it.
#[derive(PartialEq)]
pub(super) struct Gaps {
    pub pattern: Pattern,
    pub lattice: Lattice,
    /// The class of the lattice that is sampled.
    pub class: usize,
    pub closed: Pattern,
}

/// One set of weights: for a stencil, from those of its sources that were measured.
/// At the edge of the acquired region that is not all of them.
#[derive(PartialEq)]
pub(super) struct Fit {
    pub stencil: usize,
    pub sources: Vec<usize>,
}

pub(super) struct Schedule {
    pub stencils: Vec<Stencil>,
    pub fits: Vec<Fit>,
    room: Room,
    /// `Cell` in the kernel.
    cells: Vec<[i32; 3]>,
    /// `Picture` in the kernel, for each picture of the mask.
    pictures: Vec<[i32; 4]>,
}

/// The place of `item` in `list`, to which it is added if it is new.
fn intern<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

impl Schedule {
    /// There is none if the calibration region is too small.
    pub(super) fn new(pictures: &[Gaps], room: Room) -> Option<Self> {
        let mut schedule =
            Self { stencils: Vec::new(), fits: Vec::new(), room, cells: Vec::new(), pictures: Vec::new() };
        for (index, gaps) in pictures.iter().enumerate() {
            let entry = match pictures[..index].iter().position(|earlier| earlier == gaps) {
                Some(earlier) => schedule.pictures[earlier],
                None => schedule.add(gaps)?,
            };
            schedule.pictures.push(entry);
        }
        Some(schedule)
    }

    fn add(&mut self, Gaps { pattern, lattice, class, closed }: &Gaps) -> Option<[i32; 4]> {
        let (mut section, mut run) = (pattern.acquired, 0..1);
        if let Some(axis) = self.room.run {
            run = section.start[axis]..section.start[axis] + section.size[axis];
            section.size[axis] = section.size[axis].min(1);
        }
        let is_missing = |&point: &Offset| closed.is_sampled(point) && !pattern.is_sampled(point);
        let missing: Vec<Offset> = Block::points(section).map(signed).filter(is_missing).collect();
        let first = self.cells.len();
        for stencil in Stencil::covering(*lattice, self.room)? {
            // Ordered as in memory.
            let mut wanted: BTreeMap<(i32, Offset), i32> = BTreeMap::new();
            for (bit, &target) in stencil.targets.iter().enumerate() {
                let anchors = missing.iter().map(|&point| minus(point, target));
                for anchor in anchors.filter(|&anchor| lattice.class(anchor) == *class) {
                    *wanted.entry((self.index(anchor), anchor)).or_default() |= 1 << bit;
                }
            }
            let number = intern(&mut self.stencils, stencil.clone());
            for ((index, anchor), wanted) in wanted {
                let is_measured =
                    |&source: &usize| pattern.is_sampled(plus(anchor, self.across(stencil.sources[source])));
                let sources = (0..stencil.sources.len()).filter(is_measured).collect();
                let fit = intern(&mut self.fits, Fit { stencil: number, sources });
                self.cells.push([index, fit as i32, wanted]);
            }
        }
        Some([first, self.cells.len() - first, run.start, run.end].map(|value| value as i32))
    }

    /// A step less its part along the run axis.
    fn across(&self, step: Offset) -> Offset {
        std::array::from_fn(|axis| if Some(axis) == self.room.run { 0 } else { step[axis] })
    }

    /// The distance in samples that a step covers across the run axis.
    fn index(&self, step: Offset) -> i32 {
        let ([x, y, z], [columns, rows, _]) = (self.across(step), signed(self.room.grid));
        ((z * rows + y) * columns + x) as i32
    }

    /// Fills `kspace` in place. `weights` hold those of every fit in turn, for each slice or for all alike.
    pub(super) fn launch(
        &self,
        cx: &mut Context,
        program: &clarmor::Program,
        kspace: DataHandle,
        mask: &Shape,
        weights: &[Vec<Complex32>],
    ) -> Result<()> {
        let (shape, Room { grid, run, coils, .. }) = (cx.shape(kspace)?, self.room);
        let count = picture_axes(&shape).count();
        let pictures =
            Vec::from_iter((0..count).map(|picture| self.pictures[picture_in(mask, &shape, picture)]));

        let (mut fits, mut offsets, mut first_weight, mut groups) = (Vec::new(), Vec::new(), 0, 1);
        for fit in &self.fits {
            let Stencil { sources, targets } = &self.stencils[fit.stencil];
            let (first, count) = (offsets.len(), fit.sources.len());
            fits.push([first, count, first + count, targets.len(), first_weight].map(|value| value as i32));
            let steps = fit.sources.iter().map(|&source| &sources[source]).chain(targets);
            offsets.extend(steps.map(|&step| [self.index(step), run.map_or(0, |axis| step[axis] as i32)]));
            let own = (targets.len() * coils).div_ceil(OUTPUTS);
            (first_weight, groups) = (first_weight + own * count * coils, groups.max(own));
        }

        let most_cells = pictures.iter().map(|picture| picture[1] as usize).max().unwrap_or(0);
        let items_per_run = run.map_or(1, |axis| grid[axis].div_ceil(points_per_item(cx)));
        let range = Range::new([count * most_cells * groups * items_per_run]).padded();
        let mut arguments = vec![Arg::read_write(kspace)];
        for table in
            [pictures.as_flattened(), self.cells.as_flattened(), fits.as_flattened(), offsets.as_flattened()]
        {
            arguments.push(Arg::read(cx.add(Data::from_array([Axis::X], table)?)));
        }
        let all = weights.concat();
        arguments.push(Arg::read(cx.add(Data::from_array([Axis::X], bytemuck::cast_slice::<_, f32>(&all))?)));
        arguments.push(Arg::value(if weights.len() > 1 { first_weight as u64 } else { 0 }));
        let counts = [count, frame_axes(&shape).count(), most_cells, groups, items_per_run];
        arguments.extend(counts.map(|count| Arg::value(count as u32)));
        let run_stride = run.map_or(0, |axis| shape.stride(Axis::SPACE[axis]));
        arguments.extend([run_stride, coils].map(|value| Arg::value(value as i32)));
        arguments.push(Arg::value(grid.iter().product::<usize>() as u64));
        let mut kernel = cx.bind(program, "fill", range, arguments)?;
        cx.launch(&mut kernel).map(drop)
    }
}

/// The positions that share each load of weights: as many as a CPU's vector registers hold.
pub(super) fn points_per_item(cx: &Context) -> usize {
    (cx.limits().vector_width / 4).max(1)
}
