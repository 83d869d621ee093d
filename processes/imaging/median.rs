//! The median filter.

use clarmor::prelude::*;

use super::volumes::{self, EXTEND, Edge, require_within, strips, with_box};
use crate::processes::array::Kernels;
use crate::processes::array::types::require_real;

/// The most values for which a network is compiled: a GPU has registers for these, and it builds in seconds.
const LARGEST_NETWORK: usize = 125;

/// The median of the box of 2·radius + 1 voxels a side around each voxel, with reflected edges.
///
/// This is SciPy's `median_filter`. The element type stays.
#[derive(Clone, Debug)]
pub struct Median {
    radius: [usize; 3],
}

impl Median {
    /// With the same radius along each axis, in voxels.
    pub fn new(radius: usize) -> Self {
        Self::per_axis([radius; 3])
    }

    /// With a radius for each of x, y and z. Zero leaves that axis alone.
    pub fn per_axis(radius: [usize; 3]) -> Self {
        Self { radius }
    }
}

impl Process for Median {
    type Plan = Kernels;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [input] = expect_inputs(inputs)?;
        // The kernel counts a row of the box in as few as eight bits.
        self.radius
            .iter()
            .try_for_each(|&radius| require_within("the radius", radius, 0..=127))?;
        require_real(input, "a median")?;
        Ok(input.clone().into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Kernels> {
        volumes::plan(cx, ports, |cx, kernels, input, output| {
            let radius = [0, 1, 2].map(|axis| input.reach(self.radius[axis])[axis]);
            let source = Source::new("median.cl", include_str!("../../kernels/imaging/median.cl"));
            let source = match radius.iter().map(|radius| 2 * radius + 1).product() {
                count @ ..=LARGEST_NETWORK => {
                    let steps = median_network(count)
                        .into_iter()
                        .map(|(i, j)| format!("ORDER({i}, {j}) "));
                    source.define("NETWORK", String::from_iter(steps))
                }
                _ => source.element("KEY", unsigned(input.element)),
            };
            let lanes = input.lanes(cx);
            let program =
                input.build(cx, with_box(source, radius).and("extend.cl", EXTEND), lanes)?;

            let extended = input.extended(
                cx,
                (kernels, &program),
                [[lanes, 1, 1], radius],
                Edge::Reflect,
            )?;
            kernels.push(
                program
                    .call("median")
                    .over(strips(cx, input.size))
                    .reads("in", extended.data)
                    .writes("out", output.data)
                    .value("size", input.size)
                    .value("extended", extended.size)
                    .bind(cx)?,
            );
            Ok(())
        })
    }

    fn launch(&self, cx: &mut Context, kernels: &mut Kernels) -> Result<()> {
        kernels.launch(cx)
    }
}

fn unsigned(element: ElementType) -> ElementType {
    match element.bytes() {
        1 => ElementType::U8,
        2 => ElementType::U16,
        4 => ElementType::U32,
        _ => ElementType::U64,
    }
}

/// The exchanges of Batcher's odd-even merge sort on which the middle one of `count` values depends.
fn median_network(count: usize) -> Vec<(usize, usize)> {
    let mut steps = Vec::new();
    sort(0, count.next_power_of_two(), &mut steps);
    let mut matters = Vec::from_iter((0..count).map(|i| i == count / 2));
    steps.reverse();
    // Places from `count` on stand for infinities, which never move.
    steps.retain(|&(i, j)| {
        let is_needed = j < count && (matters[i] || matters[j]);
        if is_needed {
            (matters[i], matters[j]) = (true, true);
        }
        is_needed
    });
    steps.reverse();
    steps
}

fn sort(first: usize, length: usize, steps: &mut Vec<(usize, usize)>) {
    if length > 1 {
        sort(first, length / 2, steps);
        sort(first + length / 2, length / 2, steps);
        merge(first, length, 1, steps);
    }
}

/// Merges the two sorted halves of `length` places that lie `stride` apart.
fn merge(first: usize, length: usize, stride: usize, steps: &mut Vec<(usize, usize)>) {
    if length == 2 {
        return steps.push((first, first + stride));
    }
    merge(first, length / 2, 2 * stride, steps);
    merge(first + stride, length / 2, 2 * stride, steps);
    steps.extend(
        (1..length - 1)
            .step_by(2)
            .map(|n| (first + n * stride, first + (n + 1) * stride)),
    );
}
