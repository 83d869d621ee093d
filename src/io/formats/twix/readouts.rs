//! The readouts of a measurement. Each is a header of 192 bytes, and then for each coil one of 32 and its samples.
//! In the VB line, each coil has a whole header of 128 bytes instead.

use std::array::from_fn;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use nalgebra::{Quaternion, UnitQuaternion};
use num_complex::Complex32;

use super::header::isocentre;
use super::protocol::Protocol;
use crate::io::file::limits;
use crate::io::file::source::Source;
use crate::io::raw::{Counters, Head, Marks, Payload, Placement, Readout, Role, RoleFlags};
use crate::{Error, Result};

const END: u64 = 1;
/// Physiological signals and the like, in a layout of their own.
const SYNC_DATA: u64 = 1 << 5;
/// The line is to be scaled by its coils' [correction factors](super::corrections).
const NEEDS_CORRECTION: u64 = 1 << 10;
const LAST_IN_MEASUREMENT: u64 = 1 << 11;
const PHASE_CORRECTION: u64 = 1 << 21;
const CALIBRATION: u64 = 1 << 22;
const CALIBRATION_AND_IMAGE: u64 = 1 << 23;
const REVERSED: u64 = 1 << 24;
const NOISE: u64 = 1 << 25;
const FIRST_IN_SLICE: u64 = 1 << 28;
const LAST_IN_SLICE: u64 = 1 << 29;
/// Each slice of a simultaneous multi-slice scan alone, and the phase-correction lines that go with that.
const SINGLE_BAND: u64 = 1 << 38;
const SINGLE_BAND_PHASE_CORRECTION: u64 = 1 << 39;
const DUMMY: u64 = 1 << 51;
/// Two kinds of feedback, two of phase stabilisation, the monitoring of RF power, and FID navigators, which have bit 60
/// (`fidnav` in twixtools' `map_twix.py`).
const NOT_KSPACE: u64 = 1 << 1 | 1 << 2 | 1 << 14 | 1 << 15 | 1 << 53 | 1 << 56 | 1 << 60;
const ROLES: RoleFlags = RoleFlags {
    noise: NOISE,
    dummy: DUMMY,
    phase_correction: PHASE_CORRECTION | SINGLE_BAND_PHASE_CORRECTION,
    not_kspace: NOT_KSPACE,
    calibration_and_image: CALIBRATION_AND_IMAGE,
    calibration: CALIBRATION | SINGLE_BAND,
};

const LENGTH_BITS: u32 = (1 << 25) - 1;

/// A line of the scanner's software, as far as it shows in the headers of readouts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Line {
    Vb,
    /// VD, VE and XA.
    Vd,
}

impl Line {
    /// The bytes before a readout's first coil, and before each coil's samples.
    fn header_bytes(self) -> [usize; 2] {
        match self {
            Self::Vb => [0, VB_HEADER_BYTES],
            Self::Vd => [size_of::<Fields>(), 32],
        }
    }

    /// Where a coil's header has the number of its receiver channel.
    fn channel_offset(self) -> usize {
        match self {
            Self::Vb => 124,
            Self::Vd => 24,
        }
    }

    fn coil_bytes(self, samples: usize) -> usize {
        self.header_bytes()[1] + samples * size_of::<Complex32>()
    }

    /// VB has the same fields, in three runs (`sMDH` in mapVBVD's `loop_mdh_read`).
    fn read_fields(self, source: &Source, offset: u64) -> Result<Fields> {
        let mut fields = Fields::zeroed();
        let bytes = bytemuck::bytes_of_mut(&mut fields);
        if self == Self::Vd {
            return source.read_into(offset, bytes).map(|()| fields);
        }
        let mut own = [0; VB_HEADER_BYTES];
        source.read_into(offset, &mut own)?;
        for (from, to) in [(0..20, 0), (20..80, 40), (96..124, 100)] {
            bytes[to..][..from.len()].copy_from_slice(&own[from]);
        }
        Ok(fields)
    }
}

/// The header of a readout, which Siemens calls the MDH.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Fields {
    flags_and_length: u32,
    _identifiers: [u32; 2],
    time_stamp: u32,
    /// The ticks since the last trigger of the heart.
    since_trigger: u32,
    _table: [u32; 5],
    flags: u64,
    samples: u16,
    coils: u16,
    line: u16,
    average: u16,
    slice: u16,
    partition: u16,
    echo: u16,
    phase: u16,
    repetition: u16,
    set: u16,
    segment: u16,
    user: [u16; 5],
    discard: [u16; 2],
    centre_sample: u16,
    coil_selection: u16,
    _off_centre_and_time: [u32; 2],
    /// The central line and partition.
    centre: [u16; 2],
    /// From the isocentre, in the patient's LPS system.
    position: [f32; 3],
    /// (w, x, y, z)
    quaternion: [f32; 4],
    _rest: [u32; 16],
}

const _: () = assert!(size_of::<Fields>() == 192);
const VB_HEADER_BYTES: usize = 128;

/// A readout as the file has it.
#[derive(Clone)]
pub(super) struct Block {
    fields: Fields,
    /// Where the first coil's header lies.
    offset: u64,
    line: Line,
}

/// The readouts within `bytes`, with no regard to what they are for, and whether they stop without an end mark.
pub(super) fn blocks(source: &Source, bytes: Range<u64>, line: Line) -> Result<(Vec<Block>, bool)> {
    let (mut blocks, mut offset) = (Vec::new(), bytes.start);
    let [before, of_coil] = line.header_bytes().map(|bytes| bytes as u64);
    while offset + before.max(of_coil) <= bytes.end {
        let block = Block {
            fields: line.read_fields(source, offset)?,
            offset: offset + before,
            line,
        };
        let stated = u64::from(block.fields.flags_and_length & LENGTH_BITS);
        if block.has(END) {
            return Ok((blocks, false));
        } else if stated == 0 && block.coils() == 0 {
            break;
        }
        // The stated length of a readout is wrong where several were packed into one transfer, as in EPI.
        let len = if block.has(SYNC_DATA) {
            stated
        } else {
            before + block.bytes()
        };
        if offset + len > source.len() {
            break;
        } else if len == 0 || offset + len > bytes.end {
            return Err(Error::format(
                source.path(),
                "is damaged: a readout does not fit its measurement",
            ));
        }
        offset += len;
        if !block.has(SYNC_DATA) {
            limits::COILS.check(source.path(), block.coils())?;
            blocks.push(block);
        }
    }
    Ok((blocks, true))
}

impl Block {
    pub(super) fn role(&self) -> Role {
        ROLES.role(self.fields.flags)
    }

    pub(super) fn is_of_simultaneous_slices(&self) -> bool {
        self.has(SINGLE_BAND | SINGLE_BAND_PHASE_CORRECTION)
    }

    pub(super) fn coils(&self) -> usize {
        self.fields.coils.into()
    }

    pub(super) fn samples(&self) -> usize {
        self.fields.samples.into()
    }

    /// The central line and partition.
    pub(super) fn centre(&self) -> [usize; 2] {
        self.fields.centre.map(usize::from)
    }

    pub(super) fn since_trigger(&self) -> u32 {
        self.fields.since_trigger
    }

    pub(super) fn time_stamp(&self) -> u32 {
        self.fields.time_stamp
    }

    /// The receiver channel of each coil.
    pub(super) fn channels(&self, source: &Source) -> Result<Vec<u16>> {
        let bytes = source.bytes(self.offset, self.bytes())?;
        let coils = bytes.chunks(self.line.coil_bytes(self.samples()));
        let at = self.line.channel_offset();
        Ok(coils
            .map(|coil| u16::from_le_bytes([coil[at], coil[at + 1]]))
            .collect())
    }

    fn has(&self, flags: u64) -> bool {
        self.fields.flags & flags != 0
    }

    fn bytes(&self) -> u64 {
        self.coils() as u64 * self.line.coil_bytes(self.samples()) as u64
    }
}

/// What makes format-neutral readouts of the blocks of one measurement.
pub(super) struct Readouts<'a> {
    source: &'a Source,
    isocentre: [f64; 3],
    /// In seconds, for each echo.
    dwell_times: Vec<f64>,
    /// That of an adjustment's noise is fixed, and that of all noise on XA.
    noise_dwell_time: Option<f64>,
    corrections: Vec<Arc<[Complex32]>>,
}

impl<'a> Readouts<'a> {
    pub(super) fn new(source: &'a Source, protocol: &Protocol) -> Self {
        let nanoseconds =
            (0..).map_while(|echo| protocol.positive(&format!("sRXSPEC.alDwellTime[{echo}]")));
        Self {
            source,
            isocentre: isocentre(protocol),
            dwell_times: nanoseconds.map(|nanoseconds| nanoseconds / 1e9).collect(),
            noise_dwell_time: match protocol.text("tProtocolName") {
                // As siemens_to_ismrmrd has it since its pull request 57.
                _ if protocol.text("SoftwareVersions").contains("syngo MR XA") => Some(5e-6),
                _ if protocol
                    .text("sProtConsistencyInfo.tBaselineString")
                    .starts_with("NX") =>
                {
                    Some(5e-6)
                }
                "AdjCoilSens" => Some(5e-6),
                "AdjQuietCoilSens" => Some(4e-6),
                _ => None,
            },
            corrections: protocol.corrections.clone(),
        }
    }

    pub(super) fn of(&self, blocks: &[Block]) -> Vec<Readout> {
        let used = || blocks.iter().filter(|block| block.role() != Role::Other);
        let uncorrected =
            used().filter(|block| block.has(NEEDS_CORRECTION) && self.factors(block).is_none());
        if let count @ 1.. = uncorrected.count() {
            log::warn!(
                "{count} lines are marked to be scaled by factors that the protocol lacks, so their gain may differ \
                 from the others'"
            );
        }
        let readout = |block: &Block| {
            let factors = self.factors(block).cloned();
            let payload = OnDisk {
                source: self.source.clone(),
                offset: block.offset,
                line: block.line,
                samples: block.samples(),
                factors,
            };
            Readout::new(self.head(block), payload)
        };
        used().map(readout).collect()
    }

    /// What each coil of the block is multiplied by, if it asks for that.
    fn factors(&self, block: &Block) -> Option<&Arc<[Complex32]>> {
        let factors = self
            .corrections
            .get(usize::from(block.fields.coil_selection))?;
        let are_valid = || factors.iter().all(|factor| factor.norm().is_normal());
        (block.has(NEEDS_CORRECTION) && factors.len() == block.coils() && are_valid())
            .then_some(factors)
    }

    fn head(&self, block: &Block) -> Head {
        let Fields {
            slice,
            repetition,
            phase,
            set,
            echo,
            partition,
            line,
            average,
            segment,
            ..
        } = block.fields;
        let user = from_fn(|index| block.fields.user.get(index).copied().unwrap_or(0));
        let position =
            from_fn(|axis| f64::from(block.fields.position[axis]) + self.isocentre[axis]);
        Head {
            role: block.role(),
            counters: Counters {
                frame: [slice, repetition, phase, set, echo],
                partition,
                line,
                average,
                segment,
                user,
            },
            coils: block.coils(),
            samples: block.samples(),
            discard: block.fields.discard.map(usize::from),
            centre_sample: block.fields.centre_sample.into(),
            reversed: block.has(REVERSED),
            dwell_time: self.dwell_time(block),
            time_stamp: block.time_stamp(),
            since_trigger: block.fields.since_trigger,
            flags: block.fields.flags,
            placement: Placement {
                position,
                directions: directions(block.fields.quaternion),
            },
            marks: Marks {
                is_last: block.has(LAST_IN_SLICE | LAST_IN_MEASUREMENT),
                bounds_slice: block.has(FIRST_IN_SLICE | LAST_IN_SLICE),
            },
            ..Head::default()
        }
    }

    /// The protocol does not state that of noise. These are the values that `siemens_to_ismrmrd` gives it: a scan's
    /// own noise readout lasts 7.68 ms, in steps of 0.1 µs.
    fn dwell_time(&self, block: &Block) -> f64 {
        if block.role() == Role::Noise {
            return self
                .noise_dwell_time
                .unwrap_or((76_800 / block.samples().max(1)) as f64 / 1e7);
        }
        let own = self.dwell_times.get(usize::from(block.fields.echo));
        own.or(self.dwell_times.first()).copied().unwrap_or(0.0)
    }
}

/// The readout, phase and slice directions. The quaternion's matrix has them as its second, first and third column.
///
/// It rotates into the patient's system, so how the patient lay on the table is already in it.
fn directions(quaternion: [f32; 4]) -> [[f64; 3]; 3] {
    let [w, x, y, z] = quaternion.map(f64::from);
    let quaternion = Quaternion::new(w, x, y, z);
    if (quaternion.norm() - 1.0).abs() < 0.01 {
        let columns: [[f64; 3]; 3] = UnitQuaternion::from_quaternion(quaternion)
            .to_rotation_matrix()
            .into_inner()
            .into();
        return [columns[1], columns[0], columns[2]];
    }
    [[0.0; 3]; 3]
}

/// The place of a readout's coils in the file.
struct OnDisk {
    source: Source,
    offset: u64,
    line: Line,
    samples: usize,
    /// What each coil is multiplied by.
    factors: Option<Arc<[Complex32]>>,
}

impl Payload for OnDisk {
    fn read_samples(&self, target: &mut [Complex32]) -> Result<()> {
        if target.is_empty() {
            return Ok(());
        }
        let stride = self.line.coil_bytes(self.samples);
        let bytes = self
            .source
            .bytes(self.offset, (target.len() / self.samples * stride) as u64)?;
        for (coil, stored) in target.chunks_mut(self.samples).zip(bytes.chunks(stride)) {
            bytemuck::cast_slice_mut(coil).copy_from_slice(&stored[self.line.header_bytes()[1]..]);
        }
        for (coil, factor) in target
            .chunks_mut(self.samples)
            .zip(self.factors.as_deref().unwrap_or_default())
        {
            coil.iter_mut().for_each(|sample| *sample *= factor);
        }
        Ok(())
    }
}
