//! The SENSE solve with its data on the device, as `torch_peer.py` times it: `cargo bench --bench solve -- FOLDER [--profile]`.
//!
//! `workloads.py` writes the folder.

use std::path::PathBuf;
use std::time::Instant;

use clarmor::prelude::*;
use clarmor::processes::mri::{Sense, Survey};

fn main() -> Result<()> {
    let Some(folder) = std::env::args_os().nth(1).filter(|arg| arg != "--bench").map(PathBuf::from) else {
        println!("solve: skipped, as no folder with the sense2d input was given");
        return Ok(());
    };
    let load = |name: &str| clarmor::io::load(folder.join(format!("sense2d_{name}.cfl")));
    let kspace = load("kspace")?;
    let mask = Survey::of(&kspace)?.mask().try_clone()?;

    let mut app = ClApp::builder().build()?;
    let scan = app.add(kspace.with_part(part::MASK, mask).with_part(part::MAPS, load("maps")?));
    app.upload(scan)?;
    // A bare process, so that each timed run includes `init`; only programs and pools are warm.
    let mut sense = Sense::default().l2(0.001).iterations(30);
    let mut times = Vec::new();
    let image = loop {
        app.finish()?;
        let start = Instant::now();
        let image = app.run(&mut sense, scan)?;
        app.finish()?;
        times.push(start.elapsed().as_secs_f64());
        if times.len() == 6 {
            break app.take(image)?;
        }
        app.delete(image)?;
    };
    times[1..].sort_by(f64::total_cmp);
    if std::env::args().any(|arg| arg == "--profile") {
        app.start_profile()?;
        app.run(&mut sense, scan)?;
        println!("{}", app.finish_profile()?);
    }

    let truth = load("truth")?;
    let pairs = image.values::<Complex32>()?.iter().zip(truth.values::<Complex32>()?);
    let (error, norm) = pairs.fold((0.0, 0.0), |(error, norm), (ours, truth)| {
        (error + f64::from((ours - truth).norm_sqr()), norm + f64::from(truth.norm_sqr()))
    });
    println!(
        "clarmor sense2d on {}: {:.4} s on the device, NRMSE {:.4}",
        app.device(),
        times[3],
        (error / norm).sqrt()
    );
    Ok(())
}
