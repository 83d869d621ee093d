//! MRD's XML header.

use quick_xml::events::Event;

use crate::io::raw::{CalibrationMode, Encoding, Header, Space, Trajectory};

/// MRD's own elements nest six deep.
const DEEPEST: usize = 64;
/// The schema's sizes and counters have 16 bits.
const LARGEST_SIZE: f64 = 65535.0;
/// The counters whose limits [`print`] takes, in the schema's order.
pub(super) const LIMITS: [&str; 7] =
    ["kspace_encoding_step_1", "kspace_encoding_step_2", "slice", "contrast", "phase", "repetition", "set"];

/// Writers stray from the schema in order, nesting and prefixes, so the header is read as a plain tree.
#[derive(Default)]
struct Element {
    name: String,
    text: String,
    children: Vec<Element>,
}

impl Element {
    fn parse(text: &str) -> Result<Self, String> {
        let mut reader = quick_xml::Reader::from_str(text);
        let mut open = vec![Self::default()];
        loop {
            match reader.read_event().map_err(|cause| cause.to_string())? {
                Event::Start(_) if open.len() > DEEPEST => return Err("it is nested too deeply".into()),
                Event::Start(tag) => {
                    let name = String::from_utf8_lossy(tag.local_name().as_ref()).into_owned();
                    open.push(Self { name, ..Self::default() });
                }
                Event::Text(text) => {
                    open.last_mut().ok_or("stray text")?.text += &String::from_utf8_lossy(&text)
                }
                Event::CData(text) => {
                    open.last_mut().ok_or("stray text")?.text += &String::from_utf8_lossy(&text)
                }
                Event::End(_) => match (open.pop(), &mut open[..]) {
                    (Some(root), [_]) => return Ok(root),
                    (Some(child), [.., parent]) => parent.children.push(child),
                    _ => return Err("it closes an element that it never opened".into()),
                },
                Event::Eof => return Err("it ends too early".into()),
                _ => {}
            }
        }
    }

    fn find(&self, path: &str) -> Option<&Self> {
        path.split('/')
            .try_fold(self, |element, name| element.children.iter().find(|child| child.name == name))
    }

    fn text(&self, path: &str) -> &str {
        self.find(path).map_or("", |element| element.text.trim())
    }

    /// The number at `path`, or `None` if there is no such element.
    fn number(&self, path: &str, largest: f64) -> Result<Option<f64>, String> {
        match (self.text(path), self.text(path).parse()) {
            ("", _) => Ok(None),
            (_, Ok(number)) if (0.0..=largest).contains(&number) => Ok(Some(number)),
            (text, _) => Err(format!("its {path} is `{:.20}`", text.escape_debug().to_string())),
        }
    }
}

/// The header, or what is wrong with it.
pub(super) fn parse(text: &str) -> Result<Header, String> {
    let root = Element::parse(text)?;
    let parameters = root.find("userParameters").map_or(&[][..], |element| &element.children);
    // Converters older than the schema's `multiband` put the factor among the user's parameters.
    let names_multiband = parameters.iter().any(|parameter| {
        let name = parameter.text("name").to_lowercase().replace('_', "");
        let is_factor =
            ["multibandfactor", "smsfactor", "mbfactor"].iter().any(|known| name.ends_with(known));
        is_factor && parameter.text("value").parse().is_ok_and(|factor: f64| factor > 1.0)
    });
    let encodings = root.children.iter().filter(|child| child.name == "encoding");
    let encodings = encodings.map(|element| encoding(element, names_multiband)).collect::<Result<_, _>>()?;
    Ok(Header { vendor: root.text("acquisitionSystemInformation/systemVendor").into(), encodings })
}

fn encoding(element: &Element, names_multiband: bool) -> Result<Encoding, String> {
    let size = |path: &str| Ok::<_, String>(element.number(path, LARGEST_SIZE)?.map(|size| size as usize));
    let space = |name: &str| {
        let mut space = Space::default();
        for (index, axis) in ["x", "y", "z"].into_iter().enumerate() {
            space.matrix[index] = size(&format!("{name}/matrixSize/{axis}"))?.unwrap_or(0);
            space.field_of_view[index] =
                element.number(&format!("{name}/fieldOfView_mm/{axis}"), 1e9)?.unwrap_or(0.0);
        }
        Ok::<_, String>(space)
    };
    let (encoded, recon) = (space("encodedSpace")?, space("reconSpace")?);
    if encoded.matrix[..2].contains(&0) {
        return Err("it gives no encoded matrix".into());
    }
    let centre = |counter: &str| size(&format!("encodingLimits/{counter}/center"));
    let multiband = size("parallelImaging/multiband/multiband_factor")?;
    Ok(Encoding {
        encoded,
        recon: if recon.matrix[..2].contains(&0) { encoded } else { recon },
        centre: [centre(LIMITS[0])?, centre(LIMITS[1])?],
        trajectory: match element.text("trajectory").to_lowercase().as_str() {
            "cartesian" | "" => Trajectory::Cartesian,
            "epi" => Trajectory::EchoPlanar,
            other => Trajectory::Other(other.escape_debug().take(40).collect()),
        },
        calibration: match element.text("parallelImaging/calibrationMode").to_lowercase().as_str() {
            "embedded" | "interleaved" => CalibrationMode::Embedded,
            "separate" | "external" => CalibrationMode::Separate,
            _ => CalibrationMode::Unstated,
        },
        simultaneous_slices: names_multiband || multiband.is_some_and(|factor| factor > 1),
    })
}

/// The header as text, given the highest value of each of [`LIMITS`].
pub(super) fn print(header: &Header, coils: usize, highest: [u16; LIMITS.len()]) -> String {
    let encodings =
        String::from_iter(header.encodings.iter().map(|encoding| print_encoding(encoding, highest)));
    let system = tag("systemVendor", escaped(&header.vendor)) + &tag("receiverChannels", coils);
    // The schema requires a frequency; 0 says that it is unknown.
    let conditions = tag("experimentalConditions", tag("H1resonanceFrequency_Hz", 0));
    format!(
        "<?xml version=\"1.0\"?>\n<ismrmrdHeader xmlns=\"http://www.ismrm.org/ISMRMRD\">{}{conditions}{encodings}\
         </ismrmrdHeader>\n",
        tag("acquisitionSystemInformation", system)
    )
}

fn print_encoding(encoding: &Encoding, highest: [u16; LIMITS.len()]) -> String {
    let space = |space: &Space| {
        tag("matrixSize", xyz(space.matrix)) + &tag("fieldOfView_mm", xyz(space.field_of_view))
    };
    let limits = LIMITS.iter().zip(highest).enumerate().map(|(index, (name, highest))| {
        let centre = encoding.centre.get(index).copied().flatten().unwrap_or(0);
        tag(name, tag("minimum", 0) + &tag("maximum", highest) + &tag("center", centre))
    });
    let trajectory = match &encoding.trajectory {
        Trajectory::Cartesian => "cartesian",
        Trajectory::EchoPlanar => "epi",
        Trajectory::Other(name) => name,
    };
    let acceleration = tag("accelerationFactor", tag(LIMITS[0], 1) + &tag(LIMITS[1], 1));
    let parallel_imaging = |mode| tag("parallelImaging", acceleration + &tag("calibrationMode", mode));
    let children = [
        tag("encodedSpace", space(&encoding.encoded)),
        tag("reconSpace", space(&encoding.recon)),
        tag("encodingLimits", String::from_iter(limits)),
        tag("trajectory", escaped(trajectory)),
        match encoding.calibration {
            CalibrationMode::Embedded => parallel_imaging("embedded"),
            CalibrationMode::Separate => parallel_imaging("separate"),
            CalibrationMode::Unstated => String::new(),
        },
    ];
    tag("encoding", children.concat())
}

fn tag(name: &str, content: impl std::fmt::Display) -> String {
    format!("<{name}>{content}</{name}>")
}

fn xyz([x, y, z]: [impl std::fmt::Display; 3]) -> String {
    tag("x", x) + &tag("y", y) + &tag("z", z)
}

/// Text as ASCII, which is the only character set that the reference library reads.
fn escaped(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii() && !"<>&".contains(c);
    text.chars().map(|c| if is_plain(c) { c.to_string() } else { format!("&#{};", u32::from(c)) }).collect()
}
