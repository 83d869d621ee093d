//! Which readouts of the raw file each opening of the receiver gave.

use super::events::Sequence;
use super::labels::Label;
use super::playing::Window;
use crate::io::raw::{Head, Header, Payload, Readout, SIEMENS_TICK};
use crate::{Error, Result};

/// The share by which the scan may last longer or shorter than its sequence.
const MOST_TIME_ERROR: f64 = 0.02;

/// The samples of one window.
pub(super) struct Measured {
    pub window: usize,
    /// How often the scanner had played the whole sequence before.
    pub run: u16,
    /// That of its first piece.
    pub head: Head,
    /// The scanner cuts a long readout into several. Each has its number of samples.
    pub pieces: Vec<(usize, Box<dyn Payload>)>,
}

/// The windows that these `readouts` come from, and their samples. Readouts of noise are not among them.
pub(super) fn pair(
    sequence: &Sequence,
    header: &Header,
    readouts: Vec<Readout>,
    has_named: bool,
) -> Result<(Vec<Window>, Vec<Measured>)> {
    let heads = Vec::from_iter(readouts.iter().map(|readout| &readout.head));
    // Only some interpreters pass the label of noise on to the raw file.
    let mut windows = sequence.windows.clone();
    let mut counts = pieces(&windows, &heads, header.is_cut);
    if counts.is_none() {
        windows.retain(|window| !window.labels.has(Label::Noise));
        counts = pieces(&windows, &heads, header.is_cut);
    }
    let Some(counts) = counts else {
        let played = sequence
            .windows
            .iter()
            .map(|window| window.adc.samples)
            .fold(0, usize::saturating_add);
        let held: usize = heads.iter().map(|head| head.samples).sum();
        return Err(Error::data(format!(
            "the sequence {} does not fit: it has {} readouts with {played} samples in all, and the raw file has {} with {held}",
            sequence.path.display(),
            sequence.windows.len(),
            heads.len(),
        )));
    };

    let mut readouts = readouts.into_iter();
    let mut measured = Vec::new();
    for (index, count) in counts.into_iter().enumerate() {
        let own = Vec::from_iter(readouts.by_ref().take(count));
        let head = own[0].head.clone();
        let pieces = own
            .into_iter()
            .map(|Readout { head, payload }| (head.samples, payload))
            .collect();
        measured.push(Measured {
            window: index % windows.len(),
            run: (index / windows.len()) as u16,
            head,
            pieces,
        });
    }
    if header.is_siemens()
        && !sequence.may_wait
        && let Some(doubt) = other_timing(sequence, &windows, &measured)
    {
        if !has_named {
            return Err(Error::data(format!(
                "{doubt}; if it is, name it with --seq"
            )));
        }
        log::warn!("{doubt}");
    }
    // What a scan that was cut short never measured still tells its grid, but is not worth more than that.
    windows.truncate(measured.len().saturating_mul(MOST_UNMEASURED));
    Ok((windows, measured))
}

/// A scan that is cut short must hold one in so many of its windows to be laid out as the whole.
const MOST_UNMEASURED: usize = 16;

/// How many of the readouts with these `heads` each window takes, run after run, if they fit.
fn pieces(windows: &[Window], heads: &[&Head], is_cut: bool) -> Option<Vec<usize>> {
    let (mut counts, mut rest) = (Vec::new(), heads);
    for (index, window) in windows.iter().cycle().enumerate() {
        let Some(first) = rest.first() else { break };
        // The scanner counts its own runs of the sequence, as repetitions or averages.
        let counter = |head: &Head| (head.counters.frame[1], head.counters.average);
        if index == windows.len() && counter(first) == counter(heads[0])
            || index / windows.len() > u16::MAX.into()
        {
            return None;
        }
        // A window is cut into equal pieces.
        let count = window
            .adc
            .samples
            .checked_div(first.samples)
            .filter(|count| count * first.samples == window.adc.samples)?;
        let Some(own) = rest.split_off(..count) else {
            rest = &rest[..if is_cut { 0 } else { rest.len() }];
            break;
        };
        if own.iter().any(|head| {
            (head.coils, head.samples) != (first.coils, first.samples) || head.coils == 0
        }) {
            return None;
        }
        counts.push(count);
    }
    let is_whole = is_cut || counts.len().is_multiple_of(windows.len());
    let longest = heads.iter().map(|head| head.samples).sum::<usize>();
    let are_short = windows.iter().all(|window| window.adc.samples <= longest);
    (rest.is_empty() && !counts.is_empty() && is_whole && are_short).then_some(counts)
}

/// Another sequence may have as many samples. The scanner's clock can tell.
fn other_timing(sequence: &Sequence, windows: &[Window], measured: &[Measured]) -> Option<String> {
    let last = &measured[measured.len().min(windows.len()) - 1];
    let played = windows[last.window].time(0) - windows[0].time(0);
    let ticks = last
        .head
        .time_stamp
        .saturating_sub(measured[0].head.time_stamp);
    let taken = f64::from(ticks) * SIEMENS_TICK;
    let differs =
        ticks > 0 && (taken - played).abs() > MOST_TIME_ERROR * played + 2.0 * SIEMENS_TICK;
    let path = sequence.path.display();
    differs.then(|| format!("the scan took {taken:.2} s, but the sequence {path} takes {played:.2} s, so it may not be the scan's own"))
}
