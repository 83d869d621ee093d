//! Where the time of a reconstruction went.

use std::time::{Duration, Instant};

use serde::Serialize;

use crate::Profile;

/// The label of a stage is that of the first entry with a word that its name contains.
const LABELS: [(&str, &[&str]); 19] = [
    ("Noise maps and residual", &["NoiseMaps", "Residual"]),
    (
        "Shading, ringing and windows",
        &["Shading", "Ringing", "Window"],
    ),
    ("Read the scan", &["Read"]),
    ("Open the device", &["Open"]),
    ("Survey the scan, and other work on the host", &["Between"]),
    ("Whiten, and remove oversampling", &["Prepare"]),
    ("Compress the coils", &["Compress"]),
    ("Weigh the samples", &["Density", "Weigh"]),
    ("Estimate the coil maps", &["Espirit", "Fit", "Maps"]),
    (
        "Check the maps against the data",
        &["Details", "Demodulated"],
    ),
    ("Solve", &["Sense"]),
    ("GRAPPA", &["Grappa"]),
    ("Complete partial Fourier", &["PartialFourier"]),
    ("Grid the samples", &["Gridding"]),
    ("Combine the coils", &["Combine", "RootSumOfSquares"]),
    ("Merge averages and map sets", &["Merge", "Join"]),
    ("Zero-fill and crop", &["ImageGrid"]),
    ("Fourier transforms", &["Fft"]),
    ("Write the outputs", &["Write"]),
];

fn label(name: &str) -> &'static str {
    let known = LABELS
        .into_iter()
        .find(|(_, words)| words.iter().any(|word| name.contains(word)));
    known.map_or("Other work", |(label, _)| label)
}

#[derive(Serialize)]
struct Stage {
    name: String,
    /// What it does, in a user's words.
    label: String,
    /// On the host's clock, so those of all stages add up.
    seconds: f64,
    /// What its kernels and transfers took. The host may have waited for them in a later stage.
    device_seconds: f64,
}

#[derive(Default, Serialize)]
#[serde(transparent)]
pub(super) struct Stages(Vec<Stage>);

impl Stages {
    /// The steps of the one pipeline in the profile, each under its own name.
    pub(super) fn of_steps(profile: &Profile) -> Self {
        let processes = profile.processes();
        let steps = processes.iter().filter(|process| process.depth == 1);
        Self(Vec::from_iter(steps.map(|step| Stage {
            name: step.name.clone(),
            label: step.name.clone(),
            seconds: (step.init + step.host).as_secs_f64(),
            device_seconds: step.device.as_secs_f64(),
        })))
    }

    pub(super) fn time<T>(&mut self, name: &str, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        self.add(name, start.elapsed(), Duration::ZERO);
        result
    }

    /// Adds the profile's outermost processes, and what the host did between them.
    pub(super) fn add_profile(&mut self, profile: &Profile) {
        let mut between = profile.elapsed();
        for process in profile
            .processes()
            .iter()
            .filter(|process| process.depth == 0)
        {
            self.add(&process.name, process.init + process.host, process.device);
            between = between.saturating_sub(process.init + process.host);
        }
        self.add("Between the steps", between, Duration::ZERO);
    }

    pub(super) fn seconds(&self) -> f64 {
        self.0.iter().map(|stage| stage.seconds).sum()
    }

    fn add(&mut self, name: &str, host: Duration, device: Duration) {
        let (seconds, device_seconds) = (host.as_secs_f64(), device.as_secs_f64());
        self.0.push(Stage {
            name: name.to_owned(),
            label: label(name).to_owned(),
            seconds,
            device_seconds,
        });
    }
}
