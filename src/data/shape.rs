//! Named axes with their sizes.

use std::fmt;

use crate::{Axis, Error, Result};

/// The axes of a dense array with their sizes, slowest first, as `ndarray` and NumPy list them.
///
/// An axis that a shape lacks counts as one of size 1.
///
/// ```
/// use clarmor::{Axis, Shape};
///
/// let shape = Shape::new([(Axis::Coil, 8), (Axis::Y, 230), (Axis::X, 180)])?;
/// assert_eq!((shape.size(Axis::Y), shape.stride(Axis::Y)), (230, 180));
/// assert_eq!(shape.without(Axis::Coil).to_string(), "(y 230, x 180)");
/// # Ok::<(), clarmor::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    dims: Vec<(Axis, usize)>,
}

/// More elements than any machine holds, yet few enough that their bytes fit 64 bits.
const MOST_ELEMENTS: u64 = 1 << 48;

impl Shape {
    /// A shape with the axes in the given order, slowest first.
    ///
    /// # Errors
    /// An axis is named twice or is empty, or the array would be absurdly large.
    pub fn new(dims: impl IntoIterator<Item = (Axis, usize)>) -> Result<Self> {
        let shape = Self {
            dims: dims.into_iter().collect(),
        };
        shape.check()?;
        Ok(shape)
    }

    /// A shape of one axis.
    pub fn line(axis: Axis, size: usize) -> Self {
        Self {
            dims: vec![(axis, size)],
        }
    }

    /// The infallible editors below can make any shape, so whatever allocates checks again.
    pub(crate) fn check(&self) -> Result<()> {
        for (position, &(axis, size)) in self.dims.iter().enumerate() {
            if self.position(axis) != Some(position) {
                return Err(Error::shape(format!(
                    "the shape {self} names axis {axis} twice"
                )));
            }
            if size == 0 {
                return Err(Error::shape(format!(
                    "the shape {self} is empty along {axis}"
                )));
            }
        }
        if self.count() as u64 > MOST_ELEMENTS {
            return Err(Error::shape(format!(
                "the shape {self} has too many elements"
            )));
        }
        Ok(())
    }

    /// The axes with their sizes, slowest first.
    pub fn dims(&self) -> &[(Axis, usize)] {
        &self.dims
    }

    /// The axes, slowest first.
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = Axis> + '_ {
        self.dims.iter().map(|&(axis, _)| axis)
    }

    /// The sizes, slowest first.
    pub fn sizes(&self) -> Vec<usize> {
        self.dims.iter().map(|&(_, size)| size).collect()
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.dims
            .iter()
            .fold(1, |count, &(_, size)| count.saturating_mul(size))
    }

    /// Where `axis` stands among the axes, if it is there.
    pub fn position(&self, axis: Axis) -> Option<usize> {
        self.axes().position(|known| known == axis)
    }

    /// The size along `axis`: 1 if the shape lacks it.
    pub fn size(&self, axis: Axis) -> usize {
        self.position(axis)
            .map_or(1, |position| self.dims[position].1)
    }

    /// The sizes along x, y and z.
    pub fn space(&self) -> [usize; 3] {
        Axis::SPACE.map(|axis| self.size(axis))
    }

    /// The distance in elements between neighbours along `axis`: 0 where the size is 1, which broadcasts.
    pub fn stride(&self, axis: Axis) -> usize {
        match self.position(axis) {
            Some(at) if self.dims[at].1 > 1 => {
                self.dims[at + 1..].iter().map(|&(_, size)| size).product()
            }
            _ => 0,
        }
    }

    /// This shape with `size` along `axis`. A new axis goes where the standard layout has it.
    #[must_use]
    pub fn with(&self, axis: Axis, size: usize) -> Self {
        let mut dims = self.dims.clone();
        match self.position(axis) {
            Some(position) => dims[position].1 = size,
            None => dims.insert(
                self.axes().take_while(|&slower| slower > axis).count(),
                (axis, size),
            ),
        }
        Self { dims }
    }

    /// The shape with these sizes along x, y and z. Of those axes it keeps only the ones that are longer than 1.
    #[must_use]
    pub fn with_space(&self, sizes: [usize; 3]) -> Self {
        let space = Axis::SPACE.into_iter().zip(sizes);
        space.fold(self.clone(), |shape, (axis, size)| {
            if size > 1 {
                shape.with(axis, size)
            } else {
                shape.without(axis)
            }
        })
    }

    /// This shape with no `axis`.
    #[must_use]
    pub fn without(&self, axis: Axis) -> Self {
        self.filter(|known| known != axis)
    }

    /// This shape with only the axes that `keep` accepts.
    #[must_use]
    pub fn filter(&self, keep: impl Fn(Axis) -> bool) -> Self {
        Self {
            dims: self
                .dims
                .iter()
                .copied()
                .filter(|&(axis, _)| keep(axis))
                .collect(),
        }
    }

    /// This shape with no axes of size 1. Its elements lie in the same order.
    #[must_use]
    pub fn squeezed(&self) -> Self {
        self.filter(|axis| self.size(axis) > 1)
    }

    /// The same axes in the standard layout (see [`Axis`]).
    #[must_use]
    pub fn standard(&self) -> Self {
        let mut dims = self.dims.clone();
        dims.sort_by_key(|&(axis, _)| std::cmp::Reverse(axis));
        Self { dims }
    }

    /// Whether, along each axis, this shape has size 1 or the size of `target`.
    pub fn broadcasts_to(&self, target: &Shape) -> bool {
        self.dims
            .iter()
            .all(|&(axis, size)| size == 1 || size == target.size(axis))
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dims: Vec<String> = self
            .dims
            .iter()
            .map(|(axis, size)| format!("{axis} {size}"))
            .collect();
        write!(f, "({})", dims.join(", "))
    }
}
