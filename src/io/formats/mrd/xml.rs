//! MRD's XML header.

use super::element::{Element, optional, parameter, tag};
use super::study;
use crate::io::raw::{CalibrationMode, Counters, EncodingSpace, Header, Ramps, Space, Trajectory};

/// The schema's sizes and counters have 16 bits.
const LARGEST_SIZE: f64 = 65535.0;
/// The counters whose limits [`print`] takes, in the schema's order.
pub(super) const LIMITS: [&str; 8] = [
    "kspace_encoding_step_1",
    "kspace_encoding_step_2",
    "average",
    "slice",
    "contrast",
    "phase",
    "repetition",
    "set",
];
/// The times of EPI's readout gradient in microseconds, as `siemens_to_ismrmrd` and Gadgetron name them.
const RAMP_TIMES: [&str; 4] = ["rampUpTime", "flatTopTime", "rampDownTime", "acqDelayTime"];
/// What the schema has no element for is kept among the user's parameters.
const SINUSOIDAL: &str = "sinusoidalRamps";
const FRAME_TIME: &str = "FrameTime_s";
const IS_CUT: &str = "ScanIsIncomplete";
const FOLLOWS_SEQUENCE: &str = "FollowsPulseqSequence";
const IS_DIFFUSION_WEIGHTED: &str = "IsDiffusionWeighted";
const ISOCENTRE: [&str; 3] = ["IsocentreX_mm", "IsocentreY_mm", "IsocentreZ_mm"];
/// They never change, as clarmor knows its own files by them.
const OPENING: &str =
    "<?xml version=\"1.0\"?>\n<ismrmrdHeader xmlns=\"http://www.ismrm.org/ISMRMRD\">";
const CLOSING: &str = "</ismrmrdHeader>\n";
const TRAJECTORIES: [&str; 3] = ["radial", "goldenangle", "spiral"];

/// `highest`, raised to a readout's values of each of [`LIMITS`].
pub(super) fn raised(highest: [u16; LIMITS.len()], counters: &Counters) -> [u16; LIMITS.len()] {
    let Counters {
        frame: [slice, repetition, phase, set, echo],
        line,
        partition,
        average,
        ..
    } = *counters;
    let own = [
        line, partition, average, slice, echo, phase, repetition, set,
    ];
    std::array::from_fn(|index| own[index].max(highest[index]))
}

/// The header, or what is wrong with it.
pub(super) fn parse(text: &str) -> Result<Header, String> {
    let root = Element::parse(text)?;
    let parameters = root
        .find("userParameters")
        .map_or(&[][..], |element| &element.children);
    // Converters older than the schema's `multiband` put the factor among the user's parameters.
    let names_multiband = parameters.iter().any(|parameter| {
        let name = parameter.text("name").to_lowercase().replace('_', "");
        let is_factor = ["multibandfactor", "smsfactor", "mbfactor"]
            .iter()
            .any(|known| name.ends_with(known));
        is_factor
            && parameter
                .text("value")
                .parse()
                .is_ok_and(|factor: f64| factor > 1.0)
    });
    let encodings = root
        .all("encoding")
        .map(|element| encoding(element, names_multiband));
    let encodings = encodings.collect::<Result<Vec<_>, _>>()?;
    let mut study = study::parse(&root);
    study.sequence.slice_thickness = encodings
        .first()
        .filter(|first| first.encoded.matrix[2] <= 1)
        .and_then(|first| first.recon.voxel_size(2));
    let parameter = |name| root.find("userParameters")?.parameter(name);
    Ok(Header {
        vendor: study.system.vendor.clone(),
        encodings,
        study,
        isocentre: ISOCENTRE.map(|name| parameter(name).unwrap_or(0.0)),
        table_shift: relative_table_position(&root),
        frame_time: parameter(FRAME_TIME).filter(|&seconds| seconds > 0.0),
        is_cut: parameter(IS_CUT) == Some(1.0),
        follows_sequence: parameter(FOLLOWS_SEQUENCE) == Some(1.0),
        is_diffusion_weighted: parameter(IS_DIFFUSION_WEIGHTED) == Some(1.0)
            || root.find("sequenceParameters/diffusion").is_some(),
        ..Header::default()
    })
}

/// In millimetres. `siemens_to_ismrmrd` states it since its pull request 94, and with that counts positions from the
/// magnet's centre.
fn relative_table_position(root: &Element) -> [f64; 3] {
    let along = |axis| {
        root.find(&format!(
            "measurementInformation/relativeTablePosition/{axis}"
        ))?
        .value()
    };
    ["x", "y", "z"].map(|axis| along(axis).unwrap_or(0.0))
}

/// [`Header::table_shift`] alone, for the images that follow a header. They need nothing else of it.
pub(super) fn table_shift(text: &str) -> [f64; 3] {
    Element::parse(text).map_or([0.0; 3], |root| relative_table_position(&root))
}

/// The first and the last value that an encoding announces for a counter. Limits that make no sense are not given.
pub(super) fn range(encoding: &Element, counter: &str) -> Option<[u16; 2]> {
    let end = |name| {
        encoding
            .text(&format!("encodingLimits/{counter}/{name}"))
            .parse::<u16>()
            .ok()
    };
    Some([end("minimum").unwrap_or(0), end("maximum")?]).filter(|[first, last]| first <= last)
}

/// The number of values in that range.
pub(super) fn count(encoding: &Element, counter: &str) -> Option<usize> {
    range(encoding, counter).map(|[first, last]| usize::from(last - first) + 1)
}

fn encoding(element: &Element, names_multiband: bool) -> Result<EncodingSpace, String> {
    let size = |path: &str| {
        Ok::<_, String>(
            element
                .number(path, LARGEST_SIZE)?
                .map(|size| size as usize),
        )
    };
    let space = |name: &str| {
        let mut space = Space::default();
        for (index, axis) in ["x", "y", "z"].into_iter().enumerate() {
            space.matrix[index] = size(&format!("{name}/matrixSize/{axis}"))?.unwrap_or(0);
            space.field_of_view[index] = element
                .number(&format!("{name}/fieldOfView_mm/{axis}"), 1e9)?
                .unwrap_or(0.0);
        }
        Ok::<_, String>(space)
    };
    let (encoded, recon) = (space("encodedSpace")?, space("reconSpace")?);
    if encoded.matrix[..2].contains(&0) {
        return Err("it gives no encoded matrix".into());
    }
    let centre = |counter: &str| size(&format!("encodingLimits/{counter}/center"));
    // No image depends on these, so a wrong one is no error.
    let hint = |path: &str| size(path).ok().flatten();
    let multiband = size("parallelImaging/multiband/multiband_factor")?;
    Ok(EncodingSpace {
        echo_spacing: None,
        encoded,
        recon: if recon.matrix[..2].contains(&0) {
            encoded
        } else {
            recon
        },
        centre: [centre(LIMITS[0])?, centre(LIMITS[1])?],
        limits: [LIMITS[0], LIMITS[1]].map(|counter| range(element, counter)),
        trajectory: match element.text("trajectory").to_lowercase().as_str() {
            "cartesian" | "" => Trajectory::Cartesian,
            "epi" => Trajectory::EchoPlanar,
            other => Trajectory::Other(other.escape_debug().take(40).collect()),
        },
        calibration: match element
            .text("parallelImaging/calibrationMode")
            .to_lowercase()
            .as_str()
        {
            "embedded" | "interleaved" => CalibrationMode::Embedded,
            "separate" | "external" => CalibrationMode::Separate,
            _ => CalibrationMode::Unstated,
        },
        simultaneous_slices: names_multiband || multiband.is_some_and(|factor| factor > 1),
        ramps: element.find("trajectoryDescription").and_then(ramps),
        acceleration: [LIMITS[0], LIMITS[1]]
            .map(|step| hint(&format!("parallelImaging/accelerationFactor/{step}")).unwrap_or(0)),
        slices: count(element, "slice").unwrap_or(0),
        repetitions: count(element, "repetition").unwrap_or(0),
    })
}

/// The ramps of EPI. A scan that is sampled on the flat top alone has times of 0.
fn ramps(description: &Element) -> Option<Ramps> {
    let seconds = |name| {
        description
            .parameter(name)
            .map_or(0.0, |microseconds| microseconds.max(0.0) * 1e-6)
    };
    let [up, flat, down, delay] = RAMP_TIMES.map(seconds);
    let is_sinusoidal = description.parameter(SINUSOIDAL) == Some(1.0);
    (up + down > 0.0).then(|| Ramps {
        up,
        flat,
        down,
        delay,
        dwell_time: seconds("dwellTime"),
        is_sinusoidal,
    })
}

/// The header as text, given the highest value of each of [`LIMITS`].
pub(super) fn print(header: &Header, coils: usize, highest: [u16; LIMITS.len()]) -> String {
    let print = |encoding| {
        print_encoding(
            encoding,
            if header.is_cut {
                as_announced(encoding, highest)
            } else {
                highest
            },
        )
    };
    let encodings = String::from_iter(header.encodings.iter().map(print));
    let isocentre = ISOCENTRE
        .into_iter()
        .zip(header.isocentre)
        .filter(|&(_, mm)| mm != 0.0);
    let parameters = isocentre.chain(header.frame_time.map(|seconds| (FRAME_TIME, seconds)));
    let switches = [
        (IS_CUT, header.is_cut),
        (FOLLOWS_SEQUENCE, header.follows_sequence),
        (IS_DIFFUSION_WEIGHTED, header.is_diffusion_weighted),
    ];
    let switches = switches.into_iter().filter(|&(_, is_on)| is_on);
    let parameters = parameters.chain(switches.map(|(name, _)| (name, 1.0)));
    let parameters =
        String::from_iter(parameters.map(|(name, value)| parameter("Double", name, value)));
    let children = [
        study::print(&header.study, &header.vendor, coils),
        encodings,
        study::print_sequence(&header.study.sequence),
        optional("userParameters", parameters),
    ];
    format!("{OPENING}{}{CLOSING}", children.concat())
}

/// Whether [`print`] wrote the header. Other writers open it in other ways, and indent it.
pub(super) fn is_own(text: &str) -> bool {
    let content = text
        .strip_prefix(OPENING)
        .and_then(|rest| rest.strip_suffix(CLOSING));
    content
        .is_some_and(|content| !content.contains('\n') && content.contains("</receiverChannels>"))
}

/// `highest`, raised to the lines and partitions that a scan was to reach.
fn as_announced(encoding: &EncodingSpace, mut highest: [u16; LIMITS.len()]) -> [u16; LIMITS.len()] {
    for (axis, reached) in highest.iter_mut().take(2).enumerate() {
        let edge = encoding.encoded.matrix[axis + 1].saturating_sub(1) as u16;
        let last = encoding.limits[axis].map_or(edge, |[_, last]| last);
        // Some headers of a 2-D scan count its slices in z.
        if *reached > 0 {
            *reached = last.max(*reached);
        }
    }
    highest
}

fn print_encoding(encoding: &EncodingSpace, highest: [u16; LIMITS.len()]) -> String {
    let space = |space: &Space| {
        tag("matrixSize", xyz(space.matrix)) + &tag("fieldOfView_mm", xyz(space.field_of_view))
    };
    let limits = LIMITS
        .iter()
        .zip(highest)
        .enumerate()
        .map(|(index, (name, highest))| {
            let centre = encoding.centre.get(index).copied().flatten().unwrap_or(0);
            tag(
                name,
                tag("minimum", 0) + &tag("maximum", highest) + &tag("center", centre),
            )
        });
    let trajectory = match &encoding.trajectory {
        Trajectory::Cartesian => "cartesian",
        Trajectory::EchoPlanar => "epi",
        Trajectory::Other(name) if TRAJECTORIES.contains(&name.as_str()) => name,
        Trajectory::Other(_) => "other",
    };
    let [along_y, along_z] = encoding.acceleration.map(|factor| factor.max(1));
    let acceleration = tag(
        "accelerationFactor",
        tag(LIMITS[0], along_y) + &tag(LIMITS[1], along_z),
    );
    let parallel_imaging = |mode| {
        tag(
            "parallelImaging",
            acceleration + &tag("calibrationMode", mode),
        )
    };
    let children = [
        tag("encodedSpace", space(&encoding.encoded)),
        tag("reconSpace", space(&encoding.recon)),
        tag("encodingLimits", String::from_iter(limits)),
        tag("trajectory", trajectory),
        encoding.ramps.as_ref().map(print_ramps).unwrap_or_default(),
        match encoding.calibration {
            CalibrationMode::Embedded => parallel_imaging("embedded"),
            CalibrationMode::Separate => parallel_imaging("separate"),
            CalibrationMode::Unstated => String::new(),
        },
    ];
    tag("encoding", children.concat())
}

fn print_ramps(ramps: &Ramps) -> String {
    let times = RAMP_TIMES
        .into_iter()
        .zip([ramps.up, ramps.flat, ramps.down, ramps.delay]);
    let children = [
        tag("identifier", "ConventionalEPI"),
        times
            .map(|(name, seconds)| parameter("Long", name, (seconds * 1e6).round()))
            .collect(),
        parameter("Long", SINUSOIDAL, u8::from(ramps.is_sinusoidal).into()),
        parameter("Double", "dwellTime", ramps.dwell_time * 1e6),
    ];
    tag("trajectoryDescription", children.concat())
}

fn xyz([x, y, z]: [impl std::fmt::Display; 3]) -> String {
    tag("x", x) + &tag("y", y) + &tag("z", z)
}
