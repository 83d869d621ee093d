//! Reading the files that go with a first one, which says what their axes are.

use std::path::Path;

use super::{Expect, LoadOptions};
use crate::{Axis, Data, ErrorKind, Result, Shape, io, part};

/// `first`, and each file by the name of its role. `maps` and `trajectory` are read as `recon` reads them; for any other,
/// the axes and the layout in `options` hold if it has the first file's format, as far as they fit.
pub(crate) fn load_further<'a>(
    options: &LoadOptions,
    first: Data,
    first_path: &Path,
    files: impl IntoIterator<Item = (&'a str, &'a Path)>,
) -> Result<Vec<Data>> {
    let (shape, expecting) = (first.shape().clone(), |expect| {
        options.clone().expect(expect)
    });
    let further = files.into_iter().map(|(role, path)| match role {
        part::MAPS => expecting(Expect::CoilMaps(shape.clone())).load(path),
        part::TRAJECTORY if shape.size(Axis::Sample) > 1 => {
            expecting(Expect::Trajectory(shape.clone())).load(path)
        }
        part::TRAJECTORY => LoadOptions::new()
            .expect(Expect::Trajectory(samples_along(path)?))
            .load(path),
        _ if path.extension() != first_path.extension() => io::load(path),
        _ => match options
            .load(path)
            .or_else(|error| options.without_layout().ok_or(error)?.load(path))
        {
            Err(error) if error.kind() == ErrorKind::Shape => io::load(path),
            other => other,
        },
    });
    [Ok(first)].into_iter().chain(further).collect()
}

/// The shape of k-space along a trajectory that comes with none: samples, shots and frames, fastest first.
fn samples_along(trajectory: &Path) -> Result<Shape> {
    let bare = io::load(trajectory)?;
    let mut sizes = bare.shape().squeezed().sizes();
    match sizes[..] {
        [.., 2 | 3] => drop(sizes.pop()),
        [2 | 3, ..] if !bare.element().is_complex() => drop(sizes.remove(0)),
        _ => {}
    }
    Ok(Shape::new(
        [Axis::Sample, Axis::Shot, Axis::Time]
            .into_iter()
            .zip(sizes.into_iter().rev()),
    )?
    .standard())
}
