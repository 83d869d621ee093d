//! The arguments of a launch.

use super::number::Lane;
use super::value::sealed::Sealed;
use super::{Number, Value};
use crate::context::Access;
use crate::{DataHandle, Element, ElementType, Layout, Sampler, View};

/// One argument of a kernel. How data is marked decides what is copied and what waits for what.
#[derive(Clone, Debug)]
pub struct Arg(pub(super) Kind);

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Data(Operand, Access),
    /// The type's name is `None` for a struct of the user's, of which only the size can be checked.
    Value(Option<String>, Vec<u8>),
    Number(Vec<Lane>),
    Local(ElementType, usize),
    Image(Operand, Access),
    Sampler(Sampler),
}

/// What a kernel reads or writes.
///
/// A [`DataHandle`] is one parameter, `global T* data`. A [`View`] is two: `global T* data, Layout layout`.
/// As an image, either is one.
#[derive(Clone, Debug)]
pub struct Operand {
    pub(crate) handle: DataHandle,
    pub(crate) view: Option<View>,
}

impl From<DataHandle> for Operand {
    fn from(handle: DataHandle) -> Self {
        Self { handle, view: None }
    }
}

impl From<&View> for Operand {
    fn from(view: &View) -> Self {
        Self {
            handle: view.handle(),
            view: Some(view.clone()),
        }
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
        Self(Kind::Data(
            operand,
            if is_whole {
                Access::Write
            } else {
                Access::ReadWrite
            },
        ))
    }

    /// Data that the kernel changes, or writes only in part.
    pub fn read_write(data: impl Into<Operand>) -> Self {
        Self(Kind::Data(data.into(), Access::ReadWrite))
    }

    /// Data or a view for a `read_only image2d_t` or `image3d_t` parameter. The fastest axis is the width.
    ///
    /// A real element is the channel `x`, and a complex one `x` and `y`. The image is kept until the data changes.
    ///
    /// ```
    /// use clarmor::prelude::*;
    /// use clarmor::{Sampler, ndarray::array};
    ///
    /// let text = "kernel void middle(read_only image2d_t in, sampler_t sampler, global float* out) {
    ///     *out = read_imagef(in, sampler, (float2)(1, 1)).x;
    /// }";
    /// let mut app = ClApp::builder().build()?;
    /// let program = app.build(&Source::new("middle.cl", text))?;
    /// let picture = app.add(Data::from_array([Axis::Y, Axis::X], &array![[1f32, 2.0], [3.0, 6.0]])?);
    /// let out = app.alloc(&Desc::new(Shape::line(Axis::X, 1), ElementType::F32))?;
    /// let args = [Arg::read_image(picture), Arg::sampler(Sampler::linear()), Arg::write(out)];
    /// let mut kernel = app.bind(&program, "middle", Range::task(), args)?;
    /// app.launch(&mut kernel)?;
    /// assert_eq!(app.read::<f32>(out)?[0], 3.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn read_image(data: impl Into<Operand>) -> Self {
        Self(Kind::Image(data.into(), Access::Read))
    }

    /// Data or a view for a `write_only` image, of which the kernel writes every pixel.
    /// It reaches the buffer and the host only when it is needed there.
    pub fn write_image(data: impl Into<Operand>) -> Self {
        Self(Kind::Image(data.into(), Access::Write))
    }

    /// A `sampler_t` parameter.
    pub fn sampler(sampler: Sampler) -> Self {
        Self(Kind::Sampler(sampler))
    }

    /// A number, complex number or vector. Its type must be the parameter's: `2.0f32` for a `float`.
    pub fn value<T: Value>(value: T) -> Self {
        Self(Kind::Value(
            Some(<T as Sealed>::type_name()),
            bytemuck::bytes_of(&value).to_vec(),
        ))
    }

    /// A [`Number`] that is cast to the parameter's type, such as a `usize` for an `int`. Binding fails if it does not fit.
    pub fn number(number: impl Number) -> Self {
        Self(Kind::Number(number.lanes()))
    }

    /// The `Along` of `clarmor.h`.
    pub(super) fn along(start: Layout, length: usize, stride: usize) -> Self {
        let rest = [length as i64, stride as i64];
        Self(Kind::Value(
            Some("Along".to_owned()),
            [&start.to_bytes(), bytemuck::bytes_of(&rest)].concat(),
        ))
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
