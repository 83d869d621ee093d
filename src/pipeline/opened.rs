//! A user's steps between their files and their run.

use std::cell::Cell;
use std::path::PathBuf;

use super::{Pipeline, Steps};
use crate::processes::mri::{OpenScan, Purpose, Recon, ReconOptions};
use crate::{
    Context, Data, Desc, ElementType, Error, Outputs, Ports, Process, Result, Shape, Stack, io,
    part,
};

/// Steps whose files have been read, or opened where a scan is read as it is reconstructed.
pub(crate) struct OpenSteps {
    pipeline: Pipeline,
    inputs: Vec<Data>,
    /// Which was taken, if the first file is a scan of several stacks.
    pub stack: Option<Stack>,
}

impl Steps {
    /// Opens one of the `files` for each input, and checks that the steps suit them. It needs no device.
    ///
    /// The first is read as a scan if it `is_scan`, if the steps begin with `recon`, or if that step says how to read it.
    pub(crate) fn open(
        &self,
        options: &ReconOptions,
        files: &[PathBuf],
        is_scan: bool,
    ) -> Result<OpenSteps> {
        let mut pipeline = self.pipeline()?;
        let path = &files[0];
        if let Some(recon) = pipeline
            .nodes
            .last_mut()
            .and_then(|node| node.process.downcast::<Recon>())
        {
            options.require_phase(recon)?;
        }
        let (first, stack) = match pipeline.leading_recon() {
            Some(recon) => {
                let scan = options.open_for_step(path, &recon)?;
                let stack = scan.stack();
                let waiting = WaitingScan {
                    recon,
                    scan: Cell::new(Some(scan)),
                };
                pipeline.nodes[0].process.replace(waiting);
                // The step needs no input now, but the results are to be as private as the scan's files.
                let mut stand_in = Data::zeros(Shape::default(), ElementType::U8)?;
                stand_in.meta_mut().access = options
                    .files(path)
                    .paths()
                    .into_iter()
                    .map(io::access_of)
                    .collect();
                (stand_in, stack)
            }
            None => {
                let mut purposes = options.given().map(|(option, _)| option.purpose());
                let first = if is_scan
                    || purposes.any(|purpose| matches!(purpose, Purpose::Reading | Purpose::Input))
                {
                    options.load_for_steps(path)?
                } else if self.reconstructs {
                    // It may yet be an image, from which the first steps make k-space.
                    options.load_options().detect_kspace().load(path)?
                } else {
                    options.load_options().load(path)?
                };
                for node in &mut pipeline.nodes {
                    if let Some(recon) = node.process.downcast::<Recon>() {
                        *recon = recon.clone().shading_from(&options.files(path));
                    }
                }
                let stack = first.meta().stack;
                (first, stack)
            }
        };
        let roles = self.inputs.iter().map(String::as_str);
        let further = roles.zip(files.iter().map(PathBuf::as_path)).skip(1);
        let inputs = io::load_further(&options.load_options(), first, path, further)?;
        pipeline.describe(&Vec::from_iter(
            inputs.iter().map(|input| input.desc().clone()),
        ))?;
        Ok(OpenSteps {
            pipeline,
            inputs,
            stack,
        })
    }
}

impl OpenSteps {
    /// The first input, unless `recon` reads that itself.
    pub(crate) fn first_input(&self) -> &Data {
        &self.inputs[0]
    }

    /// Their results. Each knows its stack, whatever a step has made of its header.
    pub(crate) fn run(mut self, cx: &mut Context) -> Result<Vec<Data>> {
        let mut results = self.pipeline.results_of(cx, self.inputs)?;
        for result in &mut results {
            result.meta_mut().stack = self.stack;
        }
        Ok(results)
    }
}

impl Pipeline {
    /// The first step, if it is `recon` and nothing else needs the k-space.
    fn leading_recon(&mut self) -> Option<Recon> {
        // These are read by the shape of the k-space.
        let has_companions = self.inputs()[1..]
            .iter()
            .any(|role| role == part::MAPS || role == part::TRAJECTORY);
        if has_companions || self.is_needed(0, self.nodes.len().min(1)) {
            return None;
        }
        let first = self.nodes.first_mut()?;
        if !first
            .links()
            .all(|link| link.result == 0 && link.parts.is_empty())
            || !first.attachments.is_empty()
        {
            return None;
        }
        first.process.downcast::<Recon>().cloned()
    }
}

/// Stands for a leading `recon`, and does what the command does: a large scan flows through in pieces.
struct WaitingScan {
    recon: Recon,
    scan: Cell<Option<OpenScan>>,
}

impl Process for WaitingScan {
    type Plan = Ports;

    fn describe(&self, _: &[Desc]) -> Result<Outputs> {
        Ok(Outputs::DataDependent(1))
    }

    fn init(&self, _: &mut Context, ports: &Ports) -> Result<Ports> {
        Ok(ports.clone())
    }

    fn launch(&self, cx: &mut Context, ports: &mut Ports) -> Result<()> {
        let scan = self
            .scan
            .take()
            .ok_or_else(|| Error::data("the scan has been used up"))?;
        let image = scan.reconstruct(cx, &self.recon)?;
        let image = cx.add(image);
        cx.assign(ports.output(0), image)
    }
}
