//! The plan that most of these processes share.

use clarmor::Schedule;
use clarmor::prelude::*;

/// The plan of an array or image process: kernels that are launched in turn.
#[derive(Debug, Default)]
pub struct Kernels {
    /// Rows of kernels, each with the number of times that it runs.
    stages: Vec<(Vec<BoundKernel>, usize)>,
    /// The input and output of a process that has nothing to do.
    passed_on: Option<(DataHandle, DataHandle)>,
}

impl Kernels {
    pub(crate) fn of(kernels: impl Into<Vec<BoundKernel>>) -> Self {
        Self {
            stages: vec![(kernels.into(), 1)],
            passed_on: None,
        }
    }

    /// The plan that gives the output the input's values, with no copy.
    pub(crate) fn passing_on(ports: &Ports) -> Self {
        Self {
            stages: Vec::new(),
            passed_on: Some((ports.input(0), ports.output(0))),
        }
    }

    pub(crate) fn push(&mut self, kernel: BoundKernel) {
        self.repeat([kernel], 1);
    }

    pub(crate) fn repeat(&mut self, kernels: impl Into<Vec<BoundKernel>>, times: usize) {
        self.stages.push((kernels.into(), times));
    }

    pub(crate) fn launch(&mut self, cx: &mut Context) -> Result<()> {
        for (kernels, times) in &mut self.stages {
            for _ in 0..*times {
                kernels
                    .iter_mut()
                    .try_for_each(|kernel| cx.launch(kernel).map(drop))?;
            }
        }
        self.passed_on
            .map_or(Ok(()), |(input, output)| cx.assign_values(output, input))
    }
}

pub(crate) fn is_cpu(cx: &Context) -> bool {
    cx.limits().schedule == Schedule::Cpu
}

/// The items in a work-group, a power of two. On a CPU one item is work enough for a thread.
pub(crate) fn group_size(cx: &Context) -> usize {
    if is_cpu(cx) {
        1
    } else {
        1 << cx.limits().group_size.clamp(1, 256).ilog2()
    }
}

/// At least `items` work items, in groups of [`group_size`].
pub(crate) fn line_of(cx: &Context, items: usize) -> Range {
    Range::new([items]).local([group_size(cx)]).padded()
}

/// The elements in a pack of `pack.h`: a register's worth on a CPU, 16 bytes of the widest type on a GPU.
pub(super) fn lanes(cx: &Context, elements: &[ElementType]) -> usize {
    let widest = elements
        .iter()
        .map(|element| element.bytes())
        .max()
        .unwrap_or(4);
    match is_cpu(cx) {
        true if widest < 4 => 16,
        // Eight complex numbers fill OpenCL's widest vector.
        true => cx.limits().vector_width.min(8),
        false => (16 / widest).max(2),
    }
}

/// `source` with `pack.h`, the headers that build on it, and what they need.
pub(super) fn with_packs(source: Source, work: ElementType, lanes: usize) -> Source {
    quiet(source)
        .header("pack.h", include_str!("../../kernels/array/pack.h"))
        .header(
            "elementary.h",
            include_str!("../../kernels/array/elementary.h"),
        )
        .header("formulas.h", include_str!("../../kernels/array/formulas.h"))
        .header("operand.h", include_str!("../../kernels/array/operand.h"))
        .element("WORK", work.real())
        .define("WORK_BYTES", work.real().bytes())
        .define("LANES", lanes)
        .define("TWICE_LANES", 2 * lanes)
}

/// PoCL counts its warnings on stderr, and has one for each vector that is wider than a register.
pub(crate) fn quiet(source: Source) -> Source {
    source.option("-w")
}
