//! Products of matrices.

use clarmor::prelude::*;

use super::binary::broadcast;
use super::grid::without_parts_along;
use super::kernels::{lanes, line_of, with_packs};
use super::types::common;

/// The rows of the result that one work item computes, which share each load of the second matrix.
const ROWS: usize = 4;

/// c\[i, j\] = Σ a\[i, k\] · b\[k, j\], in floating point. Further axes hold more matrices, and broadcast by name.
#[derive(Clone, Debug)]
pub struct MatrixProduct {
    rows: Axis,
    columns: Axis,
}

impl MatrixProduct {
    /// In all three arrays `rows` numbers the rows and `columns` the columns. NumPy's `a @ b` has y and x.
    pub fn new(rows: Axis, columns: Axis) -> Self {
        Self { rows, columns }
    }

    fn batch(&self, shape: &Shape) -> Shape {
        shape.without(self.rows).without(self.columns)
    }
}

impl Process for MatrixProduct {
    type Plan = BoundKernel;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let ([a, b], &Self { rows, columns }) = (expect_inputs(inputs)?, self);
        if rows == columns {
            return Err(Error::parameter(format!(
                "{rows} cannot hold both the rows and the columns; name two axes"
            )));
        }
        let (width, height) = (a.shape().size(columns), b.shape().size(rows));
        if width != height {
            return Err(Error::shape(format!(
                "{a} has {width} columns along {columns}, but {b} has {height} rows along {rows}; they must be as many"
            )));
        }
        let without = |desc: &Desc, axis| desc.clone().with_shape(desc.shape().without(axis));
        let product = broadcast(&without(a, columns), &without(b, rows))?;
        let mut product = without_parts_along(&product, |axis| axis == rows || axis == columns);
        let moves_voxels = [rows, columns]
            .iter()
            .any(|&axis| axis.is_spatial() || axis == Axis::Slice);
        product.meta_mut().geometry.take_if(|_| moves_voxels);
        Ok(product
            .with_element(common(a.element(), b.element()))
            .into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<BoundKernel> {
        let (a, b, output) = (ports.input(0), ports.input(1), ports.output(0));
        let elements = [
            cx.desc(a)?.element(),
            cx.desc(b)?.element(),
            cx.desc(output)?.element(),
        ];
        let lanes = lanes(cx, &elements);
        let source = Source::new(
            "matrix_product.cl",
            include_str!("../../kernels/array/matrix_product.cl"),
        )
        .element("A_TYPE", elements[0])
        .element("B_TYPE", elements[1])
        .element("OUT_TYPE", elements[2])
        .define("ROWS", ROWS);
        let program = cx.build(&with_packs(source, elements[2], lanes))?;

        let shape = cx.shape(output)?;
        let (batch, rows, columns) = (
            self.batch(&shape),
            shape.size(self.rows),
            shape.size(self.columns),
        );
        let items = batch.count() * rows.div_ceil(ROWS) * columns.div_ceil(lanes);
        let inner = cx.shape(a)?.size(self.columns);
        let mut call = program
            .call("matrix_product")
            .over(line_of(cx, items))
            .reads("a", a)
            .reads("b", b)
            .writes("out", output)
            .value("size", [rows, columns, inner, batch.count()]);
        for (name, data) in [("a", a), ("b", b), ("out", output)] {
            let view = cx.view(data)?;
            let corners = view.at(self.rows, 0)?.at(self.columns, 0)?;
            let steps = [view.stride(self.rows), view.stride(self.columns)];
            call = call
                .with(
                    &format!("{name}_layout"),
                    Arg::layout(corners.layout_over(&batch)?),
                )
                .value(&format!("{name}_steps"), steps);
        }
        call.bind(cx)
    }

    fn launch(&self, cx: &mut Context, kernel: &mut BoundKernel) -> Result<()> {
        cx.launch(kernel).map(drop)
    }
}
