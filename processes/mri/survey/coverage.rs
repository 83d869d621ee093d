//! The one account of what a Cartesian scan measured.

use std::array::from_fn;
use std::fmt;

use clarmor::{Axis, Data, Desc, Error, Result, Shape};
use rayon::prelude::*;

use crate::processes::mri::kspace::{Block, coordinates};
use crate::processes::mri::pattern::{Lattice, Pattern, contains, draw, picture_axes, signed};
use crate::processes::mri::piece;

/// How the acquired part of k-space is sampled. That part may be a box or an ellipse, and off centre.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Sampling {
    /// With no gaps.
    Full,
    /// On a lattice, with or without a full centre, and perhaps with a few lines lost. The lattice may move from
    /// frame to frame.
    Regular,
    /// In any other way.
    Irregular,
}

/// What part of Cartesian k-space was measured, and in which pattern.
///
/// It tells undersampling, whose gaps fold the image, from partial Fourier, which leaves out one side of k-space,
/// and from reduced resolution, which leaves out both.
///
/// ```
/// use clarmor::processes::mri::{Phantom, Sampling, Survey};
///
/// let survey = Survey::of(&Phantom::new([64, 64, 1]).acceleration([3, 1]).kspace()?)?;
/// let coverage = survey.coverage().expect("the phantom is Cartesian");
/// assert_eq!(coverage.sampling(), Sampling::Regular);
/// assert_eq!(coverage.acceleration(), 3.0);
/// # Ok::<(), clarmor::Error>(())
/// ```
#[derive(Debug)]
pub struct Coverage {
    mask: Data,
    /// One for each picture of the mask.
    pictures: Vec<Picture>,
    sampling: Sampling,
    /// The mean number of samples in the pictures that have any.
    samples: f64,
    /// The smallest box around the samples of all pictures.
    bounds: Block,
}

#[derive(Debug)]
struct Picture {
    pattern: Pattern,
    /// Its lattice, and which class of it is sampled.
    lattice: Option<(Lattice, usize)>,
    /// One sample in so many, away from the centre. Irregular sampling has none.
    step: Option<usize>,
    /// Whether it stops short of the centre of k-space while other pictures do not, as in an aborted scan.
    is_cut: bool,
}

impl Picture {
    fn new(pattern: Pattern) -> Self {
        let lattice = pattern.lattice();
        let step = lattice
            .map(|(lattice, _)| lattice.classes())
            .or_else(|| pattern.usual_step());
        // Irregular lines may stop short by chance.
        let is_cut = lattice.is_some() && pattern.stops_before_centre();
        Self {
            pattern,
            lattice,
            step,
            is_cut,
        }
    }

    fn sampling(&self) -> Sampling {
        match self.step {
            Some(1) if self.lattice.is_some() => Sampling::Full,
            Some(_) => Sampling::Regular,
            None => Sampling::Irregular,
        }
    }
}

impl Coverage {
    /// Reads an `f32` [mask](clarmor::part::MASK).
    ///
    /// # Errors
    /// The mask is all zeros.
    pub fn of(mask: Data) -> Result<Self> {
        let patterns = Pattern::all(&mask, mask.shape().space())?;
        let mut pictures = Vec::from_par_iter(patterns.into_par_iter().map(Picture::new));
        if pictures
            .iter()
            .all(|picture| picture.is_cut || picture.pattern.is_empty())
        {
            pictures
                .iter_mut()
                .for_each(|picture| picture.is_cut = false);
        }
        let measured = || {
            pictures
                .iter()
                .filter(|picture| !picture.pattern.is_empty())
        };
        let Some(bounds) = measured()
            .map(|picture| picture.pattern.extent)
            .reduce(Block::union)
        else {
            return Err(Error::data(
                "the mask is all zeros, so nothing of k-space counts as sampled",
            ));
        };
        let sampling = measured()
            .map(Picture::sampling)
            .max()
            .unwrap_or(Sampling::Full);
        let total = mask
            .values::<f32>()?
            .iter()
            .filter(|&&value| value != 0.0)
            .count();
        let samples = total as f64 / measured().count() as f64;
        Ok(Self {
            mask,
            pictures,
            sampling,
            samples,
            bounds,
        })
    }

    /// The [mask](clarmor::part::MASK), less what is zero in all coils; zeros by chance count as sampled. If k-space came
    /// with no mask, this one has only the axes along which it varies, so none at all if everything is sampled.
    pub fn mask(&self) -> &Data {
        &self.mask
    }

    /// The sampling of the least regular picture.
    pub fn sampling(&self) -> Sampling {
        self.sampling
    }

    /// The acceleration that the scan is known by: 3 if every third line is sampled, whatever was measured to
    /// calibrate. For irregular sampling it is the [net one](Self::net_acceleration).
    pub fn acceleration(&self) -> f64 {
        let measured = self
            .pictures
            .iter()
            .filter(|picture| !picture.pattern.is_empty());
        let Some(mut steps) = measured
            .map(|picture| picture.step)
            .collect::<Option<Vec<_>>>()
        else {
            return self.net_acceleration();
        };
        steps.sort_unstable();
        steps[steps.len() / 2] as f64
    }

    /// The size of the box around all samples over the mean number of samples in a picture.
    pub fn net_acceleration(&self) -> f64 {
        self.bounds.count() as f64 / self.samples
    }

    /// The share of the whole grid that a picture samples, on average.
    pub fn sampled_share(&self) -> f64 {
        self.samples / self.grid().count() as f64
    }

    /// The axes along which the scan reaches clearly further on one side of the centre than on the other.
    pub fn partial_fourier_axes(&self) -> Vec<Axis> {
        let is_partial =
            |&axis: &usize| self.whole().any(|picture| picture.pattern.is_partial(axis));
        (0..3)
            .filter(is_partial)
            .map(|axis| Axis::SPACE[axis])
            .collect()
    }

    /// The first and the last sampled index along x, y and z, in k-space of the size `grid`.
    pub fn bounds(&self, grid: [usize; 3]) -> [[usize; 2]; 3] {
        from_fn(|axis| match self.grid().size[axis] {
            1 => [0, grid[axis] - 1],
            _ => [
                self.bounds.start[axis],
                self.bounds.start[axis] + self.bounds.size[axis] - 1,
            ],
        })
    }

    /// The sizes of the box about the centre that holds all samples, in k-space of the size `grid`. An edge that is
    /// missed by no more than the gaps between the lines counts as reached.
    pub fn extent(&self, grid: [usize; 3]) -> [usize; 3] {
        let (bounds, gap) = (self.bounds(grid), self.acceleration().ceil() as usize);
        from_fn(|axis| {
            let ([first, last], centre) = (bounds[axis], grid[axis] / 2);
            let reach = 2 * centre
                .saturating_sub(first)
                .max((last + 1).saturating_sub(centre));
            if reach + 2 * gap > grid[axis] {
                grid[axis]
            } else {
                reach
            }
        })
    }

    fn grid(&self) -> Block {
        Block::whole(self.mask.shape().space())
    }

    /// The pictures that are neither empty nor cut short.
    fn whole(&self) -> impl Iterator<Item = &Picture> {
        self.pictures
            .iter()
            .filter(|picture| !picture.is_cut && !picture.pattern.is_empty())
    }
}

impl Coverage {
    /// The pattern of each picture of the mask.
    pub(in crate::processes::mri) fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.pictures.iter().map(|picture| &picture.pattern)
    }

    /// The mask with 1 beyond the scan's extent too; `None` if it reaches every edge of the grid.
    ///
    /// Out there, coil maps tell a solve so little that it would fill k-space with noise. So it takes k-space to have
    /// been measured as zero. The extent is what any picture covers with its gaps closed, and with `frees_other_side`
    /// also the missing side of partial Fourier.
    pub(crate) fn solve_mask(&self, frees_other_side: bool) -> Result<Option<Data>> {
        let mut outlines = Vec::new();
        for Picture {
            pattern, lattice, ..
        } in self.whole()
        {
            let outline = match *lattice {
                Some((lattice, class)) => pattern.closed(lattice, class),
                None => pattern.acquired_box(),
            };
            if outline.is_whole_grid() {
                return Ok(None);
            } else if !outlines.contains(&outline) {
                outlines.push(outline);
            }
        }
        let mirrored = frees_other_side && !self.partial_fourier_axes().is_empty();
        let size = signed(self.grid().size);
        let is_covered = |point| outlines.iter().any(|outline| outline.is_sampled(point));
        let is_inside = |point: [isize; 3]| {
            let mirror = from_fn(|axis| (size[axis] / 2 * 2 - point[axis]) % size[axis]);
            is_covered(point) || mirrored && is_covered(mirror)
        };
        let inside = Vec::from_iter(self.grid().points().map(|point| is_inside(signed(point))));
        let [columns, rows, _] = self.grid().size;
        let value = |picture: usize, point @ [x, y, z]: [usize; 3]| {
            f32::from(
                !inside[(z * rows + y) * columns + x]
                    || self.pictures[picture].pattern.is_sampled(signed(point)),
            )
        };
        inside
            .contains(&false)
            .then(|| draw(self.mask.shape(), value))
            .transpose()
    }

    /// The mask once the gaps within each picture's acquired box are filled. Pictures that are cut short count as
    /// whole, so that partial Fourier passes them on.
    pub(crate) fn unfolded_mask(&self) -> Result<Data> {
        draw(self.mask.shape(), |picture, point| {
            let Picture {
                pattern, is_cut, ..
            } = &self.pictures[picture];
            f32::from(*is_cut || contains(pattern.acquired, point))
        })
    }

    /// The mask, in which pictures that are cut short count as whole.
    pub(crate) fn mask_without_cuts(&self) -> Result<Data> {
        draw(self.mask.shape(), |picture, point| {
            let Picture {
                pattern, is_cut, ..
            } = &self.pictures[picture];
            f32::from(*is_cut || pattern.is_sampled(signed(point)))
        })
    }

    /// Refuses a scan whose pictures all stay on the same side of the centre.
    pub(crate) fn require_centre(&self) -> Result<()> {
        let sizes = self.grid().size;
        for (axis, [first, last]) in self.bounds(sizes).into_iter().enumerate() {
            let centre = sizes[axis] / 2;
            if !(first..=last).contains(&centre) {
                return Err(Error::data(format!(
                    "the sampling ends before the centre of k-space, {} {centre}, as only {first} to {last} are \
                     measured; was the scan aborted?",
                    Axis::SPACE[axis]
                )));
            }
        }
        Ok(())
    }

    /// If the scan was aborted: the slowest axis along which the last pictures are cut short or empty, and how
    /// many indices precede them.
    pub(crate) fn unaborted_part(&self) -> Option<(Axis, usize)> {
        let axes = picture_axes(self.mask.shape()).squeezed();
        let first_cut = self.pictures.iter().position(|picture| picture.is_cut)?;
        let whole_before = |axis: Axis| {
            let index = |picture: usize| picture / axes.stride(axis) % axes.size(axis);
            let kept = index(first_cut);
            let is_broken = |picture: &Picture| picture.is_cut || picture.pattern.is_empty();
            let pictures = || self.pictures.iter().enumerate();
            let is_whole_before =
                pictures().all(|(at, picture)| index(at) >= kept || !picture.is_cut);
            let is_broken_after = (kept..axes.size(axis)).all(|later| {
                pictures().any(|(at, picture)| index(at) == later && is_broken(picture))
            });
            (kept > 0 && is_whole_before && is_broken_after).then_some((axis, kept))
        };
        // A series of fewer frames is of more use than one of fewer slices.
        axes.axes()
            .filter_map(whole_before)
            .min_by_key(|&(axis, _)| axis == Axis::Slice)
    }

    /// The pictures that stop short of the centre of k-space, as in `repetition 2 and 3 more`.
    pub(crate) fn cut_pictures(&self, kspace: &Desc) -> Option<String> {
        self.names(kspace, |picture| picture.is_cut)
    }

    /// The pictures that have no samples at all, likewise.
    pub(crate) fn empty_pictures(&self, kspace: &Desc) -> Option<String> {
        self.names(kspace, |picture| picture.pattern.is_empty())
    }

    fn names(&self, kspace: &Desc, is_named: impl Fn(&Picture) -> bool) -> Option<String> {
        let first = self.pictures.iter().position(&is_named)?;
        let axes: Shape = picture_axes(self.mask.shape()).squeezed();
        let mut names = Vec::from_iter(
            coordinates(&axes, first)
                .map(|(axis, at)| format!("{axis} {}", piece::index(kspace, axis, at))),
        );
        names.reverse();
        Some(
            match self
                .pictures
                .iter()
                .filter(|picture| is_named(picture))
                .count()
                - 1
            {
                0 => names.join(", "),
                more => format!("{} and {more} more", names.join(", ")),
            },
        )
    }
}

/// As in `3-fold undersampled, 47 % sampled`.
impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let acceleration = self.acceleration();
        match self.sampling {
            Sampling::Full if self.sampled_share() == 1.0 => return f.write_str("fully sampled"),
            Sampling::Full => f.write_str("fully sampled within its extent")?,
            Sampling::Regular if acceleration == 1.0 => {
                f.write_str("undersampled in a few places")?
            }
            Sampling::Regular => write!(f, "{acceleration}-fold undersampled")?,
            Sampling::Irregular => write!(f, "irregularly {acceleration:.1}-fold undersampled")?,
        }
        write!(f, ", {:.0} % sampled", 100.0 * self.sampled_share())
    }
}
