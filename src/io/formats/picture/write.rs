//! An image becomes a picture file.

use std::io;
use std::path::Path;

use image::codecs::jpeg::JpegEncoder;
use image::{ColorType, DynamicImage, ImageBuffer, ImageError, ImageFormat};

use super::gif;
use super::montage::{Look, film, montage};
use crate::io::arrays::recast::Recast;
use crate::io::file::staging::Staging;
use crate::io::{ComplexPart, SaveOptions};
use crate::{Axis, Data, ElementType, Error, Geometry, Result, Shape};

const JPEG_QUALITY: u8 = 95;

pub(crate) fn write(
    data: &Data,
    path: &Path,
    format: ImageFormat,
    options: &SaveOptions,
    staging: &mut Staging,
) -> Result<()> {
    let (part, meta) = (options.part, data.meta());
    // A photograph or a bare array keeps its pixels.
    let is_medical = !options.plain_picture
        && (meta.geometry.is_some() || meta.quantity.is_some() || data.element().is_complex());
    let shown = match part {
        Some(ComplexPart::Phase) => part,
        None if !data.element().is_complex() => None,
        _ => Some(ComplexPart::Magnitude),
    };
    let look = Look {
        part: shown,
        is_medical,
    };
    let data = Recast::part(data, shown)?;
    if format == ImageFormat::Gif {
        return write_film(&film(&data, look)?, data.meta().frame_time, path, staging);
    }
    let pixels = match pixel_layout(&data) {
        Some(layout) => Recast::new(&data, &layout)?,
        None => montage(&data, look)?.into(),
    };
    let too_large = || {
        Error::shape(format!(
            "{} cannot hold a picture of {}",
            path.display(),
            pixels.shape()
        ))
    };
    let picture = picture(&pixels).ok_or_else(too_large)?;
    staging.write(path, |file| {
        let written = match format {
            ImageFormat::Jpeg => {
                let has_colour = picture.color().has_color();
                let plain: DynamicImage = if has_colour {
                    picture.to_rgb8().into()
                } else {
                    picture.to_luma8().into()
                };
                plain.write_with_encoder(JpegEncoder::new_with_quality(file, JPEG_QUALITY))
            }
            // The encoder has no grey with alpha.
            ImageFormat::Tiff if picture.color() == ColorType::La8 => {
                picture.to_rgba8().write_to(file, format)
            }
            ImageFormat::Tiff if picture.color() == ColorType::La16 => {
                picture.to_rgba16().write_to(file, format)
            }
            _ => picture.write_to(file, format),
        };
        written.map_err(io_error)
    })
}

fn write_film(
    pixels: &Data,
    frame_time: Option<f64>,
    path: &Path,
    staging: &mut Staging,
) -> Result<()> {
    let (layout, values) = (pixels.shape(), pixels.values()?);
    if layout.size(Axis::X).max(layout.size(Axis::Y)) > u16::MAX.into() {
        return Err(Error::shape(format!(
            "{} cannot hold a picture of {layout}",
            path.display()
        )));
    }
    staging.write(path, |file| {
        gif::encode(file, values, layout, frame_time).map_err(io_error)
    })
}

fn io_error(error: ImageError) -> io::Error {
    if let ImageError::IoError(cause) = error {
        cause
    } else {
        io::Error::other(error)
    }
}

/// The layout of the file, if `data` is a picture already.
fn pixel_layout(data: &Data) -> Option<Shape> {
    let shape = data.shape();
    let layout =
        Shape::new([Axis::Y, Axis::X, Axis::Component].map(|axis| (axis, shape.size(axis))))
            .ok()?;
    let needs_no_turn_or_stretch = |geometry: &Geometry| {
        !geometry.is_oriented() && geometry.voxel_size()[0] == geometry.voxel_size()[1]
    };
    let is_picture = matches!(data.element(), ElementType::U8 | ElementType::U16)
        && layout.count() == shape.count()
        && shape.size(Axis::Component) <= 4
        && data
            .meta()
            .geometry
            .as_ref()
            .is_none_or(needs_no_turn_or_stretch);
    is_picture.then_some(layout)
}

fn picture(pixels: &Data) -> Option<DynamicImage> {
    fn buffer<P: image::Pixel<Subpixel: crate::Element>>(
        pixels: &Data,
    ) -> Option<ImageBuffer<P, Vec<P::Subpixel>>> {
        let [width, height] =
            [Axis::X, Axis::Y].map(|axis| pixels.shape().size(axis).try_into().ok());
        ImageBuffer::from_raw(width?, height?, Vec::from(pixels.values().ok()?))
    }

    match (pixels.element(), pixels.shape().size(Axis::Component)) {
        (ElementType::U8, 1) => buffer(pixels).map(DynamicImage::ImageLuma8),
        (ElementType::U8, 2) => buffer(pixels).map(DynamicImage::ImageLumaA8),
        (ElementType::U8, 3) => buffer(pixels).map(DynamicImage::ImageRgb8),
        (ElementType::U8, _) => buffer(pixels).map(DynamicImage::ImageRgba8),
        (_, 1) => buffer(pixels).map(DynamicImage::ImageLuma16),
        (_, 2) => buffer(pixels).map(DynamicImage::ImageLumaA16),
        (_, 3) => buffer(pixels).map(DynamicImage::ImageRgb16),
        (_, _) => buffer(pixels).map(DynamicImage::ImageRgba16),
    }
}
