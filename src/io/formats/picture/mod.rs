//! PNG, TIFF, JPEG and GIF. `x` runs to the right and `y` down; colour is the `component` axis.

mod gif;
mod legend;
mod montage;
mod read;
mod view;
mod write;

pub(crate) use read::read;
pub(crate) use write::write;
