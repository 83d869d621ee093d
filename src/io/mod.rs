//! Files in and out. Nothing here needs a device.
//!
//! The extension picks the format; `docs/reference/files.md` lists them, with their axes and orientation.
//!
//! ```no_run
//! use clarmor::io::{self, Expect, LoadOptions};
//!
//! let kspace = LoadOptions::new().expect(Expect::KSpace).load("scan.npy")?;
//! io::save(&kspace, "scan.cfl")?;
//! # Ok::<(), clarmor::Error>(())
//! ```
//!
//! | Folder | Job |
//! |---|---|
//! | the files here | The dispatcher: loading, saving and converting, whatever the format |
//! | `formats` | One module for each format, and the one table of them |
//! | [`raw`] | Readouts of any source, and how they become k-space. A [`RawFormat`](raw::RawFormat) of your own starts here. |
//! | `arrays` | Naming the axes of bare arrays |
//! | `options`, `file` | What all of these need: the options; sources, staged writing and limits |

mod arrays;
mod contents;
mod document;
mod edited;
mod export;
pub(crate) mod file;
pub(crate) mod formats;
mod further;
mod load;
mod options;
pub mod raw;
mod received;
mod replace;
mod save;
mod summary;
mod transcode;

pub use arrays::held::ArrayForm;
pub(crate) use arrays::looks_like_kspace;
pub(crate) use arrays::variables::Variable;
pub use arrays::{Centre, Origin};
pub(crate) use contents::{
    Contents, access_of, holds_geometry, holds_readouts, names_mrd, protocols_in, text_of,
};
pub(crate) use document::{check_document, check_format, check_json, write_new, write_whole};
pub use edited::SharedRecording;
pub(crate) use export::export;
pub(crate) use file::occupant::unless_forced;
pub(crate) use file::staging::{Staging, abandon_outputs, folder_of, remove_partial_files};
pub(crate) use formats::dicom::{Listed, is_series_file};
pub use formats::input::{Opened, files_of};
pub use formats::raw_formats::register;
pub(crate) use formats::raw_formats::{is_raw_scan, raw_extensions};
pub(crate) use formats::table::extension_of;
pub use formats::table::name_of_stack;
pub(crate) use further::load_further;
pub use load::load;
pub use options::{ComplexPart, Expect, FourierSign, LoadOptions, SaveOptions, SliceCounter};
pub(crate) use received::save_received;
pub use save::{check_outputs, save, save_together};
pub(crate) use summary::Summary;
pub(crate) use transcode::transcode;
