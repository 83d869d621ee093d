//! A choice of axes.

use clarmor::{Axis, Shape};

/// Some axes or all. An [`Axis`], and an array, slice or vector of them, converts into this.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axes(Option<Vec<Axis>>);

impl Axes {
    /// Whichever axes the data has.
    pub fn all() -> Self {
        Self(None)
    }

    pub(super) fn contains(&self, axis: Axis) -> bool {
        self.0.as_ref().is_none_or(|axes| axes.contains(&axis))
    }

    /// What a reduction over them leaves of `shape`.
    pub(super) fn removed_from(&self, shape: &Shape) -> Shape {
        shape.filter(|axis| !self.contains(axis))
    }
}

impl From<Axis> for Axes {
    fn from(axis: Axis) -> Self {
        vec![axis].into()
    }
}

impl<const N: usize> From<[Axis; N]> for Axes {
    fn from(axes: [Axis; N]) -> Self {
        axes.to_vec().into()
    }
}

impl From<&[Axis]> for Axes {
    fn from(axes: &[Axis]) -> Self {
        axes.to_vec().into()
    }
}

impl From<Vec<Axis>> for Axes {
    fn from(axes: Vec<Axis>) -> Self {
        Self(Some(axes))
    }
}
