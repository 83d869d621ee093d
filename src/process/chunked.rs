//! Running a process piece by piece, so that it fits the device.

use super::{Binding, Outputs, Ports, Process};
use crate::{
    Axis, Bytes, Context, DataHandle, Desc, Error, ErrorKind, Progress, Result, Schedule, Shape, View,
};

/// A CPU is fastest on chunks that stay in its caches, so it gets no more than this for each core.
const CPU_BYTES_PER_CORE: u64 = 32 << 20;

/// A process that knows its appetite and where it can be cut, which is what [`Chunked`] needs.
pub trait Recipe: Process {
    /// The axes that nothing couples: the result on a range of one of them is that range of the whole result.
    /// Inputs, outputs and their parts have either the full size along these, or size 1.
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis>;

    /// The most device memory that a run takes, inputs and outputs included.
    fn peak_bytes(&self, inputs: &[Desc]) -> u64;
}

/// Runs a [`Recipe`] over as few equal chunks as fit the device's memory, with the same result.
///
/// Only one chunk is on the device at a time: inputs stay where they are, and outputs gather on the host.
#[derive(Clone, Debug)]
pub struct Chunked<R> {
    recipe: R,
}

/// One plan, for all chunks.
pub struct ChunkedPlan {
    ports: Ports,
    binding: Binding,
    /// The handles that each chunk is copied into, and the cuts. Both are empty if all fits at once.
    pieces: Vec<DataHandle>,
    cuts: Vec<Cut>,
}

#[derive(Clone, Copy, Debug)]
struct Cut {
    axis: Axis,
    whole: usize,
    size: usize,
}

impl<R: Recipe> Chunked<R> {
    /// Wraps a recipe.
    pub fn new(recipe: R) -> Self {
        Self { recipe }
    }

    /// Cuts the slowest axes first, as their chunks are contiguous.
    fn cuts(&self, cx: &mut Context, inputs: &[Desc], resident: u64) -> Result<Vec<Cut>> {
        let limits = cx.limits().clone();
        let free = limits.memory.saturating_sub(cx.memory_use().in_use);
        let wanted = match limits.schedule {
            Schedule::Cpu => free.min(CPU_BYTES_PER_CORE * cx.device().compute_units as u64),
            Schedule::Gpu => free,
        };
        // Uncut inputs are used where they are, so those on the device take no more room.
        let needs = |cuts: &[Cut]| {
            let pieces: Vec<Desc> = inputs.iter().map(|input| piece(input, cuts)).collect();
            let peak =
                self.recipe.peak_bytes(&pieces).saturating_sub(if cuts.is_empty() { resident } else { 0 });
            (peak, pieces.iter().map(largest_array).max().unwrap_or(0))
        };
        let fits = |cuts: &[Cut], room| matches!(needs(cuts), (peak, largest) if peak <= room && largest <= limits.largest_buffer);

        let mut axes = self.recipe.independent_axes(inputs);
        axes.sort_by(|a, b| b.cmp(a));
        let mut cuts = Vec::new();
        for axis in axes {
            let whole = inputs.iter().map(|input| input.shape().size(axis)).max().unwrap_or(1);
            if whole > 1 && !fits(&cuts, wanted) {
                let with = |size| [cuts.as_slice(), &[Cut { axis, whole, size }]].concat();
                let size =
                    (2..whole).map(|count| whole.div_ceil(count)).find(|&size| fits(&with(size), wanted));
                cuts = with(size.unwrap_or(1));
            }
        }
        if !fits(&cuts, free) {
            let ((peak, largest), name) = (needs(&cuts), &cx.device().name);
            let axes: Vec<String> = cuts.iter().map(|cut| cut.axis.to_string()).collect();
            let even = if axes.is_empty() {
                String::new()
            } else {
                format!(" even one {} at a time", axes.join(" and "))
            };
            let problem = match peak > free {
                true => format!("{}{even}; {name} has {} free", Bytes(peak), Bytes(free)),
                false => format!(
                    "a buffer of {}{even}; {name} allows {}",
                    Bytes(largest),
                    Bytes(limits.largest_buffer)
                ),
            };
            return Err(Error::new(
                ErrorKind::OutOfMemory,
                format!("{} needs {problem}", self.recipe.name()),
            ));
        }
        Ok(cuts)
    }
}

impl<R: Recipe> Process for Chunked<R> {
    type Plan = ChunkedPlan;

    fn name(&self) -> String {
        self.recipe.name()
    }

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        match self.recipe.describe(inputs)? {
            known @ Outputs::Known(_) => Ok(known),
            _ => Err(Error::unsupported(format!(
                "{} does not foresee new outputs, so it cannot run in chunks",
                self.name()
            ))),
        }
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<ChunkedPlan> {
        let inputs =
            ports.inputs().iter().map(|&input| cx.desc(input).cloned()).collect::<Result<Vec<_>>>()?;
        let resident = ports.inputs().iter().map(|&input| resident_bytes(cx, input)).sum::<Result<u64>>()?;
        let cuts = self.cuts(cx, &inputs, resident)?;
        let mut pieces = Vec::new();
        if let Some(first) = inputs.first().filter(|_| !cuts.is_empty()) {
            log::debug!("{} runs in chunks of {}", self.name(), piece(first, &cuts).shape());
            pieces = inputs.iter().map(|input| cx.alloc(&piece(input, &cuts))).collect::<Result<_>>()?;
        }
        let binding = Binding::new(cx, &self.recipe, if cuts.is_empty() { ports.inputs() } else { &pieces })?;
        Ok(ChunkedPlan { ports: ports.clone(), binding, pieces, cuts })
    }

    fn launch(&self, cx: &mut Context, plan: &mut ChunkedPlan) -> Result<()> {
        let ChunkedPlan { ports, binding, pieces, cuts } = plan;
        let count: usize = cuts.iter().map(|cut| cut.whole.div_ceil(cut.size)).product();
        for chunk in 0..count {
            for (&input, &piece) in ports.inputs().iter().zip(&*pieces) {
                walk(cx, input, piece, &mut |cx, whole, piece| match cx.desc(whole)?.bytes()
                    == cx.desc(piece)?.bytes()
                {
                    true => cx.assign_values(piece, whole),
                    false => cx.copy(&window(cx.view(whole)?, cuts, chunk)?, &cx.view(piece)?),
                })?;
            }
            binding.launch(cx, &self.recipe)?;
            for (&output, &result) in ports.outputs().iter().zip(binding.outputs()) {
                walk(cx, output, result, &mut |cx, whole, piece| match cx.desc(whole)?.bytes()
                    == cx.desc(piece)?.bytes()
                {
                    true => cx.assign_values(whole, piece),
                    false => cx.copy_to_host(&cx.view(piece)?, &window(cx.view(whole)?, cuts, chunk)?),
                })?;
            }
            if count > 1 {
                cx.report(&Progress::new("chunks", chunk + 1, count))?;
            }
        }
        pieces.iter().try_for_each(|&piece| cx.discard(piece))?;
        binding.discard_outputs(cx)
    }
}

/// The description of one chunk of `whole`.
fn piece(whole: &Desc, cuts: &[Cut]) -> Desc {
    let cut = |shape: Shape, cut: &Cut| {
        if shape.size(cut.axis) > 1 { shape.with(cut.axis, cut.size) } else { shape }
    };
    let main = whole.clone().with_shape(cuts.iter().fold(whole.shape().clone(), cut));
    whole.parts().fold(main, |desc, (name, part)| desc.with_part(name, piece(part, cuts)))
}

/// Chunk number `chunk` of a view. The last along an axis overlaps the one before, so all have one size.
fn window(mut view: View, cuts: &[Cut], mut chunk: usize) -> Result<View> {
    for &Cut { axis, whole, size } in cuts.iter().rev() {
        let start = (chunk % whole.div_ceil(size) * size).min(whole - size);
        chunk /= whole.div_ceil(size);
        if view.shape().size(axis) > 1 {
            view = view.slice(axis, start..start + size)?;
        }
    }
    Ok(view)
}

fn largest_array(desc: &Desc) -> u64 {
    desc.parts().map(|(_, part)| largest_array(part)).fold(desc.bytes() as u64, u64::max)
}

fn resident_bytes(cx: &mut Context, data: DataHandle) -> Result<u64> {
    let mut bytes = 0;
    walk(cx, data, data, &mut |cx, array, _| {
        bytes += if cx.is_on_device(array)? { cx.desc(array)?.bytes() as u64 } else { 0 };
        Ok(())
    })?;
    Ok(bytes)
}

/// Visits the main arrays of two groups, then each pair of parts.
fn walk(
    cx: &mut Context,
    a: DataHandle,
    b: DataHandle,
    visit: &mut impl FnMut(&mut Context, DataHandle, DataHandle) -> Result<()>,
) -> Result<()> {
    visit(cx, a, b)?;
    let names: Vec<String> = cx.desc(a)?.parts().map(|(name, _)| name.to_owned()).collect();
    names.iter().try_for_each(|name| walk(cx, cx.part(a, name)?, cx.part(b, name)?, visit))
}
