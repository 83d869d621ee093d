//! Magnetic resonance imaging: from raw k-space to coil maps and images.

mod phantom;

pub use phantom::Phantom;

use clarmor::registry::Registry;

pub(super) fn register(registry: Registry) -> Registry {
    registry
}
