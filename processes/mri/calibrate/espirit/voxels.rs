//! The models of all slices on the device, and their eigenvectors on any grid.

use std::f64::consts::TAU;
use std::ops;

use clarmor::ndarray::{Array1, Array3, s};
use clarmor::prelude::*;
use clarmor::{Program, Progress, Schedule};

use super::MOST_SETS;
use super::model::{KERNEL_WIDTH, MOST_COILS, Model, entries, taps};

/// Planes are worked off in batches whose half-summed matrices take about this much memory.
const BATCH_BYTES: usize = 16 << 20;

/// The nodes along an axis, in 2-D and in 3-D: ten for each period of G's highest frequency.
const NODES: [usize; 2] = [48, 40];

/// Maps are interpolated if they have this many times the rows of the nodes.
const LEAST_SAVING: usize = 3;

/// The kernel's `wanted` for nodes. Those for maps are the values of [`Norm`].
const WANTS_NODES: usize = 2;

/// Which eigenvector to look for in one slice, and where to keep it.
pub(super) struct Search {
    /// A vector over the coils. The iteration starts from it, and the maps' phase is zero against it.
    pub reference: Array1<Complex32>,
    /// The map is zero where its eigenvalue is not above this.
    pub crop: f32,
}

/// The norm that maps get where they are kept.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Norm {
    One,
    Eigenvalue,
}

pub(super) fn build(cx: &mut Context, coils: usize) -> Result<Program> {
    // A GPU sets the private arrays aside for every thread that it can run; a CPU gains from having one program.
    let most_coils = match cx.limits().schedule {
        Schedule::Cpu => MOST_COILS,
        _ => coils.next_multiple_of(8).min(MOST_COILS),
    };
    let source = Source::new(
        "espirit.cl",
        include_str!("../../../../kernels/mri/espirit.cl"),
    );
    let source = source
        .define("MOST_COILS", most_coils)
        .define("MOST_SETS", MOST_SETS);
    cx.build(&source.define("MOST_TAPS", 2 * KERNEL_WIDTH - 1))
}

/// What maps are made from.
pub(super) struct Eigenproblem<'a> {
    pub program: &'a Program,
    pub models: &'a [Option<Model>],
    /// The shape of the data that the models were fitted for.
    pub kspace: &'a Shape,
    /// They run over slices, then sets.
    pub searches: &'a [Search],
    pub norm: Norm,
}

impl Eigenproblem<'_> {
    /// The maps of all slices on the grid of `desc`, in some of its `columns` along the fastest axis of space. If they
    /// would crowd the device, they gather on the host: some slices at a time, or else some columns.
    pub(super) fn maps(
        &self,
        cx: &mut Context,
        desc: &Desc,
        columns: ops::Range<usize>,
    ) -> Result<DataHandle> {
        let (grid, across) = (desc.shape(), axes(self.kspace)[0]);
        let mut desc = desc.clone();
        if columns.len() < grid.size(across) {
            desc = desc.with_shape(grid.with(across, columns.len()));
        }
        let maps = cx.alloc(&desc)?;
        let (slices, sets) = (self.models.len(), grid.size(Axis::MapSet));
        let polynomial = taps(self.kspace.space()).iter().product::<usize>()
            * entries(self.kspace.size(Axis::Coil).min(MOST_COILS));
        let each = desc.bytes() / slices + polynomial * size_of::<Complex32>();
        if each > room(cx) {
            cx.offload()?;
        }
        let whole = cx.view(maps)?;
        let together = (room(cx) / each).clamp(1, slices);
        let width = (room(cx) / (desc.bytes() / slices / columns.len())).clamp(1, columns.len());
        for first in (0..slices).step_by(together) {
            let end = slices.min(first + together);
            for start in (0..columns.len()).step_by(width) {
                let window = whole
                    .slice(Axis::Slice, first..end)?
                    .slice(across, start..columns.len().min(start + width))?;
                let solve = |cx: &mut Context| {
                    let voxels =
                        Voxels::new(cx, self.program, &self.models[first..end], self.kspace)?;
                    let columns = Columns {
                        start: columns.start + start,
                        of: grid.size(across),
                    };
                    let searches = &self.searches[first * sets..end * sets];
                    if window == whole {
                        return voxels.solve(cx, maps, columns, searches, self.norm);
                    }
                    let piece = cx.alloc(&Desc::new(window.shape().clone(), desc.element()))?;
                    voxels.solve(cx, piece, columns, searches, self.norm)?;
                    cx.copy_to_host(&cx.view(piece)?, &window)
                };
                drop(cx.scoped(solve)?);
            }
        }
        Ok(maps)
    }
}

/// Where an array of maps starts among the columns that span the field of view.
#[derive(Clone, Copy)]
struct Columns {
    start: usize,
    of: usize,
}

/// The spatial axes with those of size 1 last, so that rows are long in whichever plane the image lies.
pub(super) fn axes(kspace: &Shape) -> [Axis; 3] {
    let mut axes = Axis::SPACE;
    axes.sort_by_key(|&axis| kspace.size(axis) == 1);
    axes
}

/// The rows and planes between which the maps of so many are interpolated, if that saves enough.
fn node_grid([rows, planes]: [usize; 2]) -> Option<[usize; 2]> {
    let most = NODES[usize::from(planes > 1)];
    let nodes = [rows.min(most), planes.min(most)];
    (rows * planes >= LEAST_SAVING * nodes[0] * nodes[1]).then_some(nodes)
}

/// One launch's share of [`Voxels::solve`].
struct Sweep {
    /// The columns, rows and planes of `target`.
    size: [usize; 3],
    columns: Columns,
    target: DataHandle,
    /// As the kernel's parameter of that name.
    wanted: usize,
    /// What to interpolate from, and its rows and planes.
    nodes: Option<(DataHandle, [usize; 2])>,
    sets: usize,
    coils: usize,
    starts: DataHandle,
    crops: DataHandle,
}

/// The bytes that one array may take, so that there is room for a few more.
fn room(cx: &mut Context) -> usize {
    (cx.free_memory() / 3).min(cx.limits().largest_buffer) as usize
}

struct Voxels<'a> {
    program: &'a Program,
    models: &'a [Option<Model>],
    axes: [Axis; 3],
    taps: [usize; 3],
    /// The most that any slice has. The others are padded with zeros, which changes nothing.
    virtual_coils: usize,
    coefficients: DataHandle,
    expansions: DataHandle,
}

impl<'a> Voxels<'a> {
    /// `kspace` is the shape of the data that the models were fitted for.
    fn new(
        cx: &mut Context,
        program: &'a Program,
        models: &'a [Option<Model>],
        kspace: &Shape,
    ) -> Result<Self> {
        let axes = axes(kspace);
        let taps = taps(axes.map(|axis| kspace.size(axis)));
        let virtual_coils = models
            .iter()
            .flatten()
            .map(|model| model.virtual_coils.nrows())
            .max()
            .unwrap_or(1);
        let mut coefficients =
            Array3::zeros((models.len(), taps.iter().product(), entries(virtual_coils)));
        let mut expansions = Array3::zeros((models.len(), kspace.size(Axis::Coil), virtual_coils));
        for (slice, model) in models.iter().enumerate() {
            let Some(Model {
                coefficients: own,
                virtual_coils,
                ..
            }) = model
            else {
                continue;
            };
            coefficients
                .slice_mut(s![slice, .., ..own.ncols()])
                .assign(own);
            expansions
                .slice_mut(s![slice, .., ..virtual_coils.nrows()])
                .assign(&virtual_coils.t());
        }
        let (coefficients, expansions) = (table(cx, coefficients)?, table(cx, expansions)?);
        Ok(Self {
            program,
            models,
            axes,
            taps,
            virtual_coils,
            coefficients,
            expansions,
        })
    }

    /// Fills `maps`, whose grid may be coarser than the image's. `searches` runs over slices, then sets.
    fn solve(
        &self,
        cx: &mut Context,
        maps: DataHandle,
        columns: Columns,
        searches: &[Search],
        norm: Norm,
    ) -> Result<()> {
        let shape = cx.shape(maps)?;
        let size @ [width, rows, planes] = self.axes.map(|axis| shape.size(axis));
        let sets = shape.size(Axis::MapSet);
        let mut sweep = Sweep {
            size,
            columns,
            target: maps,
            wanted: norm as usize,
            nodes: None,
            sets,
            coils: shape.size(Axis::Coil),
            starts: table(cx, self.starts(searches, sets))?,
            crops: table(cx, searches.iter().map(|search| search.crop))?,
        };
        if let Some(grid @ [node_rows, node_planes]) = node_grid([rows, planes]) {
            let row =
                2 * (self.virtual_coils + 1) * width.next_multiple_of(cx.limits().vector_width);
            let floats = Shape::line(Axis::X, searches.len() * node_rows * node_planes * row);
            let nodes = cx.alloc(&Desc::new(floats, ElementType::F32))?;
            let size = [width, node_rows, node_planes];
            self.sweep(
                cx,
                &Sweep {
                    size,
                    target: nodes,
                    wanted: WANTS_NODES,
                    ..sweep
                },
            )?;
            sweep.nodes = Some((nodes, grid));
        }
        self.sweep(cx, &sweep)
    }

    fn sweep(&self, cx: &mut Context, sweep: &Sweep) -> Result<()> {
        let size @ [columns, rows, planes] = sweep.size;
        let lanes = cx.limits().vector_width;
        let pitch = size.map(|size| size.next_multiple_of(lanes));
        let spans = [
            (sweep.columns.of, sweep.columns.start),
            (rows, 0),
            (planes, 0),
        ];
        let waves = (0..3).map(|axis| {
            table(
                cx,
                waves(self.taps[axis], spans[axis].0, spans[axis].1, pitch[axis]),
            )
        });
        let waves = waves.collect::<Result<Vec<_>>>()?;

        // The number of entries in a polynomial that is left to sum over x, and over x and y.
        let row_length = self.taps[0] * entries(self.virtual_coils);
        let plane_length = self.taps[1] * row_length;
        // Between nodes few voxels need G, and those sum it over y themselves.
        let (row_taps, summed_rows) = match sweep.nodes {
            Some(_) => (self.taps[1], 0),
            None => (0, rows),
        };
        let all_planes = planes * self.models.len();
        let plane_bytes = plane_length.max(summed_rows * row_length) * size_of::<Complex32>();
        let batch = (BATCH_BYTES.min(room(cx)) / plane_bytes)
            .clamp(1, all_planes.min(MOST_ROWS.div_ceil(rows)));
        let mut scratch = |count| {
            cx.alloc(&Desc::new(
                Shape::line(Axis::X, count),
                ElementType::Complex64,
            ))
        };
        let plane_sums = scratch(batch * plane_length)?;
        let row_sums = match summed_rows {
            0 => plane_sums,
            _ => scratch(batch * rows * row_length)?,
        };
        let (nodes, node_grid) = sweep.nodes.unwrap_or((waves[0], [1, 1]));

        for first in (0..all_planes).step_by(batch) {
            let count = batch.min(all_planes - first);
            let sums = [
                (2, self.coefficients, plane_sums, plane_length, first, count),
                (1, plane_sums, row_sums, row_length, 0, count * summed_rows),
            ];
            for (axis, from, to, length, first, lines) in
                sums.into_iter().filter(|&(.., lines)| lines > 0)
            {
                let quads = length / 4;
                let mut kernel = self
                    .program
                    .call("evaluate")
                    .over(row_range(cx, quads, lines, 32))
                    .reads("coefficients", from)
                    .reads("waves", waves[axis])
                    .writes("sums", to)
                    .value("taps", self.taps[axis])
                    .value("points", size[axis])
                    .value("pitch", pitch[axis])
                    .value("quads", quads)
                    .value("first", first)
                    .bind(cx)?;
                cx.launch(&mut kernel)?;
            }
            let result = match first {
                0 => Arg::write(sweep.target),
                _ => Arg::read_write(sweep.target),
            };
            let mut kernel = self
                .program
                .call("eigenvectors")
                .over(row_range(cx, pitch[0] / lanes, count * rows, 1))
                .reads("sums", row_sums)
                .reads("waves", waves[0])
                .reads("row_waves", waves[1])
                .reads("starts", sweep.starts)
                .reads("crops", sweep.crops)
                .reads("expansions", self.expansions)
                .reads("nodes", nodes)
                .with("result", result)
                .value("columns", columns)
                .value("pitch", pitch[0])
                .value("taps", self.taps[0])
                .value("row_pitch", pitch[1])
                .value("row_taps", row_taps)
                .value("first", first * rows)
                .value("grid", [rows, planes])
                .value("node_grid", node_grid)
                .value("virtual_coils", self.virtual_coils)
                .value("coils", sweep.coils)
                .value("sets", sweep.sets)
                .value("wanted", sweep.wanted)
                .bind(cx)?;
            cx.launch(&mut kernel)?;
            if sweep.wanted == Norm::One as usize && batch < all_planes {
                cx.report(&Progress::new("coil maps", first + count, all_planes))?;
            }
        }
        Ok(())
    }

    /// The references in virtual coils.
    fn starts(&self, searches: &[Search], sets: usize) -> Array3<Complex32> {
        Array3::from_shape_fn(
            (self.models.len(), sets, self.virtual_coils),
            |(slice, set, coil)| {
                let own = self.models[slice]
                    .as_ref()
                    .and_then(|model| model.virtual_coils.rows().into_iter().nth(coil));
                let reference = &searches[slice * sets + set].reference;
                own.map_or(Complex32::ZERO, |own| {
                    own.iter()
                        .zip(reference)
                        .map(|(own, value)| own.conj() * value)
                        .sum()
                })
            },
        )
    }
}

/// Some GPUs take no more than 65,535 work-groups along the second dimension.
const MOST_ROWS: usize = 1 << 15;

/// `items` in each of `rows`, with no extra rows. On a CPU, `cpu_group` items make a work-group.
fn row_range(cx: &Context, items: usize, rows: usize, cpu_group: usize) -> Range {
    let group = if cx.limits().schedule == Schedule::Cpu {
        cpu_group
    } else {
        64
    };
    Range::new([items, rows])
        .local([group.min(cx.limits().group_size), 1])
        .padded()
}

/// (tap, point): what each tap is multiplied by at the `size` points of an axis, from `start` on.
fn waves(taps: usize, size: usize, start: usize, pitch: usize) -> impl Iterator<Item = f32> {
    (0..taps * pitch).map(move |index| {
        let frequency = (index / pitch) as f64 - (taps / 2) as f64;
        let angle = TAU * frequency.abs() * ((start + index % pitch) as f64 - (size / 2) as f64)
            / size as f64;
        (if frequency < 0.0 {
            angle.sin()
        } else {
            angle.cos()
        }) as f32
    })
}

fn table<T: clarmor::Element>(
    cx: &mut Context,
    values: impl IntoIterator<Item = T>,
) -> Result<DataHandle> {
    let values: Vec<T> = values.into_iter().collect();
    Ok(cx.add(Data::from_slice(
        Shape::line(Axis::X, values.len()),
        &values,
    )?))
}
