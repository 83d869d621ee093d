//! A product of two complex arrays that is summed over one axis: a small matrix in each point.

use clarmor::prelude::*;
use clarmor::{Layout, Schedule};

use super::program::build;
use crate::processes::Routine;
use crate::processes::array::kernels::line_of;

/// A complex array, read as if it had this shape of as many elements.
#[derive(Clone)]
pub(crate) struct Seen(pub DataHandle, pub Shape);

impl Seen {
    pub(crate) fn as_it_is(cx: &Context, data: DataHandle) -> Result<Self> {
        Ok(Self(data, cx.shape(data)?))
    }

    fn stride(&self, axis: Option<Axis>) -> usize {
        axis.filter(|&axis| self.1.size(axis) > 1)
            .map_or(0, |axis| self.1.stride(axis))
    }
}

/// out = Σ a·b, or Σ conj(a)·b. The arrays broadcast by axis name, and the sum runs over the one axis that `out` lacks.
pub(crate) fn contract(
    cx: &mut Context,
    a: &Seen,
    conjugate: bool,
    b: &Seen,
    out: &Seen,
) -> Result<Routine> {
    let shape = out.1.squeezed();
    let mut summed = Vec::from_iter(
        [a, b]
            .iter()
            .flat_map(|array| array.1.squeezed().dims().to_vec()),
    );
    summed.retain(|&(axis, size)| shape.size(axis) != size);
    summed.dedup();
    let (term, terms) = match summed[..] {
        [] => (None, 1),
        [(axis, size)] if shape.size(axis) == 1 => (Some(axis), size),
        _ => {
            return Err(Error::shape(format!(
                "{} times {} is not {shape} or one sum from it",
                a.1, b.1
            )));
        }
    };
    let rows = Rows::of(&shape, [a, b]);
    let kernel = build(cx, source(conjugate))?
        .call("contract")
        .over(rows.range(cx))
        .reads_through("a", a.0, rows.layout(a)?)
        .value("a_steps", [a.stride(rows.along), a.stride(term)])
        .reads_through("b", b.0, rows.layout(b)?)
        .value("b_steps", [b.stride(rows.along), b.stride(term)])
        .writes("out", out.0)
        .with("out_rows", Arg::layout(rows.layout(out)?))
        .value("size", [rows.width, terms, rows.count, 0])
        .bind(cx)?;
    Ok(kernel.into())
}

/// data = matrix·data in each point, for the values along `taken`. The matrix has its results along `given`.
pub(crate) fn mix(
    cx: &mut Context,
    matrix: &Seen,
    [given, taken]: [Axis; 2],
    data: &Seen,
) -> Result<Routine> {
    let rows = Rows::of(&data.1.without(taken).squeezed(), [matrix, data]);
    let [given_step, taken_step] = [given, taken].map(|axis| matrix.stride(Some(axis)));
    let kernel = build(cx, source(false).define("TERMS", data.1.size(taken)))?
        .call("mix_terms")
        .over(rows.range(cx))
        .reads_through("matrix", matrix.0, rows.layout(matrix)?)
        .value(
            "steps",
            [matrix.stride(rows.along), given_step, taken_step, 0],
        )
        .updates("data", data.0)
        .with("data_rows", Arg::layout(rows.layout(data)?))
        .value(
            "size",
            [rows.width, data.stride(Some(taken)), rows.count, 0],
        )
        .bind(cx)?;
    Ok(kernel.into())
}

fn source(conjugate: bool) -> Source {
    Source::new(
        "contract.cl",
        include_str!("../../kernels/solve/contract.cl"),
    )
    .define("CONJUGATE", u8::from(conjugate))
}

/// The points of a result, as rows along its fastest axis.
struct Rows {
    along: Option<Axis>,
    width: usize,
    count: usize,
    /// The axes that count rows, fastest first.
    others: Vec<(Axis, usize)>,
}

impl Rows {
    /// Rows that read the same values of the `inputs` follow each other, so that those stay in the cache.
    fn of(shape: &Shape, inputs: [&Seen; 2]) -> Self {
        let along = shape.axes().next_back();
        let width = along.map_or(1, |axis| shape.size(axis));
        let mut others = Vec::from_iter(shape.dims().iter().copied().rev().skip(1));
        others.sort_by_key(|&(axis, _)| inputs.iter().all(|array| array.1.size(axis) > 1));
        Self {
            along,
            width,
            count: shape.count() / width,
            others,
        }
    }

    /// From the number of a row to its first element in `array`.
    fn layout(&self, array: &Seen) -> Result<Layout> {
        Layout::new(
            0,
            self.others
                .iter()
                .map(|&(axis, size)| (size, array.stride(Some(axis)) as isize)),
        )
    }

    fn range(&self, cx: &Context) -> Range {
        line_of(
            cx,
            if cx.limits().schedule == Schedule::Cpu {
                self.count
            } else {
                self.count * self.width
            },
        )
    }
}
