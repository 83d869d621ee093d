//! Siemens' mosaics and United Imaging's grids: the slices of a volume as the tiles of one image, row by row.

use dicom_dictionary_std::tags;
use nalgebra::Vector3;

use super::csa::Csa;
use super::dataset::DataSet;
use super::echo_planar::seconds_of_day;
use super::frame::{Frame, Plane, directions};
use super::vendors::united_imaging;
use crate::Result;

/// Far more than any scan has.
const MOST_TILES: f64 = 4096.0;

pub(super) fn of_siemens(whole: &Frame, header: &DataSet) -> Result<Vec<Frame>> {
    let file = &whole.instance.file;
    let csa = Csa::of(header);
    let field = |name| csa.numbers(name);
    // Tiles follow the scanner's normal, which may oppose that of the rows and columns. Reversed image numbering
    // turns it round too. Nothing else tells which way they go.
    let (&[count], &[x, y, z]) = (field("NumberOfImagesInMosaic"), field("SliceNormalVector"))
    else {
        return Err(file
            .unsupported("a mosaic without the Siemens CSA header that gives its slices' order"));
    };
    let (Some(plane), Some(pixel_size), Some(spacing)) =
        (whole.plane, whole.pixel_size, whole.slice_spacing)
    else {
        return Err(file.damaged("its mosaic has no position or spacing"));
    };
    let (across, agreement) = (
        count.sqrt().ceil() as usize,
        Vector3::new(x, y, z).dot(&plane.normal()),
    );
    if !(1.0..=MOST_TILES).contains(&count) || whole.size.iter().any(|size| size % across != 0) {
        let [columns, rows] = whole.size;
        return Err(file.damaged(format!(
            "its mosaic of {columns} × {rows} pixels cannot have {count} tiles"
        )));
    }
    if agreement.abs() < 0.99 {
        return Err(file.damaged("the normal of its mosaic is not that of its rows and columns"));
    }

    // The stated position is that of an image as large as the mosaic, with the centre of the first slice.
    let size = whole.size.map(|size| size / across);
    let inset = |side: usize| {
        plane.directions[side] * pixel_size[side] * (whole.size[side] - size[side]) as f64 / 2.0
    };
    let (first, step) = (
        plane.position + inset(0) + inset(1),
        plane.normal() * spacing * agreement.signum(),
    );
    let tile = |slice: usize| Frame {
        corner: [slice % across * size[0], slice / across * size[1]],
        size,
        plane: Some(Plane {
            position: first + step * slice as f64,
            ..plane
        }),
        slice_time: field("MosaicRefAcqTimes").get(slice).map(|ms| ms / 1e3),
        ..whole.clone()
    };
    Ok((0..count as usize).map(tile).collect())
}

/// Each tile has its own position, and the grid has only as many rows as it needs.
pub(super) fn of_united_imaging(whole: &Frame, header: &DataSet) -> Result<Vec<Frame>> {
    let file = &whole.instance.file;
    let items = header
        .find(united_imaging::TILES)
        .into_iter()
        .flat_map(|tag| header.items(tag));
    let positions: Option<Vec<([f64; 3], Option<f64>)>> = items
        .map(|item| {
            item.ok().and_then(|item| {
                Some((
                    item.numbers(tags::IMAGE_POSITION_PATIENT)?,
                    seconds_of_day(&item),
                ))
            })
        })
        .collect();
    let positions = positions.filter(|positions| !positions.is_empty());
    let (Some(positions), Some(directions), Some(_)) =
        (positions, directions(header), whole.pixel_size)
    else {
        return Err(file.unsupported("a United Imaging grid without the positions of its slices"));
    };
    let count = positions.len();
    let across = (count as f64).sqrt().ceil() as usize;
    let down = count.div_ceil(across);
    let [columns, rows] = whole.size;
    if columns % across != 0 || rows % down != 0 {
        return Err(file.damaged(format!(
            "its grid of {columns} × {rows} pixels cannot have {count} tiles"
        )));
    }
    let size = [columns / across, rows / down];
    let tile = |(slice, (position, slice_time)): (usize, ([f64; 3], _))| Frame {
        slice_time,
        corner: [slice % across * size[0], slice / across * size[1]],
        size,
        plane: Some(Plane {
            position: position.into(),
            directions,
        }),
        ..whole.clone()
    };
    Ok(positions.into_iter().enumerate().map(tile).collect())
}
