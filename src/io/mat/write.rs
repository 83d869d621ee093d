//! An array becomes a MAT-file with one variable.

use std::io::{self, Write};
use std::path::Path;

use super::{COMPLEX, MATRIX, TYPES, VERSION};
use crate::io::recast::Recast;
use crate::io::staging::Staging;
use crate::{Bytes, Data, ElementType, Error, Result};

const NAME: &str = "data";
const DESCRIPTION: &str = "MATLAB 5.0 MAT-file, written by clarmor";
/// MATLAB loads no larger variable from this format.
const LARGEST: Bytes = Bytes(1 << 31);

pub(in crate::io) fn write(data: &Data, path: &Path, staging: &mut Staging) -> Result<()> {
    let layout = data.shape().standard();
    let (element, real) = (data.element(), data.element().real());
    let parts = element.bytes() / real.bytes();
    let part_bytes = data.bytes().len() / parts;
    let mut sizes = Vec::from_iter(layout.sizes().into_iter().rev().map(|size| size as u32));
    sizes.resize(sizes.len().max(2), 1);

    let flags = [u32::from(codes(real).1) | if element.is_complex() { COMPLEX } else { 0 }, 0];
    let fields: [(_, &[u8]); 3] = [
        (ElementType::U32, bytemuck::cast_slice(&flags)),
        (ElementType::I32, bytemuck::cast_slice(&sizes)),
        (ElementType::I8, NAME.as_bytes()),
    ];
    let padded = |len: usize| 8 + len.next_multiple_of(8);
    let len = fields.iter().map(|(_, bytes)| padded(bytes.len())).sum::<usize>() + parts * padded(part_bytes);
    if len as u64 >= LARGEST.0 {
        let (path, size) = (path.display(), Bytes(len as u64));
        return Err(Error::shape(format!(
            "{path} cannot hold {size}: a variable ends at {LARGEST}; use .npy or .cfl"
        )));
    }

    let values = Recast::new(data, &layout)?;
    staging.write(path, |file| {
        write!(file, "{DESCRIPTION:116}")?;
        file.write_all(&[&[0; 8][..], &VERSION.to_le_bytes(), b"IM"].concat())?;
        file.write_all(bytemuck::cast_slice(&[MATRIX, len as u32]))?;
        for (element, bytes) in fields {
            write_element(file, element, bytes.len(), [bytes])?;
        }
        (0..parts).try_for_each(|part| {
            write_element(
                file,
                real,
                part_bytes,
                values.bytes().chunks(real.bytes()).skip(part).step_by(parts),
            )
        })
    })
}

fn write_element<'a>(
    file: &mut impl Write,
    element: ElementType,
    len: usize,
    pieces: impl IntoIterator<Item = &'a [u8]>,
) -> io::Result<()> {
    file.write_all(bytemuck::cast_slice(&[codes(element).0, len as u32]))?;
    pieces.into_iter().try_for_each(|piece| file.write_all(piece))?;
    file.write_all(&[0; 8][..len.next_multiple_of(8) - len])
}

/// The code and the class of a real type.
fn codes(element: ElementType) -> (u32, u8) {
    let &(_, code, class) =
        TYPES.iter().find(|(known, ..)| *known == element).expect("MATLAB has every type");
    (code, class)
}
