//! Gibbs ringing is removed by sub-voxel shifts (Kellner et al., Magn Reson Med 76, 2016).
//!
//! The ripples beside an edge have a period of two voxels, so some shift of the grid samples them where they cross zero. Each
//! voxel takes the shift under which its neighbours oscillate least. The image is first split into one part for each axis,
//! which holds the ripples along that axis.

use std::f32::consts::{PI, TAU};

use clarmor::prelude::*;
use clarmor::{Footprint, Program, Recipe, Schedule};

use super::spectral::{self, Resolution};
use crate::processes::Routine;
use crate::processes::array::kernels::line_of;
use crate::processes::fourier::{Factor, Transform};
use crate::processes::mri::kspace::Block;
use crate::processes::solve::build;

/// With so many shifts, the best one leaves at most an eighth of a ripple.
const SHIFTS: usize = 12;
/// The axis that counts them.
const SHIFT: Axis = Axis::Segment;
/// An axis with fewer measured voxels has no room for the neighbours that are looked at.
const SHORTEST: usize = 9;

/// Removes the ringing beside sharp edges, along x, y and z. Real images give float32, and complex ones complex64.
///
/// ```
/// use clarmor::prelude::*;
/// use clarmor::processes::mri::RemoveRinging;
///
/// // A step whose ripples are sampled at their peaks.
/// let ripple = |x: i32| (1..32).step_by(2).map(|k| ((k * x) as f32 * 0.098175).sin() / k as f32).sum::<f32>();
/// let step = Vec::from_iter((0..64).map(|x| 0.5 + ripple(x) / 1.5708));
/// let mut app = ClApp::builder().build()?;
/// let image = app.add(Data::from_slice(Shape::line(Axis::X, 64), &step)?);
/// let clean = app.run(&mut RemoveRinging::default(), image)?;
/// assert!((app.read::<f32>(clean)?[2] - 1.0).abs() < (step[2] - 1.0).abs() / 5.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct RemoveRinging {
    resolution: Resolution,
}

impl RemoveRinging {
    /// For an image that was zero-filled by these factors along x, y and z, so that its ripples are that much longer.
    pub fn zero_filled_by(factors: [f64; 3]) -> Self {
        Self {
            resolution: Resolution(factors),
        }
    }

    fn bind(&self, cx: &mut Context, input: DataHandle, output: DataHandle) -> Result<Routine> {
        let shape = cx.shape(input)?;
        let (sizes, measured) = (shape.space(), self.resolution.extent(shape.space()));
        let axes = Vec::from_iter((0..3).filter(|&axis| measured[axis] >= SHORTEST));
        if axes.is_empty() {
            return Ok(Routine::from_fn(move |cx| cx.assign_values(output, input)));
        }
        let source = Source::new(
            "ringing.cl",
            include_str!("../../../kernels/mri/ringing.cl"),
        );
        let program = build(cx, source.define("SHIFTS", SHIFTS))?;
        let coarse = shape.with_space(measured);
        let (spectrum, lines, shifted) = (
            complex(cx, &coarse)?,
            complex(cx, &coarse)?,
            complex(cx, &coarse.with(SHIFT, SHIFTS))?,
        );
        let mut sum = if measured == sizes {
            output
        } else {
            complex(cx, &coarse)?
        };

        // A unitary transform to fewer voxels would brighten them.
        let gain = (coarse.count() as f64 / shape.count() as f64).sqrt();
        let mut routine = Transform::forward(Axis::SPACE)
            .scaled(gain)
            .bind(cx, input, spectrum)?;
        let width = measured.into_iter().find(|&size| size > 1).unwrap_or(1);
        let items = if cx.limits().schedule == Schedule::Cpu {
            coarse.count() / width
        } else {
            coarse.count()
        };
        for &index in &axes {
            let axis = Axis::SPACE[index];
            let (shares, ramps) = (
                cx.add(shares(measured, &axes, index)?),
                cx.add(ramps(axis, measured[index])?),
            );
            let across = Transform::inverse(Axis::SPACE.into_iter().filter(|&other| other != axis))
                .before(Factor::of(shares));
            let along = Transform::inverse([axis]).before(Factor::of(ramps));
            let unring = program
                .call("unring")
                .each(&coarse)
                .over(line_of(cx, items))
                .reads_along("shifted", shifted, SHIFT)
                .with(
                    "sum",
                    if index == axes[0] {
                        Arg::write(sum)
                    } else {
                        Arg::read_write(sum)
                    },
                )
                .value("line", [measured[index], coarse.stride(axis)])
                .value("width", width)
                .value("is_first", index == axes[0]);
            routine = routine
                .then(across.bind(cx, spectrum, lines)?)
                .then(along.bind(cx, lines, shifted)?)
                .then(unring.bind(cx)?);
        }
        for index in (0..3).filter(|&index| measured[index] < sizes[index]) {
            let finer = cx.shape(sum)?.with(Axis::SPACE[index], sizes[index]);
            let target = if finer.space() == sizes {
                output
            } else {
                complex(cx, &finer)?
            };
            routine = routine.then(enlarge(cx, &program, Axis::SPACE[index], sum, target)?);
            sum = target;
        }
        Ok(routine)
    }
}

fn complex(cx: &mut Context, shape: &Shape) -> Result<DataHandle> {
    cx.alloc(&Desc::new(shape.clone(), ElementType::Complex64))
}

/// The share of each point of k-space that goes to the part for one `axis` among `axes`: most where it is furthest out along that.
fn shares(sizes: [usize; 3], axes: &[usize], axis: usize) -> Result<Data> {
    let claims = sizes.map(|size| {
        let claim = |at: usize| {
            (1.0 + (TAU * (at as f32 - (size / 2) as f32) / size as f32).cos() + 1e-6).recip()
        };
        Vec::from_iter((0..size).map(claim))
    });
    let share = |point: [usize; 3]| {
        claims[axis][point[axis]]
            / axes
                .iter()
                .map(|&axis| claims[axis][point[axis]])
                .sum::<f32>()
    };
    Data::from_slice(
        Shape::default().with_space(sizes),
        &Vec::from_iter(Block::whole(sizes).points().map(share)),
    )
}

/// For each shift, the phase ramp by which voxel x gets the value at x + shift.
fn ramps(axis: Axis, size: usize) -> Result<Data> {
    let ramp = |index: usize| {
        let shift = ((index / size) as f32 - (SHIFTS / 2) as f32) / SHIFTS as f32;
        let k = (index % size) as f32 - (size / 2) as f32;
        // The highest frequency of an even size has no sign, and a real image must stay real.
        if 2.0 * k == -(size as f32) {
            Complex32::from((PI * shift).cos())
        } else {
            Complex32::cis(TAU * k * shift / size as f32)
        }
    };
    Data::from_slice(
        Shape::new([(SHIFT, SHIFTS), (axis, size)])?,
        &Vec::from_iter((0..SHIFTS * size).map(ramp)),
    )
}

/// Zero-fills along `axis`, but lets no value overshoot its neighbours, which would bring the ringing back.
fn enlarge(
    cx: &mut Context,
    program: &Program,
    axis: Axis,
    coarse: DataHandle,
    fine: DataHandle,
) -> Result<Routine> {
    let (from, to) = (cx.shape(coarse)?, cx.shape(fine)?);
    let (spectrum, smooth) = (complex(cx, &from)?, complex(cx, &to)?);
    let gain = (to.count() as f64 / from.count() as f64).sqrt();
    let hold = program.call("hold_between").each(&to.without(axis));
    let hold = hold
        .reads_along("coarse", coarse, axis)
        .reads_along("smooth", smooth, axis)
        .writes_along("fine", fine, axis);
    let forward = Transform::forward([axis]).bind(cx, coarse, spectrum)?;
    Ok(forward
        .then(
            Transform::inverse([axis])
                .scaled(gain)
                .bind(cx, spectrum, smooth)?,
        )
        .then(hold.bind(cx)?))
}

impl Process for RemoveRinging {
    type Plan = Routine;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        self.resolution.check()?;
        spectral::describe(inputs)
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Routine> {
        spectral::on_complex(cx, ports, |cx, input, output| self.bind(cx, input, output))
    }

    fn launch(&self, cx: &mut Context, routine: &mut Routine) -> Result<()> {
        routine.launch(cx)
    }
}

impl Recipe for RemoveRinging {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        spectral::pictures(inputs)
    }

    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        self.footprint(inputs).total
    }

    /// The shifted images are one array. Enlarging takes up to three more for each axis.
    fn footprint(&self, inputs: &[Desc]) -> Footprint {
        let more = if self.resolution == Resolution::default() {
            8
        } else {
            17
        };
        spectral::footprint(inputs, SHIFTS + more, SHIFTS)
    }
}
