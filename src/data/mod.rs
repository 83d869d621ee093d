//! Arrays with named axes, as the host sees them. Nothing here needs a device.

mod access;
mod array;
mod axis;
mod desc;
mod element;
mod geometry;
mod memory;
mod meta;
pub mod part;
mod quantity;
mod selection;
mod shape;
mod study;

pub use access::Access;
pub use array::Data;
pub use axis::{Axis, AxisRole};
pub use desc::Desc;
pub use element::{Element, ElementType};
pub use geometry::Geometry;
pub(crate) use memory::HostMemory;
pub use meta::{Acquisition, Bands, Meta, Piece, Stack};
pub use quantity::Quantity;
pub use selection::Selection;
pub use shape::Shape;
pub use study::{Patient, Scanner, Sequence, Series, Study};
