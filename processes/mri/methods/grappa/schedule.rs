//! The work of filling k-space, as the tables of `grappa.cl`.

use std::collections::BTreeMap;

use clarmor::Program;
use clarmor::prelude::*;

use super::stencil::{Room, Stencil, minus, plus};
use crate::processes::mri::TABLE_BYTES;
use crate::processes::mri::pattern::{Lattice, Offset, Pattern, signed};

/// The (target, coil) pairs that a work item computes; `OUTPUTS` in the kernel.
pub(super) const OUTPUTS: usize = 8;

/// The most anchors in a cell: on a GPU, they are the items that run in step.
const CELL: usize = 32;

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

/// As in the kernel: the first anchor, the number of anchors, the fit, and a bit for each wanted target.
pub(super) type Cell = [i32; 4];

/// What one launch fills.
#[derive(Clone, Copy)]
pub(super) struct Work<'a> {
    /// `Picture` in the kernel, for each picture of the k-space.
    pub pictures: &'a [[i32; 2]],
    pub cells: &'a [Cell],
    /// Those of every fit in turn, for each slice or for all alike.
    pub weights: &'a [Vec<Complex32>],
}

impl Work<'_> {
    /// The device memory of its tables.
    pub(super) fn bytes(self) -> u64 {
        let weights: usize = self
            .weights
            .iter()
            .map(|own| size_of_val(own.as_slice()))
            .sum();
        (size_of_val(self.pictures) + size_of_val(self.cells) + weights + TABLE_BYTES) as u64
    }
}

pub(super) struct Schedule {
    pub stencils: Vec<Stencil>,
    pub fits: Vec<Fit>,
    room: Room,
    pub cells: Vec<Cell>,
    /// `Picture` in the kernel, for each picture of the mask.
    pub pictures: Vec<[i32; 2]>,
}

/// The place of `item` in `list`, to which it is added if it is new.
fn intern<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter()
        .position(|known| *known == item)
        .unwrap_or_else(|| {
            list.push(item);
            list.len() - 1
        })
}

impl Schedule {
    /// There is none if the calibration region is too small.
    pub(super) fn new(pictures: &[Gaps], room: Room) -> Option<Self> {
        let mut schedule = Self {
            stencils: Vec::new(),
            fits: Vec::new(),
            room,
            cells: Vec::new(),
            pictures: Vec::new(),
        };
        for (index, gaps) in pictures.iter().enumerate() {
            let entry = match pictures[..index].iter().position(|earlier| earlier == gaps) {
                Some(earlier) => schedule.pictures[earlier],
                None => schedule.add(gaps)?,
            };
            schedule.pictures.push(entry);
        }
        Some(schedule)
    }

    fn add(
        &mut self,
        Gaps {
            pattern,
            lattice,
            class,
            closed,
        }: &Gaps,
    ) -> Option<[i32; 2]> {
        let (mut section, mut run) = (pattern.acquired, 1);
        if let Some(axis) = self.room.run {
            (run, section.size[axis]) = (section.size[axis], section.size[axis].min(1));
        }
        let is_missing = |&point: &Offset| closed.is_sampled(point) && !pattern.is_sampled(point);
        let missing: Vec<Offset> = section.points().map(signed).filter(is_missing).collect();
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
            let (number, room) = (intern(&mut self.stencils, stencil.clone()), self.room);
            let [start, interior, end] = stretches(run, stencil.reach(room));
            for ((_, anchor), wanted) in wanted {
                let at = |position: usize| plus(anchor, room.along_run(position as isize));
                for stretch in [&start, &interior, &end]
                    .into_iter()
                    .filter(|stretch| !stretch.is_empty())
                {
                    let ends = [at(stretch.start), at(stretch.end - 1)];
                    let is_measured = |&source: &usize| {
                        ends.iter()
                            .all(|&end| pattern.is_sampled(plus(end, stencil.sources[source])))
                    };
                    let sources = (0..stencil.sources.len()).filter(is_measured).collect();
                    let fit = intern(
                        &mut self.fits,
                        Fit {
                            stencil: number,
                            sources,
                        },
                    ) as i32;
                    for position in stretch.clone().step_by(CELL) {
                        let anchors = CELL.min(stretch.end - position) as i32;
                        self.cells
                            .push([self.index(at(position)), anchors, fit, wanted]);
                    }
                }
            }
        }
        Some([first as i32, (self.cells.len() - first) as i32])
    }

    /// The distance in samples that a step covers.
    fn index(&self, [x, y, z]: Offset) -> i32 {
        let [columns, rows, _] = signed(self.room.grid);
        ((z * rows + y) * columns + x) as i32
    }

    /// The distance between the anchors of a cell.
    fn run_stride(&self) -> i32 {
        self.index(self.room.along_run(1))
    }

    /// The samples of a coil, from the first to the last that a cell reads or writes.
    pub(super) fn reach(&self, [first, anchors, fit, wanted]: Cell) -> std::ops::Range<usize> {
        let fit = &self.fits[fit as usize];
        let Stencil { sources, targets } = &self.stencils[fit.stencil];
        let written = targets
            .iter()
            .enumerate()
            .filter(|(bit, _)| wanted >> bit & 1 == 1)
            .map(|(_, step)| step);
        let steps = fit
            .sources
            .iter()
            .map(|&source| &sources[source])
            .chain(written)
            .map(|&step| self.index(step));
        let (least, most) = steps.fold((i32::MAX, i32::MIN), |(least, most), step| {
            (least.min(step), most.max(step))
        });
        (first + least) as usize..(first + (anchors - 1) * self.run_stride() + most + 1) as usize
    }

    /// One launch on an array of (picture, coil, sample).
    pub(super) fn fill(
        &self,
        cx: &mut Context,
        program: &Program,
        kspace: DataHandle,
        work: Work,
    ) -> Result<()> {
        let (
            Work {
                pictures,
                cells,
                weights,
            },
            Room { run, coils, .. },
        ) = (work, self.room);
        let count = pictures.len();
        let (mut fits, mut offsets, mut first_weight, mut groups) = (Vec::new(), Vec::new(), 0, 1);
        for fit in &self.fits {
            let Stencil { sources, targets } = &self.stencils[fit.stencil];
            let count = fit.sources.len();
            fits.push(
                [offsets.len(), count, targets.len(), first_weight].map(|value| value as i32),
            );
            let steps = fit
                .sources
                .iter()
                .map(|&source| &sources[source])
                .chain(targets);
            offsets.extend(steps.map(|&step| self.index(step)));
            let own = (targets.len() * coils).div_ceil(OUTPUTS);
            (first_weight, groups) = (first_weight + own * count * coils, groups.max(own));
        }

        let most_cells = pictures
            .iter()
            .map(|picture| picture[1] as usize)
            .max()
            .unwrap_or(0);
        let items_per_cell = run.map_or(1, |_| CELL / points_per_item(cx));
        let range = Range::new([count * most_cells * groups * items_per_cell]).padded();
        let mut fill = program.call("fill").over(range).updates("kspace", kspace);
        for (name, table) in [
            ("picture_table", pictures.as_flattened()),
            ("cell_table", cells.as_flattened()),
            ("fit_table", fits.as_flattened()),
            ("offsets", &offsets),
        ] {
            fill = fill.reads(name, cx.add(Data::from_array([Axis::X], table)?));
        }
        let all_weights =
            Data::from_array([Axis::X], bytemuck::cast_slice::<_, f32>(&weights.concat()))?;
        let weights_per_slice = if weights.len() > 1 { first_weight } else { 0 };
        let mut kernel = fill
            .reads("weights", cx.add(all_weights))
            .value("weights_per_slice", weights_per_slice)
            .value("pictures", count)
            .value("frames", count / weights.len())
            .value("most_cells", most_cells)
            .value("groups", groups)
            .value("items_per_cell", items_per_cell)
            .value("run_stride", self.run_stride())
            .value("coils", coils)
            .value("samples", cx.shape(kspace)?.count() / (count * coils))
            .bind(cx)?;
        cx.launch(&mut kernel).map(drop)
    }
}

/// The start, the interior and the end of a run. Near its ends a stencil has sources on one side only; taking
/// the others as zero would upset the balance of the weights, and give errors far above the signal.
fn stretches(length: usize, reach: usize) -> [std::ops::Range<usize>; 3] {
    let margin = reach.min(length / 2);
    [0..margin, margin..length - margin, length - margin..length]
}

/// The anchors that share each load of weights: as many as a CPU's vector registers hold.
pub(super) fn points_per_item(cx: &Context) -> usize {
    (cx.limits().vector_width / 4).max(1)
}
