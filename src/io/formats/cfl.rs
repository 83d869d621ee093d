//! BART's format: sizes as text in `NAME.hdr`, and complex64 values, fastest axis first, in `NAME.cfl`.

use std::io::Write;
use std::path::Path;

use num_complex::Complex32;

use crate::io::Expect;
use crate::io::arrays::bare::{BareArray, Listing};
use crate::io::arrays::recast::Recast;
use crate::io::file::names::twin;
use crate::io::file::source::{Endian, Source, element_count, tuple};
use crate::io::file::staging::Staging;
use crate::{Axis, Data, ElementType, Error, Result, Shape};

/// BART's number of dimensions.
const RANK: usize = 16;
/// Dimensions for axes that BART has no name for, or whose own is taken.
const SPARE: [usize; 8] = [6, 7, 8, 9, 11, 12, 14, 15];
/// The sizes come first, so a header is read no further than this.
const HEADER_BYTES: u64 = 1 << 20;

pub(crate) fn read(path: &Path, expect: &Expect) -> Result<BareArray> {
    let (header_path, values_path) = (twin(path, "hdr"), twin(path, "cfl"));
    let (values, header) = (Source::open(&values_path)?, Source::open(&header_path)?);
    let sizes = parse_header(&header.bytes(0, header.len().min(HEADER_BYTES))?)
        .map_err(|problem| Error::format(&header_path, format!("is no CFL header: {problem}")))?;
    let count = element_count(&header_path, &sizes)?;
    let (needed, held) = (
        count.saturating_mul(size_of::<Complex32>()) as u64,
        values.len(),
    );
    if held != needed {
        let fault = if held < needed {
            "is truncated"
        } else {
            "does not match its header"
        };
        let problem = format!(
            "{fault}: it has {held} bytes, and the sizes {} need {needed}",
            tuple(&sizes)
        );
        return Err(Error::format(&values_path, problem));
    }
    let (axes, sizes) = (sizes.iter().enumerate())
        .filter(|&(dimension, &size)| size > 1 || (dimension == 0 && count == 1))
        .map(|(dimension, &size)| (axis_of(dimension, expect), size))
        .unzip();
    let values = values.elements(0, count, ElementType::Complex64, Endian::Little)?;
    Ok(BareArray::new(values, sizes, Listing::Matlab).named(axes))
}

/// The sizes after `# Dimensions`, less the ones at their end.
fn parse_header(bytes: &[u8]) -> Result<Vec<usize>, String> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let lines: Vec<&str> = text
        .split(['\n', '\r'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    let is_title = |line: &&str| {
        line.strip_prefix('#')
            .is_some_and(|s| s.trim().eq_ignore_ascii_case("dimensions"))
    };
    let start = lines.iter().position(is_title).unwrap_or(0);
    let line = lines[start..]
        .iter()
        .find(|line| !line.starts_with('#'))
        .ok_or("it lists no sizes")?;
    let words = line
        .split_whitespace()
        .take_while(|word| !word.starts_with('#'));
    let mut sizes = words
        .map(|word| {
            word.parse()
                .map_err(|_| format!("`{:.20}` is not a size", word.escape_debug().to_string()))
        })
        .collect::<Result<Vec<usize>, _>>()?;
    sizes.truncate(sizes.iter().rposition(|&size| size != 1).unwrap_or(0) + 1);
    if sizes.len() > RANK {
        return Err(format!(
            "it lists {} sizes, and BART has {RANK}",
            sizes.len()
        ));
    }
    Ok(sizes)
}

fn axis_of(dimension: usize, expect: &Expect) -> Axis {
    let along_trajectory = match expect {
        Expect::NonCartesianKSpace | Expect::Trajectory(_) => true,
        Expect::Weights(kspace) => kspace.position(Axis::Sample).is_some(),
        _ => false,
    };
    match dimension {
        0 if matches!(expect, Expect::Trajectory(_)) => Axis::Component,
        1 if along_trajectory => Axis::Sample,
        2 if along_trajectory => Axis::Shot,
        0..3 => Axis::SPACE[dimension],
        3 => Axis::Coil,
        4 => Axis::MapSet,
        5 => Axis::Echo,
        10 => Axis::Time,
        13 => Axis::Slice,
        14 if matches!(expect, Expect::KSpace | Expect::NonCartesianKSpace) => Axis::Average,
        _ => Axis::Other(dimension as u8),
    }
}

fn dimension_of(axis: Axis) -> usize {
    match axis {
        Axis::X | Axis::Component => 0,
        Axis::Y | Axis::Sample => 1,
        Axis::Z | Axis::Shot => 2,
        Axis::Coil => 3,
        Axis::MapSet => 4,
        Axis::Echo => 5,
        Axis::Segment | Axis::Coefficient | Axis::Set => 6,
        Axis::CardiacPhase | Axis::Time | Axis::Repetition => 10,
        Axis::Band | Axis::Plane | Axis::Slice => 13,
        Axis::Average => 14,
        Axis::Weight => 15,
        Axis::Other(dimension) => dimension.into(),
    }
}

pub(crate) fn write(data: &Data, path: &Path, staging: &mut Staging) -> Result<()> {
    let shape = data.shape();
    let mut places: [Option<Axis>; RANK] = [None; RANK];
    for axis in shape.squeezed().standard().axes().rev() {
        let own = dimension_of(axis);
        let second_time = (own == 10).then_some(11);
        let mut choices = [own].into_iter().chain(second_time).chain(SPARE);
        let free = choices.find(|&place| places.get(place) == Some(&None));
        places[free.ok_or_else(|| {
            Error::shape(format!("{shape} has more axes than CFL has room for"))
        })?] = Some(axis);
    }
    let layout = Shape::new(
        places
            .iter()
            .rev()
            .flatten()
            .map(|&axis| (axis, shape.size(axis))),
    )?;
    let values = Recast::new(data, &layout)?.converted::<Complex32>()?;
    let sizes = places.map(|place| place.map_or(1, |axis| shape.size(axis)));
    staging.write(&twin(path, "cfl"), |file| file.write_all(values.bytes()))?;
    staging.write(&twin(path, "hdr"), |file| {
        file.write_all(header(sizes).as_bytes())
    })
}

/// BART signs its own headers with such a section too.
const CREATOR: &str = "# Creator\nclarmor\n";

fn header(sizes: [usize; RANK]) -> String {
    format!(
        "# Dimensions\n{}\n{CREATOR}",
        sizes.map(|size| size.to_string()).join(" ")
    )
}

/// Whether clarmor wrote the header.
pub(crate) fn is_own(path: &Path) -> bool {
    std::fs::read(twin(path, "hdr")).is_ok_and(|text| text.ends_with(CREATOR.as_bytes()))
}
