//! Siemens raw data ("twix") of the software lines VB, VD, VE and XA.
//!
//! From VD on, a file starts with a directory of measurements: adjustments first, and the scan itself last. Each has a protocol as
//! text, and then its readouts.

mod corrections;
mod directory;
mod gating;
mod header;
mod protocol;
mod readouts;
mod study;

use std::path::Path;

use crate::io::file::source::Source;
use crate::io::raw::{Header, RawFormat, Recording, Role};
use crate::{Error, Result};
use directory::{Directory, Measurement};
use protocol::Protocol;
use readouts::{Block, Readouts};

/// With fewer noise samples for each coil, a covariance is a poor estimate.
const NOISE_SAMPLES_PER_COIL: usize = 32;

pub(super) struct Twix;

impl RawFormat for Twix {
    fn name(&self) -> &'static str {
        "Siemens twix"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &[".dat"]
    }

    /// Opens the measurement that `pick` names by its number or its protocol, or else the last.
    fn open(&self, path: &Path, pick: Option<&str>) -> Result<Recording> {
        recording(&Source::open(path)?, pick)
    }

    /// The last adjustment of the coils' sensitivities before the scan.
    fn open_shading_scan(&self, path: &Path, pick: Option<&str>) -> Result<Option<Recording>> {
        let source = Source::open(path)?;
        let directory = Directory::read(&source)?;
        let Some(adjustment) = directory
            .before(path, pick)?
            .iter()
            .rfind(|one| one.measures_coils())
        else {
            return Ok(None);
        };
        let Contents {
            protocol, blocks, ..
        } = contents(&source, adjustment)?;
        let header = header::parse(&protocol, &blocks, path)?;
        Ok(Some(Recording::new(
            header,
            Readouts::new(&source, &protocol).of(&blocks),
        )))
    }

    /// The name of each measurement's protocol.
    fn private_names(&self, path: &Path) -> Vec<String> {
        let directory = Source::open(path).and_then(|source| Directory::read(&source));
        directory.map(Directory::into_protocols).unwrap_or_default()
    }
}

fn recording(source: &Source, name: Option<&str>) -> Result<Recording> {
    let directory = Directory::read(source)?;
    let (measurement, earlier) = directory.pick(source.path(), name)?;
    let Contents {
        protocol,
        mut blocks,
        is_cut,
    } = contents(source, measurement)?;
    let mut header = Header {
        is_cut,
        ..header::parse(&protocol, &blocks, source.path())?
    };
    if is_cut && blocks.is_empty() {
        return Err(Error::format(
            source.path(),
            "is truncated: it ends before its first readout does",
        ));
    } else if is_cut {
        log::warn!(
            "{} has no end mark, so its scan may be incomplete",
            source.path().display()
        );
    }
    // With parallel imaging the single-band scan has gaps, and the reference lines measure each slice alone too.
    if blocks
        .iter()
        .any(|block| block.role() == Role::Calibration && !block.is_of_simultaneous_slices())
    {
        blocks.retain(|block| !block.is_of_simultaneous_slices());
    }
    let mut readouts = Readouts::new(source, &protocol).of(&blocks);
    if let Some(phases) = gating::phases(&protocol, &readouts) {
        let used = blocks.iter().filter(|block| block.role() != Role::Other);
        let timed = readouts.into_iter().zip(used.map(Block::since_trigger));
        (readouts, header.frame_time) = gating::evenly_spaced(timed.collect(), phases);
    }

    let first = blocks.iter().find(|block| block.role().is_kspace());
    let own_noise: usize = noise(&blocks).map(Block::samples).sum();
    if let Some(first) = first.filter(|first| own_noise < NOISE_SAMPLES_PER_COIL * first.coils()) {
        let channels = first.channels(source)?;
        for measurement in earlier.iter().rev() {
            let Contents {
                protocol, blocks, ..
            } = contents(source, measurement)?;
            let mut alike = Vec::new();
            // An adjustment also measures the noise of the body coil.
            for block in noise(&blocks) {
                if block.coils() == channels.len() && block.channels(source)? == channels {
                    alike.push(block.clone());
                }
            }
            if alike.iter().map(Block::samples).sum::<usize>() > own_noise {
                log::info!("taking the noise from measurement {measurement}");
                readouts.retain(|readout| readout.head.role != Role::Noise);
                readouts.splice(..0, Readouts::new(source, &protocol).of(&alike));
                break;
            } else if own_noise == 0 && noise(&blocks).next().is_some() {
                log::warn!(
                    "ignoring the noise of measurement {measurement}, which is of other coils"
                );
            }
        }
    }
    Ok(Recording::new(header, readouts))
}

struct Contents {
    protocol: Protocol,
    blocks: Vec<Block>,
    /// Whether the measurement lacks its end mark.
    is_cut: bool,
}

fn contents(source: &Source, measurement: &Measurement) -> Result<Contents> {
    let (protocol, len) = Protocol::read(source, measurement.bytes.start)?;
    let (blocks, is_cut) = readouts::blocks(
        source,
        measurement.bytes.start + len..measurement.bytes.end,
        measurement.line,
    )?;
    Ok(Contents {
        protocol,
        blocks,
        is_cut,
    })
}

fn noise(blocks: &[Block]) -> impl Iterator<Item = &Block> {
    blocks.iter().filter(|block| block.role() == Role::Noise)
}
