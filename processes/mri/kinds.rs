//! The calibration processes as kinds in the registry.

use clarmor::registry::{Registry, Signature};

use super::{Espirit, Prepare, UnwhitenedMaps};

pub(super) fn register(registry: Registry) -> Registry {
    let prepare =
        Signature::new("prepare", "Removes readout oversampling and whitens the noise of raw k-space");
    let unwhitened =
        Signature::new("unwhitened-maps", "The coil maps of prepared k-space, in the file's own coils");
    let defaults = Espirit::default();
    let espirit =
        Signature::new("espirit", "Adds coil maps to k-space, estimated from its fully sampled centre")
            .optional::<usize>(
                "sets",
                "The number of map sets; otherwise two where the object folds over, else one",
            )
            .parameter("lines", defaults.lines, "The most calibration lines to use along each axis")
            .parameter(
                "threshold",
                defaults.threshold,
                "The smallest singular value to keep, as a share of the largest",
            )
            .optional::<f32>(
                "crop",
                "Maps are zero below this eigenvalue; otherwise 0.85, or less for under 12 lines",
            )
            .creates(|settings| {
                Ok(Espirit {
                    sets: settings.optional("sets")?,
                    lines: settings.get("lines")?,
                    threshold: settings.get("threshold")?,
                    crop: settings.optional("crop")?,
                })
            });
    registry
        .with(prepare.creates(|_| Ok(Prepare::default())))
        .with(espirit)
        .with(unwhitened.creates(|_| Ok(UnwhitenedMaps::default())))
}
