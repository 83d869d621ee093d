//! Siemens' CSA image header.

use std::collections::BTreeMap;

use super::dataset::{DataSet, decimal};
use super::vendors::siemens;
use crate::io::file::source::Endian;

/// Empty if the file has none, or a damaged one.
pub(super) struct Csa<'a>(BTreeMap<&'a [u8], Vec<f64>>);

impl<'a> Csa<'a> {
    pub(super) fn of(header: &DataSet<'a>) -> Self {
        Self(
            header
                .find(siemens::CSA_IMAGE_HEADER)
                .and_then(|tag| fields(header.bytes(tag)?))
                .unwrap_or_default(),
        )
    }

    pub(super) fn numbers(&self, name: &str) -> &[f64] {
        self.0.get(name.as_bytes()).map_or(&[], Vec::as_slice)
    }
}

/// The numbers of each field of a CSA header, by its name.
///
/// After 16 bytes, the third word of which counts the fields, each field has 84 bytes that start with its name and
/// have its number of items at 76. An item has 16 bytes with its length at 4, and then text, padded to whole words.
fn fields(csa: &[u8]) -> Option<BTreeMap<&[u8], Vec<f64>>> {
    fn until_nul(text: &[u8]) -> &[u8] {
        text.split(|&byte| byte == 0).next().unwrap_or_default()
    }
    let word = |at: usize| Endian::Little.get::<u32>(csa, at).map(|word| word as usize);
    let (mut fields, mut at) = (BTreeMap::new(), 16);
    for _ in 0..word(8).filter(|_| csa.starts_with(b"SV10"))? {
        let (name, items, mut numbers) =
            (until_nul(csa.get(at..at + 64)?), word(at + 76)?, Vec::new());
        at += 84;
        for _ in 0..items {
            let len = word(at + 4)?;
            numbers.extend(decimal(until_nul(csa.get(at + 16..)?.get(..len)?)));
            at += 16 + len.next_multiple_of(4);
        }
        fields.insert(name, numbers);
    }
    Some(fields)
}
