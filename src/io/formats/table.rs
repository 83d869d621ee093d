//! Which format a name stands for, and which files belong to it.

use std::path::{Path, PathBuf};

use image::ImageFormat;

use super::raw_formats::{Raw, raw_extensions};
use super::{binary, bruker, dicom, mrd, nifti};
use crate::io::file::names::{has_extension, twin};
use crate::{Error, Result};

/// What an array is called in a MATLAB file or a NumPy archive, unless a name follows the colon.
pub(crate) const VARIABLE: &str = "data";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    /// The image that ParaVision made, which is only read.
    BrukerImage,
    Cfl,
    /// A file, or a folder of them.
    Dicom,
    Npy,
    Npz,
    /// Values with no header.
    Binary,
    Mat,
    Mrd,
    /// The raw data of a scanner, which is only read.
    Raw(Raw),
    Nifti,
    /// A header and its values in two files.
    NiftiPair,
    Picture(ImageFormat),
    /// The BIDS sidecar of an image. It is read only along with a NIfTI file.
    Sidecar,
}

const EXTENSIONS: &[(&str, Format)] = &[
    (".h5", Format::Mrd),
    (".hdf5", Format::Mrd),
    (".mrd", Format::Mrd),
    (mrd::stream::EXTENSION, Format::Mrd),
    (".cfl", Format::Cfl),
    (".hdr", Format::Cfl),
    (".npy", Format::Npy),
    (".npz", Format::Npz),
    (".raw", Format::Binary),
    (".bin", Format::Binary),
    (".mat", Format::Mat),
    (".nii", Format::Nifti),
    (".nii.gz", Format::Nifti),
    (".img", Format::NiftiPair),
    (".img.gz", Format::NiftiPair),
    (".hdr.gz", Format::NiftiPair),
    (".dcm", Format::Dicom),
    (".png", Format::Picture(ImageFormat::Png)),
    (".tif", Format::Picture(ImageFormat::Tiff)),
    (".tiff", Format::Picture(ImageFormat::Tiff)),
    (".jpg", Format::Picture(ImageFormat::Jpeg)),
    (".jpeg", Format::Picture(ImageFormat::Jpeg)),
    (".gif", Format::Picture(ImageFormat::Gif)),
];

impl Format {
    pub(crate) fn of_extension(path: &Path) -> Option<Self> {
        let own = EXTENSIONS
            .iter()
            .find(|(extension, _)| has_extension(path, extension));
        own.map(|&(_, format)| format)
            .or_else(|| Raw::of_extension(path).map(Self::Raw))
    }

    /// What `clarmor info` calls it.
    pub(crate) fn name(self) -> String {
        match self {
            Self::Binary => "raw binary".into(),
            Self::BrukerImage => "Bruker 2dseq".into(),
            Self::Raw(raw) => raw.name().into(),
            Self::Mat => "MATLAB".into(),
            Self::Sidecar => "BIDS sidecar".into(),
            Self::Npy | Self::Npz => "NumPy".into(),
            Self::Nifti | Self::NiftiPair => "NIfTI".into(),
            Self::Picture(format) => format!("{format:?}").to_uppercase(),
            Self::Cfl | Self::Dicom | Self::Mrd => format!("{self:?}").to_uppercase(),
        }
    }

    /// The format of `file`, if it is one in which a colon can be followed by `variable`.
    pub(super) fn with_variables(file: &Path, variable: &str) -> Option<Self> {
        match Self::of_extension(file) {
            Some(format @ (Self::Mat | Self::Mrd | Self::Npz | Self::Binary)) => Some(format),
            _ if binary::is_layout(variable) && file.is_file() => Some(Self::Binary),
            _ => Raw::of_scan(file).map(Self::Raw),
        }
    }

    pub(crate) fn of_input(path: &Path) -> Option<Self> {
        if let Some(raw) = Raw::of_scan(path) {
            return Some(Self::Raw(raw));
        }
        let [values, _] = nifti::pair(path);
        // `.hdr` is the header of both kinds of pair.
        let is_nifti_header =
            has_extension(path, ".hdr") && values.exists() && !twin(path, "cfl").exists();
        if is_nifti_header {
            return Some(Self::NiftiPair);
        }
        match Self::of_extension(path) {
            // MRD's own tools call a stream `.bin`.
            Some(Self::Binary) if mrd::stream::is_stream(path) => Some(Self::Mrd),
            format => format,
        }
    }

    pub(crate) fn of_output(path: &Path) -> Result<Self> {
        if dicom::is_folder_name(path) {
            return Ok(Self::Dicom);
        }
        if has_extension(path, ".json") {
            return Ok(Self::Sidecar);
        }
        if let Some(Self::Raw(raw)) = Self::of_extension(path) {
            return Err(raw.only_read(path));
        }
        if let Some((file, _)) = path.to_str().and_then(|text| text.rsplit_once(':'))
            && Self::of_extension(path).is_none()
            && Self::of_extension(file.as_ref()) == Some(Self::Mrd)
        {
            return Err(Error::parameter(format!(
                "{} names a part of an MRD file, which is only written whole; leave out the colon, \
                 or add the array to a file of variables, as in FILE.mat:NAME or FILE.npz:NAME",
                path.display()
            )));
        }
        Self::of_extension(split_output(path).0).ok_or_else(|| {
            Error::parameter(format!(
                "{} names no format to write; end it in {}, in .json for a BIDS sidecar, or in / for a DICOM series",
                path.display(),
                written_extensions().join(", ")
            ))
        })
    }

    /// Every file that `path` stands for; of a pair, the values and then the header.
    pub(crate) fn files(self, path: &Path) -> Vec<PathBuf> {
        match self {
            Self::Cfl => vec![twin(path, "cfl"), twin(path, "hdr")],
            Self::NiftiPair => nifti::pair(path).into(),
            Self::BrukerImage => bruker::image::files(path),
            Self::Raw(raw) if let Some(files) = raw.files(path) => files,
            _ => vec![split_output(path).0.to_owned()],
        }
    }
}

/// An output's file, and what follows the colon in `FILE.mat:NAME`, `FILE.npz:NAME` or `FILE.raw:TYPE`.
pub(crate) fn split_output(name: &Path) -> (&Path, Option<&str>) {
    let split = name.to_str().and_then(|text| text.rsplit_once(':'));
    match split.map(|(file, variable)| (Path::new(file), variable)) {
        Some((file, variable))
            if Format::of_extension(name).is_none()
                && matches!(
                    Format::of_extension(file),
                    Some(Format::Mat | Format::Npz | Format::Binary)
                ) =>
        {
            (file, Some(variable))
        }
        _ => (name, None),
    }
}

fn written_extensions() -> Vec<&'static str> {
    EXTENSIONS.iter().map(|&(extension, _)| extension).collect()
}

/// All extensions that are read.
pub(super) fn extensions() -> Vec<&'static str> {
    [written_extensions(), raw_extensions()].concat()
}

/// The end of a name that picks its format, such as `.nii.gz` or the slash of a folder, or else nothing.
pub(crate) fn extension_of(path: &Path) -> &'static str {
    extensions()
        .into_iter()
        .chain(["/"])
        .find(|extension| has_extension(path, extension))
        .unwrap_or_default()
}

/// What the output `name` is called for the stack with this `number`: `image_stack2.nii.gz`, or `series_stack2/`.
pub fn name_of_stack(name: &Path, number: usize) -> PathBuf {
    let (file, variable) = split_output(name);
    let own = file.file_name().unwrap_or_default().to_string_lossy();
    let (stem, ending) = match extension_of(file) {
        _ if dicom::is_folder_name(name) => (&*own, "/"),
        "" => own.split_at(own.rfind('.').unwrap_or(own.len())),
        known => own.split_at(own.len() - known.len()),
    };
    let variable = variable.map_or(String::new(), |variable| format!(":{variable}"));
    let folder = file.parent().unwrap_or(Path::new(""));
    folder.join(format!("{stem}_stack{number}{ending}{variable}"))
}
