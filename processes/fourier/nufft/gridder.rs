//! The kernels between samples and an oversampled grid: the host's side of `kernels/fourier/nufft.h`.

use clarmor::Call;
use clarmor::prelude::*;
use clarmor::{Program, Schedule};

use super::crowds::{Crowds, TEAM};
use super::launches::padded;
use super::sampling::{Sampling, offset};
use super::tables::Tables;
use super::window::Window;
use crate::processes::Routine;

pub(super) struct Gridder {
    /// The grids of all images.
    pub(super) grid: DataHandle,
    /// The samples of all images, sorted and packed.
    pub(super) packs: DataHandle,
    sampling: Sampling,
    size: [usize; 3],
    /// The cells of a work item, in the CPU schedule.
    tile: Option<[usize; 3]>,
    /// In the GPU schedule.
    crowds: Option<Crowds>,
    program: Program,
    tables: Tables,
    planes: DataHandle,
}

impl Gridder {
    /// For the grid that `window` needs for images of `sizes`. It spans one period of k-space, whatever those are.
    pub(super) fn new(
        cx: &mut Context,
        sampling: &Sampling,
        window: Window,
        sizes: &[usize],
    ) -> Result<Self> {
        let cells = Vec::from_iter(sizes.iter().map(|&size| window.cells(size)));
        let lanes = sampling.lanes();
        // With its margins, a tile stays within 384 KiB of stack.
        let tile = (cx.limits().schedule == Schedule::Cpu).then_some(match (sizes.len(), lanes) {
            (2, _) => [32, 32, 1],
            (_, 1) => [32, 16, 16],
            _ => [16, 8, 8],
        });
        let source = match tile {
            Some([x, y, z]) => Source::new(
                "nufft_cpu.cl",
                include_str!("../../../kernels/fourier/nufft_cpu.cl"),
            )
            .define("TILE_X", x)
            .define("TILE_Y", y)
            .define("TILE_Z", z),
            None => Source::new(
                "nufft_gpu.cl",
                include_str!("../../../kernels/fourier/nufft_gpu.cl"),
            )
            .define("TEAM", TEAM)
            .define("CROWD", Crowds::threshold(window, sizes.len())),
        };
        let series: String = window
            .series()
            .iter()
            .rev()
            .map(|term| format!("X({term:.8e}f) "))
            .collect();
        let source = source
            .and(
                "nufft_samples.cl",
                include_str!("../../../kernels/fourier/nufft_samples.cl"),
            )
            .header("nufft.h", include_str!("../../../kernels/fourier/nufft.h"))
            .define("RANK", sizes.len())
            .define("WIDTH", window.width)
            .define("LANES", lanes)
            .define("PACK", format!("float{}", 2 * lanes))
            .define("SERIES(X)", series);

        let planes = planes(sampling);
        let packs = Shape::line(Axis::Sample, planes.len() * sampling.points.count());
        let grid = sampling.stacked(&cells);
        Ok(Self {
            size: grid.space(),
            grid: cx.alloc(&Desc::new(grid, ElementType::Complex64))?,
            packs: cx.alloc(&Desc::new(packs, ElementType::Complex64))?,
            sampling: sampling.clone(),
            tile,
            crowds: tile
                .is_none()
                .then(|| Crowds::alloc(cx, sampling, window))
                .transpose()?,
            program: cx.build(&source)?,
            tables: Tables::alloc(cx, sampling, &cells, window.width)?,
            planes: cx.add(Data::from_array([Axis::Sample], &planes)?),
        })
    }

    /// The bytes of the tables, of the packs or the sort before them, and of the grid.
    pub(super) fn bytes(sampling: &Sampling, window: Window, sizes: &[usize]) -> [usize; 3] {
        let cells = sizes.iter().map(|&size| window.cells(size)).product();
        let packs = sampling.frames.count()
            * sampling.blocks()
            * sampling.lanes()
            * sampling.points.count();
        let grid = sampling.stack.count() * cells;
        let crowds = sampling.frames.count() * Crowds::room(sampling, window) * size_of::<u32>();
        let [tables, sort] = Tables::bytes(sampling, cells);
        [
            tables + crowds,
            sort.max(packs * size_of::<Complex32>()),
            grid * size_of::<Complex32>(),
        ]
    }

    /// The set-up that all its kernels need.
    pub(super) fn sort(
        &self,
        cx: &mut Context,
        trajectory: DataHandle,
        weights: Option<DataHandle>,
    ) -> Result<Routine> {
        Ok(self.tables.fill(cx, trajectory, weights)?.into_setup())
    }

    pub(super) fn tables(&self) -> Vec<DataHandle> {
        self.tables
            .handles()
            .into_iter()
            .chain(self.crowds.map(|crowds| crowds.lists))
            .collect()
    }

    /// The cells of one grid.
    pub(super) fn cells(&self) -> usize {
        self.size.iter().product()
    }

    /// From the packs to the grid. Its set-up follows that of [`sort`](Self::sort).
    pub(super) fn spread(&self, cx: &mut Context) -> Result<Routine> {
        let ([x, y, z], frames) = (self.size, self.sampling.frames.count());
        let range = self
            .tiles()
            .unwrap_or_else(|| padded(cx, &[x, y * z], self.all_blocks()));
        let spread = self
            .gridding("spread", range)
            .reads("packs", self.packs)
            .writes("grid", self.grid)
            .bind(cx)?;
        let Some(crowds @ Crowds { lists, room }) = self.crowds else {
            return Ok(spread.into());
        };

        let clear = self
            .program
            .call("clear_crowded")
            .over(Range::groups([frames], [1]))
            .writes("crowded", lists)
            .value("room", room)
            .bind(cx)?;
        let list = self
            .program
            .call("list_crowded")
            .over(padded(cx, &[x, y * z], frames))
            .reads("all_starts", self.tables.starts)
            .value("size", self.size)
            .updates("crowded", lists)
            .value("room", room)
            .bind(cx)?;
        let shared = self
            .gridding("spread_crowded", crowds.teams(self.all_blocks()))
            .reads("packs", self.packs)
            .updates("grid", self.grid)
            .reads("crowded", lists)
            .value("room", room)
            .bind(cx)?;
        Ok(Routine::from(clear)
            .then(list)
            .into_setup()
            .then(spread)
            .then(shared))
    }

    /// From the grid to `packs`.
    pub(super) fn interpolate(&self, cx: &mut Context, packs: DataHandle) -> Result<BoundKernel> {
        let range = self
            .tiles()
            .unwrap_or_else(|| padded(cx, &[self.sampling.points.count()], self.all_blocks()));
        self.gridding("interpolate", range)
            .reads("grid", self.grid)
            .writes("packs", packs)
            .bind(cx)
    }

    /// From `samples` to the packs.
    pub(super) fn pack(&self, cx: &mut Context, samples: DataHandle) -> Result<BoundKernel> {
        self.reordering(cx, "pack")
            .reads("samples", samples)
            .writes("packs", self.packs)
            .bind(cx)
    }

    /// From the packs to `samples`.
    pub(super) fn unpack(&self, cx: &mut Context, samples: DataHandle) -> Result<BoundKernel> {
        self.reordering(cx, "unpack")
            .reads("packs", self.packs)
            .writes("samples", samples)
            .bind(cx)
    }

    /// Fills the packs with the weights of their samples.
    pub(super) fn pack_weights(&self, cx: &mut Context) -> Result<BoundKernel> {
        self.reordering(cx, "pack_weights")
            .writes("packs", self.packs)
            .bind(cx)
    }

    /// From the packs to real `weights`.
    pub(super) fn unpack_weights(
        &self,
        cx: &mut Context,
        weights: DataHandle,
    ) -> Result<BoundKernel> {
        self.reordering(cx, "unpack_weights")
            .reads("packs", self.packs)
            .writes("weights", weights)
            .bind(cx)
    }

    /// One of the kernels that treat each element of `shape` alike.
    pub(super) fn each(&self, kernel: &str, shape: &Shape) -> Call {
        self.program.call(kernel).each(shape)
    }

    /// A kernel with the parameters `ORDER`.
    fn reordering(&self, cx: &Context, kernel: &str) -> Call {
        let count = self.sampling.points.count();
        self.program
            .call(kernel)
            .over(padded(cx, &[count], self.all_blocks()))
            .reads("ranks", self.tables.ranks)
            .reads("gains", self.tables.gains)
            .reads("planes", self.planes)
            .value("count", count)
            .value("blocks", self.sampling.blocks())
    }

    /// A kernel with the parameters `TABLES`.
    fn gridding(&self, kernel: &str, range: Range) -> Call {
        self.program
            .call(kernel)
            .over(range)
            .reads("all_places", self.tables.places)
            .reads("all_starts", self.tables.starts)
            .reads("all_planes", self.planes)
            .value("size", self.size)
            .value("count", self.sampling.points.count())
            .value("blocks", self.sampling.blocks())
    }

    fn all_blocks(&self) -> usize {
        self.sampling.frames.count() * self.sampling.blocks()
    }

    fn tiles(&self) -> Option<Range> {
        let count = self
            .tile?
            .iter()
            .zip(self.size)
            .map(|(&tile, size)| size.div_ceil(tile))
            .product();
        Some(Range::groups([count, self.all_blocks()], [1, 1]))
    }
}

/// The image in each lane of each block of each frame.
fn planes(sampling: &Sampling) -> Vec<u32> {
    let Sampling { stack, frames, .. } = sampling;
    let channels = &stack.filter(|axis| frames.position(axis).is_none());
    let of_frame = |frame| {
        let lanes =
            (0..sampling.blocks() * sampling.lanes()).map(|lane| lane.min(channels.count() - 1));
        lanes.map(move |channel| {
            (offset(frames, frame, stack) + offset(channels, channel, stack)) as u32
        })
    };
    (0..frames.count()).flat_map(of_frame).collect()
}
