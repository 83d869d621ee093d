//! What a protocol says about the encoding of its scan.

use std::path::Path;

use super::protocol::Protocol;
use super::readouts::Block;
use super::study;
use crate::io::raw::{CalibrationMode, EncodingSpace, Header, Ramps, Role, Space, Trajectory};
use crate::{Error, Result};

/// Counters have 16 bits.
const LARGEST_SIZE: usize = u16::MAX as usize;

/// Codes of `sKSpace.ucDimension` and `ucSequenceType`.
const THREE_DIMENSIONS: usize = 4;
const ECHO_PLANAR: usize = 4;

pub(super) fn parse(protocol: &Protocol, blocks: &[Block], path: &Path) -> Result<Header> {
    let [encoded, recon] = spaces(protocol);
    if [encoded, recon].iter().any(|space| {
        space
            .matrix
            .iter()
            .any(|size| !(1..=LARGEST_SIZE).contains(size))
    }) {
        let [x, y, z] = encoded.matrix;
        return Err(Error::format(
            path,
            format!("has a protocol with no valid matrix: it gives {x} × {y} × {z}"),
        ));
    }
    // Reference lines may be counted about another centre.
    let first = blocks
        .iter()
        .find(|block| matches!(block.role(), Role::Image | Role::CalibrationAndImage));
    let trajectory = trajectory(protocol);
    let encoding = EncodingSpace {
        encoded,
        recon,
        centre: first.map_or([None; 2], |block| block.centre().map(Some)),
        limits: ["iNoOfFourierLines", "iNoOfFourierPartitions"]
            .map(|name| Some([0, u16::try_from(protocol.whole(name).checked_sub(1)?).ok()?])),
        calibration: match protocol.whole("sPat.ucRefScanMode") {
            // Integrated, or interleaved over averages, repetitions or phases.
            2 | 16 | 32 | 64 => CalibrationMode::Embedded,
            4 | 8 => CalibrationMode::Separate,
            _ => CalibrationMode::Unstated,
        },
        simultaneous_slices: multiband_factor(protocol) > 1
            || blocks.iter().any(Block::is_of_simultaneous_slices),
        ramps: ramps(protocol).filter(|_| trajectory == Trajectory::EchoPlanar),
        trajectory,
        echo_spacing: None,
        acceleration: ["sPat.lAccelFactPE", "sPat.lAccelFact3D"]
            .map(|name| protocol.whole(name).min(LARGEST_SIZE)),
        slices: protocol.whole("sSliceArray.lSize"),
        repetitions: protocol.whole("lRepetitions").saturating_add(1),
    };
    let mut study = study::parse(protocol, blocks.first().map(Block::time_stamp));
    study.sequence.slice_thickness = recon.voxel_size(2).filter(|_| encoded.matrix[2] == 1);
    Ok(Header {
        vendor: study.system.vendor.clone(),
        encodings: vec![encoding],
        study,
        isocentre: isocentre(protocol),
        band_shift_factor: Some(protocol.whole("sSliceAcceleration.lFOVShiftFactor")).filter(
            |&factor| factor > 0 && protocol.whole("sSliceAcceleration.lMultiBandFactor") > 1,
        ),
        is_diffusion_weighted: (0..16).any(|index| {
            protocol
                .positive(&format!("sDiffusion.alBValue[{index}]"))
                .is_some()
        }),
        ..Header::default()
    })
}

/// How far the table was moved since the patient's coordinates were fixed. Slice positions do not include it.
pub(super) fn isocentre(protocol: &Protocol) -> [f64; 3] {
    ["Sag", "Cor", "Tra"].map(|axis| {
        protocol
            .number(&format!("lScanRegionPos{axis}"))
            .unwrap_or(0.0)
    })
}

/// The encoded grid, and the image. The scanner's own twofold interpolation is not applied.
fn spaces(protocol: &Protocol) -> [Space; 2] {
    let size = |name: &str| protocol.whole(&format!("sKSpace.{name}"));
    let field_of_view = ["dReadoutFOV", "dPhaseFOV", "dThickness"].map(|name| {
        protocol
            .positive(&format!("sSliceArray.asSlice[0].{name}"))
            .unwrap_or(0.0)
    });
    let is_volume = size("ucDimension") == THREE_DIMENSIONS;
    let excess = |names: [&str; 2]| {
        1.0 + names
            .into_iter()
            .find_map(|name| protocol.positive(name))
            .unwrap_or(0.0)
    };
    let oversampling = [
        protocol.positive("flReadoutOSFactor").unwrap_or(2.0),
        1.0 + phase_oversampling(protocol, field_of_view),
        if is_volume {
            excess(["sKSpace.dSliceOversamplingForDialog", "sliceOversampling"])
        } else {
            1.0
        },
    ];
    // Lines and partitions count the oversampling, and those that partial Fourier or parallel imaging leave out.
    let (columns, lines) = (size("lBaseResolution") as f64, size("lPhaseEncodingLines"));
    let [partitions, images] = if is_volume {
        ["lPartitions", "lImagesPerSlab"].map(size)
    } else {
        [1; 2]
    };
    // Voxels are square, whatever resolution was measured.
    let rows = Some(columns * field_of_view[1] / field_of_view[0]).filter(|rows| rows.is_normal());
    let encoded = Space {
        matrix: [
            (columns * oversampling[0]).round() as usize,
            lines,
            partitions,
        ],
        field_of_view: [0, 1, 2].map(|axis| field_of_view[axis] * oversampling[axis]),
    };
    let matrix = [
        columns as usize,
        rows.map_or(lines, |rows| rows.round() as usize),
        images,
    ];
    [
        encoded,
        Space {
            matrix,
            field_of_view,
        },
    ]
}

/// The share of the field of view that is encoded in excess along y.
///
/// A turbo spin echo rounds its lines up to whole echo trains, and so has more than the dialog asks for. The scanner
/// derives the true share as `phaseOversampling`, which `siemens_to_ismrmrd` takes too
/// (IsmrmrdParameterMap_Siemens.xsl). Where that is not written, it follows from the number of lines.
fn phase_oversampling(protocol: &Protocol, [along, across, _]: [f64; 3]) -> f64 {
    let setting = |name: &str| protocol.positive(&format!("sKSpace.{name}"));
    let asked = setting("dPhaseOversamplingForDialog");
    let from_lines = || {
        let plain = setting("lBaseResolution")? * setting("dPhaseResolution")? * across / along;
        let excess = setting("lPhaseEncodingLines")? / plain - 1.0;
        // Less than a line more is rounding.
        Some(excess).filter(|excess| {
            excess.is_finite() && asked.is_some_and(|asked| (excess - asked) * plain > 1.0)
        })
    };
    protocol
        .positive("phaseOversampling")
        .or_else(from_lines)
        .or(asked)
        .unwrap_or(0.0)
}

fn trajectory(protocol: &Protocol) -> Trajectory {
    let is_echo_planar = protocol.whole("ucSequenceType") == ECHO_PLANAR
        || protocol.text("tScanningSequence").contains("EP")
        || ramps(protocol).is_some();
    let name = match protocol.whole("sKSpace.ucTrajectory") {
        // Its interpreter plays any gradients, whatever the protocol says.
        _ if sequence_is(protocol, "pulseq") => "Pulseq",
        0 | 1 if is_echo_planar => return Trajectory::EchoPlanar,
        0 | 1 => return Trajectory::Cartesian,
        2 => "radial",
        4 => "spiral",
        8 => "BLADE",
        _ => "other",
    };
    Trajectory::Other(name.into())
}

/// `alRegridMode` is 1 for none, 2 for a trapezoid and 4 for sinusoidal ramps. `bDoRegridding` does not tell.
fn ramps(protocol: &Protocol) -> Option<Ramps> {
    let mode = protocol.whole("alRegridMode");
    let seconds = |name| protocol.positive(name).unwrap_or(0.0) / 1e6;
    (mode > 1).then(|| Ramps {
        up: seconds("alRegridRampupTime"),
        flat: seconds("alRegridFlattopTime"),
        down: seconds("alRegridRampdownTime"),
        delay: seconds("alRegridDelaySamplesTime"),
        dwell_time: protocol
            .positive("alRegridDestSamples")
            .map_or(0.0, |n| seconds("aflRegridADCDuration") / n),
        is_sinusoidal: mode == 4,
    })
}

/// CMRR's multiband sequences keep the factor among their free parameters.
fn multiband_factor(protocol: &Protocol) -> usize {
    let free = if sequence_is(protocol, "cmrr_mbep2d") {
        // VB spells it with a capital P.
        protocol
            .whole("sWipMemBlock.alFree[13]")
            .max(protocol.whole("sWiPMemBlock.alFree[13]"))
    } else {
        0
    };
    protocol
        .whole("sSliceAcceleration.lMultiBandFactor")
        .max(free)
}

fn sequence_is(protocol: &Protocol, name: &str) -> bool {
    protocol
        .text("tSequenceFileName")
        .to_lowercase()
        .contains(name)
}
