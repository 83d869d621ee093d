//! NumPy's `.npy`: a magic string, a Python dictionary as text, and the values.

use std::io::Write;
use std::path::Path;

use super::bare::{BareArray, Listing};
use super::recast::Recast;
use super::source::{Endian, Source, element_count};
use super::staging::Staging;
use crate::{Data, ElementType, Error, Result};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MOST_AXES: usize = 64;

const TYPES: [(&str, ElementType); 12] = [
    ("u1", ElementType::U8),
    ("i1", ElementType::I8),
    ("u2", ElementType::U16),
    ("i2", ElementType::I16),
    ("u4", ElementType::U32),
    ("i4", ElementType::I32),
    ("u8", ElementType::U64),
    ("i8", ElementType::I64),
    ("f4", ElementType::F32),
    ("f8", ElementType::F64),
    ("c8", ElementType::Complex64),
    ("c16", ElementType::Complex128),
];

pub(super) fn read(path: &Path) -> Result<BareArray> {
    let source = Source::open(path)?;
    let (start, len) = match source.bytes(0, source.len().min(12))?.strip_prefix(MAGIC) {
        Some(&[1, _, a, b, ..]) => (10, u32::from_le_bytes([a, b, 0, 0]).into()),
        Some(&[2 | 3, _, a, b, c, d]) => (12, u32::from_le_bytes([a, b, c, d]).into()),
        _ => return Err(Error::format(path, "is not a NumPy file: it does not start as one")),
    };
    let text = source.bytes(start, len)?;
    let text = String::from_utf8_lossy(&text);
    let header = Header::parse(&text).ok_or_else(|| Error::format(path, "has a damaged NumPy header"))?;

    let order = if header.dtype.starts_with('>') { Endian::Big } else { Endian::Little };
    let count = element_count(path, &header.sizes)?;
    let elements = |element| source.elements(start + len, count, element, order);
    let values = match header.dtype.trim_start_matches(['<', '>', '|', '=']) {
        "b1" => elements(ElementType::U8)?,
        "f2" => widen_halves(&elements(ElementType::U16)?)?,
        code => match TYPES.iter().find(|(known, _)| *known == code) {
            Some(&(_, element)) => elements(element)?,
            None => {
                let (path, dtype) = (path.display(), header.dtype.escape_debug());
                let way_out = "save it as integers, float32, float64, complex64 or complex128";
                return Err(Error::unsupported(format!("{path} holds values of type {dtype}; {way_out}")));
            }
        },
    };
    Ok(BareArray::new(
        values,
        header.sizes,
        if header.fortran_order { Listing::NumPyFortran } else { Listing::NumPy },
    ))
}

struct Header<'a> {
    dtype: &'a str,
    fortran_order: bool,
    sizes: Vec<usize>,
}

impl<'a> Header<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        const QUOTES: [char; 2] = ['\'', '"'];
        let value =
            |key| text.split_once(key)?.1.strip_prefix(QUOTES)?.trim_start().strip_prefix(':').map(str::trim);
        let dtype = match value("descr")?.strip_prefix(QUOTES) {
            Some(code) => code.split_once(QUOTES)?.0,
            None => "record",
        };
        let fortran_order = match value("fortran_order")?.get(..4)? {
            "True" => true,
            "Fals" => false,
            _ => return None,
        };
        let sizes = value("shape")?.strip_prefix('(')?.split_once(')')?.0.split(',').map(str::trim);
        // Python 2 wrote long integers with an L.
        let sizes = sizes.filter(|size| !size.is_empty()).map(|size| size.trim_end_matches('L').parse().ok());
        let sizes = sizes.collect::<Option<Vec<usize>>>().filter(|sizes| sizes.len() <= MOST_AXES)?;
        Some(Self { dtype, fortran_order, sizes })
    }
}

/// IEEE 754 binary16, given as its bits, to `f32`.
fn widen_halves(halves: &Data) -> Result<Data> {
    let mut wide = Data::zeros(halves.shape().clone(), ElementType::F32)?;
    for (value, &bits) in wide.values_mut::<f32>()?.iter_mut().zip(halves.values::<u16>()?) {
        let (exponent, fraction) = (i32::from(bits >> 10 & 31), f32::from(bits & 1023));
        let magnitude = match exponent {
            0 => fraction * 2f32.powi(-24),
            31 if fraction == 0.0 => f32::INFINITY,
            31 => f32::NAN,
            _ => (1024.0 + fraction) * 2f32.powi(exponent - 25),
        };
        *value = if bits >> 15 == 1 { -magnitude } else { magnitude };
    }
    Ok(wide)
}

pub(super) fn write(data: &Data, path: &Path, staging: &mut Staging) -> Result<()> {
    let layout = data.shape().standard();
    let values = Recast::new(data, &layout)?;
    let (code, _) = TYPES.iter().find(|(_, known)| *known == data.element()).expect("NumPy has every type");
    let sizes = String::from_iter(layout.sizes().iter().map(|size| format!("{size}, ")));
    let text = format!("{{'descr': '<{code}', 'fortran_order': False, 'shape': ({}), }}", sizes.trim_end());
    // The values start at a multiple of 64 bytes, after a newline.
    let len = (10 + text.len() + 1).next_multiple_of(64) - 10;
    staging.write(path, |file| {
        file.write_all(&[MAGIC, &[1, 0], &(len as u16).to_le_bytes()].concat())?;
        writeln!(file, "{text:0$}", len - 1)?;
        file.write_all(values.bytes())
    })
}
