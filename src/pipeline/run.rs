//! A pipeline as a process.
//!
//! Each step works on duplicates of its inputs. They share memory with the originals until one is written,
//! so a step that works in place copies exactly when another branch still needs what it overwrites.

use super::{Link, Node, Pipeline};
use crate::process::Memo;
use crate::registry::suggest::way_out;
use crate::{Access, Context, Data, DataHandle, Desc, Error, Outputs, Ports, Process, Result};

/// The plans of a pipeline's steps. Those after a data-dependent step are made during the launch.
pub struct PipelinePlan {
    ports: Ports,
    steps: Vec<Memo>,
}

/// One entry for each result so far: `None` if it is unknown as yet, or freed.
type Results<T> = Vec<Option<T>>;

impl Process for Pipeline {
    type Plan = PipelinePlan;

    fn name(&self) -> String {
        self.name.clone()
    }

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        if inputs.len() != self.input_count {
            let (name, names) = (&self.name, self.inputs().join(", "));
            return Err(Error::shape(format!(
                "{name} takes the inputs ({names}), but got {}",
                inputs.len()
            )));
        }
        let mut results: Results<Desc> = inputs.iter().cloned().map(Some).collect();
        for node in &self.nodes {
            let known = self
                .describe_node(node, &results)
                .map_err(|error| error.within(&node.label))?;
            results.extend(known.into_iter().flatten().map(Some));
            results.resize(node.outputs.end, None);
        }
        let outputs = self.describe_links(&self.outputs, &results)?;
        Ok(outputs.map_or(Outputs::DataDependent(self.outputs.len()), Outputs::Known))
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<PipelinePlan> {
        let mut steps: Vec<Memo> = self.nodes.iter().map(|_| Memo::default()).collect();
        // The second walk only takes and returns buffers as a launch will, so that the pool has them all.
        for _ in 0..2 {
            drop(cx.scoped(|cx| self.walk(cx, ports, &mut steps, rehearse))?);
            cx.collect();
        }
        Ok(PipelinePlan {
            ports: ports.clone(),
            steps,
        })
    }

    fn launch(&self, cx: &mut Context, plan: &mut PipelinePlan) -> Result<()> {
        let perform = |cx: &mut Context, node: &Node, memo: &mut Memo, inputs: &[DataHandle]| {
            memo.run(cx, &node.process, inputs)
                .and_then(|outputs| node.counted(outputs))
                .map(Some)
        };
        let results = self.walk(cx, &plan.ports, &mut plan.steps, perform)?;
        for (link, &output) in self.outputs.iter().zip(plan.ports.outputs()) {
            let result = self
                .follow(cx, link, &results)?
                .expect("a launch leaves no output unknown");
            cx.assign(output, result)?;
        }
        Ok(())
    }

    fn memo(&mut self) -> Option<&mut Memo> {
        Some(&mut self.memo)
    }
}

/// Initialises a step and takes the memory of its outputs, if their descriptions are known without a launch.
fn rehearse(
    cx: &mut Context,
    node: &Node,
    memo: &mut Memo,
    inputs: &[DataHandle],
) -> Result<Option<Vec<DataHandle>>> {
    let binding = memo.bind(cx, &node.process, inputs)?;
    if binding.ends_stage() {
        return Ok(None);
    }
    if binding.is_in_place() {
        return Ok(Some(inputs[..1].to_vec()));
    }
    let take = |&output: &DataHandle| cx.reserve(output).and_then(|()| cx.duplicate(output));
    let outputs = binding.outputs().iter().map(take).collect::<Result<_>>()?;
    binding.discard_outputs(cx).map(|()| Some(outputs))
}

impl Pipeline {
    /// Runs it from host to host. Each result is as private as the most private input.
    pub(super) fn results_of(&mut self, cx: &mut Context, inputs: Vec<Data>) -> Result<Vec<Data>> {
        let access = Access::from_iter(inputs.iter().map(|input| input.desc().access()));
        let (mut results, _handles) = cx.scoped(|cx| {
            let inputs = Vec::from_iter(inputs.into_iter().map(|input| cx.add(input)));
            let results = cx.run_many(self, &inputs)?;
            results
                .into_iter()
                .map(|result| cx.take(result))
                .collect::<Result<Vec<_>>>()
        })?;
        for result in &mut results {
            result.meta_mut().access = access;
        }
        Ok(results)
    }

    fn describe_node(&self, node: &Node, results: &Results<Desc>) -> Result<Option<Vec<Desc>>> {
        let Some(mut inputs) = self.describe_links(node.links(), results)? else {
            return Ok(None);
        };
        for ((name, _), part) in node
            .attachments
            .iter()
            .zip(inputs.split_off(node.inputs.len()))
        {
            inputs[0].set_part(name, Some(part));
        }
        match node.process.describe(&inputs)? {
            Outputs::Known(outputs) => node.counted(outputs).map(Some),
            Outputs::InPlace => node.counted(inputs[..1].to_vec()).map(Some),
            Outputs::DataDependent(_) => Ok(None),
        }
    }

    fn describe_links<'a>(
        &self,
        links: impl IntoIterator<Item = &'a Link>,
        results: &Results<Desc>,
    ) -> Result<Option<Vec<Desc>>> {
        let describe = |link: &Link| {
            results[link.result]
                .as_ref()
                .map(|whole| self.part_of(link, whole).cloned())
        };
        let descs = links
            .into_iter()
            .map(|link| describe(link).transpose())
            .collect::<Result<Results<Desc>>>()?;
        Ok(descs.into_iter().collect())
    }

    fn part_of<'a>(&self, link: &Link, whole: &'a Desc) -> Result<&'a Desc> {
        link.parts.iter().try_fold(whole, |desc, name| {
            desc.part(name).ok_or_else(|| {
                let way_out = way_out(name, desc.parts().map(|(known, _)| known));
                Error::shape(format!(
                    "`{}` has no part `{name}`; {way_out}",
                    self.results[link.result]
                ))
            })
        })
    }

    fn follow(
        &self,
        cx: &Context,
        link: &Link,
        results: &Results<DataHandle>,
    ) -> Result<Option<DataHandle>> {
        let Some(whole) = results[link.result] else {
            return Ok(None);
        };
        self.part_of(link, cx.desc(whole)?)?;
        link.parts
            .iter()
            .try_fold(whole, |handle, name| cx.part(handle, name))
            .map(Some)
    }

    /// Handles of the step's own for its inputs, if all are there.
    fn gather(
        &self,
        cx: &mut Context,
        node: &Node,
        results: &Results<DataHandle>,
    ) -> Result<Option<Vec<DataHandle>>> {
        let found = node
            .links()
            .map(|link| self.follow(cx, link, results))
            .collect::<Result<Vec<_>>>()?;
        let Some(found) = found.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let (inputs, parts) = found.split_at(node.inputs.len());
        let mut inputs = inputs
            .iter()
            .map(|&input| cx.duplicate(input))
            .collect::<Result<Vec<_>>>()?;
        for ((name, _), &part) in node.attachments.iter().zip(parts) {
            let group = cx.with_part(inputs[0], name, part)?;
            cx.delete(std::mem::replace(&mut inputs[0], group))?;
        }
        Ok(Some(inputs))
    }

    /// Does `work` for each step whose inputs are there, and frees each result as early as it can.
    fn walk(
        &self,
        cx: &mut Context,
        ports: &Ports,
        steps: &mut [Memo],
        work: impl Fn(&mut Context, &Node, &mut Memo, &[DataHandle]) -> Result<Option<Vec<DataHandle>>>,
    ) -> Result<Results<DataHandle>> {
        let mut results: Results<DataHandle> = ports.inputs().iter().copied().map(Some).collect();
        for (index, (node, memo)) in self.nodes.iter().zip(steps).enumerate() {
            let within = |error: Error| error.within(&node.label);
            let inputs = self.gather(cx, node, &results).map_err(within)?;
            for (result, place) in results.iter_mut().enumerate().skip(self.input_count) {
                place
                    .take_if(|_| !self.is_needed(result, index + 1))
                    .map_or(Ok(()), |spent| cx.delete(spent))?;
            }
            if let Some(inputs) = inputs {
                let outputs = work(cx, node, memo, &inputs)
                    .map_err(within)?
                    .unwrap_or_default();
                let mut spent = inputs.into_iter().filter(|input| !outputs.contains(input));
                spent.try_for_each(|input| cx.delete(input))?;
                results.extend(outputs.into_iter().map(Some));
            }
            results.resize(node.outputs.end, None);
        }
        Ok(results)
    }
}

impl Node {
    /// `outputs`, if they are as many as the process's signature says.
    fn counted<T>(&self, outputs: Vec<T>) -> Result<Vec<T>> {
        let (found, declared) = (outputs.len(), self.outputs.len());
        if found != declared {
            return Err(Error::shape(format!(
                "it gives {found} outputs, but its signature names {declared}"
            )));
        }
        Ok(outputs)
    }
}
