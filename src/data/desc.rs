//! Everything about data except its values.

use std::collections::BTreeMap;
use std::fmt;

use crate::{Element, ElementType, Error, Meta, Result, Shape};

/// The description of [`Data`](crate::Data): shape, element type, metadata and named parts.
#[derive(Clone, Debug, PartialEq)]
pub struct Desc {
    shape: Shape,
    element: ElementType,
    meta: Meta,
    parts: BTreeMap<String, Desc>,
}

impl Desc {
    /// One array with no metadata.
    pub fn new(shape: Shape, element: ElementType) -> Self {
        Self {
            shape,
            element,
            meta: Meta::default(),
            parts: BTreeMap::new(),
        }
    }

    /// The main array's shape.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The main array's element type.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The metadata.
    pub fn meta(&self) -> &Meta {
        &self.meta
    }

    /// The metadata, to change it.
    pub fn meta_mut(&mut self) -> &mut Meta {
        &mut self.meta
    }

    /// The part called `name`, if there is one.
    pub fn part(&self, name: &str) -> Option<&Desc> {
        self.parts.get(name)
    }

    /// All parts, sorted by name.
    pub fn parts(&self) -> impl Iterator<Item = (&str, &Desc)> {
        self.parts.iter().map(|(name, part)| (name.as_str(), part))
    }

    /// The size of the main array in bytes.
    pub fn bytes(&self) -> usize {
        self.shape.count().saturating_mul(self.element.bytes())
    }

    /// The size of the main array and all parts in bytes.
    pub fn total_bytes(&self) -> usize {
        self.parts
            .values()
            .map(Desc::total_bytes)
            .fold(self.bytes(), usize::saturating_add)
    }

    /// The same with another shape. Geometry is not adjusted: see [`Geometry`](crate::Geometry).
    #[must_use]
    pub fn with_shape(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    /// The same with another element type. The values count as new ones, which measure no known [quantity](Meta::quantity).
    #[must_use]
    pub fn with_element(mut self, element: ElementType) -> Self {
        self.meta_mut().quantity = None;
        Self { element, ..self }
    }

    /// The same with other metadata.
    #[must_use]
    pub fn with_meta(self, meta: Meta) -> Self {
        Self { meta, ..self }
    }

    /// The same with a part added or replaced.
    #[must_use]
    pub fn with_part(mut self, name: &str, part: Desc) -> Self {
        self.parts.insert(name.to_owned(), part);
        self
    }

    /// The same with no part called `name`.
    #[must_use]
    pub fn without_part(mut self, name: &str) -> Self {
        self.parts.remove(name);
        self
    }

    /// The main array and the metadata alone.
    #[must_use]
    pub fn without_parts(mut self) -> Self {
        self.parts.clear();
        self
    }

    /// Checks that the main array's elements are `T`.
    pub fn require<T: Element>(&self) -> Result<&Self> {
        if self.element != T::TYPE {
            return Err(Error::shape(format!(
                "expected {} elements, but the data is {self}",
                T::TYPE
            )));
        }
        Ok(self)
    }

    pub(crate) fn set_part(&mut self, name: &str, part: Option<Desc>) {
        match part {
            Some(part) => self.parts.insert(name.to_owned(), part),
            None => self.parts.remove(name),
        };
    }
}

impl fmt::Display for Desc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.element, self.shape)
    }
}
