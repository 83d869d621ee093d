//! Soft thresholding: y = x · max(0, 1 − by / |x|).

use clarmor::prelude::*;
use clarmor::registry::{Kind, Settings, Signature};

pub struct Shrink {
    pub by: f32,
}

impl Kind for Shrink {
    fn signature(&self) -> Signature {
        let signature = Signature::new("shrink", "Moves each value towards zero");
        signature.parameter("by", self.by, "What each magnitude loses")
    }

    fn create(&self, settings: &Settings) -> Result<Self> {
        match settings.get("by")? {
            by @ 0.0.. => Ok(Self { by }),
            by => Err(Error::parameter(format!(
                "`by` is {by}; it must be at least 0"
            ))),
        }
    }
}

impl Process for Shrink {
    type Plan = BoundKernel;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [input] = expect_inputs(inputs)?;
        if input.element().real() != ElementType::F32 {
            return Err(Error::shape(format!(
                "expected float32 or complex64, but the data is {input}"
            )));
        }
        Ok(input.clone().into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<BoundKernel> {
        let (input, output) = (ports.input(0), ports.output(0));
        let data = cx.desc(input)?.clone();
        let program = cx.build(
            &Source::new("shrink.cl", include_str!("shrink.cl")).element("T", data.element()),
        )?;
        program
            .call("shrink")
            .each(data.shape())
            .reads("in", input)
            .writes("out", output)
            .value("by", self.by)
            .bind(cx)
    }

    fn launch(&self, cx: &mut Context, kernel: &mut BoundKernel) -> Result<()> {
        cx.launch(kernel).map(drop)
    }
}
