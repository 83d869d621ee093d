//! The arguments of a launch.

use super::Value;
use super::value::sealed::Sealed;
use crate::context::Access;
use crate::{DataHandle, Element, ElementType, Layout, View};

/// One argument of a kernel. How data is marked decides what is copied and what waits for what.
#[derive(Clone, Debug)]
pub struct Arg(pub(super) Kind);

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Data(Operand, Access),
    /// The type's name is `None` for a struct of the user's, of which only the size can be checked.
    Value(Option<String>, Vec<u8>),
    Local(ElementType, usize),
}

/// What a kernel reads or writes.
///
/// A [`DataHandle`] is one parameter, `global T* data`. A [`View`] is two: `global T* data, Layout layout`.
#[derive(Clone, Debug)]
pub struct Operand {
    pub(super) handle: DataHandle,
    pub(super) view: Option<View>,
}

impl From<DataHandle> for Operand {
    fn from(handle: DataHandle) -> Self {
        Self { handle, view: None }
    }
}

impl From<&View> for Operand {
    fn from(view: &View) -> Self {
        Self { handle: view.handle(), view: Some(view.clone()) }
    }
}

impl Arg {
    /// Data that the kernel only reads.
    pub fn read(data: impl Into<Operand>) -> Self {
        Self(Kind::Data(data.into(), Access::Read))
    }

    /// Data of which the kernel writes every element without reading it. What it held is not copied in.
    pub fn write(data: impl Into<Operand>) -> Self {
        let operand = data.into();
        let is_whole = operand.view.as_ref().is_none_or(View::is_whole);
        Self(Kind::Data(operand, if is_whole { Access::Write } else { Access::ReadWrite }))
    }

    /// Data that the kernel changes, or writes only in part.
    pub fn read_write(data: impl Into<Operand>) -> Self {
        Self(Kind::Data(data.into(), Access::ReadWrite))
    }

    /// A number, complex number or vector. Its type must be the parameter's: `2.0f32` for a `float`.
    pub fn value<T: Value>(value: T) -> Self {
        Self(Kind::Value(Some(<T as Sealed>::type_name()), bytemuck::bytes_of(&value).to_vec()))
    }

    /// A `Layout` parameter by itself, for strides that no [`View`] has.
    pub fn layout(layout: Layout) -> Self {
        Self(Kind::Value(Some("Layout".to_owned()), layout.to_bytes()))
    }

    /// The bytes of a struct that is passed by value. Only their number is checked.
    pub fn bytes(bytes: &[u8]) -> Self {
        Self(Kind::Value(None, bytes.to_vec()))
    }

    /// Local memory for `count` elements in each work-group: a `local T*` parameter.
    pub fn local<T: Element>(count: usize) -> Self {
        Self(Kind::Local(T::TYPE, count))
    }
}
