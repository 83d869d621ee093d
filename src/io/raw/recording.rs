//! All that a raw file holds, with the samples still on disk.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Assembler, Header, Payload, Readout, Role, Trajectory};
use crate::io::LoadOptions;
use crate::{Data, Error, ErrorKind, Result};

/// No sequence excites more slices at once.
const MOST_SIMULTANEOUS: usize = 16;

pub(crate) struct Recording<P> {
    pub header: Header,
    /// In the order of the file.
    pub readouts: Vec<Readout<P>>,
}

impl<P: Payload> Recording<P> {
    /// Headers of EPI often do not say that slices were excited together. Then only one of each group is counted.
    pub(crate) fn new(mut header: Header, readouts: Vec<Readout<P>>) -> Self {
        let image = readouts.iter().filter(|readout| readout.head.role == Role::Image);
        let found = BTreeSet::from_iter(image.map(|readout| readout.head.slice())).len();
        for encoding in &mut header.encodings {
            encoding.simultaneous_slices |= encoding.trajectory == Trajectory::EchoPlanar
                && found > 1
                && (2..=MOST_SIMULTANEOUS).any(|factor| factor * found == encoding.slices);
        }
        Self { header, readouts }
    }

    /// The k-space group of the file `path`.
    pub(crate) fn assemble(self, path: &Path, options: &LoadOptions) -> Result<Data> {
        let mut assembler = Assembler::new(self.header, options);
        let pushed = self.readouts.into_iter().try_for_each(|readout| assembler.push(readout));
        pushed.and_then(|()| assembler.finish()).map_err(|error| in_file(error, path))
    }
}

/// The error with the name of its file, which those of reading and parsing have already.
pub(crate) fn in_file(error: Error, path: &Path) -> Error {
    match error.kind() {
        ErrorKind::Io | ErrorKind::Format => error,
        _ => error.within(path.display()),
    }
}
