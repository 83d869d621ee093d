//! Where the time went: recorded as spans, then summed into a report or written as a trace.

mod record;
mod report;
mod trace;

use std::time::Duration;

pub(crate) use record::Recorder;
pub use report::{ProcessTime, Total};

/// What an app did between [`start_profile`](crate::Context::start_profile) and
/// [`finish_profile`](crate::Context::finish_profile). It prints as a report.
///
/// ```
/// use clarmor::prelude::*;
///
/// let mut app = ClApp::builder().build()?;
/// app.start_profile()?;
/// let program = app.build(&Source::new("one.cl", "kernel void one(global int* out) { *out = 1; }"))?;
/// let out = app.alloc(&Desc::new(Shape::line(Axis::X, 1), ElementType::I32))?;
/// let mut kernel = app.bind(&program, "one", Range::task(), [Arg::write(out)])?;
/// app.section("twice", |cx| (0..2).try_for_each(|_| cx.launch(&mut kernel).map(drop)))?;
///
/// let profile = app.finish_profile()?;
/// println!("{profile}");
/// assert_eq!((profile.kernels()[0].name.as_str(), profile.kernels()[0].calls), ("one", 2));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Profile {
    /// Parents come before their children.
    spans: Vec<Span>,
    /// The name and the peak bytes of each device.
    devices: Vec<(String, u64)>,
    elapsed: Duration,
}

/// One stretch of work, on the host or on a device.
#[derive(Clone, Debug)]
struct Span {
    name: String,
    activity: Activity,
    /// The host's span in which it began or was enqueued.
    parent: Option<usize>,
    /// The device and queue that it ran on, unless the host did it.
    queue: Option<(usize, usize)>,
    /// From the start of the profile.
    start: Duration,
    duration: Duration,
    bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Init,
    Launch,
    Build,
    Kernel,
    Task,
    Transfer,
}
