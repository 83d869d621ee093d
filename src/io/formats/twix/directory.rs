//! The list of measurements at the start of a file.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use super::protocol::decoded;
use super::readouts::Line;
use crate::io::file::source::{Endian, Source};
use crate::{Error, Result};

/// The directory has room for so many.
const MOST_MEASUREMENTS: u32 = 64;
/// Two identifiers, the offset and length at 8 and 16, the patient's name, and from 88 on the protocol's.
const ENTRY_BYTES: usize = 152;
/// A first number above this is no identifier of a directory.
const LARGEST_IDENTIFIER: u32 = 9_999;

pub(super) struct Directory(Vec<Measurement>);

pub(super) struct Measurement {
    /// From 1 on.
    number: usize,
    protocol: String,
    pub bytes: Range<u64>,
    pub line: Line,
}

impl Directory {
    pub(super) fn read(source: &Source) -> Result<Self> {
        let start = source.bytes(0, source.len().min(16))?;
        let [first, count] =
            [0, 4].map(|offset| Endian::Little.get::<u32>(&start, offset).unwrap_or(0));
        // A VB file starts with the length of its protocol and the name of its first buffer. A later one starts with 0.
        if first > 0
            && start
                .get(8..)
                .is_some_and(|name| name.starts_with(b"Config\0"))
        {
            // It has no directory, and one measurement.
            let only = Measurement {
                number: 1,
                protocol: String::new(),
                bytes: 0..source.len(),
                line: Line::Vb,
            };
            return Ok(Self(vec![only]));
        }
        if first > LARGEST_IDENTIFIER || !(1..=MOST_MEASUREMENTS).contains(&count) {
            let problem = "is no Siemens raw file: it does not start with a list of measurements";
            return Err(Error::format(source.path(), problem));
        }
        let entries = source.bytes(8, u64::from(count) * ENTRY_BYTES as u64)?;
        let measurement = |(entry, number): (&[u8], usize)| {
            let [offset, len] = [8, 16].map(|at| u64::from_le_bytes(entry[at..].as_chunks().0[0]));
            let name = entry[88..]
                .split(|&byte| byte == 0)
                .next()
                .unwrap_or_default();
            // The length is filled in last, so an aborted measurement may have none. A truncated file has less.
            let end = if len == 0 {
                source.len()
            } else {
                offset.saturating_add(len).min(source.len())
            };
            Measurement {
                number,
                protocol: decoded(name).into_owned(),
                bytes: offset..end,
                line: Line::Vd,
            }
        };
        Ok(Self(
            entries
                .chunks(ENTRY_BYTES)
                .zip(1..)
                .map(measurement)
                .collect(),
        ))
    }

    pub(super) fn into_protocols(self) -> Vec<String> {
        self.0
            .into_iter()
            .map(|measurement| measurement.protocol)
            .collect()
    }

    /// Those before the measurement that is [picked](Self::pick), with nothing logged.
    pub(super) fn before(&self, path: &Path, name: Option<&str>) -> Result<&[Measurement]> {
        Ok(self
            .pick(path, Some(name.unwrap_or(&self.0.len().to_string())))?
            .1)
    }

    /// The measurement that `name` stands for, or else the last; and those before it.
    pub(super) fn pick(
        &self,
        path: &Path,
        name: Option<&str>,
    ) -> Result<(&Measurement, &[Measurement])> {
        let (file, list) = (
            path.display(),
            Vec::from_iter(self.0.iter().map(Measurement::to_string)).join(", "),
        );
        let is_named = |one: &&Measurement| match name {
            Some(name) => name
                .parse()
                .map_or(name == one.protocol, |number: usize| number == one.number),
            None => one.number == self.0.len(),
        };
        let [measurement] = Vec::from_iter(self.0.iter().filter(is_named))[..] else {
            let message =
                format!("{file} holds the measurements {list}; pick one as {file}:NUMBER");
            return Err(Error::parameter(message));
        };
        if name.is_none() && self.0.len() > 1 {
            log::info!(
                "{file} holds the measurements {list}; reading the last ({file}:NUMBER picks another)"
            );
        }
        Ok((measurement, &self.0[..measurement.number - 1]))
    }
}

impl Measurement {
    /// Whether it is the scanner's measurement of the surface coils against the body coil.
    pub(super) fn measures_coils(&self) -> bool {
        ["AdjCoilSens", "AdjQuietCoilSens"].contains(&self.protocol.as_str())
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.number, self.protocol.escape_debug())
    }
}
