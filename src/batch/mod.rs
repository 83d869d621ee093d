//! Many scans into one folder: the names of their images, and which of them are done.
//!
//! `clarmor batch` and `clarmor.dask` both work through a [`Batch`], so either resumes what the other began.
//!
//! ```no_run
//! use clarmor::ClApp;
//! use clarmor::batch::Batch;
//! use clarmor::processes::mri::ReconOptions;
//!
//! let batch = Batch::new("images", ReconOptions::new()).formats(["nii.gz", "png"]);
//! let mut app = ClApp::builder().build()?;
//! for job in batch.jobs(&["scans"])?.iter().filter(|job| !batch.is_done(job)) {
//!     if let Err(error) = batch.run(&mut app, job) {
//!         eprintln!("{error}");
//!     }
//! }
//! # Ok::<(), clarmor::Error>(())
//! ```

mod find;
mod names;
mod record;
mod shard;
mod source;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

pub use shard::Shard;

use crate::processes::mri::ReconOptions;
use crate::{Context, Data, Error, Result, io};
use record::{Ledger, Making, Stamp, State};

/// One scan of a [`Batch`], and the name that its outputs get.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    input: PathBuf,
    name: String,
}

impl Job {
    /// Puts together again, perhaps on another machine, a job that [`Batch::jobs`] gave.
    pub fn new(input: impl Into<PathBuf>, name: impl Into<String>) -> Self {
        Self { input: input.into(), name: name.into() }
    }

    /// The file to read.
    pub fn input(&self) -> &Path {
        &self.input
    }

    /// The name of its outputs, with no folder and no extension.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// The reconstruction of many scans with one set of options.
///
/// What is done is kept in the output folder, one record for each scan. Any number of processes can work on
/// different jobs of one folder at once, and any of them can be killed at any time.
#[derive(Clone, Debug)]
#[must_use]
pub struct Batch {
    folder: PathBuf,
    options: ReconOptions,
    formats: Vec<String>,
    shard: Shard,
}

impl Batch {
    /// A batch that writes `folder/NAME.nii.gz`. An option that writes a file, such as `save-maps` with the
    /// value `maps.cfl`, writes `folder/maps/NAME.cfl`.
    pub fn new(folder: impl Into<PathBuf>, options: ReconOptions) -> Self {
        Self { folder: folder.into(), options, formats: vec!["nii.gz".to_owned()], shard: Shard::default() }
    }

    /// Sets the extensions of each scan's outputs, such as `nii.gz` and `png`. `dicom` gives a folder `NAME/`.
    pub fn formats(self, extensions: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut formats = Vec::from_iter(
            extensions.into_iter().map(|text| text.as_ref().trim().trim_start_matches('.').to_lowercase()),
        );
        let mut seen = HashSet::new();
        formats.retain(|format| seen.insert(format.clone()));
        Self { formats, ..self }
    }

    /// Keeps only one share of the jobs.
    pub fn shard(self, shard: Shard) -> Self {
        Self { shard, ..self }
    }

    /// One job for each scan in `inputs`, which are files, or folders to search. It makes the output folder.
    ///
    /// A job is named after its file, with as many of its folders as tell it from the others. The name is
    /// reserved in the output folder, so the scan keeps it in later batches and no other scan gets it.
    pub fn jobs(&self, inputs: &[impl AsRef<Path>]) -> Result<Vec<Job>> {
        self.check_options()?;
        let sources = find::sources(self, inputs)?;
        let ledger = Ledger::create(&self.folder)?;
        let shared = names::shared(&sources);
        let own = sources.iter().enumerate().filter(|&(index, _)| self.shard.takes(index));
        own.map(|(_, source)| Ok(Job::new(source.path(), names::claim(&ledger, source, &shared)?))).collect()
    }

    /// The files that a job writes.
    pub fn outputs(&self, job: &Job) -> Vec<PathBuf> {
        self.images(job).into_iter().chain(self.parts(job).map(|(_, path)| path)).collect()
    }

    /// Whether the job's outputs are there, and were made with these options from files that have not changed.
    pub fn is_done(&self, job: &Job) -> bool {
        let Ok(Some(State::Done { making, outputs })) = self.ledger().state(job) else { return false };
        let is_intact =
            |path: &PathBuf| Stamp::of_output(&self.folder, path).is_ok_and(|stamp| outputs.contains(&stamp));
        self.making(job).is_ok_and(|now| now == making) && self.outputs(job).iter().all(is_intact)
    }

    /// Reads, reconstructs and writes one scan, whether or not it [is done](Self::is_done).
    pub fn run(&self, cx: &mut Context, job: &Job) -> Result<()> {
        let work = self.read(job).and_then(|(scan, making)| {
            let image = self.reconstruct(cx, job, scan)?;
            self.write(job, image, making)
        });
        work.inspect_err(|_| self.abandon(job))
    }

    pub(crate) fn read(&self, job: &Job) -> Result<(Data, Making)> {
        self.make_folders(job)?;
        let options = self.options_of(job)?;
        options.check_outputs(&job.input, &self.images(job))?;
        // Taken first, so that a file which changes while it is read is not done.
        let making = self.making(job);
        Ok((options.load(&job.input)?, making?))
    }

    pub(crate) fn reconstruct(&self, cx: &mut Context, job: &Job, scan: Data) -> Result<Data> {
        self.options_of(job)?.reconstruct(cx, scan)
    }

    pub(crate) fn write(&self, job: &Job, image: Data, making: Making) -> Result<()> {
        let (ledger, paths) = (self.ledger(), self.outputs(job));
        if ledger.state(job)? == Some(State::Writing) {
            paths.iter().flat_map(io::files_of).for_each(|path| io::remove_partial_files(&path));
        }
        // Killed from here on, the job counts as not done with any options.
        ledger.set(job, State::Writing)?;
        self.options_of(job)?.save(image, &self.images(job))?;
        let outputs = paths.iter().map(|path| Stamp::of_output(&self.folder, path)).collect::<Result<_>>()?;
        ledger.set(job, State::Done { making, outputs })
    }

    /// Frees the name of a job that failed, unless it has outputs from before.
    pub(crate) fn abandon(&self, job: &Job) {
        self.ledger().release(job);
    }

    fn ledger(&self) -> Ledger {
        Ledger::of(&self.folder)
    }

    fn making(&self, job: &Job) -> Result<Making> {
        let mut options = self.options.clone();
        // Files count by where and what they are, not by how their paths were written.
        for (option, _) in self.options.given().filter(|(option, _)| option.is_input() || option.is_output())
        {
            options.set_all(option.name(), ["FILE"])?;
        }
        Making::of(&self.folder, &options.words(), &self.options.files(&job.input).paths())
    }

    fn images(&self, job: &Job) -> Vec<PathBuf> {
        let file = |format: &String| match format.as_str() {
            "dicom" => format!("{}/", job.name),
            extension => format!("{}.{extension}", job.name),
        };
        self.formats.iter().map(|format| self.folder.join(file(format))).collect()
    }

    /// Each option that writes a file, with that file's path for this job.
    fn parts(&self, job: &Job) -> impl Iterator<Item = (&'static str, PathBuf)> {
        self.options.given().filter(|(option, _)| option.is_output()).map(|(option, value)| {
            let value = value.to_string_lossy();
            let (folder, extension) = value.split_once('.').unwrap_or((value.as_ref(), ""));
            (option.name(), self.folder.join(folder).join(format!("{}.{extension}", job.name)))
        })
    }

    fn options_of(&self, job: &Job) -> Result<ReconOptions> {
        let mut options = self.options.clone();
        self.parts(job).try_for_each(|(name, path)| options.set(name, path).map(drop))?;
        Ok(options)
    }

    fn make_folders(&self, job: &Job) -> Result<()> {
        Ledger::create(&self.folder)?;
        self.parts(job).try_for_each(|(_, path)| {
            let folder = io::folder_of(&path);
            fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, cause))
        })
    }

    /// Finds what would fail every job.
    fn check_options(&self) -> Result<()> {
        if self.formats.is_empty() {
            return Err(Error::parameter("a batch needs a format to write, such as nii.gz"));
        }
        for (option, value) in self.options.given() {
            let path = Path::new(value);
            if option.is_input() {
                Stamp::of_input(&self.folder, path)?;
            }
            if option.is_output() && (path.file_name() != Some(value) || path.extension().is_none()) {
                return Err(Error::parameter(format!(
                    "in a batch, --{} takes a name with no folder, such as maps.cfl for maps/NAME.cfl, but is {}",
                    option.name(),
                    path.display()
                )));
            }
        }
        self.outputs(&Job::new("", "NAME")).iter().try_for_each(|path| io::check_format(path))
    }
}
