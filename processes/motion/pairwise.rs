//! Minimise Σ |gain·moving(T(p + u(p))) + offset − fixed(p)|², where T is rigid or affine and u a B-spline or zero.

use clarmor::prelude::*;

use super::affine::{AffineFit, Pair, by_rows};
use super::carrier::{Carrier, Change};
use super::descent::Descent;
use super::frames::{Frames, check_region, read_as, warped, write_as_complex};
use super::free_form::{FreeForm, Scale};
use super::metric::Metric;
use super::placed::Placed;
use super::{or_stand_in, volumes};
use crate::processes::Routine;
use crate::processes::array::elementwise::Formula;
use crate::processes::solve::rows_range;

/// Registers one 2-D or 3-D image to another of the same contrast, on any grid and of any brightness.
///
/// The inputs are the moving image, the fixed one, and optionally a region of interest on the fixed one's grid.
/// They start where their geometries put them, or centre on centre if either has no place in the patient or they
/// hardly overlap. Complex images are compared by magnitude. The outputs are:
///
/// 1. the moving image on the fixed one's grid, and zero where it shows nothing;
/// 2. the [displacement field](super) of the whole motion, in the fixed image's voxels;
/// 3. T, as a 4 × 4 `f64` matrix (y, x) that takes a position in the fixed image to the same anatomy in the moving
///    one, in LPS millimetres.
#[derive(Clone, Debug)]
#[must_use]
pub struct Pairwise {
    is_rigid: bool,
    form: Option<FreeForm>,
}

impl Pairwise {
    /// By a turn and a shift.
    pub fn rigid() -> Self {
        Self {
            is_rigid: true,
            form: None,
        }
    }

    /// By any affine map.
    pub fn affine() -> Self {
        Self {
            is_rigid: false,
            form: None,
        }
    }

    /// By an affine map, and then a B-spline field.
    pub fn free_form(form: FreeForm) -> Self {
        Self {
            is_rigid: false,
            form: Some(form.acceleration(0.0)),
        }
    }
}

fn pair(moving: &Desc, fixed: &Desc) -> Result<Pair> {
    let pair = Pair {
        moving: Placed::of(moving, "moving")?,
        fixed: Placed::of(fixed, "fixed")?,
    };
    if pair.moving.dims != pair.fixed.dims {
        return Err(Error::shape(format!(
            "both images must be planes or both volumes, but they are {} and {}",
            moving.shape(),
            fixed.shape()
        )));
    }
    Ok(pair)
}

/// The plan of [`Pairwise`].
pub struct PairwisePlan {
    pair: Pair,
    read: Routine,
    fit: AffineFit,
    /// The kernel that makes a series of the two images, and the work that finds its fields.
    free_form: Option<(BoundKernel, Routine)>,
    carry: BoundKernel,
    write: Routine,
    matrix: DataHandle,
}

/// An array for `image`, or its magnitude if it is complex, over its typical value, and the work that fills it.
fn normalised(
    cx: &mut Context,
    image: DataHandle,
    placed: &Placed,
) -> Result<(DataHandle, Routine)> {
    let (given, read) = if cx.desc(image)?.element().is_complex() {
        let magnitude = cx.alloc(&Desc::new(placed.space.clone(), ElementType::F32))?;
        let take =
            Formula::new("magnitude", cx.desc(image)?.element()).bind(cx, &[image], magnitude)?;
        let (given, read) = read_as(cx, magnitude, &placed.space, ElementType::Complex64)?;
        (given, Routine::from(take).then(read))
    } else {
        read_as(cx, image, &placed.space, ElementType::Complex64)?
    };
    let (carrier, level) = (
        Carrier::new(cx, placed.size, 1, 1)?,
        volumes(cx, placed.size, 1, ElementType::Complex64)?,
    );
    let read = read
        .then(carrier.measure(cx, given, false)?)
        .then(carrier.apply(cx, Change::Normalise, given, level)?);
    Ok((level, read))
}

impl Process for Pairwise {
    type Plan = PairwisePlan;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let ([moving, fixed], region) = match inputs {
            [_, _, region] => (expect_inputs(&inputs[..2])?, Some(region)),
            _ => (expect_inputs(inputs)?, None),
        };
        self.form.iter().try_for_each(FreeForm::check)?;
        let grid = pair(moving, fixed)?.fixed;
        region
            .into_iter()
            .try_for_each(|region| check_region(region, &grid.space))?;
        let mut moved = warped(moving).with_shape(fixed.shape().clone());
        moved.meta_mut().geometry = fixed.meta().geometry.clone();
        let vectors = Shape::new(
            [(Axis::Component, grid.dims)]
                .into_iter()
                .chain(grid.space.dims().iter().copied()),
        )?;
        let field = moved
            .clone()
            .with_shape(vectors)
            .with_element(ElementType::F32);
        let matrix = Desc::new(Shape::new([(Axis::Y, 4), (Axis::X, 4)])?, ElementType::F64);
        Ok(Outputs::Known(vec![moved, field, matrix]))
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<PairwisePlan> {
        let pair = pair(cx.desc(ports.input(0))?, cx.desc(ports.input(1))?)?;
        let (Pair { moving, fixed }, program) = (&pair, pair.program(cx)?);
        let (one, read_one) = normalised(cx, ports.input(0), moving)?;
        let (other, read_other) = normalised(cx, ports.input(1), fixed)?;
        let (source, read_source) =
            read_as(cx, ports.input(0), &moving.space, ElementType::Complex64)?;
        let finite = volumes(cx, moving.size, 1, ElementType::Complex64)?;
        let clean = program
            .call("keep_finite")
            .over(rows_range(cx, moving.size, 1))
            .reads("in", source)
            .writes("out", finite)
            .value("size", moving.size)
            .bind(cx)?;
        let (mut read, mut region) = (
            read_one.then(read_other).then(read_source).then(clean),
            None,
        );
        if let Some(&given) = ports.inputs().get(2) {
            let (mask, read_mask) = read_as(cx, given, &fixed.space, ElementType::F32)?;
            (read, region) = (read.then(read_mask), Some(mask));
        }
        let fit = AffineFit::bind(cx, &pair, self.is_rigid, [one, other], region)?;

        // Each launch sets the maps, the gain and the offset to those of the affine fit.
        let range = rows_range(cx, fixed.size, 1);
        let kernel = |name| {
            program
                .call(name)
                .over(range.clone())
                .value("moving_size", moving.size)
                .value("size", fixed.size)
                .value("map", [0; 16])
        };
        let (mut free_form, mut fields) = (None, None);
        if let Some(form) = &self.form {
            let series = volumes(cx, fixed.size, 2, ElementType::Complex64)?;
            let found = volumes(cx, fixed.size, 2 * fixed.dims, ElementType::F32)?;
            let pair_up = kernel("pair_up")
                .reads("moving", one)
                .reads("fixed", other)
                .value("gain", 0)
                .value("offset", 0)
                .writes("pair", series)
                .bind(cx)?;
            let frames = Frames::of(&cx.shape(series)?, Some(Axis::Other(0)), 3)?;
            let metric = Metric {
                frames: &frames,
                region,
                is_anchored: true,
            };
            let descent = Descent {
                form,
                metric,
                aspect: Scale::aspect(fixed.voxel_size(), fixed.dims),
            };
            (free_form, fields) = (
                Some((pair_up, descent.bind(cx, series, found)?)),
                Some(found),
            );
        }
        let (moved, write) = write_as_complex(cx, ports.output(0), &fixed.space)?;
        let carry = kernel("carry")
            .reads("moving", finite)
            .value("motion", [0; 16])
            .reads("fields", or_stand_in(cx, fields)?)
            .value("has_fields", fields.is_some())
            .writes("moved", moved)
            .writes("displacements", ports.output(1))
            .bind(cx)?;
        Ok(PairwisePlan {
            pair,
            read,
            fit,
            free_form,
            carry,
            write,
            matrix: ports.output(2),
        })
    }

    fn launch(&self, cx: &mut Context, plan: &mut PairwisePlan) -> Result<()> {
        plan.read.launch(cx)?;
        let pose = plan.fit.run(cx)?;
        let map = Arg::number(by_rows(&plan.pair.index_map(&pose.motion)));
        let fixed = &plan.pair.fixed;
        if let Some((pair_up, descent)) = &mut plan.free_form {
            pair_up.set(cx, "map", map.clone())?;
            pair_up.set(cx, "gain", Arg::number(pose.gain))?;
            pair_up.set(cx, "offset", Arg::number(pose.offset))?;
            cx.launch(pair_up)?;
            descent.launch(cx)?;
        }
        plan.carry.set(cx, "map", map)?;
        plan.carry.set(
            cx,
            "motion",
            Arg::number(by_rows(&(fixed.to_indices * pose.motion * fixed.to_world))),
        )?;
        cx.launch(&mut plan.carry)?;
        plan.write.launch(cx)?;
        cx.write::<f64>(plan.matrix)?
            .iter_mut()
            .zip(&pose.motion.transpose())
            .for_each(|(to, from)| *to = *from);
        Ok(())
    }
}
