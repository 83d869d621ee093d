//! Finding the fully sampled centre of k-space.

use clarmor::ndarray::Array2;
use clarmor::num_complex::{Complex32, Complex64};
use clarmor::{Axis, Error, Result};

use crate::processes::mri::dense::{narrow, widen};
use crate::processes::mri::kspace::{Block, Kspace, Picture, coordinates, frame_axes};

/// Fewer lines cannot hold a kernel of three points at enough places to learn from.
pub(super) const FEWEST_LINES: usize = 6;

/// Lines that every frame has are used alone from this number on: an average over frames that contribute
/// different lines is wider, but is not quite the k-space of any one image.
const ENOUGH_LINES: usize = 16;

/// With this many frames behind a typical sample, changes from frame to frame mostly cancel.
const ENOUGH_FRAMES: usize = 4;

/// The calibration data of one slice.
pub(in crate::processes::mri) struct Region {
    /// The number of samples along x, y and z.
    pub size: [usize; 3],
    /// (coil, sample), scaled so that the largest magnitude is 1.
    pub samples: Array2<Complex32>,
    /// Whether its lines come from different frames, and from too few each for a change to average out.
    pub is_patchwork: bool,
}

impl Region {
    /// The largest fully sampled box around the centre of `kspace`, averaged over time, for an image of `grid`.
    /// A slice with no signal has none.
    ///
    /// Echoes and sets differ in phase and would cancel in an average, so the first that suffices is taken.
    pub(in crate::processes::mri) fn find(
        kspace: Kspace,
        slice: usize,
        grid: [usize; 3],
    ) -> Result<Option<Self>> {
        let window = Block::whole(kspace.shape.space());
        let has_signal =
            |picture: &Picture| window.points().any(|point| picture.at(point).any(|v| v != Complex32::ZERO));
        let is_wide =
            |block: Block, lines: usize| (0..3).all(|axis| block.size[axis] >= lines.min(grid[axis]));

        let mut best = None;
        for frames in contrasts(kspace) {
            let pictures: Vec<Picture> =
                frames.iter().map(|&frame| kspace.picture(slice, frame)).filter(has_signal).collect();
            if pictures.is_empty() {
                continue;
            }
            let mut block = grow(window, |point| pictures.iter().all(|picture| picture.is_sampled(point)));
            if !is_wide(block, ENOUGH_LINES) {
                block = grow(window, |point| pictures.iter().any(|picture| picture.is_sampled(point)));
            }
            if is_wide(block, FEWEST_LINES) {
                return Self::average(&pictures, kspace.coils(), block);
            }
            best = Some(block.size);
        }
        let Some(size) = best else { return Ok(None) };
        Err(Error::data(format!(
            "coil maps need a calibration region of at least {FEWEST_LINES} adjacent lines at the centre of k-space, \
             but only {} samples are complete there; supply coil maps (--maps) or a scan with calibration lines",
            dimensions(size, grid)
        )))
    }

    fn average(pictures: &[Picture], coils: usize, block: Block) -> Result<Option<Self>> {
        let mut mean = Array2::<Complex64>::zeros((coils, block.count()));
        let mut terms = 0;
        for (mut mean, point) in mean.columns_mut().into_iter().zip(block.points()) {
            let sampled = || pictures.iter().filter(|picture| picture.is_sampled(point));
            terms += sampled().count();
            let weight = (sampled().count() as f64).recip();
            for picture in sampled() {
                mean.iter_mut()
                    .zip(picture.at(point))
                    .for_each(|(mean, value)| *mean += widen(value) * weight);
            }
        }
        if !mean.iter().all(|value| value.is_finite()) {
            return Err(Error::data("the calibration region holds a NaN or an infinity; repair that value"));
        }
        let peak = mean.iter().map(Complex64::norm_sqr).fold(0.0, f64::max).sqrt();
        let is_patchwork = terms < block.count() * pictures.len().min(ENOUGH_FRAMES);
        Ok((peak > 0.0).then(|| Self {
            size: block.size,
            samples: mean.mapv(|value| narrow(value / peak)),
            is_patchwork,
        }))
    }

    /// Such a region holds the ghosts of whatever changed between the frames, and calibration learns them.
    pub(in crate::processes::mri) fn warn_of_patchwork(regions: &[Option<Self>]) {
        if regions.iter().flatten().any(|region| region.is_patchwork) {
            log::warn!(
                "the calibration lines come from different frames, and from few each; \
                 if the signal changes between frames, expect ghosts and supply coil maps (--maps)"
            );
        }
    }
}

/// `size` as "24 x 12", without the axes along which the image's `grid` is flat.
pub(in crate::processes::mri) fn dimensions(size: [usize; 3], grid: [usize; 3]) -> String {
    let axes = (0..3).filter(|&axis| grid[axis] > 1);
    axes.map(|axis| size[axis].to_string()).collect::<Vec<_>>().join(" x ")
}

/// The frames of each echo and set, and then, as a last resort, all frames together.
fn contrasts(kspace: Kspace) -> Vec<Vec<usize>> {
    let axes = frame_axes(kspace.shape);
    let contrasts = axes.filter(|axis| matches!(axis, Axis::Echo | Axis::Set));
    let mut groups = vec![Vec::new(); contrasts.count()];
    for frame in 0..axes.count() {
        let contrast: usize = coordinates(&axes, frame).map(|(axis, at)| at * contrasts.stride(axis)).sum();
        groups[contrast].push(frame);
    }
    if groups.len() > 1 {
        groups.push((0..axes.count()).collect());
    }
    groups
}

/// Grows a box from the centre of `window`, one face at a time, while all of it is sampled.
fn grow(window: Block, is_sampled: impl Fn([usize; 3]) -> bool) -> Block {
    let centre = std::array::from_fn(|axis| window.start[axis] + window.size[axis] / 2);
    if !is_sampled(centre) {
        return Block { start: centre, size: [0; 3] };
    }
    let mut block = Block { start: centre, size: [1; 3] };
    loop {
        let before = block;
        for axis in 0..3 {
            let (start, end) = (block.start[axis], block.start[axis] + block.size[axis]);
            let inside = window.start[axis]..window.start[axis] + window.size[axis];
            for line in start.checked_sub(1).into_iter().chain([end]).filter(|line| inside.contains(line)) {
                let mut face = block;
                (face.start[axis], face.size[axis]) = (line, 1);
                if face.points().all(&is_sampled) {
                    block.start[axis] = block.start[axis].min(line);
                    block.size[axis] += 1;
                }
            }
        }
        if block == before {
            return block;
        }
    }
}
