//! An array as a file holds it, and the step that gives it named axes.

use std::path::Path;

use num_complex::Complex32;

use super::plausible::{contradicts_cartesian, looks_like_kspace};
use super::source::tuple;
use super::{Expect, FourierSign, LoadOptions, evident, limits};
use crate::{Axis, Data, ElementType, Error, Meta, Result, Shape};

/// How the list of sizes that a user sees relates to memory and to custom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Listing {
    /// (..., y, x), with the last axis fastest.
    NumPy,
    /// (..., y, x), with the first axis fastest.
    NumPyFortran,
    /// (x, y, ...), with the first axis fastest.
    Matlab,
}

pub(super) struct BareArray {
    values: Data,
    /// As the format's home tool shows them.
    sizes: Vec<usize>,
    listing: Listing,
    /// One for each size, if the format has names.
    axes: Option<Vec<Axis>>,
}

impl BareArray {
    pub(super) fn new(values: Data, sizes: Vec<usize>, listing: Listing) -> Self {
        Self { values, sizes, listing, axes: None }
    }

    pub(super) fn named(self, axes: Vec<Axis>) -> Self {
        Self { axes: Some(axes), ..self }
    }

    pub(super) fn with_meta(self, meta: Meta) -> Self {
        Self { values: self.values.with_meta(meta), ..self }
    }

    fn evidence<'a>(&'a self, options: &'a LoadOptions) -> evident::Evidence<'a> {
        evident::Evidence {
            sizes: &self.sizes,
            x_is_last: self.listing != Listing::Matlab,
            is_complex: self.values.element().is_complex(),
            own: self.axes.as_deref(),
            given: options.axes.as_deref(),
        }
    }

    /// Axes in the order of the sizes, as a shape of the values.
    fn shape(&self, mut dims: Vec<(Axis, usize)>) -> Result<Shape> {
        if self.listing != Listing::NumPy {
            dims.reverse();
        }
        Shape::new(dims)
    }

    /// Whether both the sizes and the values of an array with no names are those of Cartesian k-space with coils.
    fn is_evidently_kspace(&self, options: &LoadOptions) -> bool {
        let dims = self.evidence(options).read_as(&Expect::KSpace).ok();
        let shape = dims.and_then(|dims| self.shape(dims).ok());
        shape.is_some_and(|shape| shape.size(Axis::Coil) > 1 && looks_like_kspace(&self.values, &shape))
    }

    /// Names the axes by the user's word, the format's or the evidence, in that order.
    pub(super) fn into_data(mut self, path: &Path, options: &LoadOptions) -> Result<Data> {
        let found = format!("{} has shape {}", path.display(), tuple(&self.sizes));
        let is_inferred = options.axes.is_none() && self.axes.is_none();
        let is_open = is_inferred
            && options.detects_kspace
            && options.expect == Expect::Image
            && self.values.element().is_complex();
        let is_detected = is_open && self.is_evidently_kspace(options);
        let dims = match (&options.axes, &self.axes) {
            (Some(given), _) if !options.expect.is_companion() => evident::paired(given, &self.sizes)
                .ok_or_else(|| {
                    Error::shape(format!(
                        "{found}, but --axes {} names {}",
                        evident::list(given),
                        given.len()
                    ))
                })?,
            (_, Some(own)) if !options.expect.is_companion() => {
                own.iter().copied().zip(self.sizes.iter().copied()).collect()
            }
            _ => {
                let expect = if is_detected { &Expect::KSpace } else { &options.expect };
                let dims = self.evidence(options).read_as(expect);
                let dims = dims.map_err(|why| Error::shape(format!("{found} {why}")))?;
                if self.axes.is_none() {
                    let axes = Vec::from_iter(dims.iter().map(|&(axis, _)| axis));
                    let is_doubtful = is_open && !is_detected && axes.len() > 2;
                    let way_out =
                        if is_doubtful { "; if it has coils, name its axes with --axes" } else { "" };
                    log::info!("{found}, read as {}{way_out}", evident::list(&axes));
                }
                dims
            }
        };
        // A geometry holds for the file's first three axes, so it is lost where they get other names.
        let keeps_space = dims.iter().zip([Axis::X, Axis::Y, Axis::Z]).all(|(&(axis, size), usual)| {
            axis == usual || size == 1 || (axis, usual) == (Axis::Slice, Axis::Z)
        });
        if options.axes.is_some() && !keeps_space {
            self.values.meta_mut().geometry = None;
        }
        let shape = self.shape(dims).map_err(|error| error.within(path.display()))?;
        // An image may use CFL's dimension for coils as it likes.
        if options.expect != Expect::Image {
            limits::COILS.check(path, shape.size(Axis::Coil))?;
        }
        let mut data = self.values.reshaped(shape)?.into_standard_layout()?;
        if is_inferred && options.expect == Expect::KSpace && contradicts_cartesian(&data)? {
            return Err(Error::shape(format!(
                "{found}, but its values do not peak at the centre as those of Cartesian k-space do; \
         name its axes with --axes, or pass --traj if it is not Cartesian"
            )));
        }
        match options.expect {
            Expect::Trajectory(_) => {
                data = into_coordinates(data).map_err(|error| error.within(path.display()))?
            }
            Expect::KSpace | Expect::NonCartesianKSpace | Expect::Noise(_)
                if options.fourier_sign == FourierSign::Positive =>
            {
                data = data.converted::<Complex32>()?;
                data.values_mut::<Complex32>()?.iter_mut().for_each(|value| *value = value.conj());
            }
            _ => {}
        }
        Ok(data)
    }
}

/// Real vectors, or kx + i·ky, as `f32` with a `component` axis. A kz that is 0 throughout is dropped.
fn into_coordinates(data: Data) -> Result<Data> {
    let (shape, is_complex) = (data.shape().clone(), data.element().is_complex());
    let data = data.converted::<Complex32>()?;
    let values = data.values::<Complex32>()?;
    let points = shape.size(Axis::Sample) * shape.size(Axis::Shot);
    let given = shape.size(Axis::Component);
    let frames = || values.chunks(points * given);
    let components = match given {
        1 if is_complex => 2,
        1 => return Err(Error::shape("a trajectory needs 2 or 3 coordinates for each sample, or kx + i·ky")),
        _ if values.iter().any(|k| k.im != 0.0) => {
            return Err(Error::data(
                "a trajectory is real vectors or kx + i·ky, but this has complex vectors",
            ));
        }
        3 if frames().all(|frame| frame[2 * points..].iter().all(|k| k.re == 0.0)) => 2,
        _ => given,
    };
    let mut coordinates = Data::zeros(shape.with(Axis::Component, components), ElementType::F32)?;
    for (target, frame) in coordinates.values_mut::<f32>()?.chunks_mut(points * components).zip(frames()) {
        // Vectors fill the target with real parts alone; kx + i·ky goes on into the imaginary ones.
        let parts = frame.iter().map(|k| k.re).chain(frame.iter().map(|k| k.im));
        target.iter_mut().zip(parts).for_each(|(target, part)| *target = part);
    }
    Ok(coordinates)
}
