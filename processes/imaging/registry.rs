//! The image processes by name.

use clarmor::prelude::*;
use clarmor::registry::{Entry, ParameterValue, Registry, Settings, Signature};

use super::target::Target;
use super::*;

pub(crate) fn register(registry: Registry) -> Registry {
    [filters(), denoisers(), vec![resample()]]
        .concat()
        .into_iter()
        .fold(registry, Registry::with)
}

fn filters() -> Vec<Entry> {
    vec![
        Signature::new("gaussian", "Smooths with a Gaussian")
            .parameter(
                "sigma",
                vec![1.0],
                "The standard deviation in voxels: one for all axes, or x,y,z",
            )
            .creates(|settings| per_axis(settings, "sigma", Some(0.0)).map(Gaussian::per_axis)),
        Signature::new("median", "Takes the median of a box around each voxel")
            .parameter(
                "radius",
                vec![1usize],
                "How far the box reaches in voxels: one for all axes, or x,y,z",
            )
            .creates(|settings| per_axis(settings, "radius", Some(0)).map(Median::per_axis)),
        Signature::new(
            "gradient-magnitude",
            "Takes the length of the gradient, per voxel",
        )
        .parameter(
            "sigma",
            vec![0.0],
            "The scale in voxels, for all axes or x,y,z; 0 gives central differences",
        )
        .creates(|settings| {
            per_axis(settings, "sigma", Some(0.0)).map(GradientMagnitude::per_axis)
        }),
        Signature::new("threshold", "Makes a mask of the values above a level")
            .required::<f64>("level", "Values greater than this become 1, others 0")
            .parameter(
                "upper",
                f64::INFINITY,
                "Values greater than this become 0 again",
            )
            .creates(|settings| {
                Ok(Threshold::between(
                    settings.get("level")?,
                    settings.get("upper")?,
                ))
            }),
    ]
}

fn denoisers() -> Vec<Entry> {
    vec![
        Signature::new(
            "tv-denoise",
            "Denoises by total variation, which keeps edges",
        )
        .required::<f64>(
            "weight",
            "In the units of the data; start from the standard deviation of the noise",
        )
        .parameter("iterations", TvDenoise::ITERATIONS, "How many iterations")
        .creates(|settings| {
            Ok(TvDenoise::new(settings.get("weight")?).iterations(settings.get("iterations")?))
        }),
        Signature::new(
            "non-local-means",
            "Denoises by averaging voxels whose surroundings look alike",
        )
        .required::<f64>(
            "h",
            "In the units of the data; start from the standard deviation of the noise",
        )
        .parameter(
            "sigma",
            0.0,
            "The standard deviation of the noise, if it is known",
        )
        .parameter(
            "patch-radius",
            NonLocalMeans::PATCH_RADIUS,
            "How far a patch reaches, in voxels",
        )
        .parameter(
            "search-radius",
            NonLocalMeans::SEARCH_RADIUS,
            "How far away voxels are averaged",
        )
        .creates(|settings| {
            Ok(NonLocalMeans::new(settings.get("h")?)
                .noise(settings.get("sigma")?)
                .patch_radius(settings.get("patch-radius")?)
                .search_radius(settings.get("search-radius")?))
        }),
    ]
}

fn resample() -> Entry {
    Signature::new(
        "resample",
        "Interpolates onto another grid; the anatomy keeps its place in the world",
    )
    .optional_input(
        "reference",
        "An image whose grid to take, if no parameter names one",
    )
    .optional::<Vec<usize>>(
        "size",
        "The new sizes, such as 256x256x128; alone, it keeps the field of view",
    )
    .optional::<Vec<f64>>(
        "voxel-size",
        "The new voxel size in mm: one for all axes, or x,y,z",
    )
    .optional::<Vec<f64>>(
        "affine",
        "From output to input indices (x, y, z, 1), by rows: 12 numbers, or 6 in 2-D",
    )
    .choice(
        "interpolation",
        ["linear", "nearest", "cubic"],
        "How a value between voxels is found",
    )
    .creates(|settings| {
        let interpolation = match settings.text("interpolation")? {
            "nearest" => Interpolation::Nearest,
            "cubic" => Interpolation::Cubic,
            _ => Interpolation::Linear,
        };
        Ok(Resample::to(target(settings)?).interpolation(interpolation))
    })
}

fn target(settings: &Settings) -> Result<Target> {
    let size = match settings.optional::<Vec<usize>>("size")?.as_deref() {
        None => None,
        Some(&[x, y]) => Some([Some(x), Some(y), None]),
        Some(&[x, y, z]) => Some([x, y, z].map(Some)),
        Some(sizes) => return Err(miscounted("size", sizes.len(), "2 or 3")),
    };
    let has_voxel_size = settings.optional::<Vec<f64>>("voxel-size")?.is_some();
    match (
        settings.optional::<Vec<f64>>("affine")?,
        size,
        has_voxel_size,
    ) {
        (None, None, false) => Ok(Target::SecondInput),
        (None, None, true) => per_axis(settings, "voxel-size", None).map(Target::VoxelSize),
        (None, Some(size), false) => Ok(Target::Size(size)),
        (Some(numbers), size, false) => {
            Ok(Target::Affine(affine(&numbers)?, size.unwrap_or_default()))
        }
        _ => Err(Error::parameter(
            "`voxel-size` settles the grid; leave out `size` and `affine`",
        )),
    }
}

fn affine(numbers: &[f64]) -> Result<[[f64; 4]; 3]> {
    match (numbers, numbers.as_chunks()) {
        (&[xx, xy, x, yx, yy, y], _) => {
            Ok([[xx, xy, 0.0, x], [yx, yy, 0.0, y], [0.0, 0.0, 1.0, 0.0]])
        }
        (_, (&[x, y, z], [])) => Ok([x, y, z]),
        _ => Err(miscounted("affine", numbers.len(), "12, or 6 in 2-D")),
    }
}

/// One value for all axes, or one for each. Two leave z with `idle`, if there is such a value.
pub(crate) fn per_axis<T: ParameterValue + Copy>(
    settings: &Settings,
    name: &str,
    idle: Option<T>,
) -> Result<[T; 3]> {
    match (&settings.get::<Vec<T>>(name)?[..], idle) {
        (&[all], _) => Ok([all; 3]),
        (&[x, y, z], _) | (&[x, y], Some(z)) => Ok([x, y, z]),
        (values, _) => Err(miscounted(name, values.len(), "1, or 3 for x, y and z")),
    }
}

fn miscounted(name: &str, given: usize, wanted: &str) -> Error {
    Error::parameter(format!("`{name}` has {given} numbers; give {wanted}"))
}
