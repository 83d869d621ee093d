//! Plugins that need no Rust: a folder with OpenCL C and a manifest. `docs/reference/plugins.md` gives the format.

mod arguments;
mod formula;
mod header;
mod manifest;
mod process;
mod validate;
mod variables;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::Spanned;

use super::document::Document;
use super::{Code, Entry, Registry};
use crate::{Error, Result, Source};
use manifest::Manifest;
use process::Plugin;

const MANIFEST: &str = "plugin.toml";

impl Registry {
    /// The same with the plugin in `folder`, and those in its subfolders. Each has a `plugin.toml`.
    ///
    /// A plugin is code: see [`Source`] on what that means for trust.
    ///
    /// # Errors
    /// There is none, a manifest is wrong, or a plugin's name is taken.
    pub fn with_plugins(mut self, folder: impl AsRef<Path>) -> Result<Self> {
        for folder in plugin_folders(folder.as_ref())? {
            let entry = load(&folder)?;
            let name = entry.signature().name();
            if self.get(name).is_ok() {
                let problem =
                    format!("names its process `{name}`, but there is one already; rename it");
                return Err(Error::format(&folder.join(MANIFEST), problem));
            }
            log::debug!("found the plugin `{name}` in {}", folder.display());
            self = self.with(entry);
        }
        Ok(self)
    }
}

impl Entry {
    /// A plugin with no folder: the text of its `plugin.toml`, and what stands for the source file that it names.
    pub fn plugin(manifest: &str, source: Source) -> Result<Self> {
        entry(&Document::new(MANIFEST.as_ref(), manifest), |_| Ok(source))
    }
}

fn plugin_folders(root: &Path) -> Result<Vec<PathBuf>> {
    let inside = std::fs::read_dir(root)
        .map_err(|cause| Error::io("read the plugin folder", root, cause))?;
    let folders = inside
        .flatten()
        .map(|entry| entry.path())
        .chain([root.to_owned()]);
    let mut folders = Vec::from_iter(folders.filter(|folder| folder.join(MANIFEST).is_file()));
    folders.sort();
    if folders.is_empty() {
        return Err(Error::format(
            root,
            format_args!("holds no {MANIFEST}, and nor does any folder in it"),
        ));
    }
    Ok(folders)
}

fn load(folder: &Path) -> Result<Entry> {
    let document = Document::read(&folder.join(MANIFEST))?;
    entry(&document, |file| {
        Source::from_file(folder.join(file.as_ref())).map_err(|error| document.error(file, error))
    })
}

fn entry(
    document: &Document,
    source: impl FnOnce(&Spanned<PathBuf>) -> Result<Source>,
) -> Result<Entry> {
    let manifest: Arc<Manifest> = Arc::new(document.parse()?);
    let signature = manifest.validate(document)?;
    let source = source(&manifest.source)?;
    let code = Code::Plugin([document.text(), &source.code()?].concat().into());
    let mut entry =
        signature.creates(move |settings| Plugin::new(manifest.clone(), source.clone(), settings));
    entry.code = code;
    Ok(entry)
}
