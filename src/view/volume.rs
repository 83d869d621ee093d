//! One array in the form in which the page's script reads it.

use base64::prelude::{BASE64_STANDARD, Engine};
use num_complex::Complex32;
use serde_json::{Value, json};

use super::grid::{Content, Grid, Run};
use crate::{Axis, Comparison, Data, Element, Result, Shape, io, part};

#[derive(Clone)]
pub(crate) struct Volume<'a> {
    name: String,
    data: &'a Data,
    grid: Grid,
    content: Content,
    is_anonymized: bool,
}

impl<'a> Volume<'a> {
    fn new(name: impl ToString, data: &'a Data, content: Content) -> Self {
        let grid = Grid::of(data, content == Content::Kspace);
        Self {
            name: name.to_string(),
            data,
            grid,
            content,
            is_anonymized: false,
        }
    }

    pub(crate) fn image(name: impl ToString, data: &'a Data) -> Self {
        Self::new(name, data, Content::Image)
    }

    /// What a file holds, which is k-space if it came with anything that only k-space has, or its values peak as such.
    pub(crate) fn of_file(name: impl ToString, data: &'a Data) -> Self {
        let is_kspace = data.shape().size(Axis::Sample) > 1
            || [part::MASK, part::TRAJECTORY, part::NOISE]
                .iter()
                .any(|name| data.part(name).is_some())
            || io::looks_like_kspace(data, data.shape());
        let content = match is_kspace {
            true => Content::Kspace,
            false if data.meta().geometry.is_none() && is_binary(data) => Content::Mask,
            false => Content::Image,
        };
        Self::new(name, data, content)
    }

    pub(crate) fn mask(data: &'a Data) -> Self {
        Self::new("mask", data, Content::Mask)
    }

    pub(crate) fn trajectory(data: &'a Data) -> Self {
        Self::new("trajectory", data, Content::Trajectory)
    }

    pub(crate) fn coil_maps(data: &'a Data) -> Self {
        Self::new("maps", data, Content::CoilMaps)
    }

    /// Whether what an operator typed is left out too.
    pub(crate) fn anonymized(self, is_anonymized: bool) -> Self {
        Self {
            is_anonymized,
            ..self
        }
    }

    pub(super) fn aligned_with(&self, other: &Volume) -> Option<Self> {
        // Both must shrink alike.
        Some(Self {
            grid: self.grid.aligned_with(&other.grid)?,
            content: other.content,
            ..self.clone()
        })
    }

    /// What `clarmor compare` says of all elements against those of an aligned `reference`.
    pub(super) fn compared_with(&self, reference: &Volume) -> Result<Comparison> {
        Comparison::new(
            &self.gathered(&self.grid)?,
            &reference.gathered(&reference.grid)?,
        )
    }

    /// The elements of `grid`, in its order.
    fn gathered(&self, grid: &Grid) -> Result<Data> {
        let (size, bytes) = (self.data.element().bytes(), self.data.bytes());
        let mut gathered = Data::zeros(Shape::line(Axis::X, grid.count()), self.data.element())?;
        for (value, offset) in gathered.bytes_mut().chunks_mut(size).zip(grid.offsets()) {
            value.copy_from_slice(&bytes[offset as usize * size..][..size]);
        }
        Ok(gathered)
    }

    /// A page holds `f32`, or pairs of them.
    pub(super) fn element_bytes(&self) -> usize {
        if self.data.element().is_complex() {
            size_of::<Complex32>()
        } else {
            size_of::<f32>()
        }
    }

    /// With no more than `most` elements.
    pub(crate) fn to_json(&self, most: usize) -> Value {
        let (grid, element) = (
            self.grid.clone().reduced(most, self.content),
            self.data.element(),
        );
        let axis = |run: &Run| {
            json!({
                "name": run.axis.to_string(),
                "size": run.size,
                "first": run.first(),
                "step": run.step,
                "kept": run.kept(),
                "isSpatial": run.is_spatial,
                "direction": run.direction,
            })
        };
        json!({
            "name": self.name,
            "element": element.to_string(),
            "shape": self.data.shape().squeezed().to_string(),
            "header": self.header(),
            "isComplex": element.is_complex(),
            "isKspace": self.content == Content::Kspace,
            "isMask": self.content == Content::Mask,
            "isConjugated": self.data.meta().acquisition.as_ref().is_some_and(|known| known.is_conjugated),
            "scale": self.data.meta().quantity.map(|quantity| json!({
                "label": quantity.label(),
                "unit": quantity.unit(),
                "isSigned": quantity.is_signed(),
                "stops": quantity.colours(),
            })),
            "frameTime": self.data.meta().frame_time,
            "origin": grid.origin,
            "axes": Vec::from_iter(grid.runs.iter().map(axis)),
            "values": if element.is_complex() { self.values::<Complex32>(&grid) } else { self.values::<f32>(&grid) },
        })
    }

    /// Pages are passed around, so the patient's fields stay out.
    fn header(&self) -> Vec<&str> {
        let texts = self.data.meta().study.iter().flat_map(|study| {
            let typed = [&study.series.description, &study.series.protocol].into_iter();
            typed
                .filter(|_| !self.is_anonymized)
                .chain([&study.system.vendor, &study.system.model])
        });
        let mut texts = Vec::from_iter(
            texts
                .map(|text| text.trim())
                .filter(|text| !text.is_empty()),
        );
        texts.dedup();
        texts
    }

    /// The elements of `grid` as `T`, in Base64.
    fn values<T: Element>(&self, grid: &Grid) -> String {
        let (element, bytes) = (self.data.element(), self.data.bytes());
        let (size, mut values) = (
            element.bytes(),
            vec![<T as bytemuck::Zeroable>::zeroed(); grid.count()],
        );
        for (value, offset) in values.chunks_mut(1).zip(grid.offsets()) {
            element.convert(&bytes[offset as usize * size..][..size], value);
        }
        BASE64_STANDARD.encode(bytemuck::cast_slice::<T, u8>(&values))
    }
}

/// Whether every value is 0 or 1.
fn is_binary(data: &Data) -> bool {
    let is_bit = |bytes: &[u8]| {
        let mut value = [Complex32::ZERO];
        data.element().convert(bytes, &mut value);
        value == [Complex32::ZERO] || value == [Complex32::ONE]
    };
    data.bytes().chunks(data.element().bytes()).all(is_bit)
}
