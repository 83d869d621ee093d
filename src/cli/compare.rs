//! `clarmor compare`

use std::path::PathBuf;

use clap::Args;

use super::console::{print, table};
use super::failure::Outcome;
use super::globals::Globals;
use super::inputs;
use crate::Comparison;
use crate::io::ComplexPart;

/// Measures how far an image is from a reference
#[derive(Args)]
pub(super) struct Compare {
    /// The image to judge
    image: PathBuf,
    /// What it should be
    reference: PathBuf,
    /// Compares only this part of the values: magnitude, phase or complex
    #[arg(long, value_name = "PART")]
    part: Option<ComplexPart>,
    /// Prints the figures as JSON
    #[arg(long)]
    json: bool,
}

impl Compare {
    pub(super) fn run(self, globals: &Globals) -> Outcome {
        let data = inputs::load(
            &globals.load_options()?,
            [("image", &*self.image), ("reference", &self.reference)],
        )?;
        let found = Comparison::of_part(&data[0], &data[1], self.part).map_err(|error| {
            error.within(format_args!(
                "{} against {}",
                self.image.display(),
                self.reference.display()
            ))
        })?;
        if self.json {
            return Ok(print(format_args!("{:#}", serde_json::json!(found)))?);
        }
        let of_what = match found.magnitudes {
            _ if self.part.is_some() => "of that part, everywhere",
            true => "of magnitudes, everywhere, since one of the two has no phase",
            false => "of the values as they are, everywhere",
        };
        let rows = [
            (
                "score",
                format!("{:.4}", found.score),
                "NRMSE of magnitudes inside the object, after scaling",
            ),
            (
                "scale",
                format!("{:.4e}", found.scale),
                "the factor fitted to the image for the score",
            ),
            ("nrmse", format!("{:.4e}", found.nrmse), of_what),
            ("psnr", format!("{:.2}", found.psnr), "dB"),
            (
                "ssim",
                found
                    .ssim
                    .map_or("none".to_owned(), |ssim| format!("{ssim:.4}")),
                "structural similarity, over the reference's range",
            ),
            ("largest_error", format!("{:.4e}", found.largest_error), ""),
        ];
        Ok(print(table(
            "",
            rows.map(|(name, value, meaning)| [name.to_owned(), value, meaning.to_owned()]),
        ))?)
    }
}
