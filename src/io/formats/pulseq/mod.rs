//! Pulseq sequences of versions 1.4 and 1.5, as `doc/specification.pdf` of pulseq/pulseq defines them.
//!
//! The scanner plays such a sequence without knowing what it does, so the raw file's matrix, counters and flags mean little.
//! The sequence is played again here. That gives each sample its k and its time, and from those follows all that a header
//! would state. Its x, y and z are the read, phase and slice direction of the readouts.

mod events;
mod frames;
mod gradient;
mod labels;
mod lines;
mod matching;
mod paths;
mod payload;
mod playing;
mod shapes;
mod slices;
mod text;

use std::path::{Path, PathBuf};

use nalgebra::Vector3;

use crate::io::file::names::twin;
use crate::io::raw::{EncodingSpace, Head, Header, Marks, Readout, Recording, Role};
use crate::io::{Expect, FourierSign, LoadOptions};
use crate::{Error, Result};
use events::Sequence;
use labels::Label;
use payload::{Joined, Treatment};
use playing::Window;

/// The sequence file with the name of the raw file `path`, if there is one.
pub(super) fn beside(path: &Path) -> Option<PathBuf> {
    Some(twin(path, "seq")).filter(|sequence| sequence.is_file())
}

/// The sequence that places the readouts of `path`: the one that is given, or else the one beside it unless they have
/// their places from elsewhere.
pub(super) fn sequence_of(
    recording: &Recording,
    path: &Path,
    options: &LoadOptions,
) -> Option<PathBuf> {
    let is_placed = recording.header.follows_sequence
        || options.trusts_counters
        || options.expect == Expect::NonCartesianKSpace
        || recording
            .readouts
            .iter()
            .any(|readout| readout.head.trajectory_dimensions >= 2);
    options
        .sequence
        .clone()
        .or_else(|| beside(path).filter(|_| !is_placed))
}

/// How the windows of k-space lie in it.
struct Layout {
    space: EncodingSpace,
    /// The sequence's axes that are the image's x, y and z.
    axes: [usize; 3],
    /// One for each window.
    places: Vec<Place>,
}

struct Place {
    /// What the head of its readout takes over.
    line: [u16; 2],
    centre_sample: usize,
    reversed: bool,
    treatment: Treatment,
    /// The same for windows that measure the same thing.
    key: [i64; 6],
    /// Whether it is one of several paths that each start an image of their own by passing the centre.
    passes_centre: bool,
}

/// The recording with the header and the heads that the sequence in `path` implies. If the user `has_named` it, it is
/// taken even where the scanner's clock speaks against it.
pub(super) fn apply(recording: Recording, path: &Path, has_named: bool) -> Result<Recording> {
    let Recording {
        mut header,
        readouts,
    } = recording;
    if header.follows_sequence {
        return Err(Error::parameter(
            "its readouts were placed by their sequence when it was converted; leave out --seq",
        ));
    }
    let sequence = Sequence::read(path)?;
    header.sequence_file = Some(path.to_owned());
    let (noise, readouts): (Vec<_>, Vec<_>) = readouts
        .into_iter()
        .partition(|readout| readout.head.role == Role::Noise);
    let (windows, measured) = matching::pair(&sequence, &header, readouts, has_named)?;

    let is_kspace =
        |window: &&Window| window.excitation.is_some() && !window.labels.has(Label::Noise);
    let kspace = Vec::from_iter(windows.iter().filter(is_kspace));
    let reach = paths::Reach::of(&sequence, &kspace)?;
    let mut layout = match lines::layout(&sequence, &kspace, &reach) {
        Some(layout) => layout,
        None => paths::layout(&sequence, &kspace, &reach)?,
    };
    let slices = slices::Slices::of(&sequence, &kspace, &mut layout, header.is_siemens())?;
    let frames = frames::of(&kspace, &slices, &mut layout)?;
    describe(&mut header, &sequence, &layout, &kspace, &frames);
    // Summed with the sequence's own k, the samples have clarmor's sign. Readers will go by the header's.
    let conjugate = header.has_positive_sign(FourierSign::Auto);

    let mut indices = 0..;
    let indices = Vec::from_iter(
        windows
            .iter()
            .map(|window| is_kspace(&window).then(|| indices.next()).flatten()),
    );
    let quiet = |Readout { head, payload }: Readout| {
        let pieces = vec![(head.samples, payload)];
        let coils = head.coils;
        Readout::new(
            head,
            Joined {
                pieces,
                coils,
                conjugate,
                treatment: Treatment::None,
            },
        )
    };
    let mut readouts = Vec::from_iter(noise.into_iter().map(quiet));
    for matching::Measured {
        window,
        run,
        head,
        pieces,
    } in measured
    {
        let mut head = Head {
            role: Role::Noise,
            coils: head.coils,
            samples: windows[window].adc.samples,
            dwell_time: windows[window].adc.dwell_time,
            time_stamp: head.time_stamp,
            since_trigger: head.since_trigger,
            flags: head.flags,
            placement: head.placement,
            marks: Marks::default(),
            ..Head::default()
        };
        let mut treatment = Treatment::None;
        if let Some(index) = indices[window] {
            let place = &layout.places[index];
            (head.role, head.counters) = frames.of(index, run);
            [head.counters.line, head.counters.partition] = place.line;
            (head.centre_sample, head.reversed) = (place.centre_sample, place.reversed);
            head.placement = slices.placement(index, &head.placement, layout.axes);
            treatment = place.treatment.clone();
            treatment.describe(&mut head);
        }
        let coils = head.coils;
        readouts.push(Readout::new(
            head,
            Joined {
                pieces,
                coils,
                conjugate,
                treatment,
            },
        ));
    }
    Ok(Recording::new(header, readouts))
}

/// Replaces what the header says of the encoding and the contrast.
fn describe(
    header: &mut Header,
    sequence: &Sequence,
    layout: &Layout,
    windows: &[&Window],
    frames: &frames::Frames,
) {
    header.encodings = vec![layout.space.clone()];
    (header.follows_sequence, header.frame_time) = (true, None);
    let stated = &mut header.study.sequence;
    stated.echo_times = frames.echo_times(windows);
    stated.repetition_time = frames.repetition_time(windows);
    stated.flip_angle = windows
        .first()
        .and_then(|window| window.excitation.as_ref())
        .map(|pulse| pulse.flip_angle);
    stated.inversion_time = None;
    let is_flat = layout.space.encoded.matrix[2] == 1;
    stated.slice_thickness = layout.space.recon.voxel_size(2).filter(|_| is_flat);
    if let Some(name) = sequence.definitions.get("Name") {
        header.study.series.description.clone_from(name);
    }
}

/// A point of k-space in cycles per metre, or a gradient in hertz per metre.
type Vector = Vector3<f64>;
