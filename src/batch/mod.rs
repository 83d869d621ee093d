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
//! let jobs = batch.jobs(&["scans"])?;
//! for index in batch.pending(&jobs) {
//!     if let Err(error) = batch.run(&mut app, &jobs[index]) {
//!         eprintln!("{error}");
//!     }
//! }
//! # Ok::<(), clarmor::Error>(())
//! ```

mod find;
mod ledger;
mod names;
mod record;
mod shard;
mod source;
mod stamp;
mod steps;
mod writing;
mod written;

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

pub use record::Account;
pub use shard::Shard;

use crate::processes::mri::ReconOptions;
use crate::redact::Redactor;
use crate::{Access, Context, Error, Result, Steps, digest, io, journal};
use ledger::Ledger;
use names::Numbers;
use record::State;
use stamp::{Making, Stamp};
pub(crate) use steps::Scan;

/// One scan of a [`Batch`], and the name that its outputs get.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    input: PathBuf,
    name: String,
}

impl Job {
    /// Puts together again, perhaps on another machine, a job that [`Batch::jobs`] gave.
    pub fn new(input: impl Into<PathBuf>, name: impl Into<String>) -> Self {
        Self {
            input: input.into(),
            name: name.into(),
        }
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
///
/// It replaces only the files that it wrote itself and that have not changed since, unless the option `force` is set.
#[derive(Clone, Debug)]
#[must_use]
pub struct Batch {
    folder: PathBuf,
    options: ReconOptions,
    steps: Option<Steps>,
    formats: Vec<String>,
    shard: Shard,
    is_numbered: bool,
    /// The option of that name, which no image depends on and so is kept apart.
    force: bool,
}

impl Batch {
    /// A batch that writes `folder/NAME.nii.gz`. An option that writes a file, such as `save-maps` with the
    /// value `maps.cfl`, writes `folder/maps/NAME.cfl`.
    pub fn new(folder: impl Into<PathBuf>, mut options: ReconOptions) -> Self {
        let force = options.is_set("force");
        options
            .set("force", "false")
            .expect("there is such a switch");
        let formats = vec!["nii.gz".to_owned()];
        Self {
            folder: folder.into(),
            options,
            steps: None,
            formats,
            shard: Shard::default(),
            is_numbered: false,
            force,
        }
    }

    /// Sets the extensions of each scan's outputs, such as `nii.gz` and `png`. `dicom` gives a folder `NAME/`.
    pub fn formats(self, extensions: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut formats = Vec::from_iter(
            extensions
                .into_iter()
                .map(|text| text.as_ref().trim().trim_start_matches('.').to_lowercase()),
        );
        let mut seen = HashSet::new();
        formats.retain(|format| seen.insert(format.clone()));
        Self { formats, ..self }
    }

    /// Keeps only one share of the jobs.
    pub fn shard(self, shard: Shard) -> Self {
        Self { shard, ..self }
    }

    /// Names the outputs `scan-0001` and so on, instead of after their scans' files.
    pub fn numbered(self, is_numbered: bool) -> Self {
        Self {
            is_numbered,
            ..self
        }
    }

    /// One job for each scan in `inputs`, which are files, or folders to search. It makes the output folder.
    ///
    /// A job is named after its file, with as many of its folders as tell it from the others. The name is
    /// reserved in the output folder, so the scan keeps it in later batches and no other scan gets it.
    pub fn jobs(&self, inputs: &[impl AsRef<Path>]) -> Result<Vec<Job>> {
        self.check_options()?;
        let sources = find::sources(self, inputs)?;
        let (ledger, is_new) = (self.ledger(), !self.folder.exists());
        ledger.create()?;
        if is_new {
            let searched = inputs
                .iter()
                .map(AsRef::as_ref)
                .filter(|input| input.is_dir());
            Access::from_iter(searched.map(Access::of)).restrict(&self.folder);
        }
        let own = sources
            .iter()
            .enumerate()
            .filter(|&(index, _)| self.shard.takes(index));
        if self.is_numbered {
            let mut numbers = Numbers::new(&ledger, sources.len());
            return own
                .map(|(index, source)| Ok(Job::new(source.path(), numbers.claim(source, index)?)))
                .collect();
        }
        if self.is_anonymized() {
            log::warn!(
                "the outputs are named after the files and folders of their scans, which may name the patients; \
                 pass --number to call them scan-0001 and so on"
            );
        }
        let shared = names::shared(&sources);
        own.map(|(_, source)| {
            Ok(Job::new(
                source.path(),
                names::claim(&ledger, source, &shared)?,
            ))
        })
        .collect()
    }

    /// The files that a job writes. Those of a scan with several stacks are known once it has been read.
    pub fn outputs(&self, job: &Job) -> Vec<PathBuf> {
        let names = self
            .images(job)
            .into_iter()
            .chain(self.parts(job).map(|(_, path)| path));
        let Some(count) = self
            .ledger()
            .record(job)
            .ok()
            .and_then(|record| record.stacks)
        else {
            return names.collect();
        };
        let of_stacks =
            |name: PathBuf| (1..=count).map(move |number| io::name_of_stack(&name, number));
        names.flat_map(of_stacks).collect()
    }

    /// Whether the job's outputs are there, and were made with these options from files that have not changed.
    pub fn is_done(&self, job: &Job) -> bool {
        let Ok(record) = self.ledger().record(job) else {
            return false;
        };
        let State::Done { making, .. } = &record.state else {
            return false;
        };
        self.making(job)
            .is_ok_and(|now| now == *making || now.concealed() == *making)
            && self
                .outputs(job)
                .iter()
                .all(|output| record.is_intact(&self.folder, output))
    }

    /// How the job went when its outputs were last written, if they have been.
    pub fn account(&self, job: &Job) -> Option<Account> {
        match self.ledger().record(job).ok()?.state {
            State::Done { account, .. } => Some(account),
            _ => None,
        }
    }

    /// The indices of the jobs to run: those that are not [done](Self::is_done), or all if the option `force` is set.
    ///
    /// It warns once if any of the others is [outdated](Account::is_outdated).
    pub fn pending(&self, jobs: &[Job]) -> Vec<usize> {
        let (pending, done): (Vec<_>, Vec<_>) =
            (0..jobs.len()).partition(|&index| self.force || !self.is_done(&jobs[index]));
        let accounts = done
            .into_iter()
            .filter_map(|index| self.account(&jobs[index]));
        let outdated = Vec::from_iter(
            accounts
                .filter(Account::is_outdated)
                .map(|account| account.clarmor),
        );
        if !outdated.is_empty() {
            let versions =
                Vec::from_iter(BTreeSet::from_iter(outdated.iter().cloned())).join(" or ");
            log::warn!(
                "skipping {} of {} scans as done by clarmor {versions}, which gave wrong images of some scans; \
                 pass --force to reconstruct them again",
                outdated.len(),
                jobs.len()
            );
        }
        pending
    }

    /// Reads, reconstructs and writes one scan, whether or not it [is done](Self::is_done).
    ///
    /// Its record keeps the warnings if the program's logger passes them through [`Reported::log`](crate::report::Reported::log).
    pub fn run(&self, cx: &mut Context, job: &Job) -> Result<()> {
        let (making, log) = journal::about(&job.name, || {
            let (scan, making) = self.read(job)?;
            self.write(job, self.reconstruct(cx, job, scan)?)
                .map(|()| making)
        });
        making
            .and_then(|making| self.finish(job, making, &log.warnings()))
            .inspect_err(|_| self.abandon(job))
    }

    pub(crate) fn read(&self, job: &Job) -> Result<(Scan, Making)> {
        self.make_folders(job)?;
        let options = self.options_of(job)?;
        options.check_outputs(&job.input, &self.images(job))?;
        self.check_replaces(job)?;
        // Taken first, so that a file which changes while it is read is not done.
        let making = self.making(job);
        let scan = self.open(job, &options)?;
        let stack = scan.stack();
        self.note_stacks(job, Some(options.turns(stack)).filter(|&count| count > 1))?;
        Ok((scan, making?))
    }

    /// The flags of the reconstruction, with no names of files if the batch is anonymized.
    pub(crate) fn words(&self) -> Vec<String> {
        let mut redactor = Redactor::default();
        if self.is_anonymized() {
            redactor.hide_inputs_of(&self.options);
        }
        redactor.lines(self.options.words().iter().map(|word| word.display()))
    }

    /// The flags that name its steps. An anonymized batch gives none, since they may name files.
    pub(crate) fn step_words(&self) -> Option<Vec<String>> {
        self.steps
            .as_ref()
            .filter(|_| !self.is_anonymized())
            .map(Steps::words)
    }

    /// What keeps the paths of a job out of the output folder of an anonymized batch.
    pub(crate) fn redactor(&self, job: &Job) -> Redactor {
        if !self.is_anonymized() {
            return Redactor::default();
        }
        let mut redactor = Redactor::of_scan(&job.input, &job.name, &self.options);
        redactor.hide(self.folder.join("").display(), "");
        redactor
    }

    pub(crate) fn is_forced(&self) -> bool {
        self.force
    }

    fn is_anonymized(&self) -> bool {
        self.options.is_set("anonymize")
    }

    /// Frees the name of a job that failed, unless it has outputs from before.
    pub(crate) fn abandon(&self, job: &Job) {
        self.ledger().release(job);
    }

    fn ledger(&self) -> Ledger {
        Ledger::of(&self.folder).concealing(self.is_anonymized())
    }

    fn making(&self, job: &Job) -> Result<Making> {
        let mut options = self.options.clone();
        // Files count by where and what they are, not by how their paths were written.
        for (option, _) in self
            .options
            .given()
            .filter(|(option, _)| option.is_input() || option.is_output())
        {
            options.set_all(option.name(), ["FILE"])?;
        }
        let (mut words, files) = (options.words(), self.options.files(&job.input));
        if let Some(steps) = &self.steps {
            words.push(format!("steps={:032x}", steps.digest()).into());
        }
        if self.options.has_own_regulariser() {
            words.push(format!("program={:032x}", digest::of_program()?).into());
        }
        let inputs = files
            .paths()
            .into_iter()
            .chain(self.steps.iter().flat_map(Steps::files));
        Making::of(&self.folder, &words, &Vec::from_iter(inputs))
    }

    fn images(&self, job: &Job) -> Vec<PathBuf> {
        let file = |format: &String| match format.as_str() {
            "dicom" => format!("{}/", job.name),
            extension => format!("{}.{extension}", job.name),
        };
        self.formats
            .iter()
            .map(|format| self.folder.join(file(format)))
            .collect()
    }

    /// Each option that writes a file, with that file's path for this job.
    fn parts(&self, job: &Job) -> impl Iterator<Item = (&'static str, PathBuf)> {
        self.options
            .given()
            .filter(|(option, _)| option.is_output())
            .map(|(option, value)| {
                let value = value.to_string_lossy();
                let (folder, extension) = value.split_once('.').unwrap_or((value.as_ref(), ""));
                (
                    option.name(),
                    self.folder
                        .join(folder)
                        .join(format!("{}.{extension}", job.name)),
                )
            })
    }

    fn options_of(&self, job: &Job) -> Result<ReconOptions> {
        let mut options = self.options.of_stack(1);
        // The records say better than a file's content whether it may be replaced.
        options.set("force", "true")?;
        self.parts(job)
            .try_for_each(|(name, path)| options.set(name, path).map(drop))?;
        Ok(options)
    }

    fn make_folders(&self, job: &Job) -> Result<()> {
        self.ledger().create()?;
        self.parts(job).try_for_each(|(_, path)| {
            let folder = io::folder_of(&path);
            fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, cause))
        })
    }

    /// Finds what would fail every job.
    fn check_options(&self) -> Result<()> {
        if self.formats.is_empty() {
            return Err(Error::parameter(
                "a batch needs a format to write, such as nii.gz",
            ));
        }
        for (option, value) in self.options.given() {
            let path = Path::new(value);
            if option.is_input() {
                Stamp::of_input(&self.folder, path)?;
            }
            if option.is_output() && (path.file_name() != Some(value) || path.extension().is_none())
            {
                return Err(Error::parameter(format!(
                    "in a batch, --{} takes a name with no folder, such as maps.cfl for maps/NAME.cfl, but is {}",
                    option.name(),
                    path.display()
                )));
            }
        }
        let job = Job::new("", "NAME");
        let mut outputs = self
            .images(&job)
            .into_iter()
            .chain(self.parts(&job).map(|(_, path)| path));
        outputs.try_for_each(|path| io::check_format(&path))
    }
}
