//! Where the time of a reconstruction went.

use std::time::{Duration, Instant};

use serde::Serialize;

use crate::Profile;

#[derive(Serialize)]
struct Stage {
    name: String,
    /// On the host's clock, so those of all stages add up.
    seconds: f64,
    /// What its kernels and transfers took. The host may have waited for them in a later stage.
    device_seconds: f64,
}

#[derive(Default, Serialize)]
#[serde(transparent)]
pub(super) struct Stages(Vec<Stage>);

impl Stages {
    pub(super) fn time<T>(&mut self, name: &str, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        self.add(name, start.elapsed(), Duration::ZERO);
        result
    }

    /// Adds the steps of the profile's outermost process, and what it did between them.
    pub(super) fn add_profile(&mut self, profile: &Profile) {
        let (mut host, mut device) = (profile.elapsed(), Duration::ZERO);
        for process in profile.processes() {
            match process.depth {
                0 => device += process.device,
                1 => {
                    self.add(&process.name, process.init + process.host, process.device);
                    host = host.saturating_sub(process.init + process.host);
                    device = device.saturating_sub(process.device);
                }
                _ => {}
            }
        }
        self.add("Between the steps", host, device);
    }

    pub(super) fn seconds(&self) -> f64 {
        self.0.iter().map(|stage| stage.seconds).sum()
    }

    fn add(&mut self, name: &str, host: Duration, device: Duration) {
        let (seconds, device_seconds) = (host.as_secs_f64(), device.as_secs_f64());
        self.0.push(Stage { name: name.to_owned(), seconds, device_seconds });
    }
}
