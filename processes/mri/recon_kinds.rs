//! The reconstruction and its stages as kinds in the registry.

use clarmor::Chunked;
use clarmor::prelude::*;
use clarmor::registry::{Registry, Settings, Signature};

use super::{CombineCoils, Recon, Sense, Surveyed, ToImageGrid};

pub(super) fn register(registry: Registry) -> Registry {
    let survey = Signature::new("survey", "Checks raw k-space, and adds its sampling mask and noise level");
    let combine = Signature::new("combine-coils", "The image of fully sampled k-space that has coil maps");
    let grid = Signature::new("to-image-grid", "Interpolates and crops an image as its raw file asks");
    let solve = Signature::new("sense", "The image of undersampled k-space that has coil maps and a mask");
    let whole = Signature::new("recon", "The whole reconstruction, from raw k-space to an image")
        .choice("method", ["auto", "rss", "sense"], "How to reconstruct; auto reads the sampling")
        .optional::<usize>("map-sets", "The number of map sets; otherwise two where the object folds over")
        .parameter("keep-maps", false, "Whether the image gets the part `maps`, in the file's own coils");
    registry
        .with(survey.creates(|_| Ok(Surveyed::default())))
        .with(combine.creates(|_| Ok(Chunked::new(CombineCoils::default()))))
        .with(grid.creates(|_| Ok(ToImageGrid::default())))
        .with(with_solver(solve).creates(sense))
        .with(with_solver(whole).creates(recon))
}

fn with_solver(signature: Signature) -> Signature {
    signature
        .optional::<f32>("l2", "The ℓ2 weight; otherwise the one that a survey found from the noise")
        .choice("solver", ["auto", "cg"], "The iterative method")
        .optional::<usize>("iterations", "Exactly this many iterations; otherwise it stops at convergence")
}

fn sense(settings: &Settings) -> Result<Chunked<Sense>> {
    let sense = Sense::default().solver(settings.text("solver")?.parse()?);
    let sense = settings.optional("l2")?.into_iter().fold(sense, Sense::l2);
    Ok(Chunked::new(settings.optional("iterations")?.into_iter().fold(sense, Sense::iterations)))
}

fn recon(settings: &Settings) -> Result<Recon> {
    let recon = Recon::default()
        .method(settings.text("method")?.parse()?)
        .solver(settings.text("solver")?.parse()?)
        .keep_maps(settings.get("keep-maps")?);
    let recon = settings.optional("l2")?.into_iter().fold(recon, Recon::l2);
    let recon = settings.optional("iterations")?.into_iter().fold(recon, Recon::iterations);
    Ok(settings.optional("map-sets")?.into_iter().fold(recon, Recon::map_sets))
}
