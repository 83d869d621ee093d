//! The one kernel behind every process that works element by element.

use clarmor::Layout;
use clarmor::prelude::*;

use super::Scalar;
use super::kernels::{is_cpu, lanes, line_of, with_packs};

/// The elements of one work item on a CPU: enough to hide its start, few enough to share out small arrays.
const CPU_SPAN: usize = 8192;

/// From this size on an output would push itself out of a CPU's cache before anything reads it.
const STREAMED_BYTES: usize = 32 << 20;

/// A formula of `formulas.h`, with the type in which it is computed.
pub(crate) struct Formula {
    name: &'static str,
    work: ElementType,
    scalar: Scalar,
}

/// Data, and the order in which the kernel meets its elements.
pub(super) type Walk = (DataHandle, Layout);

/// Data in its own order, or repeated to fill `shape`.
pub(super) fn walk(cx: &Context, data: DataHandle, shape: &Shape) -> Result<Walk> {
    Ok((data, cx.view(data)?.layout_over(shape)?))
}

impl Formula {
    pub(crate) fn new(name: &'static str, work: ElementType) -> Self {
        Self {
            name,
            work: work.real(),
            scalar: Scalar::Integer(0),
        }
    }

    /// The kernel that copies `input` to `output`, and converts it to that's type.
    pub(crate) fn copy(
        cx: &mut Context,
        input: DataHandle,
        output: DataHandle,
    ) -> Result<BoundKernel> {
        Self::new("copy", cx.desc(input)?.element()).bind(cx, &[input], output)
    }

    pub(crate) fn with_scalar(self, scalar: impl Into<Scalar>) -> Self {
        Self {
            scalar: scalar.into(),
            ..self
        }
    }

    /// Launches a kernel that was bound from this formula, with the scalar that it has now.
    pub(crate) fn launch(&self, cx: &mut Context, kernel: &mut BoundKernel) -> Result<()> {
        kernel.set(cx, "scalar", self.scalar.arg(self.work))?;
        cx.launch(kernel).map(drop)
    }

    /// The kernel that writes all of `output` from up to two `inputs`, which broadcast to it by axis name.
    pub(crate) fn bind(
        &self,
        cx: &mut Context,
        inputs: &[DataHandle],
        output: DataHandle,
    ) -> Result<BoundKernel> {
        let shape = cx.shape(output)?;
        let inputs = inputs
            .iter()
            .map(|&input| walk(cx, input, &shape))
            .collect::<Result<Vec<_>>>()?;
        self.bind_walks(cx, &inputs, walk(cx, output, &shape)?, shape.count())
    }

    /// The kernel for the first `count` elements of each walk.
    pub(super) fn bind_walks(
        &self,
        cx: &mut Context,
        inputs: &[Walk],
        output: Walk,
        count: usize,
    ) -> Result<BoundKernel> {
        let plain = Layout::new(0, [(count, 1)])?;
        let is_dense = inputs
            .iter()
            .chain([&output])
            .all(|(_, layout)| *layout == plain);
        let element = |walk: Option<&Walk>| cx.desc(walk.unwrap_or(&output).0).map(Desc::element);
        let [a, b, out] = [
            element(inputs.first())?,
            element(inputs.get(1))?,
            element(None)?,
        ];
        let lanes = lanes(cx, &[a, b, out]);
        let span = if is_cpu(cx) { CPU_SPAN } else { lanes };

        let keeps = count < cx.shape(output.0)?.count()
            || inputs.iter().any(|(input, _)| *input == output.0);
        let has_whole_packs =
            |(_, layout): &Walk| !matches!(layout.dims(), [(row, _), _, ..] if row % lanes != 0);
        let is_large = count * out.bytes() >= STREAMED_BYTES;
        let streams = is_cpu(cx) && is_large && !keeps && inputs.iter().all(has_whole_packs);

        let source = Source::new(
            "elementwise.cl",
            include_str!("../../kernels/array/elementwise.cl"),
        )
        .element("A_TYPE", a)
        .element("B_TYPE", b)
        .element("OUT_TYPE", out)
        .element(
            "SCALAR",
            if self.work.is_integer() {
                ElementType::I64
            } else {
                self.work
            },
        )
        .define("APPLY", format_args!("formula_{}", self.name))
        .define("KERNEL", format_args!("elementwise_{}", self.name))
        .define("B_IS_MASK", u8::from(self.name == "mask"))
        .define("INPUTS", inputs.len())
        .define("DENSE", u8::from(is_dense))
        .define("STREAMS", u8::from(streams))
        .define(
            "COUNTER",
            if count > u32::MAX as usize {
                "ulong"
            } else {
                "uint"
            },
        )
        .define("SPAN", span);
        // A GPU finds its place anew for each pack, which pays for a program for each rank. A CPU does not.
        let walks = ["a", "b"].into_iter().zip(inputs).chain([("out", &output)]);
        let source = walks.fold(source, |source, (name, (_, layout))| {
            let rank = if is_cpu(cx) {
                format!("{name}_layout.rank")
            } else {
                layout.dims().len().to_string()
            };
            source.define(format!("{}_RANK", name.to_uppercase()), rank)
        });
        let program = cx.build(&with_packs(source, self.work, lanes))?;

        let (output, layout) = output;
        let written = if keeps {
            Arg::read_write(output)
        } else {
            Arg::write(output)
        };
        let mut call = program
            .call(program.kernel_name(0)?)
            .over(line_of(cx, count.div_ceil(span)));
        for (name, (data, layout)) in ["a", "b"].into_iter().zip(inputs) {
            call = call.reads_through(name, *data, layout.clone());
        }
        call.with("out", written)
            .with("out_layout", Arg::layout(layout))
            .with("scalar", self.scalar.arg(self.work))
            .value("count", count)
            .bind(cx)
    }
}
