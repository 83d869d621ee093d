//! The header of either version.
//!
//! The `nifti` crate reads version 1. It has no version 2, and writes a header only with its values, into a file that it
//! names and creates itself, which a staged and private output cannot be. Those two use the offsets of `nifti2.h` and
//! `nifti1.h`. Values and transforms are ours too: the crate swaps the parts of big-endian complex numbers, applies a
//! slope that is NaN, and panics on odd qforms.

use std::array::from_fn;
use std::io::Read;

use nifti::NiftiHeader;
use nifti::header::MAGIC_CODE_NI1;

use crate::ElementType;
use crate::io::file::source::Endian;

pub(super) const NIFTI1_BYTES: usize = 348;
pub(super) const NIFTI2_BYTES: usize = 540;
/// In a single file, four bytes that announce extensions follow the header.
pub(super) const EXTENDER_BYTES: usize = 4;

/// Code, element type, and the number of colour channels.
pub(super) const DATATYPES: [(i16, ElementType, usize); 14] = [
    (2, ElementType::U8, 1),
    (4, ElementType::I16, 1),
    (8, ElementType::I32, 1),
    (16, ElementType::F32, 1),
    (32, ElementType::Complex64, 1),
    (64, ElementType::F64, 1),
    (128, ElementType::U8, 3),
    (256, ElementType::I8, 1),
    (512, ElementType::U16, 1),
    (768, ElementType::U32, 1),
    (1024, ElementType::I64, 1),
    (1280, ElementType::U64, 1),
    (1792, ElementType::Complex128, 1),
    (2304, ElementType::U8, 4),
];

/// Codes in `xyzt_units`.
pub(super) mod unit {
    pub const SPACE_BITS: u8 = 0o07;
    pub const METRE: u8 = 0o01;
    pub const MILLIMETRE: u8 = 0o02;
    pub const MICROMETRE: u8 = 0o03;
    pub const TIME_BITS: u8 = 0o70;
    pub const SECOND: u8 = 0o10;
    pub const MILLISECOND: u8 = 0o20;
    pub const MICROSECOND: u8 = 0o30;
}

/// The fields that clarmor uses, under the standard's names.
#[derive(Default)]
pub(super) struct Header {
    pub dim: [i64; 8],
    pub datatype: i16,
    pub bitpix: i16,
    pub pixdim: [f64; 8],
    pub vox_offset: u64,
    pub scl_slope: f64,
    pub scl_inter: f64,
    pub xyzt_units: u8,
    pub qform_code: i32,
    pub sform_code: i32,
    pub quatern: [f64; 3],
    pub qoffset: [f64; 3],
    pub srow: [[f64; 4]; 3],
    /// What the values mean, in up to 15 letters.
    pub intent_name: String,
}

impl Header {
    /// The header's length and byte order, which its first four bytes tell.
    pub(super) fn kind(start: &[u8]) -> Option<(usize, Endian)> {
        let kinds = [Endian::Little, Endian::Big]
            .map(|order| Some((order.get::<i32>(start, 0)? as usize, order)));
        kinds
            .into_iter()
            .flatten()
            .find(|(len, _)| [NIFTI1_BYTES, NIFTI2_BYTES].contains(len))
    }

    /// Reads a header of either length.
    pub(super) fn decode(bytes: &[u8], order: Endian) -> nifti::Result<Self> {
        match bytes.len() {
            NIFTI1_BYTES => Self::decode_version_1(bytes),
            _ => Ok(Self::decode_version_2(bytes, order)),
        }
    }

    fn decode_version_1(bytes: &[u8]) -> nifti::Result<Self> {
        // Analyze 7.5, which the crate refuses, has no magic and other things where NIfTI has units and transforms.
        let (fields, magic) = bytes.split_at(NIFTI1_BYTES - 4);
        let is_nifti = matches!(magic, [b'n', b'+' | b'i', b'1', _]);
        let mut header = NiftiHeader::from_reader(fields.chain(&MAGIC_CODE_NI1[..]))?;
        if !is_nifti {
            header = NiftiHeader {
                xyzt_units: 0,
                qform_code: 0,
                sform_code: 0,
                ..header
            };
        }
        Ok(Self {
            // The standard's sizes are signed, and the crate's are not.
            dim: header.dim.map(|size| size.cast_signed().into()),
            datatype: header.datatype,
            bitpix: header.bitpix,
            pixdim: header.pixdim.map(f64::from),
            vox_offset: header.vox_offset as u64,
            scl_slope: header.scl_slope.into(),
            scl_inter: header.scl_inter.into(),
            xyzt_units: header.xyzt_units,
            qform_code: header.qform_code.into(),
            sform_code: header.sform_code.into(),
            quatern: [header.quatern_b, header.quatern_c, header.quatern_d].map(f64::from),
            qoffset: [header.quatern_x, header.quatern_y, header.quatern_z].map(f64::from),
            srow: [header.srow_x, header.srow_y, header.srow_z].map(|row| row.map(f64::from)),
            intent_name: text(&header.intent_name),
        })
    }

    fn decode_version_2(bytes: &[u8], order: Endian) -> Self {
        let short = |at| order.get::<i16>(bytes, at).unwrap_or_default();
        let int = |at| order.get::<i32>(bytes, at).unwrap_or_default();
        let long = |at| order.get::<i64>(bytes, at).unwrap_or_default();
        let double = |at| order.get::<f64>(bytes, at).unwrap_or_default();
        Self {
            datatype: short(12),
            bitpix: short(14),
            dim: from_fn(|index| long(16 + 8 * index)),
            pixdim: from_fn(|index| double(104 + 8 * index)),
            vox_offset: long(168).max(0) as u64,
            scl_slope: double(176),
            scl_inter: double(184),
            qform_code: int(344),
            sform_code: int(348),
            quatern: from_fn(|index| double(352 + 8 * index)),
            qoffset: from_fn(|index| double(376 + 8 * index)),
            srow: from_fn(|row| from_fn(|column| double(400 + 32 * row + 8 * column))),
            xyzt_units: int(500) as u8,
            intent_name: text(&bytes[508..524]),
        }
    }

    /// The start of a little-endian file whose header has `len` bytes, up to its values. A pair's header ends there too.
    pub(super) fn encode(&self, len: usize, is_pair: bool) -> Vec<u8> {
        let mut bytes = vec![0; len + EXTENDER_BYTES];
        let mut put = |at: usize, field: &[u8]| bytes[at..][..field.len()].copy_from_slice(field);
        let kind = if is_pair { b'i' } else { b'+' };
        put(0, &(len as i32).to_le_bytes());
        if len == NIFTI2_BYTES {
            put(4, &[b'n', kind, b'2', 0, b'\r', b'\n', 0x1a, b'\n']);
            put(12, bytemuck::bytes_of(&[self.datatype, self.bitpix]));
            put(16, bytemuck::bytes_of(&self.dim));
            put(104, bytemuck::bytes_of(&self.pixdim));
            put(168, &self.vox_offset.to_le_bytes());
            put(176, bytemuck::bytes_of(&[self.scl_slope, self.scl_inter]));
            put(344, bytemuck::bytes_of(&[self.qform_code, self.sform_code]));
            put(352, bytemuck::bytes_of(&[self.quatern, self.qoffset]));
            put(400, bytemuck::bytes_of(&self.srow));
            put(500, &[self.xyzt_units]);
            put(508, self.intent_name.as_bytes());
            return bytes;
        }
        let floats = |values: &[f64]| {
            Vec::from_iter(
                values
                    .iter()
                    .flat_map(|&value| (value as f32).to_le_bytes()),
            )
        };
        put(40, bytemuck::bytes_of(&self.dim.map(|size| size as i16)));
        put(70, bytemuck::bytes_of(&[self.datatype, self.bitpix]));
        put(76, &floats(&self.pixdim));
        put(
            108,
            &floats(&[self.vox_offset as f64, self.scl_slope, self.scl_inter]),
        );
        put(123, &[self.xyzt_units]);
        put(
            252,
            bytemuck::bytes_of(&[self.qform_code as i16, self.sform_code as i16]),
        );
        put(256, &floats(&[self.quatern, self.qoffset].concat()));
        put(280, &floats(self.srow.as_flattened()));
        put(328, self.intent_name.as_bytes());
        put(344, &[b'n', kind, b'1', 0]);
        bytes
    }
}

fn text(field: &[u8]) -> String {
    String::from_utf8_lossy(field)
        .trim_end_matches('\0')
        .to_owned()
}
