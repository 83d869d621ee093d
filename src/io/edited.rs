//! The readouts of a raw file in a program's hands: read, changed, and given back in the file's place.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::LoadOptions;
use super::formats::input::{Input, sequenced};
use super::raw::{Payload, Readout, Recording};
use crate::{Error, Result};

/// A recording whose readouts can be copied with no copy of their samples.
pub type SharedRecording = Recording<Arc<dyn Payload>>;

#[derive(Clone)]
pub(crate) struct Edited {
    file: PathBuf,
    recording: Arc<SharedRecording>,
}

impl fmt::Debug for Edited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} readouts for {}",
            self.recording.readouts.len(),
            self.file.display()
        )
    }
}

impl LoadOptions {
    /// The header and the readouts of a raw file of any format, as its Pulseq sequence places them if it has one.
    /// The samples stay on disk, and nothing is checked that only k-space needs.
    pub fn readouts(&self, path: impl AsRef<Path>) -> Result<SharedRecording> {
        let input = Input::find(path.as_ref())?;
        let recording = input.recording()?.ok_or_else(|| {
            Error::unsupported(format!(
                "{} holds no readouts; it is no raw file",
                input.path.display()
            ))
        })?;
        let Recording { header, readouts } = sequenced(recording, &input.path, self)?;
        let shared = |Readout { head, payload }: Readout| Readout {
            head,
            payload: Arc::from(payload),
        };
        Ok(Recording {
            header,
            readouts: readouts.into_iter().map(shared).collect(),
        })
    }

    /// Has the raw file `path` read as if it held this `recording`.
    pub fn edited(self, path: impl AsRef<Path>, recording: Arc<SharedRecording>) -> Result<Self> {
        let file = Input::find(path.as_ref())?.path;
        Ok(Self {
            edited: Some(Edited { file, recording }),
            ..self
        })
    }

    /// What stands in for the readouts of `file`, if anything does.
    pub(crate) fn edited_recording(&self, file: &Path) -> Option<Recording> {
        let recording = &self
            .edited
            .as_ref()
            .filter(|edited| edited.file == file)?
            .recording;
        let readouts = recording
            .readouts
            .iter()
            .map(|readout| Readout::new(readout.head.clone(), readout.payload.clone()));
        Some(Recording {
            header: recording.header.clone(),
            readouts: readouts.collect(),
        })
    }
}
