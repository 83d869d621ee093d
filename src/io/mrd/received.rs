//! Writing the images that a server has sent.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::content::write_images;
use super::image::{Image, join};
use crate::io::format::Format;
use crate::io::staging::Staging;
use crate::io::{SaveOptions, save_together};
use crate::{Error, Result, Study};

/// An MRD output gets all images as they came. Any other gets one array, so several series need one output each.
pub(crate) fn save_received(
    images: Vec<Image>,
    study: Option<Study>,
    paths: &[PathBuf],
    options: &SaveOptions,
) -> Result<()> {
    let (mrd, others): (Vec<_>, Vec<_>) = paths
        .iter()
        .cloned()
        .partition(|path| Format::of_output(path).is_ok_and(|format| format == Format::Mrd));
    let mut staging = Staging::default();
    mrd.iter().try_for_each(|path| write_images(&images, path, &mut staging))?;
    if others.is_empty() {
        return staging.commit();
    }
    let mut series: BTreeMap<_, Vec<Image>> = BTreeMap::new();
    for image in images {
        series.entry((image.head.image_series_index, image.head.image_type)).or_default().push(image);
    }
    if series.len() > 1 && series.len() != others.len() {
        let count = series.len();
        return Err(Error::parameter(format!(
            "the server sent {count} series; give one -o for each, or one MRD file for all"
        )));
    }
    let (study, mut arrays) = (study.map(Arc::new), Vec::new());
    for images in series.into_values() {
        arrays
            .push_mut(join(Path::new("the server's reply"), &images, None)?)
            .meta_mut()
            .study
            .clone_from(&study);
    }
    let results = arrays.iter().zip(others.chunks(others.len() / arrays.len().max(1)));
    save_together(&Vec::from_iter(results.map(|(array, paths)| (array, paths, options.clone()))))?;
    staging.commit()
}
