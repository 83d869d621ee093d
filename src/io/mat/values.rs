//! The values of one array. A file holds all real parts, then all imaginary ones, perhaps in a narrower type.

use super::TYPES;
use super::catalogue::{Catalogue, Entry};
use super::stream::{Stream, Tag};
use crate::io::source::element_count;
use crate::{Axis, Data, Element, ElementType, Error, Result, Shape};

/// How many values are converted at a time.
const CHUNK: usize = 1 << 14;

/// The array's values as one line.
pub(super) fn read(catalogue: &Catalogue, entry: &Entry) -> Result<Data> {
    let path = catalogue.source.path();
    let real = entry.element.map_err(|kind| {
        let (name, way_out) = (entry.name.escape_debug(), "clarmor reads full numeric arrays");
        Error::unsupported(format!("`{name}` in {} is {kind}; {way_out}", path.display()))
    })?;
    let element = match real {
        _ if !entry.is_complex => real,
        _ if real == ElementType::F32 || real.bytes() <= 2 => ElementType::Complex64,
        _ => ElementType::Complex128,
    };
    let count = element_count(path, &entry.sizes)?;
    let mut stream = Stream::open(catalogue.source, entry.place.0, catalogue.order)?;
    stream.skip_to(entry.place.1)?;

    let first = start_of_part(&mut stream, count)?;
    let mut data = Data::zeros(Shape::line(Axis::X, count), element)?;
    let fill = match element.real() {
        ElementType::U8 => fill::<u8>,
        ElementType::I8 => fill::<i8>,
        ElementType::U16 => fill::<u16>,
        ElementType::I16 => fill::<i16>,
        ElementType::U32 => fill::<u32>,
        ElementType::I32 => fill::<i32>,
        ElementType::U64 => fill::<u64>,
        ElementType::I64 => fill::<i64>,
        ElementType::F32 => fill::<f32>,
        _ => fill::<f64>,
    };
    fill(&mut stream, first, &mut data, 0)?;
    if entry.is_complex {
        let second = start_of_part(&mut stream, count)?;
        fill(&mut stream, second, &mut data, 1)?;
    }
    stream.finish()?;
    Ok(data)
}

/// The tag of the real or the imaginary parts, and the type that they are stored in.
fn start_of_part(stream: &mut Stream, count: usize) -> Result<(Tag, ElementType)> {
    let tag = stream.tag()?;
    match TYPES.iter().find(|&&(_, code, _)| code == tag.code) {
        Some(&(stored, ..)) if count.saturating_mul(stored.bytes()) as u64 == tag.len => Ok((tag, stored)),
        _ => Err(stream.damage("an array's values do not match its sizes")),
    }
}

/// Fills the real (0) or the imaginary (1) parts of `data`, which are `T`.
fn fill<T: Element>(
    stream: &mut Stream,
    (tag, stored): (Tag, ElementType),
    data: &mut Data,
    part: usize,
) -> Result<()> {
    let parts = data.element().bytes() / size_of::<T>();
    let (mut aligned, mut converted) = (vec![0u64; CHUNK], vec![T::zeroed(); CHUNK]);
    for target in bytemuck::cast_slice_mut::<u8, T>(data.bytes_mut()).chunks_mut(CHUNK * parts) {
        let bytes = &mut bytemuck::cast_slice_mut(&mut aligned)[..target.len() / parts * stored.bytes()];
        stream.read(bytes)?;
        stream.order.to_native(bytes, stored);
        let values: &[T] = if stored == T::TYPE {
            bytemuck::cast_slice(bytes)
        } else {
            stored.convert(bytes, &mut converted);
            &converted
        };
        target.chunks_mut(parts).zip(values).for_each(|(element, &value)| element[part] = value);
    }
    stream.skip_to(tag.end)
}
