//! A batch whose scans go through a user's steps, in place of the reconstruction.

use std::path::PathBuf;

use num_complex::Complex32;

use super::{Batch, Job};
use crate::pipeline::OpenSteps;
use crate::processes::mri::{OpenScan, ReconOptions};
use crate::{Axis, Context, Data, Error, Result, Stack, Steps, io};

/// A scan that has been opened, or its first stack.
#[expect(clippy::large_enum_variant, reason = "there is one for each file")]
pub(crate) enum Scan {
    Plain(OpenScan),
    WithSteps(OpenSteps),
}

impl Scan {
    pub(super) fn stack(&self) -> Option<Stack> {
        match self {
            Self::Plain(scan) => scan.stack(),
            Self::WithSteps(steps) => steps.stack,
        }
    }
}

impl Batch {
    /// Runs these steps on the k-space of each scan, which must leave an image; so `recon` is usually one of them.
    /// A scan is done again when a step, a parameter or a plugin has changed.
    ///
    /// # Errors
    /// The batch has options that belong to the step `recon`, or a pipeline has several inputs or outputs.
    pub fn steps(self, steps: Steps) -> Result<Self> {
        if steps.inputs.len() != 1 + steps.files().count() || steps.outputs.len() != 1 {
            return Err(Error::parameter(
                "in a batch, a pipeline takes one scan and gives one image",
            ));
        }
        let mut options = steps.added_to(self.options)?;
        let force = self.force || options.is_set("force");
        options.set("force", "false")?;
        Ok(Self {
            options,
            force,
            steps: Some(steps),
            ..self
        })
    }

    pub(super) fn open(&self, job: &Job, options: &ReconOptions) -> Result<Scan> {
        let Some(steps) = &self.steps else {
            return options.open(&job.input).map(Scan::Plain);
        };
        let mut files = vec![job.input.clone()];
        files.extend(steps.files().map(PathBuf::from));
        steps.open(options, &files, true).map(Scan::WithSteps)
    }

    /// The image of each stack.
    pub(crate) fn reconstruct(
        &self,
        cx: &mut Context,
        job: &Job,
        first: Scan,
    ) -> Result<Vec<Data>> {
        let options = self.options_of(job)?;
        let open = |options: &ReconOptions| self.open(job, options);
        options.each_stack(first.stack(), first, open, |scan| {
            self.image_of(cx, &options, scan)
        })
    }

    fn image_of(&self, cx: &mut Context, options: &ReconOptions, scan: Scan) -> Result<Data> {
        let opened = match scan {
            Scan::Plain(scan) => return options.reconstruct(cx, scan),
            Scan::WithSteps(opened) => opened,
        };
        let reconstructs = self.steps.iter().any(|steps| steps.reconstructs);
        // The image of a point is peaked too, but then its k-space was not.
        let may_stay_kspace = !reconstructs && is_peaked(opened.first_input())?;
        let image = opened.run(cx)?.remove(0);
        if image.shape().size(Axis::Sample) > 1 || may_stay_kspace && is_peaked(&image)? {
            return Err(Error::parameter(format!(
                "the steps get k-space, and leave it as {}; put `recon` among them",
                image.desc()
            )));
        }
        options.require_parts(&image).map(|()| image)
    }
}

/// Whether the data has the central peak of k-space, or of its magnitude.
fn is_peaked(data: &Data) -> Result<bool> {
    if data.element().is_complex() {
        return Ok(io::looks_like_kspace(data, data.shape()));
    }
    is_peaked(&data.try_clone()?.converted::<Complex32>()?)
}
