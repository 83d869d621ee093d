//! A picture through a kernel and a process of your own: `cargo run --example negate -- data/head.png negative.png`

use clarmor::prelude::*;

const KERNEL: &str = "kernel void negate(global const T* in, global T* out, ulong count) {
    const size_t i = get_global_id(0);
    if (i < count) out[i] = ~in[i];
}";

/// white − x, for pictures of 8 or 16 bits.
pub struct Negate;

impl Process for Negate {
    type Plan = BoundKernel;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [picture] = expect_inputs(inputs)?;
        match picture.element() {
            ElementType::U8 | ElementType::U16 => Ok(picture.clone().into()),
            _ => Err(Error::shape(format!(
                "expected a picture of 8 or 16 bits, but the data is {picture}"
            ))),
        }
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<BoundKernel> {
        let (input, output) = (ports.input(0), ports.output(0));
        let picture = cx.desc(input)?.clone();
        let program =
            cx.build(&Source::new("negate.cl", KERNEL).element("T", picture.element()))?;
        program
            .call("negate")
            .each(picture.shape())
            .reads("in", input)
            .writes("out", output)
            .bind(cx)
    }

    fn launch(&self, cx: &mut Context, kernel: &mut BoundKernel) -> Result<()> {
        cx.launch(kernel).map(drop)
    }
}

fn main() -> Result<()> {
    let paths: Vec<_> = std::env::args_os().skip(1).collect();
    let [from, to] = &paths[..] else {
        return Err(Error::parameter("usage: negate IN.png OUT.png"));
    };
    let mut app = ClApp::new(PlatformTraits::any(), DeviceTraits::from_env()?)?;
    let picture = app.load(from)?;
    let negative = app.run(&mut Negate, picture)?;
    app.save(negative, to)
}
