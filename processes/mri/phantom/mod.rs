//! Simulated multi-coil k-space of a known image: y = M·(F·S·x + n).

mod anatomy;
pub(super) mod mask;
mod radial;
mod sampling;
mod terms;

use clarmor::num_complex::Complex32;
use clarmor::{Axis, Data, ElementType, Error, Geometry, Meta, Result, Shape, part};
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64;
use rayon::prelude::*;
use rustfft::FftDirection;

use super::lines::transform_volumes;
use anatomy::{Coils, head};
use sampling::Sampling;

/// The field of view along each encoded axis, in millimetres.
const FIELD_OF_VIEW: f64 = 256.0;

/// The share of the field of view that a stack of slices covers: all of them cut the head.
const STACK: f64 = 0.5;

/// A Shepp-Logan head seen by a ring of coils. It needs no device.
///
/// The Fourier transform is unitary and the maps have unit root sum of squares, so a right reconstruction
/// of [`kspace`](Self::kspace) with [`maps`](Self::maps) equals [`image`](Self::image) with no rescaling.
///
/// ```
/// use clarmor::{Axis, part, processes::mri::Phantom};
///
/// let kspace = Phantom::new([64, 48, 1]).coils(4).acceleration([2, 1]).noise(0.01).kspace()?;
/// assert_eq!(kspace.shape().to_string(), "(coil 4, y 48, x 64)");
/// assert_eq!(kspace.part(part::MASK).map(|mask| mask.shape().size(Axis::Y)), Some(48));
/// # Ok::<(), clarmor::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Phantom {
    size: [usize; 3],
    coils: usize,
    slices: usize,
    frames: usize,
    sampling: Sampling,
    noise: f32,
    noise_scan: usize,
    seed: u64,
    /// Whether the frames are echoes.
    has_echoes: bool,
    /// The peak of the field in Hz.
    off_resonance: f32,
}

impl Phantom {
    /// A fully sampled, noiseless scan with 8 coils and `size` voxels along x, y and z.
    ///
    /// A size of 1 along any one axis gives a 2-D scan in the plane of the other two.
    pub fn new(size: [usize; 3]) -> Self {
        Self {
            size,
            coils: 8,
            slices: 1,
            frames: 1,
            sampling: Sampling {
                size: [size[1], size[2]],
                steps: [1, 1],
                poisson: None,
                calibration: 24,
                fraction: [1.0; 2],
            },
            noise: 0.0,
            noise_scan: 0,
            seed: 0,
            has_echoes: false,
            off_resonance: 0.0,
        }
    }

    /// The number of receive coils.
    pub fn coils(self, coils: usize) -> Self {
        Self { coils, ..self }
    }

    /// The number of slices of a 2-D scan. Each cuts the head at another height and has its own maps.
    pub fn slices(self, slices: usize) -> Self {
        Self { slices, ..self }
    }

    /// The number of frames along [`Axis::Time`]. They span one beat, in which the middle contracts.
    pub fn frames(self, frames: usize) -> Self {
        Self { frames, ..self }
    }

    /// Samples only every n-th line along y and along z. The pattern moves on by one line in each frame.
    pub fn acceleration(self, acceleration: [usize; 2]) -> Self {
        Self {
            sampling: Sampling {
                steps: acceleration,
                ..self.sampling
            },
            ..self
        }
    }

    /// Samples at random, but evenly and more densely towards the centre: by line, or by point where there are
    /// two phase-encoding directions. The acceleration counts the calibration lines. Each frame has its own pattern.
    pub fn poisson_disc(self, acceleration: f32) -> Self {
        Self {
            sampling: Sampling {
                poisson: Some(acceleration),
                ..self.sampling
            },
            ..self
        }
    }

    /// Keeps only this share of the lines along y and along z, such as 0.75, by leaving out the first.
    pub fn partial_fourier(self, fraction: [f32; 2]) -> Self {
        Self {
            sampling: Sampling {
                fraction,
                ..self.sampling
            },
            ..self
        }
    }

    /// The number of central lines that are always sampled along each accelerated axis: 24 unless set.
    pub fn calibration(self, lines: usize) -> Self {
        Self {
            sampling: Sampling {
                calibration: lines,
                ..self.sampling
            },
            ..self
        }
    }

    /// The standard deviation of the complex noise in each sample. The skull's intensity is 1.
    pub fn noise(self, noise: f32) -> Self {
        Self { noise, ..self }
    }

    /// Adds a [noise scan](part::NOISE) of this many samples.
    pub fn noise_scan(self, samples: usize) -> Self {
        Self {
            noise_scan: samples,
            ..self
        }
    }

    /// The seed of the noise and of random sampling. The same seed gives the same data, on any number of threads.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The true complex image, with axes (slice, time, z, y, x) less those of size 1.
    pub fn image(&self) -> Result<Data> {
        let image = self.volumes(self.shape()?.without(Axis::Coil), |index, volume| {
            let frame = index % self.frames;
            let cycle = if self.has_echoes {
                0.0
            } else {
                frame as f64 / self.frames as f64
            };
            self.draw(volume, index / self.frames, head(cycle));
            if self.has_echoes {
                volume
                    .iter_mut()
                    .for_each(|value| *value *= terms::decay(value.norm(), frame));
            }
        })?;
        self.timed(image)
    }

    /// The true coil maps, with axes (slice, coil, z, y, x).
    pub fn maps(&self) -> Result<Data> {
        let shape = self.shape()?.without(Axis::Time);
        let coils = Coils::new(self.coils, self.slices > 1 || self.grid()[2] > 1);
        self.volumes(shape, |index, volume| {
            self.draw(volume, index / self.coils, |point| {
                coils.sensitivity(index % self.coils, point)
            });
        })
    }

    /// K-space with axes (slice, time, coil, z, y, x), and a [mask](part::MASK) if it is undersampled.
    pub fn kspace(&self) -> Result<Data> {
        let (image, maps) = (self.image()?, self.maps()?);
        let (image, maps) = (image.values::<Complex32>()?, maps.values::<Complex32>()?);
        let frames = (0..self.frames).into_par_iter();
        let readouts: Vec<Vec<bool>> = frames
            .map(|frame| self.sampling.readouts(frame, self.seed))
            .collect();
        let field = (self.off_resonance != 0.0)
            .then(|| self.field_map())
            .transpose()?;
        let field = field.as_ref().map(Data::values::<f32>).transpose()?;
        let mut kspace = self.volumes(self.shape()?, |index, volume| {
            let (picture, coil) = (index / self.coils, index % self.coils);
            let map = picture / self.frames * self.coils + coil;
            let factors = image[picture * volume.len()..]
                .iter()
                .zip(&maps[map * volume.len()..]);
            for (value, (voxel, sensitivity)) in volume.iter_mut().zip(factors) {
                *value = voxel * sensitivity;
            }
            match field {
                Some(field) => {
                    self.transform_in_field(volume, &field[picture / self.frames * volume.len()..])
                }
                None => transform_volumes(volume, self.size, FftDirection::Forward),
            }
            self.add_noise(volume, index as u64 + 1);
            for (row, readout) in volume.chunks_mut(self.size[0]).enumerate() {
                if !readouts[picture % self.frames][row] {
                    readout.fill(Complex32::ZERO);
                }
            }
        })?;
        if (0..2).any(|axis| self.sampling.varies_along(axis)) {
            kspace = kspace.with_part(part::MASK, self.mask(&readouts)?);
        }
        if self.noise_scan > 0 {
            let shape = Shape::new([(Axis::Coil, self.coils), (Axis::Sample, self.noise_scan)])?;
            let mut scan = Data::zeros(shape, ElementType::Complex64)?;
            self.add_noise(scan.values_mut()?, 0);
            kspace = kspace.with_part(part::NOISE, scan);
        }
        self.timed(kspace)
    }

    /// The shape of k-space, once the parameters are found to make sense.
    fn shape(&self) -> Result<Shape> {
        let [x, y, z] = self.size;
        let space = [(Axis::Z, z), (Axis::Y, y), (Axis::X, x)];
        let others = [
            (Axis::Slice, self.slices),
            (Axis::Time, self.frames),
            (Axis::Coil, self.coils),
        ];
        let shape = Shape::new(others.into_iter().chain(space))?;
        let refuse = |problem: String| Err(Error::parameter(format!("a phantom {problem}")));
        if self.slices > 1 && z > 1 {
            return refuse(format!(
                "cannot have both {} slices and {z} voxels along z; set one to 1",
                self.slices
            ));
        }
        if !(self.noise >= 0.0 && self.noise.is_finite()) {
            return refuse(format!(
                "needs a noise level of 0 or more, not {}",
                self.noise
            ));
        }
        if self.noise_scan > 0 && self.noise == 0.0 {
            return refuse("with a noise scan needs a noise level above 0".into());
        }
        if self.off_resonance != 0.0 && (z > 1 || !self.off_resonance.is_finite()) {
            return refuse("with off-resonance is 2-D, and has a finite field".into());
        }
        self.sampling.check("a phantom")?;
        Ok(shape
            .filter(|axis| shape.size(axis) > 1 || matches!(axis, Axis::X | Axis::Y | Axis::Coil)))
    }

    /// The sizes with those of 1 moved last, which keeps the memory order and puts a 2-D scan in any plane.
    fn grid(&self) -> [usize; 3] {
        let mut grid = self.size;
        grid.sort_by_key(|&size| size == 1);
        grid
    }

    fn meta(&self) -> Meta {
        const SLICE_THICKNESS: f64 = 5.0;
        let mut sizes = self.size;
        let mut voxel = sizes.map(|size| {
            if size > 1 {
                FIELD_OF_VIEW / size as f64
            } else {
                SLICE_THICKNESS
            }
        });
        if self.slices > 1 {
            (sizes[2], voxel[2]) = (self.slices, STACK * FIELD_OF_VIEW / self.slices as f64);
        }
        let geometry = Geometry::centred([0.0; 3], Geometry::unoriented(voxel).steps(), sizes);
        let frame_time = (self.frames > 1).then(|| 1.0 / self.frames as f64);
        let mut meta = Meta::default();
        (meta.geometry, meta.frame_time) = (Some(geometry), frame_time);
        meta
    }

    /// A complex array whose (z, y, x) volumes are filled in parallel; `fill` gets each one's index.
    fn volumes(&self, shape: Shape, fill: impl Fn(usize, &mut [Complex32]) + Sync) -> Result<Data> {
        let mut data = Data::zeros(shape, ElementType::Complex64)?.with_meta(self.meta());
        let volumes = data
            .values_mut()?
            .par_chunks_mut(self.size.iter().product());
        volumes
            .enumerate()
            .for_each(|(index, volume)| fill(index, volume));
        Ok(data)
    }

    fn draw(
        &self,
        volume: &mut [Complex32],
        slice: usize,
        value_at: impl Fn([f64; 3]) -> Complex32 + Sync,
    ) {
        let position =
            |index: usize, size: usize| 2.0 * (index as f64 - (size / 2) as f64) / size as f64;
        let [columns, rows, planes] = self.grid();
        volume
            .par_chunks_mut(columns)
            .enumerate()
            .for_each(|(row, values)| {
                let y = position(row % rows, rows);
                let z = position(row / rows, planes) + STACK * position(slice, self.slices);
                for (column, value) in values.iter_mut().enumerate() {
                    *value = value_at([position(column, columns), y, z]);
                }
            });
    }

    fn add_noise(&self, values: &mut [Complex32], stream: u64) {
        if self.noise == 0.0 {
            return;
        }
        let key: u64 = Pcg64::seed_from_u64(self.seed).random();
        let mut random = Pcg64::seed_from_u64(key ^ stream);
        let deviation = self.noise * std::f32::consts::FRAC_1_SQRT_2;
        for value in values {
            *value += Complex32::new(random.sample(StandardNormal), random.sample(StandardNormal))
                * deviation;
        }
    }

    fn mask(&self, readouts: &[Vec<bool>]) -> Result<Data> {
        let [y, z] = [0, 1].map(|axis| {
            if self.sampling.varies_along(axis) {
                self.size[axis + 1]
            } else {
                1
            }
        });
        let frames = if self.sampling.varies_by_frame() {
            self.frames
        } else {
            1
        };
        let shape = Shape::new([(Axis::Time, frames), (Axis::Z, z), (Axis::Y, y)])?.squeezed();
        let sampled =
            |index: usize| readouts[index / (y * z)][index / y % z * self.size[1] + index % y];
        let values: Vec<f32> = (0..shape.count())
            .map(|index| f32::from(sampled(index)))
            .collect();
        Data::from_slice(shape, &values)
    }
}
