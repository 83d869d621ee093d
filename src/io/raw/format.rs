//! What a reader of raw files provides.

use std::path::{Path, PathBuf};

use super::Recording;
use crate::Result;
use crate::io::file::names::has_extension;

/// A scanner's raw format. [`io::register`](crate::io::register) adds one.
pub trait RawFormat: Send + Sync {
    /// What `clarmor info` and messages call it, such as `Siemens twix`.
    fn name(&self) -> &'static str;

    /// How the names of its files end, in lower case and with the dot. No output may end so.
    fn extensions(&self) -> &'static [&'static str];

    /// The files of the scan that `path` names, or `None` if that is no scan of this format. No output may replace them.
    ///
    /// By default it is one file with one of the extensions. Override it for pairs and folders, or to go by content. It
    /// is asked of every input, so it should read little.
    fn files(&self, path: &Path) -> Option<Vec<PathBuf>> {
        let is_own = self
            .extensions()
            .iter()
            .any(|extension| has_extension(path, extension));
        is_own.then(|| vec![path.to_owned()])
    }

    /// Reads the header and the head of each readout. `pick` is what follows the colon in `FILE:PICK`.
    fn open(&self, path: &Path, pick: Option<&str>) -> Result<Recording>;

    /// A coarse scan that was measured with the scan's own coils and again with the body coil, if the file has one.
    /// The body coil's readouts have fewer coils, or else the higher set.
    fn open_shading_scan(&self, _path: &Path, _pick: Option<&str>) -> Result<Option<Recording>> {
        Ok(None)
    }

    /// Texts in the file that [`open`](Self::open) may log, and that an anonymized report must hide.
    fn private_names(&self, _path: &Path) -> Vec<String> {
        Vec::new()
    }
}
