//! The Cartesian grid that holds a scan's samples, and the image that it is meant to give.

use std::array::from_fn;

use super::centre::{Extent, Peak};
use super::{EncodingSpace, Head};
use crate::{Acquisition, Axis, Error, Result};

/// Writers disagree by one about the centre of an even axis. So much may fall off the grid and not widen it.
const SLACK: usize = 1;

#[derive(Clone, Debug)]
pub(super) struct Grid {
    pub sizes: [usize; 3],
    /// In millimetres; 0 where it is unknown.
    field_of_view: [f64; 3],
    /// The counters of the central line and partition.
    centre: [usize; 2],
    /// The number of samples that the header declares.
    declared_samples: usize,
    /// A length of readouts, and the central sample that replaces their own.
    centre_sample: Option<(usize, usize)>,
}

impl Grid {
    /// A `given` central sample, line or partition replaces what the file states.
    pub(super) fn new<'a>(
        encoding: &EncodingSpace,
        given: [Option<usize>; 3],
        heads: impl Iterator<Item = &'a Head> + Clone,
    ) -> Result<Self> {
        let (encoded, recon) = (encoding.encoded, encoding.recon);
        let ranges = counter_ranges(heads.clone());
        let samples = heads.clone().next().map_or(1, |head| head.samples);
        require_measured(given, [[0, samples - 1], ranges[0], ranges[1]])?;
        let centre = from_fn(|axis| {
            let ([first, last], size) = (ranges[axis], encoded.matrix[axis + 1]);
            match encoding.centre[axis] {
                _ if let Some(given) = given[axis + 1] => given,
                _ if size <= 1 && first == last => first,
                // A centre of 0 was never filled in, unless the lines are one half of k-space.
                Some(centre) if centre > 0 || last <= size / 2 => centre,
                _ => size / 2,
            }
        });
        let mut grid = Self {
            sizes: encoded.matrix.map(|size| size.max(1)),
            field_of_view: encoded.field_of_view,
            centre,
            declared_samples: encoded.matrix[0],
            centre_sample: given[0].map(|centre| (samples, centre)),
        };
        if ranges[1] == [0, 0] {
            // A 2-D scan. Some headers count its slices in z.
            grid.field_of_view[2] = recon.voxel_size(2).or(encoded.voxel_size(2)).unwrap_or(0.0);
            (grid.sizes[2], grid.centre[1]) = (1, 0);
        }

        let longest = heads
            .clone()
            .map(|head| head.kept().len())
            .max()
            .unwrap_or(1);
        let spans = grid.spans(heads);
        if longest > grid.sizes[0] {
            // Samples beyond the declared number are oversampling, which the field of view may already include.
            let size = grown(longest, spans[0]);
            let excess = size as f64 / grid.sizes[0] as f64;
            let declared_excess = encoded.field_of_view[0] / recon.field_of_view[0];
            let is_included = encoded.matrix[0] == recon.matrix[0]
                && (declared_excess / excess - 1.0).abs() < 0.01;
            grid.field_of_view[0] *= if is_included { 1.0 } else { excess };
            grid.sizes[0] = size;
        }
        for (axis, span) in spans.into_iter().enumerate() {
            let (declared, size) = (grid.sizes[axis], grown(grid.sizes[axis], span));
            if size > 2 * declared {
                let (axis, [first, last]) = (Axis::SPACE[axis], span);
                return Err(Error::data(format!(
                    "the readouts reach from {first} to {last} about the centre of k-space along {axis}, \
                     but the header's matrix has only {declared} there"
                )));
            }
            grid.sizes[axis] = size;
        }
        Ok(grid)
    }

    /// The central sample, line and partition that `peak` shows, along each axis where they are not this grid's.
    pub(super) fn evident_centre<'a>(
        &self,
        encoding: &EncodingSpace,
        heads: impl Iterator<Item = &'a Head> + Clone,
        peak: &Peak,
    ) -> [Option<usize>; 3] {
        let Some(first) = heads.clone().next().filter(|_| peak.is_broad) else {
            return [None; 3];
        };
        // A reversed readout would need the opposite shift.
        let is_uniform = heads
            .clone()
            .all(|head| !head.reversed && head.kept() == first.kept());
        let centre = [self.central_sample(first), self.centre[0], self.centre[1]];
        let steps = [
            1,
            encoding.acceleration[0].max(1),
            encoding.acceleration[1].max(1),
        ];
        let filled = self.acquisition(encoding).zero_fill.unwrap_or(self.sizes);
        let spans = self.spans(heads);
        from_fn(|axis| {
            let declared = encoding.encoded.matrix[axis];
            let filled = if filled[axis] > self.sizes[axis] {
                filled[axis]
            } else {
                declared
            };
            let extent = Extent {
                span: spans[axis],
                step: steps[axis],
                sizes: [declared, filled],
            };
            let shift = extent
                .shift(peak.offset[axis])
                .filter(|_| axis > 0 || is_uniform)?;
            centre[axis].checked_add_signed(shift)
        })
    }

    /// The fewest lines and partitions of this grid that hold a calibration scan.
    pub(super) fn of_calibration<'a>(&self, heads: impl Iterator<Item = &'a Head> + Clone) -> Self {
        let mut grid = self.clone();
        // A separate scan may count its lines from 0, and then has its centre in their middle.
        for (centre, [first, last]) in grid.centre.iter_mut().zip(counter_ranges(heads.clone())) {
            let middle = (first + last).div_ceil(2);
            if centre.abs_diff(middle) > (last - first) / 4 {
                *centre = middle;
            }
        }
        let spans = grid.spans(heads);
        for axis in [1, 2] {
            grid.sizes[axis] = covering(spans[axis]).min(self.sizes[axis]);
        }
        grid
    }

    /// At most so many `lines` about the centre along y and z.
    pub(super) fn central(&self, lines: usize) -> Self {
        let [columns, rows, planes] = self.sizes;
        Self {
            sizes: [columns, rows.min(lines), planes.min(lines)],
            ..self.clone()
        }
    }

    /// The plane that lies at `offset` from the centre along y (`axis` 1) or z (2).
    pub(super) fn plane(&self, axis: usize, offset: isize) -> Self {
        let mut plane = self.clone();
        plane.sizes[axis] = 1;
        plane.centre[axis - 1] = self.centre[axis - 1].saturating_add_signed(offset);
        plane
    }

    /// Where a readout's first kept sample lies. It may be outside the grid.
    pub(super) fn start(&self, head: &Head) -> [isize; 3] {
        let offsets = self.offsets(head);
        from_fn(|axis| (self.sizes[axis] / 2) as isize + offsets[axis])
    }

    /// The first and the last sample of these readouts along each axis, counted from the centre.
    pub(super) fn extent<'a>(&self, heads: impl Iterator<Item = &'a Head>) -> [[i64; 2]; 3] {
        let mut extent = [[i64::MAX, i64::MIN]; 3];
        for head in heads {
            let (start, lengths) = (self.start(head), [head.kept().len(), 1, 1]);
            for (axis, [first, last]) in extent.iter_mut().enumerate() {
                let offset = start[axis] as i64 - (self.sizes[axis] / 2) as i64;
                *first = offset.min(*first);
                *last = (offset + lengths[axis] as i64 - 1).max(*last);
            }
        }
        extent
    }

    pub(super) fn voxel_size(&self) -> [Option<f64>; 3] {
        from_fn(|axis| {
            Some(self.field_of_view[axis] / self.sizes[axis] as f64).filter(|mm| *mm > 0.0)
        })
    }

    /// The zero-filling that gives the header's voxel size, and the crop that gives its field of view.
    pub(super) fn acquisition(&self, encoding: &EncodingSpace) -> Acquisition {
        let plans: [(usize, usize); 3] = from_fn(|axis| {
            let (size, wanted) = (self.sizes[axis], encoding.recon.matrix[axis]);
            let Some(voxel_size) = encoding
                .recon
                .voxel_size(axis)
                .filter(|_| self.field_of_view[axis] > 0.0)
            else {
                return (size, if wanted > 0 { wanted.min(size) } else { size });
            };
            let exact = self.field_of_view[axis] / voxel_size;
            let (filled, cropped) = if size == 1 || (exact - size as f64).abs() < 1.0 {
                // Headers round their fields of view.
                (size, wanted)
            } else if exact > size as f64 {
                (exact.round() as usize, wanted)
            } else {
                // Measured resolution is kept, even where the header asks for less.
                (size, (wanted as f64 * size as f64 / exact).round() as usize)
            };
            (filled, cropped.clamp(1, filled))
        });
        let (zero_fill, image_size) = (plans.map(|plan| plan.0), plans.map(|plan| plan.1));
        Acquisition {
            zero_fill: Some(zero_fill),
            image_size: Some(image_size),
            ..Acquisition::default()
        }
    }

    fn central_sample(&self, head: &Head) -> usize {
        let kept = head.kept();
        match self.centre_sample {
            Some((samples, given)) if samples == head.samples => given,
            // As with lines, a centre of 0 was never filled in, unless the readout is a half echo.
            _ if head.centre_sample > 0 || kept.len() <= self.declared_samples / 2 + 1 => {
                head.centre_sample
            }
            _ => kept.start + kept.len() / 2,
        }
    }

    /// From the centre of k-space to a readout's first kept sample.
    pub(super) fn offsets(&self, head: &Head) -> [isize; 3] {
        let start = [
            head.kept().start,
            head.counters.line.into(),
            head.counters.partition.into(),
        ];
        let centre = [self.central_sample(head), self.centre[0], self.centre[1]];
        from_fn(|axis| start[axis] as isize - centre[axis] as isize)
    }

    /// The lowest and highest offset from the centre along each axis.
    fn spans<'a>(&self, heads: impl Iterator<Item = &'a Head>) -> [[isize; 2]; 3] {
        heads.fold([[0, 0]; 3], |spans, head| {
            let (start, beyond) = (self.offsets(head), [head.kept().len() as isize - 1, 0, 0]);
            from_fn(|axis| {
                [
                    spans[axis][0].min(start[axis]),
                    spans[axis][1].max(start[axis] + beyond[axis]),
                ]
            })
        })
    }
}

/// Refuses a given centre that lies outside the first and last counter along its axis.
fn require_measured(given: [Option<usize>; 3], ranges: [[usize; 2]; 3]) -> Result<()> {
    for ((axis, centre), [first, last]) in Axis::SPACE.into_iter().zip(given).zip(ranges) {
        if let Some(centre) = centre.filter(|centre| !(first..=last).contains(centre)) {
            return Err(Error::parameter(format!(
                "--centre {axis}={centre} lies outside the scan, which counts from {first} to {last} along {axis}"
            )));
        }
    }
    Ok(())
}

/// The first and last line, and the first and last partition.
fn counter_ranges<'a>(heads: impl Iterator<Item = &'a Head>) -> [[usize; 2]; 2] {
    heads.fold([[usize::MAX, 0]; 2], |ranges, head| {
        let counters = [head.counters.line, head.counters.partition].map(usize::from);
        from_fn(|axis| {
            [
                ranges[axis][0].min(counters[axis]),
                ranges[axis][1].max(counters[axis]),
            ]
        })
    })
}

/// The smallest size, centred at floor(N/2), that holds the offsets `first` to `last`.
fn covering([first, last]: [isize; 2]) -> usize {
    (-2 * first).max(2 * last + 1) as usize
}

/// `size`, or a larger even one if the offsets do not fit it.
fn grown(size: usize, span: [isize; 2]) -> usize {
    let needed = covering(span);
    if size > 1 && needed <= size + 2 * SLACK || needed == 1 {
        size
    } else {
        needed.next_multiple_of(2)
    }
}
