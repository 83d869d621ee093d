//! A scan between its file and its reconstruction.

use clarmor::Stack;
use clarmor::io::Opened;
use clarmor::prelude::*;

use super::flow::Flow;
use super::{Legacy, Recon, ScanFiles};

/// A scan that is ready to be [reconstructed](super::ReconOptions::reconstruct): k-space in memory, or a large raw file.
///
/// Such a file is never in memory as a whole. From the moment that it is opened, threads read its slices and
/// repetitions a few [pieces](Recon::piece_size) ahead of the device. They remove oversampling and whiten each line as
/// it comes, and compress many coils as far as that loses nothing.
pub struct OpenScan {
    source: Source,
    stack: Option<Stack>,
    /// They may hold a reference for the shading.
    files: Option<ScanFiles>,
}

#[expect(clippy::large_enum_variant, reason = "there is one for each file")]
enum Source {
    Whole(Data),
    Flowing(Flow),
}

impl From<Data> for OpenScan {
    fn from(kspace: Data) -> Self {
        Self {
            stack: kspace.meta().stack,
            source: Source::Whole(kspace),
            files: None,
        }
    }
}

impl OpenScan {
    /// Opens the files for `recon`. `check` judges k-space that is read at once.
    pub(super) fn new(
        files: ScanFiles,
        recon: &Recon,
        check: impl FnOnce(Data) -> Result<Data>,
    ) -> Result<Self> {
        let whole = |kspace| Self {
            files: Some(files.clone()),
            ..Self::from(kspace)
        };
        let Some(opened) = files.open()? else {
            return check(files.load()?).map(whole);
        };
        let kspace = match opened {
            Opened::Raw(scan) if Flow::suits(recon, &scan) => {
                return Ok(Self {
                    stack: scan.meta().stack,
                    source: Source::Flowing(Flow::start(recon, *scan, files.clone())?),
                    files: Some(files),
                });
            }
            Opened::Raw(scan) => scan.read_all()?,
            Opened::Array(kspace) => kspace,
        };
        check(files.complete(kspace)?).map(whole)
    }

    /// Which it is, if it was picked from a scan of several stacks.
    pub fn stack(&self) -> Option<Stack> {
        self.stack
    }

    pub(crate) fn reconstruct(self, cx: &mut Context, recon: &Recon) -> Result<Data> {
        let recon = &self.files.iter().fold(recon.clone(), Recon::shading_from);
        match self.source {
            Source::Whole(kspace) => recon.image_of(cx, kspace, None, &mut Legacy::default()),
            Source::Flowing(flow) => flow.reconstruct(cx, recon),
        }
    }
}
