//! How to read a file.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::io::arrays::held::Held;
use crate::io::arrays::{Centre, Origin};
use crate::{Axis, Error, Result, Selection, Shape};

/// What a file is meant to hold. It settles the axes of a bare array, where they are evident.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Expect {
    /// An image, or any array: the axes are `x`, `y`, `z`, `dim3` and so on, fastest first.
    #[default]
    Image,
    /// Cartesian k-space, or raw data of any kind. An array is refused if its values contradict how it is read.
    KSpace,
    /// K-space along a trajectory, with the axes `sample`, `shot` and `coil`.
    NonCartesianKSpace,
    /// Coil maps for k-space of this shape.
    CoilMaps(Shape),
    /// The trajectory of k-space of this shape. It comes in the form of [`TRAJECTORY`](crate::part::TRAJECTORY).
    Trajectory(Shape),
    /// One value for each sample of k-space of this shape, such as density weights.
    Weights(Shape),
    /// A noise scan for k-space of this shape: an array of coils and samples, or the noise readouts of a raw file.
    Noise(Shape),
}

impl Expect {
    pub(crate) fn is_kspace(&self) -> bool {
        matches!(self, Self::KSpace | Self::NonCartesianKSpace)
    }

    /// Whether the file only accompanies k-space that was read before.
    pub(crate) fn is_companion(&self) -> bool {
        matches!(
            self,
            Self::CoilMaps(_) | Self::Trajectory(_) | Self::Weights(_) | Self::Noise(_)
        )
    }
}

/// The sign in exp(±2πi k·x) by which a file's k-space arose from the object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FourierSign {
    /// Positive if the file names Siemens as its vendor, and negative otherwise.
    #[default]
    Auto,
    /// The sign of clarmor's forward FFT: the data is taken as it is.
    Negative,
    /// The opposite sign: the data is conjugated on reading.
    Positive,
}

impl FromStr for FourierSign {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "negative" => Ok(Self::Negative),
            "positive" => Ok(Self::Positive),
            _ => Err(Error::parameter(format!(
                "`{text}` is no Fourier sign; use auto, negative or positive"
            ))),
        }
    }
}

/// What the slice counter counts in a scan whose header is 3-D, but whose readouts have no partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SliceCounter {
    /// Slices, unless the signal peaks across them as it does across k-space. Such a scan is refused.
    #[default]
    Auto,
    /// Separately excited slices.
    Slices,
    /// The partitions of one volume.
    Partitions,
}

impl FromStr for SliceCounter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "slices" => Ok(Self::Slices),
            "partitions" => Ok(Self::Partitions),
            _ => Err(Error::parameter(format!(
                "a slice counter cannot count `{text}`; use auto, slices or partitions"
            ))),
        }
    }
}

/// How to read a file.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    pub(crate) axes: Option<Vec<Axis>>,
    pub(crate) expect: Expect,
    pub(crate) fourier_sign: FourierSign,
    pub(crate) transformed: Vec<Axis>,
    pub(crate) centre: Centre,
    pub(crate) origin: Origin,
    pub(crate) complex_pairs: Option<Axis>,
    pub(crate) held: Vec<Held>,
    pub(crate) edited: Option<crate::io::edited::Edited>,
    pub(crate) detects_kspace: bool,
    pub(crate) allows_incomplete: bool,
    pub(crate) slice_counter: SliceCounter,
    pub(crate) philips_scale: bool,
    pub(crate) selection: Selection,
    pub(crate) stack: Option<usize>,
    pub(crate) sequence: Option<PathBuf>,
    pub(crate) calibration: Option<PathBuf>,
    pub(crate) trusts_counters: bool,
}

impl LoadOptions {
    /// Options that read any file as an [`Expect::Image`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the array's axes in the order that NumPy or MATLAB shows them, or that a CFL header lists them.
    ///
    /// Axes of size 1 may be left out, and an empty list names nothing. For coil maps, a trajectory or weights,
    /// give the k-space's names: they are followed as far as they fit.
    #[must_use]
    pub fn axes(self, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self {
            axes: Some(Vec::from_iter(axes)).filter(|axes| !axes.is_empty()),
            ..self
        }
    }

    /// Says what the file is meant to hold.
    #[must_use]
    pub fn expect(self, expect: Expect) -> Self {
        Self { expect, ..self }
    }

    /// Overrides the Fourier sign of k-space. The wrong one turns the image by 180°.
    #[must_use]
    pub fn fourier_sign(self, fourier_sign: FourierSign) -> Self {
        Self {
            fourier_sign,
            ..self
        }
    }

    /// Names the axes of space along which an array of k-space is an image already. They are transformed back.
    #[must_use]
    pub fn transformed(self, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self {
            transformed: Vec::from_iter(axes),
            ..self
        }
    }

    /// Says where the centre of k-space lies. It is moved to floor(N/2), and missing lines become zeros.
    #[must_use]
    pub fn centre(self, centre: Centre) -> Self {
        Self { centre, ..self }
    }

    /// Says where the image of an array of k-space has its origin.
    #[must_use]
    pub fn origin(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    /// Reads a real array as complex, with real and imaginary parts in turn along `axis`.
    ///
    /// Real k-space with a `component` axis of 2 is read so anyway.
    #[must_use]
    pub fn complex_pairs(self, axis: Axis) -> Self {
        Self {
            complex_pairs: Some(axis),
            ..self
        }
    }

    /// Keeps the images that an aborted scan left incomplete, and stray readouts. What is missing is zero.
    #[must_use]
    pub fn allow_incomplete(self, allows_incomplete: bool) -> Self {
        Self {
            allows_incomplete,
            ..self
        }
    }

    /// What [`allow_incomplete`](Self::allow_incomplete) has set.
    pub fn allows_incomplete(&self) -> bool {
        self.allows_incomplete
    }

    /// Says what the slice counter of a raw file counts.
    #[must_use]
    pub fn slice_counter(self, slice_counter: SliceCounter) -> Self {
        Self {
            slice_counter,
            ..self
        }
    }

    /// Reads Philips' DICOM with its private scale, under which the series of one scan compare. Without it, the values
    /// are those that the scanner displays. Other files are read as ever.
    #[must_use]
    pub fn philips_scale(self, philips_scale: bool) -> Self {
        Self {
            philips_scale,
            ..self
        }
    }

    /// Takes only some slices, repetitions or other indices. Of a raw file, the other images are not read.
    ///
    /// It does not apply to coil maps, trajectories, weights and noise scans.
    #[must_use]
    pub fn select(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }

    /// What [`select`](Self::select) has set.
    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    /// Takes one stack, counted from 1, of a scan with several orientations or slabs. [`Meta::stack`](crate::Meta::stack)
    /// then tells how many there are. With none, all slices form one array that has no orientation.
    #[must_use]
    pub fn stack(self, stack: Option<usize>) -> Self {
        Self { stack, ..self }
    }

    /// Names the Pulseq sequence of a raw file. By default it is the `.seq` file of the same name, if there is one.
    #[must_use]
    pub fn sequence(self, path: impl Into<PathBuf>) -> Self {
        Self {
            sequence: Some(path.into()),
            ..self
        }
    }

    /// Names a raw file that calibrates the scan: its coils, or with no phase encoding, the ghost of its EPI.
    #[must_use]
    pub fn calibration(self, path: impl Into<PathBuf>) -> Self {
        Self {
            calibration: Some(path.into()),
            ..self
        }
    }

    /// Places the readouts of a Pulseq scan, or of an unknown method, as Cartesian lines by the file's own counters.
    #[must_use]
    pub fn trust_counters(self, trusts_counters: bool) -> Self {
        Self {
            trusts_counters,
            ..self
        }
    }

    /// Options that read an image as it is, with the same [arrays](Self::array) in place of files.
    #[must_use]
    pub fn for_images(&self) -> Self {
        Self {
            held: self.held.clone(),
            ..Self::new()
        }
    }

    /// The files that these options name.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.sequence
            .iter()
            .chain(&self.calibration)
            .map(PathBuf::as_path)
    }

    /// If the options describe a layout of k-space, the same options for an array that is not that k-space.
    pub(crate) fn without_layout(&self) -> Option<Self> {
        let plain = self
            .clone()
            .transformed([])
            .centre(Centre::default())
            .origin(Origin::Auto);
        (self.moves_kspace() || self.complex_pairs.is_some()).then_some(Self {
            complex_pairs: None,
            ..plain
        })
    }

    /// Whether the options say that an array is not centred k-space as it stands.
    pub(crate) fn moves_kspace(&self) -> bool {
        self.moves_arrays_only() || self.centre.lines() != [None; 3]
    }

    fn moves_arrays_only(&self) -> bool {
        !self.transformed.is_empty() || self.centre.has_corner() || self.origin == Origin::Corner
    }

    /// The readouts of a raw file have their places, so of a layout only the centre's line can apply to them.
    pub(crate) fn require_raw_layout(&self, path: &Path) -> Result<()> {
        if (self.moves_arrays_only() || self.complex_pairs.is_some()) && !self.expect.is_companion()
        {
            return Err(Error::parameter(format!(
                "{} is no bare array; leave out --transformed, --origin, --complex-pairs and --centre corner",
                path.display()
            )));
        }
        Ok(())
    }

    /// Lets a bare array that is evidently k-space be read as that, although nothing expects it.
    pub(crate) fn detect_kspace(self) -> Self {
        Self {
            detects_kspace: true,
            ..self
        }
    }
}
