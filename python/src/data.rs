//! Arrays between NumPy and the library, with no copy either way.
//!
//! Python sees data as a tuple of its bytes, the element type, the axes with their sizes, the metadata and the parts.

use std::collections::BTreeMap;
use std::ptr::NonNull;

use clarmor::{Axis, Data, Desc, Shape};
use numpy::ndarray::ArrayView1;
use numpy::{PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::OrRaise;
use crate::meta::Meta;

/// Axes with their sizes, slowest first.
pub type Dims = Vec<(String, usize)>;

type Packed<'py> = (
    Bound<'py, PyArray1<u8>>,
    String,
    Dims,
    Bound<'py, Meta>,
    BTreeMap<String, Bound<'py, PyAny>>,
);

pub fn shape(dims: &Dims) -> clarmor::Result<Shape> {
    Shape::new(
        dims.iter()
            .map(|(axis, size)| Ok((axis.parse()?, *size)))
            .collect::<clarmor::Result<Vec<_>>>()?,
    )
}

pub fn dims(shape: &Shape) -> Dims {
    shape
        .dims()
        .iter()
        .map(|(axis, size)| (axis.to_string(), *size))
        .collect()
}

pub fn axes(names: &[String]) -> clarmor::Result<Vec<Axis>> {
    names.iter().map(|name| name.parse()).collect()
}

/// The names in their one spelling and in the standard layout, each with its place in `names`.
#[pyfunction]
pub fn standard_order(names: Vec<String>) -> PyResult<Vec<(String, usize)>> {
    let mut places = Vec::from_iter(axes(&names).or_raise()?.into_iter().zip(0..));
    places.sort_by_key(|&(axis, _)| std::cmp::Reverse(axis));
    Ok(places
        .into_iter()
        .map(|(axis, place)| (axis.to_string(), place))
        .collect())
}

/// The bytes of a NumPy array, which stays alive for as long as this does.
struct Borrowed {
    bytes: NonNull<[u8]>,
    _owner: Py<PyArray1<u8>>,
}

// SAFETY: the bytes are only read, and `Py` can be held and dropped on any thread.
unsafe impl Send for Borrowed {}
// SAFETY: as above.
unsafe impl Sync for Borrowed {}

impl Borrowed {
    fn new(array: Bound<'_, PyArray1<u8>>) -> PyResult<Self> {
        let start = NonNull::new(array.data()).filter(|_| array.is_c_contiguous());
        let start = start
            .ok_or_else(|| PyValueError::new_err("the bytes of an array must be contiguous"))?;
        Ok(Self {
            bytes: NonNull::slice_from_raw_parts(start, array.len()),
            _owner: array.unbind(),
        })
    }
}

impl AsRef<[u8]> for Borrowed {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: NumPy neither frees nor moves the memory of an array that is referred to. The bytes are read only
        // during a call into the library; that no other thread writes to them meanwhile is the caller's duty, as with NumPy's own functions.
        unsafe { self.bytes.as_ref() }
    }
}

/// Data that reads the memory of Python's arrays.
pub fn unpack(packed: &Bound<'_, PyAny>) -> PyResult<Data> {
    let (bytes, element, dims, meta, parts): Packed = packed.extract()?;
    let (shape, element) = (shape(&dims).or_raise()?, element.parse().or_raise()?);
    let main = Data::from_shared(shape, element, Borrowed::new(bytes)?).or_raise()?;
    let main = main.with_meta(meta.get().0.clone());
    parts.iter().try_fold(main, |data, (name, part)| {
        Ok(data.with_part(name, unpack(part)?))
    })
}

/// Owns the memory of a result for NumPy.
#[pyclass(frozen, module = "clarmor._native")]
struct Memory(#[expect(dead_code, reason = "it is only kept")] Data);

/// Hands the memory of `data` over to Python.
pub fn pack(py: Python<'_>, mut data: Data) -> PyResult<Bound<'_, PyAny>> {
    let (desc, mut parts) = (data.desc().clone(), BTreeMap::new());
    for (name, _) in desc.parts() {
        let part = data
            .take_part(name)
            .expect("the description lists the parts");
        parts.insert(name.to_owned(), pack(py, part)?);
    }
    // If it shares the memory of an input, this parts them.
    let memory = data.bytes_mut();
    let (start, len) = (memory.as_mut_ptr(), memory.len());
    let owner = Bound::new(py, Memory(data))?.into_any();
    // SAFETY: the bytes of `Data` stay where they are when it moves. `owner` frees them only after the last array
    // on them is gone, and never touches them itself, so NumPy alone reads and writes them.
    let bytes = unsafe {
        PyArray1::borrow_from_array(&ArrayView1::from_shape_ptr(len, start.cast_const()), owner)
    };
    let (element, dims, meta) = describe(&desc);
    Ok((bytes, element, dims, meta, parts)
        .into_pyobject(py)?
        .into_any())
}

pub fn describe(desc: &Desc) -> (String, Dims, Meta) {
    (
        desc.element().to_string(),
        dims(desc.shape()),
        Meta(desc.meta().clone()),
    )
}
