//! What the XML header tells a receiver that works while the scan goes on.

use crate::io::mrd::element::Element;
use crate::io::mrd::xml;
use crate::io::raw::{Announced, Encoding, Header, Trajectory};
use crate::{Error, ErrorKind, Result};

pub(crate) struct Preamble {
    pub header: Header,
    /// For each encoding.
    pub announced: Vec<Announced>,
    /// The scan's own ID, which may be empty.
    pub measurement: String,
    /// The ID of the measurement whose noise it asks for.
    pub noise_measurement: Option<String>,
    /// The names of the coils in the order of the channels, if they are given.
    pub coil_names: Vec<String>,
}

impl Preamble {
    pub(crate) fn parse(xml: &[u8]) -> Result<Self> {
        let damaged = |fault| Error::new(ErrorKind::Format, format!("the MRD header is damaged: {fault}"));
        let text = String::from_utf8_lossy(xml);
        let (header, root) = (xml::parse(&text).map_err(damaged)?, Element::parse(&text).map_err(damaged)?);
        let children = |parent, name| root.find(parent).into_iter().flat_map(move |parent| parent.all(name));
        let measurement = root.text("measurementInformation/measurementID").to_owned();
        let noise_measurement = children("measurementInformation", "measurementDependency")
            .find(|dependency| dependency.text("dependencyType").eq_ignore_ascii_case("noise"))
            .map(|dependency| dependency.text("measurementID").to_owned());
        let coils = children("acquisitionSystemInformation", "coilLabel");
        Ok(Self {
            announced: root.all("encoding").zip(&header.encodings).map(announced).collect(),
            coil_names: coils.map(|label| label.text("coilName").to_owned()).collect(),
            header,
            measurement,
            noise_measurement,
        })
    }
}

/// Limits only say when to start early, so those that make no sense count as not given.
fn announced((element, encoding): (&Element, &Encoding)) -> Announced {
    let number = |path: String| element.text(&path).parse::<u16>().ok();
    let range = |counter: &str| {
        let [first, last] =
            ["minimum", "maximum"].map(|end| number(format!("encodingLimits/{counter}/{end}")));
        Some([first.unwrap_or(0), last?]).filter(|[first, last]| first <= last)
    };
    let count = |counter| range(counter).map(|[first, last]| usize::from(last - first) + 1);
    let steps = [xml::LIMITS[0], xml::LIMITS[1]];
    let centre = |axis: usize| {
        encoding.centre[axis].filter(|&at| at > 0).unwrap_or(encoding.encoded.matrix[axis + 1] / 2)
    };
    // A volume whose partitions have no limits must not pass for a slice.
    let partitions = u16::try_from(encoding.encoded.matrix[2].saturating_sub(1)).ok().map(|last| [0, last]);
    Announced {
        ranges: [range(steps[0]), range(steps[1]).or(partitions)],
        centre: [centre(0) as u16, centre(1) as u16],
        acceleration: encoding.acceleration.map(|step| step.max(1) as u16),
        pictures: ["average", "phase", "set", "contrast"].map(|counter| count(counter).unwrap_or(1)),
        segments: count("segment").unwrap_or(1),
        repetitions: count("repetition"),
        // Only the whole stack shows whether EPI excited several slices at once.
        awaited_slices: if encoding.trajectory == Trajectory::EchoPlanar { encoding.slices } else { 0 },
        calibration: encoding.calibration,
    }
}
