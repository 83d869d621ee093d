//! The arrays of a file, those in structs and cells too, with no values read.

use super::stream::Stream;
use super::{COMPLEX, HEADER_BYTES, MATRIX, TYPES, VERSION};
use crate::io::source::{Endian, Source, tuple};
use crate::{ElementType, Error, Result};

const DEEPEST: usize = 32;
const MOST_ARRAYS: usize = 100_000;
const MOST_AXES: usize = 64;
/// MATLAB's `namelengthmax`.
const LONGEST_NAME: usize = 63;

/// The classes that hold no numbers.
mod class {
    pub const CELL: u8 = 1;
    pub const STRUCT: u8 = 2;
    pub const TEXT: u8 = 4;
    pub const SPARSE: u8 = 5;
    /// It has a name, but no sizes.
    pub const OPAQUE: u8 = 17;
}

pub(super) struct Entry {
    /// As MATLAB would index it: `scan.frames{2}`.
    pub name: String,
    pub sizes: Vec<usize>,
    /// The type of its real part, or what it is if that is not numbers.
    pub element: Result<ElementType, &'static str>,
    pub is_complex: bool,
    /// The offset of its variable in the file, and of its values in that variable.
    pub place: (u64, u64),
}

impl Entry {
    pub(super) fn long_axes(&self) -> usize {
        self.sizes.iter().filter(|&&size| size > 1).count()
    }

    pub(super) fn describe(&self) -> String {
        let kind = self.element.map_or_else(str::to_owned, |_| tuple(&self.sizes));
        format!("`{}` {kind}", self.name.escape_debug())
    }
}

pub(super) struct Catalogue<'a> {
    pub source: &'a Source,
    pub order: Endian,
    pub entries: Vec<Entry>,
}

impl<'a> Catalogue<'a> {
    pub(super) fn read(source: &'a Source) -> Result<Self> {
        let mut catalogue = Self { source, order: byte_order(source)?, entries: Vec::new() };
        let mut offset = HEADER_BYTES;
        while offset < source.len() {
            let mut stream = Stream::open(source, offset, catalogue.order)?;
            let end = stream.end;
            catalogue.add(&mut stream, offset, end, "", 0)?;
            offset = stream.next;
        }
        Ok(catalogue)
    }

    pub(super) fn get(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    /// Adds the matrix that `stream` has entered and that reaches to `end`. One inside another is named by `path`.
    fn add(&mut self, stream: &mut Stream, variable: u64, end: u64, path: &str, depth: usize) -> Result<()> {
        if depth > DEEPEST || self.entries.len() >= MOST_ARRAYS {
            let limits = format!("more than {MOST_ARRAYS} arrays or {DEEPEST} levels of structs and cells");
            let file = self.source.path().display();
            return Err(Error::unsupported(format!(
                "{file} has {limits}; save the array that you need alone"
            )));
        }
        // An empty matrix may have no content at all.
        let is_blank = stream.position == end;
        let flags = if is_blank { 0 } else { stream.words()?.first().copied().unwrap_or(0) };
        let class = flags as u8;
        let sizes = if is_blank || class == class::OPAQUE { vec![0] } else { stream.words()? };
        if sizes.len() > MOST_AXES {
            return Err(stream.damage(&format!("an array has {} axes", sizes.len())));
        }
        let sizes = Vec::from_iter(sizes.into_iter().map(|size| size as usize));
        let own_name = if is_blank { String::new() } else { text(&stream.field()?) };
        let name = if depth == 0 { own_name } else { path.to_owned() };

        let fields = match class {
            // MATLAB keeps the insides of objects in a variable with no name.
            _ if name.is_empty() => return Ok(()),
            class::CELL => Vec::new(),
            class::STRUCT => {
                let width = stream.words()?.first().map_or(1, |&width| width.max(1) as usize);
                stream.field()?.chunks(width).map(text).collect()
            }
            _ => {
                let element = match TYPES.iter().find(|&&(.., known)| known == class) {
                    _ if class == class::OPAQUE => Err("an object"),
                    _ if sizes.contains(&0) => Err("empty"),
                    Some(&(element, ..)) => Ok(element),
                    None if class == class::TEXT => Err("text"),
                    None if class == class::SPARSE => Err("sparse"),
                    None => Err("an object"),
                };
                let (is_complex, place) = (flags & COMPLEX != 0, (variable, stream.position));
                self.entries.push(Entry { name, sizes, element, is_complex, place });
                return Ok(());
            }
        };
        for index in 0.. {
            if stream.position >= end {
                break;
            }
            let path = match fields.len() {
                0 => format!("{name}{{{}}}", index + 1),
                count if sizes.iter().all(|&size| size == 1) => format!("{name}.{}", fields[index % count]),
                count => format!("{name}({}).{}", index / count + 1, fields[index % count]),
            };
            let member = stream.tag()?;
            if member.code != MATRIX {
                return Err(stream.damage("a struct or cell holds something that is no array"));
            }
            self.add(stream, variable, member.end, &path, depth + 1)?;
            stream.skip_to(member.end)?;
        }
        Ok(())
    }
}

fn byte_order(source: &Source) -> Result<Endian> {
    let header = source.bytes(0, source.len().min(HEADER_BYTES))?;
    let refused = |version: &str| {
        let file = source.path().display();
        Err(Error::unsupported(format!("{file} is a MATLAB {version} file; save it again with -v7")))
    };
    let order = match header.get(126..) {
        Some(b"IM") => Endian::Little,
        Some(b"MI") => Endian::Big,
        _ if header.starts_with(b"MATLAB") => {
            return Err(Error::format(source.path(), "is truncated or damaged"));
        }
        // Version 4 starts with a small number, where later ones have text.
        _ if header.iter().take(4).filter(|&&byte| byte == 0).count() >= 2 => return refused("v4"),
        _ => return Err(Error::format(source.path(), "is not a MATLAB file: it does not start as one")),
    };
    if order.get(&header, 124) == Some(VERSION) { Ok(order) } else { refused("v7.3") }
}

/// A name, up to its first NUL.
fn text(bytes: &[u8]) -> String {
    let name = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(&name[..name.len().min(LONGEST_NAME)]).into_owned()
}
