//! Data in the layout and type that a format asks for, copied only where they differ.

use std::ops::Deref;

use crate::{Data, Element, Result, Shape};

pub(super) enum Recast<'a> {
    Borrowed(&'a Data),
    Owned(Data),
}

impl<'a> Recast<'a> {
    /// `data` with its elements in the order of `layout`. Axes of size 1 stay where they were.
    pub(super) fn new(data: &'a Data, layout: &Shape) -> Result<Self> {
        if data.shape().squeezed() == layout.squeezed() {
            return Ok(Self::Borrowed(data));
        }
        Ok(Self::Owned(data.try_clone()?.permuted(layout.clone())?))
    }

    pub(super) fn converted<T: Element>(self) -> Result<Self> {
        match self {
            _ if self.element() == T::TYPE => Ok(self),
            Self::Borrowed(data) => data.try_clone()?.converted::<T>().map(Self::Owned),
            Self::Owned(data) => data.converted::<T>().map(Self::Owned),
        }
    }
}

impl Deref for Recast<'_> {
    type Target = Data;

    fn deref(&self) -> &Data {
        match self {
            Self::Borrowed(data) => data,
            Self::Owned(data) => data,
        }
    }
}
