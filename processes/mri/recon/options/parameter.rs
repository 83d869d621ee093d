//! An option as the parameter of a step.
//!
//! A process has no files and takes each parameter once. So `keep-maps` stands beside `save-maps`, and leaves the maps with
//! the image as a part, and several regularisers are joined by `+`.

use clarmor::Result;
use clarmor::registry::{Settings, Signature};

use super::option::{Effect, Purpose, ReconOption};
use crate::processes::mri::{Recon, Regulariser};

impl ReconOption {
    /// The signature with this option as one more parameter.
    pub(crate) fn declare(&self, signature: Signature) -> Signature {
        let name = self.parameter_name();
        match (self.effect, self.value_name()) {
            (Effect::Output(part, _), _) => signature.parameter(
                &name,
                false,
                &format!("Whether the image gets the part `{part}`"),
            ),
            (Effect::Regulariser, _) => {
                signature.optional::<String>(&name, &format!("{}. Join several by +", self.help()))
            }
            (_, None) => signature.parameter(&name, false, self.help()),
            (_, Some(choices)) if self.default_value().is_some() => {
                signature.choice(&name, choices.split('|'), self.help())
            }
            _ => (self.as_parameter)(signature, &name, self.help()),
        }
    }

    /// The reconstruction with the value that this parameter has in `settings`.
    pub(crate) fn apply_setting(&self, mut recon: Recon, settings: &Settings) -> Result<Recon> {
        let name = self.parameter_name();
        let Some(text) = settings.optional::<String>(&name)? else {
            return Ok(recon);
        };
        match self.effect {
            Effect::Switch(apply) | Effect::Output(_, apply) if settings.get(&name)? => {
                Ok(apply(recon))
            }
            Effect::Recipe(apply) => match self.separator() {
                Some(separator) => apply(
                    recon,
                    &settings
                        .get::<Vec<String>>(&name)?
                        .join(&separator.to_string()),
                ),
                None => apply(recon, &text),
            },
            Effect::Regulariser => {
                for term in terms(&text) {
                    recon = recon.regularise(Regulariser::parse_among(term, &settings.provided())?);
                }
                Ok(recon)
            }
            _ => Ok(recon),
        }
    }

    /// Whether it is about reading or writing a file, which no process does.
    pub(crate) fn concerns_files(&self) -> bool {
        matches!(
            self.purpose(),
            Purpose::Layout
                | Purpose::Reading
                | Purpose::Input
                | Purpose::Output
                | Purpose::Writing
        )
    }

    pub(crate) fn parameter_name(&self) -> String {
        match self.effect {
            Effect::Output(part, _) => format!("keep-{part}"),
            _ => self.alias().unwrap_or(self.name()).to_owned(),
        }
    }
}

/// The terms of `tv=1e+2+l2`. A `+` before a digit belongs to an exponent.
fn terms(text: &str) -> Vec<&str> {
    let is_joint = |&at: &usize| !text[at + 1..].starts_with(|next: char| next.is_ascii_digit());
    let mut terms = Vec::new();
    let mut start = 0;
    for end in text
        .match_indices('+')
        .map(|(at, _)| at)
        .filter(is_joint)
        .chain([text.len()])
    {
        terms.push(&text[start..end]);
        start = end + 1;
    }
    terms.retain(|term| !term.is_empty());
    terms
}
