//! Functions of one element, with no parameter.

use clarmor::prelude::*;

use super::elementwise::Formula;
use super::types::floating;

/// `$result` gives the output's element type from the input's, and `$work` the type to compute in.
macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident: $formula:literal, work = $work:expr, result = $result:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name;

        impl Process for $name {
            type Plan = BoundKernel;

            fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
                let [input] = expect_inputs(inputs)?;
                Ok(input.clone().with_element($result(input.element())).into())
            }

            fn init(&self, cx: &mut Context, ports: &Ports) -> Result<BoundKernel> {
                let work = $work(cx.desc(ports.input(0))?.element());
                Formula::new($formula, work).bind(cx, ports.inputs(), ports.output(0))
            }

            fn launch(&self, cx: &mut Context, kernel: &mut BoundKernel) -> Result<()> {
                cx.launch(kernel).map(drop)
            }
        }
    )*};
}

unary! {
    /// −x. An unsigned type becomes the next wider signed one; a signed type's least value becomes its greatest.
    Negate: "negate", work = signed, result = signed;

    /// |x|, with no overflow or underflow on the way. A signed integer type's least value becomes its greatest.
    Magnitude: "magnitude", work = ElementType::real, result = ElementType::real;

    /// |x|², as a floating-point number.
    SquaredMagnitude: "squared_magnitude", work = floating, result = floating_real;

    /// The angle of x in radians, from −π to π.
    Phase: "phase", work = floating, result = floating_real;

    /// The real part of x.
    RealPart: "real_part", work = ElementType::real, result = ElementType::real;

    /// The imaginary part of x: zero for real data.
    ImaginaryPart: "imaginary_part", work = ElementType::real, result = ElementType::real;

    /// The complex conjugate of x.
    Conjugate: "conjugate", work = ElementType::real, result = std::convert::identity;
}

fn signed(element: ElementType) -> ElementType {
    match element {
        ElementType::U8 => ElementType::I16,
        ElementType::U16 => ElementType::I32,
        ElementType::U32 | ElementType::U64 => ElementType::I64,
        other => other,
    }
}

fn floating_real(element: ElementType) -> ElementType {
    floating(element).real()
}
