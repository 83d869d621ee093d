//! The table's entries for reading.

use std::fs;
use std::path::{Path, PathBuf};

use super::hdf5::Hdf5;
use super::numpy::{npy, npz};
use super::raw_formats::is_raw_scan;
use super::table::{Format, extensions};
use super::{binary, bruker, cfl, dicom, foreign, hdf5, mat, mrd, nifti, picture, pulseq};
use crate::io::arrays::variables::Variable;
use crate::io::file::source::Source;
use crate::io::options::{Expect, LoadOptions};
use crate::io::raw::{Assembly, Recording, Trajectory, in_file};
use crate::{Data, Error, Result};

/// A file that has been [opened](LoadOptions::open).
#[expect(clippy::large_enum_variant, reason = "there is one for each file")]
pub enum Opened {
    /// A raw file, whose samples are still on disk.
    Raw(Box<Assembly>),
    /// Any other, which has been read.
    Array(Data),
}

impl Opened {
    /// Of a raw file, only the noise can accompany another scan.
    fn of_recording(recording: Recording, path: &Path, options: &LoadOptions) -> Result<Self> {
        if options.expect.is_companion() {
            return recording.assemble(path, options).map(Self::Array);
        }
        let recording = completed(recording, path, options)?;
        Ok(Self::Raw(recording.lay_out(path, options)?.into()))
    }
}

/// The recording in `path` with what other files say of it: its Pulseq sequence and its calibration scan.
/// Slices that were excited together each get the readouts of their group.
pub(crate) fn completed(
    recording: Recording,
    path: &Path,
    options: &LoadOptions,
) -> Result<Recording> {
    let mut recording = sequenced(recording, path, options)?;
    let is_simultaneous = recording.take_simultaneous();
    if let Some(name) = &options.calibration {
        recording = calibrated(recording, name, options)?;
    }
    match is_simultaneous {
        true => recording
            .spread_bands()
            .map_err(|error| in_file(error, path)),
        false => Ok(recording),
    }
}

/// The recording as its Pulseq sequence places it, and that sequence. Edited readouts have met the file's own already.
pub(crate) fn sequenced(
    recording: Recording,
    path: &Path,
    options: &LoadOptions,
) -> Result<Recording> {
    if recording.header.sequence_file.is_some()
        && (options.sequence.is_some() || options.trusts_counters)
    {
        return Err(Error::parameter(
            "these readouts were placed by their sequence as they were read; give --seq or --trust-counters there",
        ));
    }
    let sequence = match options.edited {
        Some(_) => options.sequence.clone(),
        None => pulseq::sequence_of(&recording, path, options),
    };
    placed(recording, path, sequence.as_deref(), options)
}

/// The recording with the lines of the calibration scan in the file `name`.
fn calibrated(recording: Recording, name: &Path, options: &LoadOptions) -> Result<Recording> {
    let input = Input::find(name)?;
    let Some(reference) = input.recording()? else {
        let message = format!(
            "{} is no raw file, which --calibration takes",
            name.display()
        );
        return Err(Error::unsupported(message));
    };
    // A reference scan often plays the scan's own sequence, with its phase encoding switched off.
    let own = pulseq::sequence_of(&reference, &input.path, &LoadOptions::new());
    let played = recording.header.sequence_file.clone();
    let sequence = own.or(played.filter(|_| !reference.header.follows_sequence));
    let reference = placed(reference, &input.path, sequence.as_deref(), options)?;
    recording
        .calibrated_by(reference)
        .map_err(|error| in_file(error, name))
}

/// The recording with its readouts placed by a `sequence`, or by their counters if those are trusted.
fn placed(
    mut recording: Recording,
    path: &Path,
    sequence: Option<&Path>,
    options: &LoadOptions,
) -> Result<Recording> {
    if let Some(sequence) = sequence {
        return pulseq::apply(recording, sequence, options.sequence.is_some())
            .map_err(|error| in_file(error, path));
    }
    let encodings = recording
        .header
        .encodings
        .iter_mut()
        .filter(|_| options.trusts_counters);
    for encoding in encodings.filter(|encoding| matches!(encoding.trajectory, Trajectory::Other(_)))
    {
        encoding.trajectory = Trajectory::Cartesian;
    }
    Ok(recording)
}

/// A file to read.
pub(crate) struct Input {
    pub path: PathBuf,
    pub format: Format,
    /// What follows the colon in `FILE:NAME`.
    pub variable: Option<String>,
}

impl Input {
    pub(crate) fn find(name: &Path) -> Result<Self> {
        let picked = name
            .to_str()
            .filter(|_| !name.exists())
            .and_then(|text| text.rsplit_once(':'));
        let file = picked.map_or(name, |(file, _)| Path::new(file));
        let is_raw = is_raw_scan(file);
        if !is_raw {
            foreign::refuse(name)?;
        }
        if let Some(path) = bruker::image::find(name) {
            return Ok(Self {
                path,
                format: Format::BrukerImage,
                variable: None,
            });
        }
        // Any folder would pass for a DICOM series.
        if !(is_raw && file.is_dir())
            && let Some((path, variable)) = dicom::find(name)
        {
            return Ok(Self {
                path,
                format: Format::Dicom,
                variable,
            });
        }
        if let Some((_, variable)) = picked
            && let Some(format) = Format::with_variables(file, variable)
        {
            return Ok(Self {
                path: file.into(),
                format,
                variable: Some(variable.into()),
            });
        }
        if let Some(format) = Format::of_input(name) {
            return Ok(Self {
                path: name.to_owned(),
                format,
                variable: None,
            });
        }
        // BART's tools name a pair by its stem.
        let mut pair = ["cfl", "CFL", "hdr", "HDR"]
            .into_iter()
            .map(|end| name.with_added_extension(end));
        if let Some(path) = pair.find(|path| path != name && path.is_file()) {
            return Self::find(&path);
        }
        if mrd::stream::is_stream(name) {
            return Ok(Self {
                path: name.to_owned(),
                format: Format::Mrd,
                variable: None,
            });
        }
        fs::metadata(name).map_err(|cause| Error::io("read", name, cause))?;
        let known = extensions().join(", ");
        Err(Error::unsupported(format!(
            "{} has no known extension; clarmor reads {known}",
            name.display()
        )))
    }

    pub(crate) fn open(&self, options: &LoadOptions) -> Result<Opened> {
        let path = &self.path;
        let variable = self.variable.as_deref();
        let is_raw = matches!(self.format, Format::Raw(_) | Format::Mrd);
        if !is_raw && !options.expect.is_companion() && options.sequence.is_some() {
            return Err(Error::parameter(format!(
                "{} is no raw file; leave out --seq",
                path.display()
            )));
        }
        if let Some(recording) = options.edited_recording(path) {
            options.require_raw_layout(path)?;
            return Opened::of_recording(recording, path, options);
        }
        let array = match self.format {
            Format::Cfl => cfl::read(path, &options.expect)?,
            Format::Dicom | Format::BrukerImage if options.expect != Expect::Image => {
                let kind = if self.format == Format::Dicom {
                    "DICOM"
                } else {
                    "Bruker"
                };
                let message = format!(
                    "{} holds {kind} images, and no raw data or k-space",
                    path.display()
                );
                return Err(Error::unsupported(message));
            }
            Format::Dicom => dicom::read(path, variable, options.philips_scale)?,
            Format::BrukerImage => return bruker::image::read(path, options).map(Opened::Array),
            Format::Sidecar => unreachable!("no name of an input picks this format"),
            Format::Npy => npy::read(path)?,
            Format::Npz => return npz::read(path, variable, options).map(Opened::Array),
            Format::Binary => binary::read(path, variable)?,
            Format::Nifti | Format::NiftiPair => {
                nifti::read(path, &self.format.files(path), &options.expect)?
            }
            Format::Picture(format) => picture::read(path, format)?,
            Format::Mat => return mat::read(path, variable, options).map(Opened::Array),
            Format::Mrd if let Some(data) = hdf5::read(path, variable, options)? => {
                return Ok(Opened::Array(data));
            }
            Format::Mrd => {
                options.require_raw_layout(path)?;
                return match mrd::read(path, variable, options)? {
                    mrd::Content::Raw(recording) => Opened::of_recording(*recording, path, options),
                    mrd::Content::Images(images) => Ok(Opened::Array(images)),
                };
            }
            Format::Raw(raw) => {
                options.require_raw_layout(path)?;
                return Opened::of_recording(raw.open(path, variable)?, path, options);
            }
        };
        array.into_data(path, options).map(Opened::Array)
    }

    /// Its readouts, if it holds any.
    pub(crate) fn recording(&self) -> Result<Option<Recording>> {
        let variable = self.variable.as_deref();
        match self.format {
            Format::Raw(raw) => raw.open(&self.path, variable).map(Some),
            Format::Mrd => {
                let source = Source::open(&self.path)?;
                match Hdf5::of_arrays(&source, variable)? {
                    Some(_) => Ok(None),
                    None => mrd::recording(&source, variable),
                }
            }
            _ => Ok(None),
        }
    }

    /// The name of its format, and the arrays that a colon could pick if it has none.
    pub(crate) fn list(&self) -> Result<(String, Vec<Variable>)> {
        let variables = match self.format {
            _ if self.variable.is_some() => Vec::new(),
            Format::Mrd if let Some(variables) = hdf5::list(&self.path)? => {
                return Ok(("HDF5".into(), variables));
            }
            Format::Mat => mat::list(&self.path)?,
            Format::Npz => npz::list(&self.path)?,
            _ => Vec::new(),
        };
        Ok((self.format.name(), variables))
    }

    /// The series that a colon could pick if it has none.
    pub(crate) fn series(&self) -> Result<Vec<dicom::Listed>> {
        match self.format {
            Format::Dicom if self.variable.is_none() => dicom::choices(&self.path),
            _ => Ok(Vec::new()),
        }
    }
}

/// The files that reading `name` opens: both of a pair, values first, a raw file and its sequence, or the `FILE` of `FILE:VARIABLE`.
pub fn files_of(name: impl AsRef<Path>) -> Vec<PathBuf> {
    let name = name.as_ref();
    Input::find(name).map_or(vec![name.to_owned()], |input| {
        let is_raw = matches!(input.format, Format::Raw(_) | Format::Mrd);
        let sequence = pulseq::beside(&input.path).filter(|_| is_raw);
        input
            .format
            .files(&input.path)
            .into_iter()
            .chain(sequence)
            .collect()
    })
}
