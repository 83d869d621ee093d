//! Pictures whose lines stop short of the centre of k-space, as those of an aborted scan do.

use clarmor::{Axis, Data, Error, Result};

use super::{Pattern, draw, picture_axes, signed};
use crate::processes::mri::kspace::coordinates;

/// The pictures of a mask that are cut short, while others are not.
pub(in crate::processes::mri) struct CutShort<'a> {
    mask: &'a Data,
    patterns: Vec<Pattern>,
    is_cut: Vec<bool>,
}

impl<'a> CutShort<'a> {
    pub(in crate::processes::mri) fn of(mask: &'a Data) -> Result<Self> {
        let patterns = Pattern::all(mask, mask.shape().space())?;
        let mut is_cut = Vec::from_iter(patterns.iter().map(Pattern::is_cut));
        if patterns.iter().zip(&is_cut).all(|(pattern, &is_cut)| is_cut || pattern.extent.count() == 0) {
            is_cut.fill(false);
        }
        Ok(Self { mask, patterns, is_cut })
    }

    /// Refuses a scan whose pictures all stay on the same side of the centre.
    pub(in crate::processes::mri) fn require_centre(&self) -> Result<()> {
        let measured = || self.patterns.iter().filter(|pattern| pattern.extent.count() > 0);
        for (axis, size) in self.mask.shape().space().into_iter().enumerate() {
            let first = measured().map(|pattern| pattern.extent.start[axis]).min().unwrap_or(0);
            let last = measured().map(|pattern| pattern.end(axis)).max().unwrap_or(size) - 1;
            if !(first..=last).contains(&(size / 2)) {
                return Err(Error::data(format!(
                    "the sampling ends before the centre of k-space, {} {}, as only {first} to {last} are measured; \
                     was the scan aborted?",
                    Axis::SPACE[axis],
                    size / 2
                )));
            }
        }
        Ok(())
    }

    /// The first of them, as in `repetition 2 and 3 more`.
    pub(in crate::processes::mri) fn names(&self) -> Option<String> {
        let first = self.is_cut.iter().position(|&is_cut| is_cut)?;
        let pictures = picture_axes(self.mask.shape()).squeezed();
        let mut names =
            Vec::from_iter(coordinates(&pictures, first).map(|(axis, at)| format!("{axis} {at}")));
        names.reverse();
        Some(match self.is_cut.iter().filter(|&&is_cut| is_cut).count() - 1 {
            0 => names.join(", "),
            more => format!("{} and {more} more", names.join(", ")),
        })
    }

    /// If there are any: the mask with those pictures marked as whole, so that partial Fourier passes them on.
    pub(in crate::processes::mri) fn passed_over(&self) -> Result<Option<Data>> {
        let value = |picture: usize, point| {
            f32::from(self.is_cut[picture] || self.patterns[picture].is_sampled(signed(point)))
        };
        self.is_cut.contains(&true).then(|| draw(self.mask.shape(), value)).transpose()
    }
}

impl Pattern {
    /// Whether its lines, in full or regular steps, stop without crossing the centre. Irregular ones may by chance.
    fn is_cut(&self) -> bool {
        let stops = |axis: usize| {
            let (size, step) = (self.grid[axis], self.gap[axis]);
            let (first, end) = (self.extent.start[axis], self.end(axis));
            (end < size && end + step <= size / 2 + 2) || (first > 0 && first + 1 >= size / 2 + step)
        };
        self.extent.count() > 0 && (0..3).any(stops) && self.lattice().is_some()
    }
}
