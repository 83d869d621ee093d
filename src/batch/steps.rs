//! A batch whose scans go through a user's steps, in place of the reconstruction.

use super::{Batch, Job};
use crate::processes::mri::{OpenScan, ReconOptions};
use crate::{Axis, Context, Data, Error, Pipeline, Process, Result, Steps, io};

/// A scan that has been read.
#[expect(clippy::large_enum_variant, reason = "there is one for each file")]
pub(crate) enum Scan {
    Open(OpenScan),
    /// The steps with their inputs.
    ForSteps(Pipeline, Vec<Data>),
}

impl Batch {
    /// Runs these steps on the k-space of each scan, which must leave an image; so `recon` is usually one of them.
    /// A scan is done again when a step, a parameter or a plugin has changed.
    ///
    /// # Errors
    /// The batch has options that belong to the step `recon`, or a pipeline has several inputs or outputs.
    pub fn steps(self, steps: Steps) -> Result<Self> {
        let pipeline = steps.pipeline()?;
        if pipeline.inputs().len() != 1 + steps.files().count() || pipeline.outputs().len() != 1 {
            return Err(Error::parameter(
                "in a batch, a pipeline takes one scan and gives one image",
            ));
        }
        Ok(Self {
            options: steps.added_to(self.options)?,
            steps: Some(steps),
            ..self
        })
    }

    pub(super) fn open(&self, job: &Job, options: &ReconOptions) -> Result<Scan> {
        let Some(steps) = &self.steps else {
            return options.open(&job.input).map(Scan::Open);
        };
        let (pipeline, kspace) = (steps.pipeline()?, options.load_for_steps(&job.input)?);
        if options.turns(kspace.meta().stack) > 1 {
            return Err(Error::unsupported(format!(
                "{} has several stacks, and steps take one; pass --stack with its number",
                job.input.display()
            )));
        }
        let further = pipeline.inputs()[1..]
            .iter()
            .map(String::as_str)
            .zip(steps.files());
        let inputs = io::load_further(&options.load_options(), kspace, &job.input, further)?;
        pipeline.describe(&Vec::from_iter(
            inputs.iter().map(|input| input.desc().clone()),
        ))?;
        Ok(Scan::ForSteps(pipeline, inputs))
    }

    pub(crate) fn reconstruct(&self, cx: &mut Context, job: &Job, scan: Scan) -> Result<Vec<Data>> {
        let options = self.options_of(job)?;
        let images = match scan {
            Scan::Open(scan) => return options.reconstruct_stacks(cx, &job.input, scan),
            Scan::ForSteps(mut pipeline, inputs) => pipeline.results_of(cx, inputs)?,
        };
        let image = &images[0];
        if image.shape().size(Axis::Sample) > 1
            || image.shape().size(Axis::Coil) > 1 && io::looks_like_kspace(image, image.shape())
        {
            return Err(Error::parameter(format!(
                "the steps get k-space, and leave it as {}; put `recon` among them",
                image.desc()
            )));
        }
        options.require_parts(image).map(|()| images)
    }
}
