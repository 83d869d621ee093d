//! Some of the indices along some axes, as `--select` names them.

use std::fmt;
use std::iter::StepBy;
use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use super::{Axis, Data, Meta, Shape, Study};
use crate::{Error, Result};

/// Evenly spaced indices along each of some axes. They count from 0, and the other axes are taken whole.
///
/// As text it is a list of `AXIS=INDEX`, `AXIS=START:END` or `AXIS=START:END:STEP`. As in NumPy, `END` is not included,
/// and each of the three may be left out.
///
/// ```
/// use clarmor::{Axis, Selection};
///
/// let selection: Selection = "slice=12,repetition=0:10:4".parse()?;
/// assert_eq!(Vec::from_iter(selection.indices(Axis::Repetition, 50)?), [0, 4, 8]);
/// assert_eq!(selection.indices(Axis::Echo, 3)?.len(), 3);
/// # Ok::<(), clarmor::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Selection(Vec<(Axis, Span)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Span {
    start: usize,
    /// With none, it runs to the end of the axis.
    end: Option<usize>,
    step: usize,
}

const WHOLE: Span = Span {
    start: 0,
    end: None,
    step: 1,
};

impl Selection {
    /// The selection that leaves nothing out.
    pub fn all() -> Self {
        Self::default()
    }

    /// Takes every `step`th index of `range` along `axis`.
    pub fn with(self, axis: Axis, range: Range<usize>, step: usize) -> Self {
        let mut others = self.filter(|other| other != axis);
        let span = Span {
            start: range.start,
            end: Some(range.end),
            step: step.max(1),
        };
        others.0.push((axis, span));
        others
    }

    /// Takes at most `count` indices, spread over the `size` of `axis`.
    pub fn with_spread(self, axis: Axis, size: usize, count: usize) -> Self {
        self.with(axis, 0..size, size.div_ceil(count.max(1)))
    }

    /// Whether it names no axis.
    pub fn is_all(&self) -> bool {
        self.0.is_empty()
    }

    /// What it says of the axes that `keep` accepts.
    pub fn filter(&self, keep: impl Fn(Axis) -> bool) -> Self {
        Self(
            self.0
                .iter()
                .copied()
                .filter(|&(axis, _)| keep(axis))
                .collect(),
        )
    }

    /// The indices that it takes along an axis of `size`.
    ///
    /// # Errors
    /// It names an index beyond the size.
    pub fn indices(&self, axis: Axis, size: usize) -> Result<StepBy<Range<usize>>> {
        let span @ Span { start, end, step } = self.span(axis);
        let end = end.unwrap_or(size);
        if start >= end || end > size {
            let present = match size {
                1 => format!("no {axis} axis"),
                _ => format!("{axis} 0 to {}", size - 1),
            };
            let named = Self(vec![(axis, span)]);
            return Err(Error::parameter(format!(
                "--select {named} is out of range: the data has {present}"
            )));
        }
        Ok((start..end).step_by(step))
    }

    /// The index in the whole array of what is number `index` along `axis` among the selected.
    pub fn index_in_whole(&self, axis: Axis, index: usize) -> usize {
        let Span { start, step, .. } = self.span(axis);
        start + index * step
    }

    /// Refuses to cut k-space along x, y or z, which would not cut its image.
    pub(crate) fn require_whole_kspace(&self) -> Result<()> {
        match self.filter(Axis::is_spatial) {
            spatial if spatial.is_all() => Ok(()),
            spatial => Err(Error::parameter(format!(
                "--select {spatial} would cut k-space, and not its image; select from the image afterwards"
            ))),
        }
    }

    fn span(&self, axis: Axis) -> Span {
        let named = self.0.iter().find(|&&(own, _)| own == axis);
        named.map_or(WHOLE, |&(_, span)| span)
    }

    /// The metadata of what it takes of an array of `shape`.
    pub(crate) fn of_meta(&self, meta: &Meta, shape: &Shape) -> Result<Meta> {
        let third = if shape.size(Axis::Z) > 1 {
            Axis::Z
        } else {
            Axis::Slice
        };
        let spans = [Axis::X, Axis::Y, third].map(|axis| self.span(axis));
        let offset = spans.map(|span| span.start as f64);
        let mut steps = [[0.0; 3]; 3];
        (0..3).for_each(|index| steps[index][index] = spans[index].step as f64);
        let study = meta.study.as_ref().map(|study| self.of_study(study, shape));
        Ok(Meta {
            geometry: meta
                .geometry
                .as_ref()
                .map(|known| known.regridded(offset, steps)),
            frame_time: self.of_frame_time(meta.frame_time, shape),
            study: study.transpose()?.map(Arc::new),
            ..meta.clone()
        })
    }

    /// The time between the frames that it takes, of the fastest axis of frames that `shape` has.
    pub(crate) fn of_frame_time(&self, seconds: Option<f64>, shape: &Shape) -> Option<f64> {
        let mut axes = [Axis::CardiacPhase, Axis::Time, Axis::Repetition].into_iter();
        let Some(axis) = axes.find(|&axis| shape.size(axis) > 1) else {
            return seconds;
        };
        let is_series = self.indices(axis, shape.size(axis)).ok()?.len() > 1;
        Some(seconds? * self.span(axis).step as f64).filter(|_| is_series)
    }

    /// The study with the times and gradients of the images that it takes.
    pub(crate) fn of_study(&self, study: &Study, shape: &Shape) -> Result<Study> {
        let mut study = study.clone();
        for axis in [Axis::Echo, Axis::Time] {
            if self.span(axis) != WHOLE {
                let indices = Vec::from_iter(self.indices(axis, shape.size(axis))?);
                study.sequence.pick(axis, &indices);
            }
        }
        Ok(study)
    }
}

impl Data {
    /// What `selection` takes of it and of its parts. Each voxel keeps its place in the patient.
    ///
    /// # Errors
    /// The selection names an index that the data lacks.
    pub fn selected(self, selection: &Selection) -> Result<Self> {
        let shape = self.shape().clone();
        selection.0.iter().try_fold(self, |data, &(axis, span)| {
            data.selected_along(&Selection(vec![(axis, span)]), axis, shape.size(axis))
        })
    }

    /// `selection` names only `axis`, which has `size` in the main array. Parts of another size stay whole.
    fn selected_along(mut self, selection: &Selection, axis: Axis, size: usize) -> Result<Self> {
        let indices = selection.indices(axis, size)?;
        if self.shape().size(axis) != size || indices.len() == size {
            return Ok(self);
        }
        let mut shape = self.shape().with(axis, indices.len());
        if indices.len() == 1 && axis.counts_images() {
            shape = shape.without(axis);
        }
        let meta = selection.of_meta(self.meta(), self.shape())?;
        let mut selected = Self::zeros(shape, self.element())?.with_meta(meta);
        let length = self.shape().stride(axis) * self.element().bytes();
        let blocks = self.bytes().chunks(size * length);
        let sources = blocks.flat_map(|block| {
            indices
                .clone()
                .map(|index| &block[index * length..][..length])
        });
        for (target, source) in selected.bytes_mut().chunks_mut(length).zip(sources) {
            target.copy_from_slice(source);
        }
        for name in Vec::from_iter(self.desc().parts().map(|(name, _)| name.to_owned())) {
            if let Some(part) = self.take_part(&name) {
                selected = selected.with_part(&name, part.selected_along(selection, axis, size)?);
            }
        }
        Ok(selected)
    }
}

impl FromStr for Selection {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut selection = Self::all();
        for item in text.split(',').map(str::trim) {
            let malformed = || {
                Error::parameter(format!(
                    "`{item}` selects nothing; write AXIS=INDEX, AXIS=START:END or AXIS=START:END:STEP, counted from 0"
                ))
            };
            let (axis, span) = item.split_once('=').ok_or_else(malformed)?;
            let axis: Axis = axis.parse()?;
            if selection.0.iter().any(|&(earlier, _)| earlier == axis) {
                return Err(Error::parameter(format!(
                    "the axis {axis} is selected twice"
                )));
            }
            selection
                .0
                .push((axis, Span::parse(span).ok_or_else(malformed)?));
        }
        Ok(selection)
    }
}

impl Span {
    fn parse(text: &str) -> Option<Self> {
        let number = |text: &str| match text.trim() {
            "" => Some(None),
            digits => digits.parse::<usize>().ok().map(Some),
        };
        let (start, end, step) = match text.split(':').map(number).collect::<Option<Vec<_>>>()?[..]
        {
            [Some(index)] => (Some(index), Some(index.checked_add(1)?), None),
            [start, end] => (start, end, None),
            [start, end, step] => (start, end, step),
            _ => return None,
        };
        let span = Self {
            start: start.unwrap_or(0),
            end,
            step: step.unwrap_or(1),
        };
        (span.step > 0 && end.is_none_or(|end| end > span.start)).then_some(span)
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let item = |&(axis, Span { start, end, step }): &(Axis, Span)| {
            let last = end.map(|end| end.to_string()).unwrap_or_default();
            match step {
                _ if end == start.checked_add(1) => format!("{axis}={start}"),
                1 => format!("{axis}={start}:{last}"),
                _ => format!("{axis}={start}:{last}:{step}"),
            }
        };
        f.write_str(&Vec::from_iter(self.0.iter().map(item)).join(","))
    }
}
