//! Linear maps between complex arrays.

use clarmor::prelude::*;

use crate::processes::Routine;

/// A linear map A from complex arrays of one shape to those of another.
///
/// Each method binds the work to two distinct arrays and returns it, to be launched any number of times.
/// The work overwrites its output and leaves its input as it is.
pub trait Operator: Send + Sync {
    /// The shape of x.
    fn domain(&self) -> Shape;

    /// The shape of A·x.
    fn range(&self) -> Shape;

    /// y = A·x
    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine>;

    /// x = Aᴴ·y
    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine>;

    /// out = AᴴA·x. Solvers spend their time here, so override it where there is a shorter way.
    fn normal(&self, cx: &mut Context, x: DataHandle, out: DataHandle) -> Result<Routine> {
        let between = cx.alloc(&Desc::new(self.range(), ElementType::Complex64))?;
        Ok(self.forward(cx, x, between)?.then(self.adjoint(cx, between, out)?))
    }
}
