//! K-space as a sum of terms: y = Σₜ bₜ·F·S·cₜ·x.
//!
//! A temporal basis, the time segments of off-resonance and the bands of a multi-band scan all have this form. Each term has
//! a factor b on the samples, and segments also have a factor c on the voxels. The normal operator is a T × T filter between
//! T transforms, whatever the number of echoes or samples.

use clarmor::Footprint;
use clarmor::prelude::*;

use super::Encoding;
use super::trajectory::workspace;
use crate::processes::Routine;
use crate::processes::array::Permute;
use crate::processes::fourier::{Factor, NufftOperator, Sampling, Transform};
use crate::processes::solve::{Operator, Seen, contract, mix};

/// The axes that count terms, slowest first. They are neighbours in memory.
const TERM_AXES: [Axis; 3] = [Axis::Coefficient, Axis::Band, Axis::Segment];

/// In the T × T filter, what counts the terms that it gives, and those that it takes.
const GIVEN: Axis = Axis::Coefficient;
const TAKEN: Axis = Axis::Segment;

/// With more terms along a trajectory, the filter would take more memory and time than gridding does.
const MOST_FILTERED: usize = 12;

/// The encoding of k-space that has [`MAPS`](part::MAPS) and [`SAMPLE_FACTORS`](Self::SAMPLE_FACTORS), and perhaps
/// [`VOXEL_FACTORS`](Self::VOXEL_FACTORS) and a [`TRAJECTORY`](part::TRAJECTORY).
///
/// Its images have the factors' axes `coefficient` and `band`. The maps may differ by band.
#[derive(Clone, Copy, Debug, Default)]
pub struct Factored {
    /// The axis of Cartesian k-space, such as `echo`, whose pictures are all made of the same coefficients.
    pub mixed: Option<Axis>,
}

impl Factored {
    /// The part with b: complex, with the axes of the terms and those of k-space along which it varies. It includes the
    /// mask or the root of the density weights.
    pub const SAMPLE_FACTORS: &str = "sample-factors";

    /// The part with c: complex, with the axis `segment` and those of the image.
    pub const VOXEL_FACTORS: &str = "voxel-factors";
}

/// The shapes on the way from the images to k-space.
#[derive(Clone)]
struct Shapes {
    image: Shape,
    /// The images times the voxel factors.
    segments: Shape,
    /// Each term in each coil.
    coil_images: Shape,
    /// Their k-space.
    spectra: Shape,
    factors: Shape,
    kspace: Shape,
    /// Those of a trajectory.
    sampling: Option<Sampling>,
}

impl Shapes {
    fn of(kspace: &Desc, mixed: Option<Axis>) -> Result<Self> {
        let shape = kspace.require::<Complex32>()?.shape();
        let part = |name| match kspace.part(name) {
            Some(part) => Ok(part.require::<Complex32>()?.shape()),
            None => Err(Error::shape(format!(
                "the k-space, {kspace}, has no `{name}` part"
            ))),
        };
        let (maps, factors) = (part(part::MAPS)?, part(Factored::SAMPLE_FACTORS)?);
        let joined = |shape: Shape, more: Shape| {
            more.squeezed()
                .dims()
                .iter()
                .fold(shape, |shape, &(axis, size)| shape.with(axis, size))
        };
        let terms = factors.filter(|axis| TERM_AXES.contains(&axis));
        let spectra = joined(shape.filter(|axis| Some(axis) != mixed), terms.clone());
        let coil_images = joined(
            spectra.filter(Axis::counts_channels),
            maps.filter(Axis::is_spatial),
        );
        let segments = joined(
            coil_images.without(Axis::Coil),
            maps.filter(|axis| axis == Axis::MapSet),
        );
        let sampling = kspace
            .part(part::TRAJECTORY)
            .map(|path| Sampling::new(&coil_images, path, None))
            .transpose()?;

        let transformed = sampling
            .as_ref()
            .map_or(coil_images.clone(), Sampling::kspace);
        let voxel_factors = kspace
            .part(Factored::VOXEL_FACTORS)
            .map_or(Shape::default(), |part| part.shape().clone());
        let fits = transformed.squeezed() == spectra.squeezed()
            && maps.size(Axis::Coil) == shape.size(Axis::Coil)
            && maps.without(Axis::MapSet).broadcasts_to(&coil_images)
            && factors.broadcasts_to(&joined(shape.without(Axis::Coil), terms.clone()))
            && voxel_factors.broadcasts_to(&segments)
            && voxel_factors.size(Axis::Segment) == terms.size(Axis::Segment);
        if !fits || mixed.is_some() && sampling.is_some() {
            return Err(Error::shape(format!(
                "the coil maps {maps} and the factors {factors} and {voxel_factors} do not fit the k-space {shape}"
            )));
        }
        Ok(Self {
            image: segments.without(Axis::Segment),
            segments,
            coil_images,
            spectra,
            factors: factors.clone(),
            kspace: shape.clone(),
            sampling,
        })
    }

    fn terms(&self) -> usize {
        TERM_AXES
            .iter()
            .map(|&axis| self.factors.size(axis))
            .product()
    }

    /// The shape with all terms counted along one `axis`.
    fn flat(&self, shape: &Shape, axis: Axis) -> Shape {
        shape
            .filter(|own| !TERM_AXES.contains(&own))
            .with(axis, self.terms())
    }

    /// The product of the factors of each two terms.
    fn pairs(&self, mixed: Option<Axis>) -> Shape {
        self.flat(&self.factors, GIVEN)
            .with(TAKEN, self.terms())
            .filter(|axis| Some(axis) != mixed)
    }

    fn is_filtered(&self) -> bool {
        self.sampling.is_none() || self.terms() <= MOST_FILTERED
    }
}

impl Encoding for Factored {
    fn image(&self, kspace: &Desc) -> Result<Shape> {
        Ok(Shapes::of(kspace, self.mixed)?.image)
    }

    fn coupled_axes(&self, _: &Desc) -> Vec<Axis> {
        Vec::from_iter(self.mixed)
    }

    fn parts(&self) -> Vec<&'static str> {
        vec![Self::SAMPLE_FACTORS, Self::VOXEL_FACTORS, part::TRAJECTORY]
    }

    /// A solve binds the normal operator twice, and each has its filter. Their scratch is shared.
    fn footprint(&self, kspace: &Desc) -> Footprint {
        let Ok(shapes) = Shapes::of(kspace, self.mixed) else {
            return Footprint::default();
        };
        let arrays = |count: usize, shape: &Shape| {
            let bytes = (shape.count() * size_of::<Complex32>()) as u64;
            Footprint::new(count as u64 * bytes, bytes)
        };
        let (pairs, own) = (
            shapes.pairs(self.mixed),
            arrays(2, &shapes.segments).and(arrays(2, &shapes.spectra)),
        );
        let Some(sampling) = &shapes.sampling else {
            return own.and(arrays(2, &pairs));
        };
        let own = own.and(workspace(sampling)).and(Footprint::of(kspace));
        if !shapes.is_filtered() {
            return own;
        }
        // Gridding the pairs takes up to four arrays like the filter, once.
        let filter = sampling.on_doubled_grid(&pairs);
        own.and(arrays(2, &pairs))
            .and(arrays(6, &filter))
            .and(arrays(2, &sampling.on_doubled_grid(&shapes.coil_images)))
    }

    fn bind(&self, cx: &mut Context, kspace: DataHandle) -> Result<Box<dyn Operator>> {
        let shapes = Shapes::of(cx.desc(kspace)?, self.mixed)?;
        let nufft = cx
            .part(kspace, part::TRAJECTORY)
            .ok()
            .map(|path| NufftOperator::new(cx, shapes.coil_images.clone(), path));
        Ok(Box::new(Terms {
            maps: cx.part(kspace, part::MAPS)?,
            sample_factors: cx.part(kspace, Self::SAMPLE_FACTORS)?,
            voxel_factors: cx.part(kspace, Self::VOXEL_FACTORS).ok(),
            nufft: nufft.transpose()?,
            mixed: self.mixed,
            shapes,
        }))
    }
}

/// The operator.
struct Terms {
    shapes: Shapes,
    mixed: Option<Axis>,
    maps: DataHandle,
    sample_factors: DataHandle,
    voxel_factors: Option<DataHandle>,
    nufft: Option<NufftOperator>,
}

enum Way {
    Split,
    Join,
}

fn complex(cx: &mut Context, shape: &Shape) -> Result<DataHandle> {
    cx.alloc(&Desc::new(shape.clone(), ElementType::Complex64))
}

/// Hands scratch back to the pool, so that all routines of a solve share it.
fn release(scratch: Vec<DataHandle>) -> Routine {
    Routine::from_fn(move |cx| scratch.iter().try_for_each(|&array| cx.discard(array)))
}

impl Terms {
    fn spreading(&self, transform: Transform) -> Transform {
        transform
            .before(Factor::of(self.maps))
            .sum_before(Axis::MapSet)
    }

    fn combining(&self, transform: Transform) -> Transform {
        transform.after(Factor::conj(self.maps))
    }

    fn factors(&self, axis: Axis) -> Seen {
        Seen(
            self.sample_factors,
            self.shapes.flat(&self.shapes.factors, axis),
        )
    }

    /// `work` on segments, which are split from the images `x` before it or joined into them after it.
    fn with_segments(
        &self,
        cx: &mut Context,
        way: Way,
        x: DataHandle,
        work: impl FnOnce(&mut Context, DataHandle) -> Result<Routine>,
    ) -> Result<Routine> {
        let Some(factors) = self.voxel_factors else {
            return work(cx, x);
        };
        let segments = Seen(
            complex(cx, &self.shapes.segments)?,
            self.shapes.segments.clone(),
        );
        let (factors, x) = (Seen::as_it_is(cx, factors)?, Seen(x, self.domain()));
        let routine = match way {
            Way::Split => contract(cx, &factors, false, &x, &segments)?.then(work(cx, segments.0)?),
            Way::Join => work(cx, segments.0)?.then(contract(cx, &factors, true, &segments, &x)?),
        };
        Ok(routine.then(release(vec![segments.0])))
    }

    /// The T × T filter with its set-up, and the axes along which it varies.
    fn filter(&self, cx: &mut Context) -> Result<(DataHandle, Routine, Vec<Axis>)> {
        let shape = self.shapes.pairs(self.mixed);
        let pairs = complex(cx, &shape)?;
        let multiply = contract(
            cx,
            &self.factors(GIVEN),
            true,
            &self.factors(TAKEN),
            &Seen(pairs, shape.clone()),
        )?;
        let Some(nufft) = &self.nufft else {
            let axes = Vec::from_iter(Axis::SPACE.into_iter().filter(|&axis| shape.size(axis) > 1));
            return Ok((pairs, multiply.into_setup(), axes));
        };
        let (responses, grid) = nufft.responses(cx, pairs)?;
        // Whole grids lie a power of two apart, so that their T² rows would evict each other from a cache.
        let rows = cx.shape(responses)?.squeezed();
        let is_inner =
            |axis: &Axis| [GIVEN, TAKEN].contains(axis) || Some(*axis) == rows.axes().next_back();
        let order = rows
            .axes()
            .filter(|axis| !is_inner(axis))
            .chain(rows.axes().filter(is_inner));
        let mut permute = Step::new(cx, Permute::layout(Vec::from_iter(order)), &[responses])?;
        let filter = permute.output(0);
        let permute = Routine::from_fn(move |cx| permute.launch(cx));
        Ok((
            filter,
            multiply
                .then(grid)
                .then(permute)
                .then(release(vec![pairs, responses]))
                .into_setup(),
            Axis::SPACE.to_vec(),
        ))
    }
}

impl Operator for Terms {
    fn domain(&self) -> Shape {
        self.shapes.image.clone()
    }

    fn range(&self) -> Shape {
        self.shapes.kspace.clone()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        let spectra = complex(cx, &self.shapes.spectra)?;
        let transform =
            self.with_segments(cx, Way::Split, x, |cx, segments| match &self.nufft {
                Some(nufft) => nufft.forward_with(cx, |fft| self.spreading(fft), segments, spectra),
                None => self
                    .spreading(Transform::forward(Axis::SPACE))
                    .bind(cx, segments, spectra),
            })?;
        let terms = Seen(spectra, self.shapes.flat(&self.shapes.spectra, TAKEN));
        let sum = contract(
            cx,
            &self.factors(TAKEN),
            false,
            &terms,
            &Seen(y, self.range()),
        )?;
        Ok(transform.then(sum).then(release(vec![spectra])))
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        let spectra = complex(cx, &self.shapes.spectra)?;
        let terms = Seen(spectra, self.shapes.flat(&self.shapes.spectra, GIVEN));
        let project = contract(
            cx,
            &self.factors(GIVEN),
            true,
            &Seen(y, self.range()),
            &terms,
        )?;
        let transform = self.with_segments(cx, Way::Join, x, |cx, segments| match &self.nufft {
            Some(nufft) => nufft.adjoint_with(cx, |fft| self.combining(fft), spectra, segments),
            None => self
                .combining(Transform::inverse(Axis::SPACE))
                .bind(cx, spectra, segments),
        })?;
        Ok(project.then(transform).then(release(vec![spectra])))
    }

    fn normal(&self, cx: &mut Context, x: DataHandle, out: DataHandle) -> Result<Routine> {
        if !self.shapes.is_filtered() {
            let samples = complex(cx, &self.range())?;
            return Ok(self
                .forward(cx, x, samples)?
                .then(self.adjoint(cx, samples, out)?)
                .then(release(vec![samples])));
        }
        let (filter, setup, axes) = self.filter(cx)?;
        let shape = match &self.shapes.sampling {
            Some(sampling) => sampling.on_doubled_grid(&self.shapes.coil_images),
            None => self.shapes.coil_images.clone(),
        };
        let spectra = complex(cx, &shape)?;
        let forward = self.spreading(Transform::forward(axes.iter().copied()));
        let forward = self.with_segments(cx, Way::Split, x, |cx, segments| {
            forward.bind(cx, segments, spectra)
        })?;
        let terms = Seen(spectra, self.shapes.flat(&shape, TAKEN));
        let mix = mix(cx, &Seen::as_it_is(cx, filter)?, [GIVEN, TAKEN], &terms)?;
        let inverse = self.combining(Transform::inverse(axes));
        let inverse = self.with_segments(cx, Way::Join, out, |cx, segments| {
            inverse.bind(cx, spectra, segments)
        })?;
        Ok(setup
            .then(forward)
            .then(mix)
            .then(inverse)
            .then(release(vec![spectra])))
    }
}
