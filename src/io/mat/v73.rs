//! Version 7.3: HDF5 behind a header of 512 bytes.
//!
//! An array is a dataset with its sizes reversed and the attribute `MATLAB_class`; a complex one is a compound of `real`
//! and `imag`. A struct is a group. A cell, or a field of an array of structs, holds references into the group `#refs#`.

use rust_hdf5::{
    ByteOrder, DatatypeMessage, H5Dataset, H5File, H5Group, Hdf5Error, LinkClass, StorageLayout,
};

use super::catalogue::{self, Entry, element_of};
use crate::ElementType::{self, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
use crate::io::guard::guarded;
use crate::io::limits;
use crate::io::source::{MOST_INFLATION, Source};
use crate::io::variables::Variable;
use crate::{Axis, Data, Desc, Error, Result, Shape};

const CLASS: &str = "MATLAB_class";
const NUMERIC_CLASSES: [&str; 11] =
    ["double", "single", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "logical"];

/// Only arrays of numbers have one.
pub(super) type Place = Option<Stored>;

pub(super) struct Stored {
    dataset: H5Dataset,
    /// The type of one real or imaginary part.
    part: ElementType,
}

pub(super) fn list(source: &Source) -> Result<Vec<Entry>> {
    guarded(source.path(), || {
        let file = H5File::options().no_locking().open(source.path()).map_err(damaged(source))?;
        let mut walk = Walk { source, file: &file, entries: Vec::new(), visited: 0 };
        walk.fields(&file.root_group(), "", 0)?;
        Ok(walk.entries)
    })
}

fn damaged(source: &Source) -> impl Fn(Hdf5Error) -> Error + Copy {
    move |cause| {
        log::debug!("HDF5 says of {}: {cause}", source.path().display());
        Error::format(source.path(), "is truncated or damaged, so it cannot be read as MATLAB v7.3")
    }
}

struct Walk<'a> {
    source: &'a Source,
    file: &'a H5File,
    entries: Vec<Entry>,
    /// References may lead to one object many times over.
    visited: u64,
}

impl Walk<'_> {
    /// Adds what the struct `name` holds, or with no name, the file.
    fn fields(&mut self, group: &H5Group, name: &str, depth: usize) -> Result<()> {
        let damaged = damaged(self.source);
        for field in group.link_names().map_err(damaged)? {
            // MATLAB writes no links, and one could lead into another file.
            if !field.starts_with('#') && matches!(group.link_class(&field), Ok(LinkClass::Hard)) {
                let path = format!("{}/{field}", group.name().trim_end_matches('/'));
                self.add(&path, name, Some(&catalogue::name_of(field.as_bytes())), depth)?;
            }
        }
        Ok(())
    }

    /// Adds the object at `path`, which MATLAB knows as `owner` or as a `field` of it.
    fn add(&mut self, path: &str, owner: &str, field: Option<&str>, depth: usize) -> Result<()> {
        let (file, damaged) = (self.source.path(), damaged(self.source));
        self.visited += 1;
        limits::ARRAYS.check(file, self.visited)?;
        limits::NESTING.check(file, depth)?;
        let name = match field {
            Some(field) if !owner.is_empty() => format!("{owner}.{field}"),
            field => field.unwrap_or(owner).to_owned(),
        };
        if let Ok(group) = self.file.root_group().group(path) {
            let kind = match group.attr_string(CLASS).as_deref() {
                _ if group.attr("MATLAB_sparse").is_ok() => "sparse",
                Ok("struct") | Err(_) => return self.fields(&group, &name, depth + 1),
                Ok(_) => "an object",
            };
            self.push(Variable { name, sizes: vec![0], element: Err(kind) }, None);
            return Ok(());
        }

        let dataset = self.file.dataset(path).map_err(damaged)?;
        let sizes = Vec::from_iter(dataset.shape().map_err(damaged)?.iter().rev().map(|&size| size as usize));
        let class = dataset.attr(CLASS).and_then(|class| class.read_string()).ok();
        let stored = match (class.as_deref(), dataset.datatype().map_err(damaged)?) {
            _ if dataset.attr("MATLAB_empty").is_ok() || sizes.contains(&0) => Err("empty"),
            (Some("cell") | None, DatatypeMessage::Reference { .. }) => {
                limits::ARRAYS.check(file, dataset.total_elements().map_err(damaged)?)?;
                require_stored(self.source, &dataset)?;
                for (number, reference) in (1..).zip(dataset.read_references().map_err(damaged)?) {
                    let member = match field.filter(|_| class.is_none()) {
                        Some(field) => format!("{owner}({number}).{field}"),
                        None => format!("{name}{{{number}}}"),
                    };
                    let target = reference.path().filter(|_| reference.file().is_none());
                    let lost = || Error::format(file, "is damaged: a cell or a struct refers to nothing");
                    self.add(target.ok_or_else(lost)?, &member, None, depth + 1)?;
                }
                return Ok(());
            }
            (Some("char"), _) => Err("text"),
            (Some(class), _) if !NUMERIC_CLASSES.contains(&class) => Err("an object"),
            (_, datatype) => number_type(&datatype).ok_or("of an unknown type"),
        };
        let element = stored.map(|(part, is_complex)| element_of(part, is_complex));
        self.push(Variable { name, sizes, element }, stored.ok().map(|(part, _)| Stored { dataset, part }));
        Ok(())
    }

    fn push(&mut self, variable: Variable, place: Place) {
        self.entries.push((variable, catalogue::Place::V73(place)));
    }
}

/// The type of each part, and whether there are two.
fn number_type(datatype: &DatatypeMessage) -> Option<(ElementType, bool)> {
    let sized = |types: &[ElementType], size: u32| {
        types.iter().find(|known| known.bytes() == size as usize).map(|&known| (known, false))
    };
    match *datatype {
        DatatypeMessage::FloatingPoint { byte_order: ByteOrder::Vax, .. } => None,
        DatatypeMessage::FloatingPoint { size, .. } => sized(&[F32, F64], size),
        DatatypeMessage::FixedPoint { size, signed: true, .. } => sized(&[I8, I16, I32, I64], size),
        DatatypeMessage::FixedPoint { size, signed: false, .. } => sized(&[U8, U16, U32, U64], size),
        DatatypeMessage::Compound { size, ref members } => {
            let [real, imaginary] = &members[..] else { return None };
            let (part, is_nested) = number_type(&real.datatype)?;
            let layout = [real.offset, imaginary.offset, size].map(|bytes| bytes as usize);
            let is_pair =
                real.name == "real" && imaginary.name == "imag" && real.datatype == imaginary.datatype;
            (is_pair && !is_nested && layout == [0, part.bytes(), 2 * part.bytes()]).then_some((part, true))
        }
        _ => None,
    }
}

/// Checks that this file, and no other, holds the values, and is large enough for them.
fn require_stored(source: &Source, dataset: &H5Dataset) -> Result<()> {
    let damaged = damaged(source);
    if dataset.storage_layout().map_err(damaged)? == StorageLayout::Virtual
        || !dataset.external_files().map_err(damaged)?.is_empty()
    {
        return Err(Error::format(source.path(), "keeps its values in other files, which MATLAB never does"));
    }
    let inflation = if dataset.filters().map_err(damaged)?.is_empty() { 1 } else { MOST_INFLATION };
    // A chunk is inflated whole, even if it reaches far beyond the array.
    [dataset.shape().map_err(damaged)?, dataset.chunk_dims().unwrap_or_default()].iter().try_for_each(
        |sizes| {
            let bytes =
                sizes.iter().fold(dataset.element_size() as u64, |bytes, &size| bytes.saturating_mul(size));
            source.require(0, bytes / inflation)
        },
    )
}

pub(super) fn values(source: &Source, place: &Place, count: usize, element: ElementType) -> Result<Data> {
    let Stored { dataset, part } = place.as_ref().expect("an array of numbers has a place");
    let parts = element.bytes() / element.real().bytes();
    let data = guarded(source.path(), || {
        require_stored(source, dataset)?;
        let mut data = Data::zeros(Shape::line(Axis::X, count * parts), *part)?;
        fill(dataset, data.bytes_mut()).map_err(damaged(source))?;
        Ok(data)
    })?;
    let (_, memory, _) = data.converted_to(element.real())?.into_pieces();
    Ok(Data::from_memory(Desc::new(Shape::line(Axis::X, count), element), memory))
}

/// The library reads into any type of the right width, and sees to the byte order.
fn fill(dataset: &H5Dataset, target: &mut [u8]) -> Result<(), Hdf5Error> {
    match dataset.element_size() {
        1 => dataset.read_raw_into::<u8>(target),
        2 => dataset.read_raw_into::<u16>(bytemuck::cast_slice_mut(target)),
        4 => dataset.read_raw_into::<u32>(bytemuck::cast_slice_mut(target)),
        8 => dataset.read_raw_into::<u64>(bytemuck::cast_slice_mut(target)),
        _ => fill_by_slabs(dataset, bytemuck::cast_slice_mut(target)),
    }
}

/// Its only type of 16 bytes cannot be laid over our memory, so these pass through it a quarter at a time.
fn fill_by_slabs(dataset: &H5Dataset, target: &mut [[f64; 2]]) -> Result<(), Hdf5Error> {
    let mut counts = dataset.shape()?;
    let mut starts = vec![0; counts.len()];
    let mut copy = |at: usize, slab: Vec<rust_hdf5::Complex64>| {
        target[at..].iter_mut().zip(slab).for_each(|(to, from)| *to = [from.re, from.im]);
    };
    let Some(&planes) = counts.first() else { return dataset.read_raw().map(|value| copy(0, value)) };
    let (plane, thickness) = (counts[1..].iter().product::<u64>(), planes.div_ceil(4));
    for start in (0..planes).step_by(thickness as usize) {
        (starts[0], counts[0]) = (start, thickness.min(planes - start));
        copy((start * plane) as usize, dataset.read_slice(&starts, &counts)?);
    }
    Ok(())
}
