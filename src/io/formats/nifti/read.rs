//! A NIfTI file becomes an image.

use std::io::{self, Read};
use std::ops::{Add, Mul};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use num_complex::{Complex32, Complex64};

use super::affine;
use super::header::{DATATYPES, EXTENDER_BYTES, Header, NIFTI2_BYTES, unit};
use crate::io::Expect;
use crate::io::arrays::bare::{BareArray, Listing};
use crate::io::file::limits;
use crate::io::file::source::{Endian, MOST_INFLATION, Source, element_count};
use crate::io::formats::bids::Sidecar;
use crate::{Axis, Data, Element, ElementType, Error, Meta, Quantity, Result, Shape};

const AXES: [Axis; 7] = [
    Axis::X,
    Axis::Y,
    Axis::Z,
    Axis::Time,
    Axis::Other(4),
    Axis::Other(5),
    Axis::Other(6),
];
/// What a gzipped file may hold beyond its values.
const MOST_PADDING: u64 = 1 << 20;

/// Reads one file, or the values and the header of a pair.
pub(crate) fn read(path: &Path, files: &[PathBuf], expect: &Expect) -> Result<BareArray> {
    let (values_path, header_path) = (&files[0], &files[files.len() - 1]);
    let start = Stream::open(header_path)?.start(NIFTI2_BYTES)?;
    let (len, order) = Header::kind(&start).ok_or_else(|| {
        Error::format(header_path, "is not a NIfTI file: it does not start as one")
    })?;
    let header = start
        .get(..len)
        .ok_or_else(|| Error::format(header_path, "is truncated within its header"))?;
    let header = Header::decode(header, order)
        .map_err(|fault| Error::format(header_path, format!("is damaged: {fault}")))?;

    let sizes = usize::try_from(header.dim[0])
        .ok()
        .and_then(|rank| header.dim.get(1..=rank));
    let sizes = sizes.and_then(|sizes| {
        sizes
            .iter()
            .map(|&size| size.try_into().ok())
            .collect::<Option<Vec<_>>>()
    });
    let Some(mut sizes) = sizes.filter(|sizes| !sizes.is_empty()) else {
        return Err(Error::format(
            header_path,
            format!("is damaged: its dimensions are {:?}", header.dim),
        ));
    };
    let Some(&(_, element, channels)) =
        DATATYPES.iter().find(|(code, ..)| *code == header.datatype)
    else {
        let (path, code) = (path.display(), header.datatype);
        return Err(Error::unsupported(format!(
            "{path} has NIfTI datatype {code}, which clarmor does not read"
        )));
    };
    let (rank, mut axes) = (sizes.len(), AXES[..sizes.len()].to_vec());
    let sidecar = Sidecar::beside(path);
    if rank > 3 {
        sidecar.name_volumes(&mut axes[3..], &sizes[3..]);
    }
    let mut meta = Meta {
        geometry: Some(affine::geometry(&header)),
        frame_time: frame_time(&header).filter(|_| rank > 3),
        quantity: Quantity::labelled(&header.intent_name),
        ..Meta::default()
    };
    sidecar.describe(&mut meta, &sizes);
    if channels > 1 {
        sizes.insert(0, channels);
        axes.insert(0, Axis::Component);
    }

    let earliest = if files.len() == 1 {
        (len + EXTENDER_BYTES) as u64
    } else {
        0
    };
    let (offset, count) = (
        header.vox_offset.max(earliest),
        element_count(path, &sizes)?,
    );
    let mut values = Stream::open(values_path)?.elements(offset, count, element, order)?;
    if channels == 1 {
        values = scaled(values, &header)?;
    }
    *values.meta_mut() = meta;
    let axes = match expect {
        Expect::Image => Some(axes),
        Expect::CoilMaps(kspace) => axes_of_stacked_maps(&sizes, kspace),
        _ => None,
    };
    Ok(axes.into_iter().fold(
        BareArray::new(values, sizes, Listing::Matlab),
        BareArray::named,
    ))
}

/// NIfTI's third axis is space, so the maps of several slices have them there, before the coils.
fn axes_of_stacked_maps(sizes: &[usize], kspace: &Shape) -> Option<Vec<Axis>> {
    let [slices, coils] = [Axis::Slice, Axis::Coil].map(|axis| kspace.size(axis));
    let (stack, sets) = sizes
        .get(2..)?
        .split_at_checked(if coils > 1 { 2 } else { 1 })?;
    let fits = slices > 1
        && kspace.size(Axis::Z) == 1
        && [slices, coils].starts_with(stack)
        && sets.len() <= 1;
    let further = [Axis::Slice, Axis::Coil]
        .into_iter()
        .take(stack.len())
        .chain(sets.iter().map(|_| Axis::MapSet));
    fits.then(|| [Axis::X, Axis::Y].into_iter().chain(further).collect())
}

fn frame_time(header: &Header) -> Option<f64> {
    let seconds = match header.xyzt_units & unit::TIME_BITS {
        0 if header.pixdim[4] == 1.0 => return None,
        0 | unit::SECOND => header.pixdim[4],
        unit::MILLISECOND => header.pixdim[4] / 1e3,
        unit::MICROSECOND => header.pixdim[4] / 1e6,
        _ => return None,
    };
    (seconds.is_finite() && seconds > 0.0).then_some(seconds)
}

/// slope · value + intercept, in the narrowest floating-point type that holds the stored values exactly.
fn scaled(values: Data, header: &Header) -> Result<Data> {
    fn apply<T, S>(values: Data, slope: S, intercept: S) -> Result<Data>
    where
        T: Element + Mul<S, Output = T> + Add<S, Output = T>,
        S: Copy,
    {
        let mut values = values.converted::<T>()?;
        values
            .values_mut::<T>()?
            .iter_mut()
            .for_each(|value| *value = *value * slope + intercept);
        Ok(values)
    }

    let (slope, intercept) = (
        header.scl_slope,
        Some(header.scl_inter)
            .filter(|i| i.is_finite())
            .unwrap_or(0.0),
    );
    match values.element() {
        _ if slope == 0.0 || !slope.is_finite() || (slope, intercept) == (1.0, 0.0) => Ok(values),
        ElementType::Complex64 => apply::<Complex32, f32>(values, slope as f32, intercept as f32),
        ElementType::Complex128 => apply::<Complex64, f64>(values, slope, intercept),
        narrow if narrow == ElementType::F32 || narrow.bytes() <= 2 => {
            apply::<f32, f32>(values, slope as f32, intercept as f32)
        }
        _ => apply::<f64, f64>(values, slope, intercept),
    }
}

/// A file that may be gzipped, whatever its name says.
struct Stream {
    source: Source,
    is_gzipped: bool,
}

impl Stream {
    fn open(path: &Path) -> Result<Self> {
        let source = Source::open(path)?;
        Ok(Self {
            is_gzipped: source.bytes(0, source.len().min(2))? == [0x1f, 0x8b],
            source,
        })
    }

    /// The first `len` bytes, or as many as there are.
    fn start(&self, len: usize) -> Result<Vec<u8>> {
        if !self.is_gzipped {
            return self.source.bytes(0, self.source.len().min(len as u64));
        }
        let mut bytes = Vec::new();
        let inflated = MultiGzDecoder::new(self.source.reader(0));
        inflated
            .take(len as u64)
            .read_to_end(&mut bytes)
            .map_err(|cause| self.source.broken(&cause))?;
        Ok(bytes)
    }

    fn elements(
        &self,
        offset: u64,
        count: usize,
        element: ElementType,
        order: Endian,
    ) -> Result<Data> {
        if !self.is_gzipped {
            return self.source.elements(offset, count, element, order);
        }
        let needed = offset.saturating_add(count.saturating_mul(element.bytes()) as u64);
        if needed / MOST_INFLATION > self.source.len() {
            let problem = format!(
                "is truncated: its {} bytes cannot inflate to {needed}",
                self.source.len()
            );
            return Err(Error::format(self.source.path(), problem));
        }
        limits::HEADER_BYTES.check(self.source.path(), offset)?;
        let mut data = Data::zeros(Shape::line(Axis::X, count), element)?;
        let mut inflated = MultiGzDecoder::new(self.source.reader(0));
        let excess = io::copy(&mut inflated.by_ref().take(offset), &mut io::sink())
            .and_then(|_| inflated.read_exact(data.bytes_mut()))
            // Reading on verifies the checksum, which follows the values.
            .and_then(|()| io::copy(&mut inflated.take(MOST_PADDING + 1), &mut io::sink()))
            .map_err(|cause| self.source.broken(&cause))?;
        if excess > MOST_PADDING {
            return Err(Error::format(
                self.source.path(),
                "is damaged: it inflates to more than it declares",
            ));
        }
        order.to_native(data.bytes_mut(), element);
        Ok(data)
    }
}
