//! `clarmor phantom`

use std::path::{Path, PathBuf};

use clap::Args;

use super::flags::{Flags, Writing};
use crate::processes::mri;
use crate::registry::ParameterValue;
use crate::{Axis, Data, Error, ErrorKind, io, part};

/// Simulates multi-coil k-space of a Shepp-Logan head
#[derive(Args)]
pub(super) struct Phantom {
    /// Where to write the k-space; repeatable
    #[arg(short, long = "output", required = true, value_name = "OUT")]
    outputs: Vec<PathBuf>,
    /// Voxels along x and y, and along z for a 3-D scan; one number gives a square
    #[arg(long, default_value = "128x128", value_name = "XxY[xZ]", value_parser = matrix)]
    matrix: [usize; 3],
    /// Receive coils
    #[arg(long, default_value_t = 8, value_name = "N")]
    coils: usize,
    /// Slices of a 2-D scan
    #[arg(long, default_value_t = 1, value_name = "N")]
    slices: usize,
    /// Frames of one heartbeat
    #[arg(long, default_value_t = 1, value_name = "N")]
    frames: usize,
    /// Echoes 10 ms apart, in place of frames
    #[arg(long, value_name = "N", conflicts_with = "frames")]
    echoes: Option<usize>,
    /// Makes it EPI with 500 µs from line to line, in a field that peaks at this
    #[arg(
        long,
        default_value_t = 0.0,
        value_name = "HZ",
        conflicts_with = "radial",
        allow_negative_numbers = true
    )]
    off_resonance: f32,
    /// Slices that are excited together, each moved by 1/N of the field of view against the last
    #[arg(long, value_name = "N", conflicts_with_all = ["slices", "radial"])]
    bands: Option<usize>,
    /// Samples every n-th line along y, and along z
    #[arg(long, default_value = "1", value_name = "Y[xZ]", value_parser = sizes::<2>)]
    acceleration: [usize; 2],
    /// Samples at random instead, on a variable-density Poisson disc, with this acceleration
    #[arg(long, value_name = "R", conflicts_with = "acceleration")]
    poisson_disc: Option<f32>,
    /// Keeps only this share of the lines along y, and along z, such as 0.75
    #[arg(long, default_value = "1", value_name = "Y[xZ]", value_parser = fractions)]
    partial_fourier: [f32; 2],
    /// Samples along this many golden-angle spokes in each frame instead
    #[arg(long, value_name = "SPOKES", conflicts_with_all = ["acceleration", "poisson_disc", "partial_fourier", "calibration"])]
    radial: Option<usize>,
    /// Central lines that are always sampled
    #[arg(long, default_value_t = 24, value_name = "LINES")]
    calibration: usize,
    /// The standard deviation of the noise in each sample; the skull's intensity is 1
    #[arg(long, default_value_t = 0.0, value_name = "SIGMA")]
    noise: f32,
    /// The seed of the noise and of random sampling
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// Also writes the true image
    #[arg(long, value_name = "FILE")]
    save_image: Option<PathBuf>,
    /// Also writes the true coil maps
    #[arg(long, value_name = "FILE")]
    save_maps: Option<PathBuf>,
    /// Also writes the trajectory of the spokes, in cycles per field of view
    #[arg(long, value_name = "FILE", requires = "radial")]
    save_traj: Option<PathBuf>,
    /// Also writes the field map, in Hz
    #[arg(long, value_name = "FILE", requires = "off_resonance")]
    save_field_map: Option<PathBuf>,
    /// Also writes the central lines of each band alone
    #[arg(long, value_name = "FILE", requires = "bands")]
    save_calibration: Option<PathBuf>,
    #[command(flatten)]
    writing: Flags<Writing>,
}

/// Up to `N` sizes, with ones for the rest.
pub(super) fn sizes<const N: usize>(text: &str) -> Result<[usize; N], String> {
    let given = Vec::<usize>::parse(text)
        .ok()
        .filter(|given| (1..=N).contains(&given.len()));
    let given = given.ok_or(format!(
        "it must be 1 to {N} whole numbers with an x between them"
    ))?;
    Ok(std::array::from_fn(|index| {
        given.get(index).copied().unwrap_or(1)
    }))
}

fn fractions(text: &str) -> Result<[f32; 2], String> {
    match Vec::<f32>::parse(text).as_deref() {
        Ok(&[y]) => Ok([y, 1.0]),
        Ok(&[y, z]) => Ok([y, z]),
        _ => Err("it must be a number such as 0.75, or two with an x between them".into()),
    }
}

fn matrix(text: &str) -> Result<[usize; 3], String> {
    sizes(text).map(|all| text.trim().parse().map_or(all, |side| [side, side, 1]))
}

/// A trajectory with three components even in 2-D, as BART needs it.
fn with_kz(trajectory: &Data) -> crate::Result<Data> {
    let (shape, points) = (
        trajectory.shape(),
        trajectory.shape().stride(Axis::Component),
    );
    let frames = trajectory
        .values::<f32>()?
        .chunks(points * shape.size(Axis::Component));
    let padded = frames.flat_map(|frame| {
        frame
            .iter()
            .copied()
            .chain(std::iter::repeat(0.0))
            .take(3 * points)
    });
    Data::from_slice(shape.with(Axis::Component, 3), &Vec::from_iter(padded))
}

impl Phantom {
    pub(super) fn run(self) -> crate::Result<()> {
        let paths = Vec::from_iter(
            self.outputs
                .iter()
                .chain(&self.save_image)
                .chain(&self.save_maps)
                .chain(&self.save_traj)
                .chain(&self.save_field_map)
                .chain(&self.save_calibration),
        );
        let options = self.writing.options()?;
        options.check(&paths, &[] as &[&Path])?;
        let phantom = mri::Phantom::new(self.matrix)
            .coils(self.coils)
            .slices(self.bands.unwrap_or(self.slices))
            .off_resonance(self.off_resonance)
            .frames(self.frames)
            .acceleration(self.acceleration)
            .partial_fourier(self.partial_fourier)
            .calibration(self.calibration)
            .noise(self.noise)
            .seed(self.seed);
        let phantom = self
            .poisson_disc
            .into_iter()
            .fold(phantom, mri::Phantom::poisson_disc);
        let phantom = self.echoes.into_iter().fold(phantom, mri::Phantom::echoes);
        let kspace = match (self.radial, self.bands) {
            (Some(spokes), _) => phantom.radial(spokes),
            (_, Some(_)) => phantom.multi_band(),
            _ => phantom.kspace(),
        };
        // With no input, only a flag can be to blame for a shape.
        let kspace = kspace.map_err(|error| match error.kind() {
            ErrorKind::Shape => Error::parameter(error.to_string()),
            _ => error,
        })?;
        let image = self
            .save_image
            .as_ref()
            .map(|_| phantom.image())
            .transpose()?;
        let maps = self
            .save_maps
            .as_ref()
            .map(|_| phantom.maps())
            .transpose()?;
        let trajectory = kspace.part(part::TRAJECTORY).map(with_kz).transpose()?;
        let field = self
            .save_field_map
            .as_ref()
            .map(|_| phantom.field_map())
            .transpose()?;
        let mut results = Vec::new();
        results.extend(
            field
                .as_ref()
                .map(|field| (field, self.save_field_map.as_slice())),
        );
        results.extend(
            image
                .as_ref()
                .map(|image| (image, self.save_image.as_slice())),
        );
        results.extend(maps.as_ref().map(|maps| (maps, self.save_maps.as_slice())));
        results.extend(
            trajectory
                .as_ref()
                .map(|path| (path, self.save_traj.as_slice())),
        );
        let results = results
            .into_iter()
            .map(|(data, paths)| (data, paths, options.clone().images(true)));
        let scan = (&kspace, &self.outputs[..], options.clone());
        let calibration = kspace
            .part(part::CALIBRATION)
            .filter(|_| self.save_calibration.is_some());
        let calibration =
            calibration.map(|lines| (lines, self.save_calibration.as_slice(), options.clone()));
        io::save_together(&Vec::from_iter(
            [scan].into_iter().chain(calibration).chain(results),
        ))?;
        log::info!("simulated k-space of {}", kspace.desc());
        Ok(())
    }
}
