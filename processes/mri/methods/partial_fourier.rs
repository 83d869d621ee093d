//! Partial Fourier by projection onto convex sets (Haacke et al., J Magn Reson 92, 1991).
//!
//! With P the phase of the image that the symmetric centre of k-space gives, and G the mask of the samples
//! that are missing while their mirror images are not:
//!
//! ```text
//! x ← F⁻¹·M·y + F⁻¹·G·F·(P·Re(conj(P)·x))
//! ```

use std::f32::consts::FRAC_PI_2;

use clarmor::Recipe;
use clarmor::prelude::*;

use crate::processes::Routine;
use crate::processes::fourier::{Factor, Transform};
use crate::processes::mri::pattern::{Pattern, draw, signed};
use crate::processes::mri::{Coverage, Sampling, TABLE_BYTES, kspace, pattern};

const MOST_ITERATIONS: usize = 1000;

/// Fills in the side of k-space that partial Fourier or an asymmetric echo left out, and keeps the image's phase.
///
/// The input is Cartesian k-space with no gaps in its acquired part: fully sampled, or filled by
/// [`Grappa`](crate::processes::mri::Grappa). Each coil, echo and frame is completed by itself, and measured samples stay as
/// they are. Only samples whose mirror image about the centre was acquired are filled, so reduced resolution
/// stays reduced; the output's [mask](part::MASK) shows them. K-space that is about symmetric is passed on.
///
/// ```
/// use clarmor::prelude::*;
/// use clarmor::processes::mri::{PartialFourier, Phantom};
///
/// let mut app = ClApp::new(PlatformTraits::any(), DeviceTraits::fastest())?;
/// let kspace = app.add(Phantom::new([64, 64, 1]).partial_fourier([0.75, 1.0]).kspace()?);
/// let completed = app.run(&mut PartialFourier::default(), kspace)?;
/// let mask = app.part(completed, part::MASK)?;
/// assert_eq!(app.read::<f32>(mask)?.sum(), 63.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct PartialFourier {
    pub(crate) iterations: usize,
}

impl Default for PartialFourier {
    fn default() -> Self {
        Self { iterations: 8 }
    }
}

impl PartialFourier {
    /// The number of iterations: 8 unless set. Each halves what is left to gain.
    pub fn iterations(self, iterations: usize) -> Self {
        Self { iterations }
    }
}

/// What [`PartialFourier`] keeps between launches.
pub struct PartialFourierPlan {
    ports: Ports,
    /// There is none while the mask is still to be found.
    pocs: Option<Pocs>,
}

struct Pocs {
    window: DataHandle,
    gap: DataHandle,
    start: Routine,
    iterate: Routine,
    finish: Routine,
}

impl Process for PartialFourier {
    type Plan = PartialFourierPlan;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [input] = expect_inputs(inputs)?;
        kspace::check(input)?;
        if !(1..=MOST_ITERATIONS).contains(&self.iterations) {
            return Err(Error::parameter(format!(
                "partial Fourier takes from 1 to {MOST_ITERATIONS} iterations, not {}",
                self.iterations
            )));
        }
        Ok(match input.part(part::MASK) {
            Some(mask) => input
                .clone()
                .with_part(part::MASK, weights_like(mask))
                .into(),
            None => Outputs::DataDependent(1),
        })
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<PartialFourierPlan> {
        let pocs = cx
            .part(ports.input(0), part::MASK)
            .ok()
            .map(|mask| Pocs::bind(cx, ports, mask));
        Ok(PartialFourierPlan {
            ports: ports.clone(),
            pocs: pocs.transpose()?,
        })
    }

    fn launch(
        &self,
        cx: &mut Context,
        PartialFourierPlan { ports, pocs }: &mut Self::Plan,
    ) -> Result<()> {
        let (input, output) = (ports.input(0), ports.output(0));
        let mask = pattern::read_mask(cx, input)?;
        let Some(pocs) = pocs else {
            let mask = cx.add(mask);
            let masked = cx.with_part(input, part::MASK, mask)?;
            let completed = cx.run(&mut self.clone(), masked)?;
            return cx.assign(output, completed);
        };
        let coverage = Coverage::of(mask)?;
        let mask = coverage.mask();
        if coverage.sampling() != Sampling::Full {
            return Err(Error::data(
                "partial Fourier needs k-space with no gaps, but this is undersampled; fill it with GRAPPA first",
            ));
        }
        let (axes, filled) = (
            coverage.partial_fourier_axes(),
            cx.part(output, part::MASK)?,
        );
        cx.write::<f32>(filled)?.assign(&mask.view()?);
        if axes.is_empty() {
            return cx.assign_values(output, input);
        }
        let [window, gap] = window_and_gap(&coverage, &axes)?;
        cx.write::<f32>(filled)?
            .zip_mut_with(&gap.view()?, |filled, &gap| *filled = filled.max(gap));
        cx.write::<f32>(pocs.window)?.assign(&window.view()?);
        cx.write::<f32>(pocs.gap)?.assign(&gap.view()?);

        pocs.start.launch_afresh(cx)?;
        pocs.iterate.refresh();
        (1..self.iterations).try_for_each(|_| pocs.iterate.launch(cx))?;
        pocs.finish.launch_afresh(cx)
    }
}

impl Recipe for PartialFourier {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        inputs
            .iter()
            .flat_map(|kspace| kspace.shape().axes())
            .filter(|axis| !axis.is_spatial())
            .collect()
    }

    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        // Input and output, the zero-filled image, the phase and the estimate; and the transforms' tables.
        let peak = |kspace: &Desc| 2 * kspace.total_bytes() + 3 * kspace.bytes() + TABLE_BYTES;
        let masks = |kspace: &Desc| kspace.part(part::MASK).map_or(0, |mask| 3 * mask.bytes());
        inputs
            .iter()
            .map(|kspace| peak(kspace) + masks(kspace))
            .sum::<usize>() as u64
    }
}

fn weights_like(mask: &Desc) -> Desc {
    Desc::new(mask.shape().standard(), ElementType::F32)
}

impl Pocs {
    fn bind(cx: &mut Context, ports: &Ports, mask: DataHandle) -> Result<Self> {
        let text = include_str!("../../../kernels/mri/partial_fourier.cl");
        let program = cx.build(&Source::new("partial_fourier.cl", text))?;
        let (input, output) = (ports.input(0), ports.output(0));
        let (shape, weights) = (cx.shape(input)?, weights_like(cx.desc(mask)?));
        let image = Desc::new(shape.clone(), ElementType::Complex64);
        let (window, gap) = (cx.alloc(&weights)?, cx.alloc(&weights)?);
        let (measured, phase, estimate) = (cx.alloc(&image)?, cx.alloc(&image)?, cx.alloc(&image)?);
        let each = |kernel| program.call(kernel).each(&shape);
        let image_of = |weights| Transform::inverse(Axis::SPACE).before(Factor::of(weights));

        let start = image_of(mask)
            .bind(cx, input, measured)?
            .then(image_of(window).bind(cx, input, phase)?);
        let first = each("start")
            .reads("measured", measured)
            .updates("phase", phase)
            .writes("estimate", estimate);
        let start = start.then(first.bind(cx)?);

        // Along the axes that the mask lacks, F⁻¹·F cancels.
        let varying = Axis::SPACE
            .into_iter()
            .filter(|&axis| weights.shape().size(axis) > 1);
        let iterate = Transform::filter(varying, Factor::of(gap)).bind(cx, estimate, estimate)?;
        let project = each("project")
            .reads("measured", measured)
            .reads("phase", phase)
            .updates("estimate", estimate);
        let iterate = iterate.then(project.bind(cx)?);

        let finish = Transform::forward(Axis::SPACE)
            .after(Factor::of(gap))
            .bind(cx, estimate, output)?;
        let restore = each("restore")
            .reads("input", input)
            .reads_broadcast("mask", mask)
            .updates("output", output);
        Ok(Self {
            window,
            gap,
            start,
            iterate,
            finish: finish.then(restore.bind(cx)?),
        })
    }
}

/// The weights that give the phase: a Hann window over the symmetric centre of the partial `axes`. And G.
fn window_and_gap(coverage: &Coverage, axes: &[Axis]) -> Result<[Data; 2]> {
    let mask = coverage.mask();
    let patterns = Vec::from_iter(coverage.patterns());
    let centre = signed(mask.shape().space().map(|size| size / 2));
    let partial = || (0..3).filter(|&axis| axes.contains(&Axis::SPACE[axis]));
    let half_width =
        |pattern: &Pattern, axis: usize| pattern.sides(axis).into_iter().min().unwrap_or(0);
    for pattern in patterns
        .iter()
        .filter(|pattern| pattern.acquired.count() > 0)
    {
        if let Some(axis) = partial().find(|&axis| half_width(pattern, axis) < 1) {
            let (start, size) = (pattern.acquired.start[axis], pattern.acquired.size[axis]);
            return Err(Error::data(format!(
                "partial Fourier needs lines on both sides of the centre, {} {}, but only {start} to {} are sampled",
                Axis::SPACE[axis],
                centre[axis],
                start + size - 1
            )));
        }
    }
    let window = draw(mask.shape(), |picture, point| {
        let (pattern, point) = (&patterns[picture], signed(point));
        let hann = |axis: usize| {
            let position =
                (point[axis] - centre[axis]) as f32 / (half_width(pattern, axis) + 1) as f32;
            if position.abs() < 1.0 {
                (FRAC_PI_2 * position).cos().powi(2)
            } else {
                0.0
            }
        };
        if pattern.is_sampled(point) {
            partial().map(hann).product()
        } else {
            0.0
        }
    })?;
    let gap = draw(mask.shape(), |picture, point| {
        let (pattern, point) = (&patterns[picture], signed(point));
        let mirror = std::array::from_fn(|axis| 2 * centre[axis] - point[axis]);
        f32::from(!pattern.is_sampled(point) && pattern.is_sampled(mirror))
    })?;
    Ok([window, gap])
}
