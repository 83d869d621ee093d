//! The table's entries for writing.

use std::path::Path;

use super::numpy::{merge, npy};
use super::table::{Format, VARIABLE, split_output};
use super::{bids, binary, cfl, dicom, mat, mrd, nifti, picture};
use crate::io::arrays::recast::Recast;
use crate::io::file::names::twin;
use crate::io::file::occupant::Occupant;
use crate::io::file::staging::Staging;
use crate::io::options::SaveOptions;
use crate::{Data, Error, Result, part};

impl Format {
    /// Stages `data` as an array or as images under the output `name`.
    pub(crate) fn write(
        self,
        data: &Data,
        name: &Path,
        options: &SaveOptions,
        staging: &mut Staging,
    ) -> Result<()> {
        let (path, variable) = split_output(name);
        let array = variable.unwrap_or(VARIABLE);
        match self {
            Self::Cfl => cfl::write(data, path, staging),
            Self::Npy => npy::write(data, path, staging),
            Self::Npz => merge::write(data, path, array, options.compress, options.force, staging),
            Self::Binary => binary::write(data, path, variable, staging),
            Self::Mat => mat::write(data, path, array, options.compress, options.force, staging),
            Self::Dicom => dicom::write(data, path, options, staging),
            Self::Mrd => mrd::write_as_images(data, path, options.part, staging),
            Self::Nifti | Self::NiftiPair => nifti::write(
                &*Recast::part(data, options.part)?,
                &self.files(path),
                options.nifti2,
                staging,
            ),
            Self::Picture(format) => picture::write(data, path, format, options, staging),
            Self::Sidecar => bids::write(data, path, options, staging),
            Self::Raw(raw) => Err(raw.only_read(path)),
            Self::BrukerImage => unreachable!("no name of an output picks this format"),
        }
    }

    /// Whether the output `name` keeps the part called `part`.
    pub(crate) fn holds(self, name: &Path, part: &str) -> bool {
        match self {
            Self::Mrd => part != part::MAPS,
            Self::Mat => mat::holds(split_output(name).1.unwrap_or(VARIABLE), part),
            // A sidecar goes with another output, which says what is lost.
            Self::Npz | Self::Sidecar => true,
            _ => false,
        }
    }

    /// What the file `target`, which has this format, would lose to the output `name`.
    pub(crate) fn occupant(self, target: &Path, name: &Path) -> Occupant {
        let (path, variable) = split_output(name);
        match self {
            _ if let Some(occupant) = dicom::occupant(target, self == Self::Dicom) => occupant,
            Self::Raw(_) => Occupant::RawData { is_own: false },
            Self::Mrd => mrd::occupant(target),
            Self::Mat => mat::occupant(path, variable.unwrap_or(VARIABLE)),
            Self::Npz => merge::occupant(path),
            Self::Sidecar => bids::occupant(target),
            _ => Occupant::Replaceable,
        }
    }

    /// Checks what follows the colon, and that a pair does not take the `.hdr` of the other kind of pair.
    pub(crate) fn check_name(self, name: &Path) -> Result<()> {
        let (path, variable) = split_output(name);
        let is_identifier = |name: &str| {
            name.len() <= 63
                && name.starts_with(|first: char| first.is_ascii_alphabetic())
                && name
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        };
        match (self, &self.files(path)[..]) {
            (Self::Binary, _) => binary::check_output(path, variable),
            (Self::Cfl | Self::NiftiPair, [values, header])
                if header.exists() && !values.exists() =>
            {
                let owner = twin(header, if self == Self::Cfl { "img" } else { "cfl" });
                if !owner.exists() {
                    return Ok(());
                }
                let (name, header, owner) = (name.display(), header.display(), owner.display());
                Err(Error::parameter(format!(
                    "the output {name} would overwrite {header}, the header of {owner}; choose another name"
                )))
            }
            _ if variable.is_none_or(is_identifier) => Ok(()),
            _ => Err(Error::parameter(format!(
                "{} names no variable: start with a letter, and use up to 63 letters, digits and `_`",
                name.display()
            ))),
        }
    }
}
