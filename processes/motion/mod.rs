//! Registration and warps. Nothing here knows of MRI.
//!
//! [`Groupwise`] finds the motion in a series and [`Pairwise`] that between two volumes. [`Deform`] applies it to
//! data, and [`Warp`] and [`MotionDifference`] put it into an [inverse problem](super::solve).
//!
//! Motion is given as *displacement fields* u: `f32`, in voxels, with one `component` for each spatial axis that is
//! longer than one, from x on. A warped image is y(p) = x(p + u(p)).
//!
//! ```
//! use clarmor::ndarray::Array3;
//! use clarmor::prelude::*;
//! use clarmor::processes::motion::Groupwise;
//!
//! // A blob that moves two pixels to the right.
//! let blob = |(t, y, x): (usize, usize, usize)| {
//!     (-(x as f32 - 15.0 - 2.0 * t as f32).hypot(y as f32 - 16.0).powi(2) / 50.0).exp()
//! };
//! let mut app = ClApp::builder().build()?;
//! let series = app.add(Data::from_array([Axis::Time, Axis::Y, Axis::X], &Array3::from_shape_fn((2, 32, 32), blob))?);
//! let fields = app.run_many(&mut Groupwise::default(), &[series])?[1];
//! assert!((app.read::<f32>(fields)?[[1, 0, 16, 16]] - 1.0).abs() < 0.3);
//! # Ok::<(), Error>(())
//! ```

mod affine;
mod band;
mod carrier;
mod deform;
mod descent;
mod difference;
mod frames;
mod free_form;
mod grid;
mod groupwise;
mod kinds;
mod metric;
mod pairwise;
mod placed;
mod variance;
mod warp;

use clarmor::Program;
use clarmor::prelude::*;

pub use deform::Deform;
pub use difference::MotionDifference;
pub use free_form::FreeForm;
pub use groupwise::Groupwise;
pub(super) use kinds::register;
pub use pairwise::Pairwise;
pub use variance::Variance;
pub use warp::Warp;

use super::array::kernels::quiet;

/// Builds kernels that include `cubic.h`, for motion along `dims` axes.
fn build(cx: &mut Context, source: Source, dims: usize) -> Result<Program> {
    let source = quiet(source).header("cubic.h", include_str!("../../kernels/motion/cubic.h"));
    super::solve::build(cx, source.define("DIMS", dims))
}

/// Room for `count` volumes of `size`.
fn volumes(
    cx: &mut Context,
    [x, y, z]: [usize; 3],
    count: usize,
    element: ElementType,
) -> Result<DataHandle> {
    let shape = Shape::new([
        (Axis::Other(0), count),
        (Axis::Z, z),
        (Axis::Y, y),
        (Axis::X, x),
    ])?;
    cx.alloc(&Desc::new(shape, element))
}

/// A kernel that can do without some `f32` data still needs an array in its place.
fn or_stand_in(cx: &mut Context, data: Option<DataHandle>) -> Result<DataHandle> {
    match data {
        Some(data) => Ok(data),
        None => Ok(cx.add(Data::zeros(Shape::default(), ElementType::F32)?)),
    }
}
