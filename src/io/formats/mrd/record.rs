//! The record of one readout. Writers pad it differently, so every field is found by its name.

use std::array::from_fn;

use rust_hdf5::format::messages::datatype::CompoundMember;
use rust_hdf5::{ByteOrder, DatatypeMessage as Type};

use crate::io::raw::{Counters, Head, Marks, Placement, Role, RoleFlags};
use crate::{Error, Result};

/// MRD numbers its flags from 1.
const fn flag(number: u32) -> u64 {
    1 << (number - 1)
}

pub(super) const FIRST_IN_SLICE: u64 = flag(7);
pub(super) const LAST_IN_SLICE: u64 = flag(8);
pub(super) const LAST_IN_MEASUREMENT: u64 = flag(25);
/// The last readout of a slice, of a repetition, of a measurement. Siemens scanners call each repetition a
/// measurement, so even the third promises no more than the first.
const ENDS: u64 = LAST_IN_SLICE | flag(14) | LAST_IN_MEASUREMENT;
const NOISE: u64 = flag(19);
const CALIBRATION: u64 = flag(20);
const CALIBRATION_AND_IMAGE: u64 = flag(21);
const REVERSED: u64 = flag(22);
const PHASE_CORRECTION: u64 = flag(24);
const DUMMY: u64 = flag(27);
const CORRECTION: u64 = flag(29);
/// Navigator, two kinds of feedback and two of phase stabilisation.
const NOT_KSPACE: u64 = flag(23) | flag(26) | flag(28) | flag(30) | flag(31);
const ROLES: RoleFlags = RoleFlags {
    noise: NOISE,
    dummy: DUMMY,
    phase_correction: PHASE_CORRECTION,
    not_kspace: NOT_KSPACE,
    calibration_and_image: CALIBRATION_AND_IMAGE,
    calibration: CALIBRATION,
};
pub(super) const COMPRESSED: u64 = flag(53) | flag(54) | flag(55) | flag(56);

/// The counters of [`FRAME_AXES`](crate::io::raw::FRAME_AXES).
const FRAME_COUNTERS: [&str; 5] = ["slice", "repetition", "phase", "set", "contrast"];
const DIRECTIONS: [&str; 3] = ["read_dir", "phase_dir", "slice_dir"];

/// A length, the address of a heap and an index into it.
pub(super) const REFERENCE_BYTES: usize = 16;

/// The record as the standard packs it.
pub(super) fn standard_type() -> Type {
    let (u16, u32, u64, f32) = (
        Type::u16_type,
        Type::u32_type,
        Type::u64_type,
        Type::f32_type,
    );
    let array = |len, base| Type::array(vec![len], base);
    let all =
        |names: &'static str, base: Type| names.split(' ').map(move |name| (name, base.clone()));
    let counters = "kspace_encode_step_1 kspace_encode_step_2 average slice contrast phase repetition set segment";
    let head = (all("version", u16()).chain(all("flags", u64())))
        .chain(all(
            "measurement_uid scan_counter acquisition_time_stamp",
            u32(),
        ))
        .chain(all("physiology_time_stamp", array(3, u32())))
        .chain(all(
            "number_of_samples available_channels active_channels",
            u16(),
        ))
        .chain(all("channel_mask", array(16, u64())))
        .chain(all(
            "discard_pre discard_post center_sample encoding_space_ref trajectory_dimensions",
            u16(),
        ))
        .chain(all("sample_time_us", f32()))
        .chain(all(
            "position read_dir phase_dir slice_dir patient_table_position",
            array(3, f32()),
        ))
        .chain(all(
            "idx",
            packed(all(counters, u16()).chain(all("user", array(8, u16())))),
        ))
        .chain(all("user_int", array(8, Type::i32_type())))
        .chain(all("user_float", array(8, f32())));
    packed(all("head", packed(head)).chain(all(
        "traj data",
        Type::VarLenSequence {
            base: Box::new(f32()),
        },
    )))
}

pub(super) fn packed(fields: impl Iterator<Item = (&'static str, Type)>) -> Type {
    let (mut members, mut offset) = (Vec::new(), 0);
    for (name, datatype) in fields {
        let size = datatype.element_size();
        members.push(CompoundMember {
            name: name.into(),
            offset,
            datatype,
        });
        offset += size;
    }
    Type::compound(offset, members)
}

/// Where the fields of a record lie.
pub(super) struct Layout {
    /// Name and offset, sorted by name. MRD's names are unique across its nested records.
    offsets: Vec<(String, usize)>,
    pub bytes: usize,
}

impl Layout {
    /// The layout of `record`, or the name of a field that it lacks or holds in another type than the standard's.
    pub(super) fn of(record: &Type) -> Result<Self, String> {
        let (mut own, mut standard, standard_type) = (Vec::new(), Vec::new(), standard_type());
        flatten(record, 0, &mut own);
        flatten(&standard_type, 0, &mut standard);
        let bytes = record.element_size() as usize;
        let find = |&(name, _, wanted): &(&str, usize, &Type)| {
            let is_it = |&&(known, offset, found): &&(&str, usize, &Type)| {
                known == name
                    && is_alike(found, wanted)
                    && offset + wanted.element_size() as usize <= bytes
            };
            own.iter()
                .find(is_it)
                .map(|&(_, offset, _)| (name.to_owned(), offset))
                .ok_or(name.to_owned())
        };
        let mut offsets = standard.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        offsets.sort();
        Ok(Self { offsets, bytes })
    }

    pub(super) fn offset(&self, name: &str) -> usize {
        let found = self
            .offsets
            .binary_search_by(|(known, _)| known.as_str().cmp(name));
        self.offsets[found.expect("the standard has this field")].1
    }

    pub(super) fn get<T: bytemuck::Pod>(&self, record: &[u8], name: &str) -> T {
        bytemuck::pod_read_unaligned(&record[self.offset(name)..][..size_of::<T>()])
    }

    pub(super) fn set<T: bytemuck::Pod>(&self, record: &mut [u8], name: &str, value: T) {
        record[self.offset(name)..][..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
    }

    pub(super) fn add_flags(&self, record: &mut [u8], flags: u64) {
        self.set(record, "flags", self.get::<u64>(record, "flags") | flags);
    }

    pub(super) fn decode(&self, record: &[u8]) -> Result<Head> {
        let counter = |name| self.get::<u16>(record, name);
        let size = |name| usize::from(counter(name));
        let vector = |name| self.get::<[f32; 3]>(record, name).map(f64::from);
        let flags: u64 = self.get(record, "flags");
        let role = ROLES.role(flags);
        if flags & COMPRESSED != 0 && role != Role::Other {
            return Err(Error::unsupported(
                "the readouts are compressed; export the scan with no compression",
            ));
        }
        Ok(Head {
            role,
            counters: Counters {
                frame: FRAME_COUNTERS.map(counter),
                partition: counter("kspace_encode_step_2"),
                line: counter("kspace_encode_step_1"),
                average: counter("average"),
                segment: counter("segment"),
                user: self.get(record, "user"),
            },
            encoding: size("encoding_space_ref"),
            coils: size("active_channels"),
            samples: size("number_of_samples"),
            discard: [size("discard_pre"), size("discard_post")],
            centre_sample: size("center_sample"),
            reversed: flags & REVERSED != 0,
            trajectory_dimensions: size("trajectory_dimensions"),
            dwell_time: f64::from(self.get::<f32>(record, "sample_time_us")) * 1e-6,
            time_stamp: self.get(record, "acquisition_time_stamp"),
            since_trigger: self.get::<[u32; 3]>(record, "physiology_time_stamp")[0],
            flags,
            placement: Placement {
                position: vector("position"),
                directions: DIRECTIONS.map(vector),
            },
            marks: Marks {
                is_last: flags & ENDS != 0,
                bounds_slice: flags & (FIRST_IN_SLICE | LAST_IN_SLICE) != 0,
            },
            is_flagged_for_correction: flags & CORRECTION != 0,
            ..Head::default()
        })
    }

    pub(super) fn encode(&self, head: &Head, record: &mut [u8]) {
        let Head {
            counters,
            placement,
            ..
        } = head;
        let sizes = [
            ("version", 1),
            ("kspace_encode_step_2", counters.partition.into()),
            ("kspace_encode_step_1", counters.line.into()),
            ("average", counters.average.into()),
            ("segment", counters.segment.into()),
            ("encoding_space_ref", head.encoding),
            ("available_channels", head.coils),
            ("active_channels", head.coils),
            ("number_of_samples", head.samples),
            ("discard_pre", head.discard[0]),
            ("discard_post", head.discard[1]),
            ("center_sample", head.centre_sample),
            ("trajectory_dimensions", head.trajectory_dimensions),
        ];
        for (name, size) in sizes.into_iter().chain(
            FRAME_COUNTERS
                .into_iter()
                .zip(counters.frame.map(usize::from)),
        ) {
            self.set(record, name, size as u16);
        }
        for (name, vector) in DIRECTIONS
            .into_iter()
            .zip(placement.directions)
            .chain([("position", placement.position)])
        {
            self.set(record, name, vector.map(|part| part as f32));
        }
        let active =
            |word: usize| !u64::MAX.unbounded_shl(head.coils.saturating_sub(64 * word) as u32);
        self.set::<[u64; 16]>(record, "channel_mask", from_fn(active));
        self.set(record, "user", counters.user);
        self.set(record, "acquisition_time_stamp", head.time_stamp);
        self.set(record, "physiology_time_stamp", [head.since_trigger, 0, 0]);
        self.set(record, "sample_time_us", (head.dwell_time * 1e6) as f32);
        let role = match head.role {
            Role::Image => 0,
            Role::Calibration => CALIBRATION,
            Role::CalibrationAndImage => CALIBRATION_AND_IMAGE,
            Role::Noise => NOISE,
            Role::PhaseCorrection => PHASE_CORRECTION,
            Role::Other => DUMMY,
        };
        let reversed = if head.reversed { REVERSED } else { 0 };
        let correction = if head.is_flagged_for_correction {
            CORRECTION
        } else {
            0
        };
        self.set(record, "flags", role | reversed | correction);
    }
}

fn flatten<'a>(record: &'a Type, start: usize, fields: &mut Vec<(&'a str, usize, &'a Type)>) {
    let Type::Compound { members, .. } = record else {
        return;
    };
    for CompoundMember {
        name,
        offset,
        datatype,
    } in members
    {
        match datatype {
            Type::Compound { .. } => flatten(datatype, start + *offset as usize, fields),
            _ => fields.push((name, start + *offset as usize, datatype)),
        }
    }
}

/// Whether the bytes mean the same. Writers differ in signedness and in how they pad.
fn is_alike(found: &Type, wanted: &Type) -> bool {
    let is_sized_alike = found.element_size() == wanted.element_size();
    match (found, wanted) {
        (Type::Array { base, .. }, Type::Array { base: wanted, .. })
        | (Type::VarLenSequence { base }, Type::VarLenSequence { base: wanted }) => {
            is_sized_alike && is_alike(base, wanted)
        }
        (Type::FixedPoint { byte_order, .. }, Type::FixedPoint { .. })
        | (Type::FloatingPoint { byte_order, .. }, Type::FloatingPoint { .. }) => {
            is_sized_alike && *byte_order == ByteOrder::LittleEndian
        }
        _ => false,
    }
}
