//! Arrays become the variables of a file.

use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::ZlibEncoder;

use super::{COMPLEX, COMPRESSED, MATRIX, TYPES, VERSION};
use crate::io::recast::Recast;
use crate::io::staging::Staging;
use crate::{Bytes, ElementType, Error, Result};

const DESCRIPTION: &str = "MATLAB 5.0 MAT-file, written by clarmor";
/// MATLAB loads no larger variable from this format.
const LARGEST: Bytes = Bytes(1 << 31);

pub(in crate::io::mat) struct Array<'a> {
    pub name: &'a str,
    /// Fastest first.
    pub sizes: Vec<usize>,
    pub values: Recast<'a>,
}

pub(in crate::io::mat) fn write(
    arrays: &[Array],
    path: &Path,
    is_compressed: bool,
    staging: &mut Staging,
) -> Result<()> {
    if let Some(len) = arrays.iter().map(Array::len).find(|&len| len as u64 >= LARGEST.0) {
        let (path, size) = (path.display(), Bytes(len as u64));
        return Err(Error::shape(format!(
            "{path} cannot hold {size}: a variable ends at {LARGEST}; use .npy or .cfl"
        )));
    }
    staging.write(path, |file| {
        write!(file, "{DESCRIPTION:116}")?;
        file.write_all(&[&[0; 8][..], &VERSION.to_le_bytes(), b"IM"].concat())?;
        arrays
            .iter()
            .try_for_each(|array| if is_compressed { array.deflate(file) } else { array.write(file) })
    })
}

impl Array<'_> {
    /// The flags, the sizes and the name.
    fn fields(&self) -> [(ElementType, Vec<u8>); 3] {
        let element = self.values.element();
        let flags = [u32::from(codes(element.real()).1) | if element.is_complex() { COMPLEX } else { 0 }, 0];
        let mut sizes = Vec::from_iter(self.sizes.iter().map(|&size| size as u32));
        sizes.resize(sizes.len().max(2), 1);
        [
            (ElementType::U32, bytemuck::cast_slice(&flags).to_vec()),
            (ElementType::I32, bytemuck::cast_slice(&sizes).to_vec()),
            (ElementType::I8, self.name.into()),
        ]
    }

    fn parts(&self) -> usize {
        1 + usize::from(self.values.element().is_complex())
    }

    /// The bytes that follow its tag.
    fn len(&self) -> usize {
        let padded = |len: usize| 8 + len.next_multiple_of(8);
        let values = self.parts() * padded(self.values.bytes().len() / self.parts());
        values + self.fields().iter().map(|(_, bytes)| padded(bytes.len())).sum::<usize>()
    }

    fn write(&self, file: &mut impl Write) -> io::Result<()> {
        file.write_all(bytemuck::cast_slice(&[MATRIX, self.len() as u32]))?;
        for (element, bytes) in self.fields() {
            write_element(file, element, bytes.len(), [&bytes[..]])?;
        }
        let (real, bytes) = (self.values.element().real(), self.values.bytes());
        if self.parts() == 1 {
            return write_element(file, real, bytes.len(), [bytes]);
        }
        (0..2).try_for_each(|part| {
            write_element(file, real, bytes.len() / 2, bytes.chunks(real.bytes()).skip(part).step_by(2))
        })
    }

    /// The tag holds the deflated length, so it is filled in afterwards.
    fn deflate(&self, file: &mut (impl Write + Seek)) -> io::Result<()> {
        let tag = file.stream_position()?;
        file.write_all(&[0; 8])?;
        let mut deflated = BufWriter::new(ZlibEncoder::new(&mut *file, Compression::fast()));
        self.write(&mut deflated)?;
        deflated.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
        let len = file.stream_position()? - tag - 8;
        file.seek(SeekFrom::Start(tag))?;
        file.write_all(bytemuck::cast_slice(&[COMPRESSED, len as u32]))?;
        file.seek(SeekFrom::End(0)).map(drop)
    }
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
