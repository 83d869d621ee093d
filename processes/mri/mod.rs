//! Magnetic resonance imaging: from raw k-space to coil maps and images.

mod dense;
mod encoding;
mod espirit;
mod kinds;
mod kspace;
mod phantom;
mod prepare;
mod sense;
mod survey;
mod whitener;

pub use encoding::CartesianEncoding;
pub use espirit::Espirit;
pub use phantom::Phantom;
pub use prepare::{Prepare, UnwhitenedMaps, WHITENER};
pub use sense::Sense;
pub use survey::Survey;

use clarmor::registry::Registry;

pub(super) fn register(registry: Registry) -> Registry {
    kinds::register(registry)
}
