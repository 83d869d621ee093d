//! MATLAB's MAT-files. The versions share only the extension; each has a module that lists its arrays and reads one.

mod catalogue;
mod opencliper;
mod v4;
mod v5;
mod v73;

use std::path::Path;

use super::LoadOptions;
use super::bare::{BareArray, Listing};
use super::recast::Recast;
use super::source::Source;
use super::staging::Staging;
use super::variables::Variable;
use crate::{Data, Result};
use catalogue::Catalogue;

pub(super) fn list(path: &Path) -> Result<Vec<Variable>> {
    Ok(Catalogue::read(&Source::open(path)?)?.variables.into_list())
}

/// Reads the array called `name`, or else the one that is evidently meant.
pub(super) fn read(path: &Path, name: Option<&str>, options: &LoadOptions) -> Result<Data> {
    let source = Source::open(path)?;
    let catalogue = Catalogue::read(&source)?;
    let entry = catalogue.variables.pick(name, opencliper::arrays(&catalogue, &options.expect), options)?;
    if options.axes.is_none() && opencliper::describes(&catalogue, &entry.0) {
        return opencliper::read(&catalogue, entry, options);
    }
    BareArray::new(catalogue.values(entry)?, entry.0.sizes.clone(), Listing::Matlab).into_data(path, options)
}

/// Writes `data` as the variable `name`. The names of OpenCLIPER's arrays bring its layout with them.
pub(super) fn write(
    data: &Data,
    path: &Path,
    name: &str,
    is_compressed: bool,
    staging: &mut Staging,
) -> Result<()> {
    let arrays = if opencliper::is_array(name) {
        opencliper::lay_out(data, name).map_err(|error| error.within(path.display()))?
    } else {
        let layout = data.shape().standard();
        let sizes = layout.sizes().into_iter().rev().collect();
        vec![v5::Array { name, sizes, values: Recast::new(data, &layout)? }]
    };
    v5::write(&arrays, path, is_compressed, staging)
}

/// Whether a file written under the variable `name` holds `part`.
pub(super) fn holds(name: &str, part: &str) -> bool {
    name == opencliper::KSPACE && part == crate::part::MAPS
}
