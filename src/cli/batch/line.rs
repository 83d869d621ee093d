//! Three scans at a time: the next is read, and the last is written, while one is solved.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::sync_channel;
use std::thread;
use std::time::{Duration, Instant};

use crate::batch::Scan;
use crate::batch::{Batch, Job};
use crate::cli::console;
use crate::cli::globals::Globals;
use crate::{ClApp, Data, Error, ErrorKind, Result, journal};

/// What has become of one scan so far.
pub(super) struct Work<T> {
    pub(super) result: Result<T>,
    /// Of reading, solving and writing, with no waits between them.
    pub(super) time: Duration,
    pub(super) warnings: Vec<String>,
}

impl Work<()> {
    fn new() -> Self {
        Self {
            result: Ok(()),
            time: Duration::ZERO,
            warnings: Vec::new(),
        }
    }
}

impl<T> Work<T> {
    /// Takes the next step, unless one has failed. Even a panic ends this scan alone.
    fn then<U>(mut self, job: &Job, step: impl FnOnce(T) -> Result<U>) -> Work<U> {
        let start = Instant::now();
        let crashed = |_| {
            Err(Error::new(
                ErrorKind::Unsupported,
                "clarmor crashed on this scan; please report it",
            ))
        };
        let (result, log) = journal::about(job.name(), || {
            self.result.and_then(|value| {
                catch_unwind(AssertUnwindSafe(|| step(value))).unwrap_or_else(crashed)
            })
        });
        self.warnings.extend(log.warnings());
        Work {
            result,
            time: self.time + start.elapsed(),
            warnings: self.warnings,
        }
    }
}

/// Does the jobs in order, and tells `ended` of each by its number.
pub(super) fn run(
    batch: &Batch,
    jobs: &[(usize, &Job)],
    globals: &Globals,
    app: &mut ClApp,
    mut ended: impl FnMut(usize, Work<()>) + Send,
) {
    // The channels hold nothing, so no more than two scans are in memory.
    let (to_solver, scans) = sync_channel(0);
    let (to_writer, images) = sync_channel::<(usize, &Job, Work<_>)>(0);
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut scans = jobs
                .iter()
                .map(|&(index, job)| (index, job, Work::new().then(job, |()| batch.read(job))));
            scans.try_for_each(|scan| to_solver.send(scan).ok())
        });
        scope.spawn(move || {
            for (index, job, work) in images {
                let work = work.then(job, |(image, making)| {
                    batch.write(job, image).map(|()| making)
                });
                let warnings = work.warnings.clone();
                let work = work.then(job, |making| batch.finish(job, making, &warnings));
                if work.result.is_err() {
                    batch.abandon(job);
                }
                ended(index, work);
            }
        });
        for (index, job, work) in scans {
            let work = work.then(job, |(scan, making)| {
                Ok((solve(batch, job, scan, globals, app)?, making))
            });
            console::clear_progress();
            if to_writer.send((index, job, work)).is_err() {
                break;
            }
        }
        drop(to_writer);
    });
}

fn solve(
    batch: &Batch,
    job: &Job,
    scan: Scan,
    globals: &Globals,
    app: &mut ClApp,
) -> Result<Vec<Data>> {
    let image = batch
        .reconstruct(app, job, scan)
        .and_then(|image| app.finish().map(|()| image));
    // After a fault, some drivers fail every later call on the same context.
    if image
        .as_ref()
        .is_err_and(|error| matches!(error.kind(), ErrorKind::OpenCl(_)))
    {
        *app = globals.open_app()?;
    }
    image
}
