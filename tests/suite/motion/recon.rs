//! `recon --motion`: what it gains, and what it works with.

use clarmor::Axis::{Slice, Time, X, Y};
use clarmor::num_complex::Complex64;
use clarmor::prelude::*;
use clarmor::processes::mri::{Phantom, Recon, Regulariser, Sense, Surveyed};
use clarmor::processes::solve::Solver;
use clarmor::{Chunked, Recipe, Schedule};

use super::outputs;
use crate::mri::sparse_scores::{acquire, random_lines, score};
use crate::support::command::{Ran, Sandbox};
use crate::support::dense::Dense;
use crate::support::*;

fn heart() -> Phantom {
    Phantom::new([48, 48, 1]).frames(12)
}

/// A texture that turns to and fro by `angle` about its middle, with the phase ramp of an echo `off` the centre.
fn turning(angle: f64, off: f64) -> Data {
    let texture = super::oracle::texture(1);
    let value = |frame: usize, x: f64, y: f64| {
        let place = Complex64::new(x - 24.0, y - 24.0);
        let swing = angle
            * (frame as f64 / 12.0 * std::f64::consts::TAU).sin()
            * (-place.norm_sqr() / 300.0).exp();
        let turned = 2.0 * place * Complex64::cis(swing);
        texture([turned.re, turned.im, 0.0]) / (1.0 + (place.norm() / 20.0).powi(20))
            * Complex64::cis(off * x)
    };
    Dense::from_fn(&shape([(Time, 12), (Y, 48), (X, 48)]), |at| {
        value(at.along(Time), at.along(X) as f64, at.along(Y) as f64)
    })
    .data()
}

fn image(app: &mut ClApp, process: impl Process, scan: &Data) -> Vec<Complex64> {
    wide(&outputs(app, process, &[scan]).unwrap()[0])
}

fn temporal() -> Recon {
    Recon::default().regularise(Regulariser::time_tv())
}

#[test]
fn every_solver_that_fits_gains_on_temporal_tv_under_any_ramp() {
    let mut app = app();
    for (off, solvers) in [
        (0.0, &[Solver::Auto, Solver::Admm, Solver::Pdhg][..]),
        (3.0, &[Solver::Nesta]),
    ] {
        let truth = turning(0.4, off);
        let scan = acquire(&mut app, &truth, &random_lines(12, 48, 6), 0.01);
        let plain = score(&image(&mut app, temporal(), &scan), &wide(&truth));
        for &solver in solvers {
            let found = score(
                &image(&mut app, Recon::default().motion().solver(solver), &scan),
                &wide(&truth),
            );
            println!("{solver}: {found:.4}, from {plain:.4}");
            assert!(
                found < 0.8 * plain,
                "{solver} scores {found:.4}, and time-tv {plain:.4}"
            );
        }
    }
}

#[test]
fn a_still_series_comes_to_no_harm() {
    let (mut app, truth) = (app(), turning(0.0, 0.0));
    // Where noise is all the error, both average the same samples and only differ in how far they have converged.
    for (noise, most) in [(0.001, 1.0), (0.03, 1.04)] {
        let scan = acquire(&mut app, &truth, &random_lines(12, 48, 6), noise);
        let [plain, found] = [temporal(), temporal().motion()]
            .map(|recon| score(&image(&mut app, recon, &scan), &wide(&truth)));
        println!("noise {noise}: {found:.4}, from {plain:.4}");
        assert!(
            found <= most * plain,
            "at noise {noise} it scores {found:.4}, and time-tv {plain:.4}"
        );
    }
}

#[test]
fn spokes_and_estimated_maps_gain_too() {
    let (mut app, phantom, texture) = (app(), heart().noise(0.002), turning(0.4, 0.0));
    let spokes = phantom
        .radial(7)
        .unwrap()
        .with_part(part::MAPS, phantom.maps().unwrap());
    let mut lines = acquire(&mut app, &texture, &random_lines(12, 48, 4), 0.01);
    lines.take_part(part::MAPS);
    for (scan, truth, recon) in [
        (
            spokes,
            wide(&phantom.image().unwrap()),
            temporal().trajectory_unit("fov".parse().unwrap()),
        ),
        (lines, wide(&texture), temporal()),
    ] {
        let [plain, found] = [recon.clone(), recon.motion()]
            .map(|recon| score(&image(&mut app, recon, &scan), &truth));
        println!("{}: {found:.4}, from {plain:.4}", scan.shape());
        assert!(
            found < plain,
            "{} scores {found:.4}, and time-tv {plain:.4}",
            scan.shape()
        );
    }
}

#[test]
fn slices_give_the_same_image_in_any_chunks_and_at_any_scale_with_nothing_read_back_in_a_round() {
    let phantom = heart()
        .slices(3)
        .noise(0.002)
        .acceleration([6, 1])
        .calibration(4);
    let scan = |factor: f32| {
        let mut scan = phantom
            .kspace()
            .unwrap()
            .with_part(part::MAPS, phantom.maps().unwrap());
        scan.values_mut::<Complex32>()
            .unwrap()
            .iter_mut()
            .for_each(|value| *value *= factor);
        outputs(&mut app(), Surveyed::default(), &[&scan])
            .unwrap()
            .remove(0)
    };
    let (sense, usual, mut roomy) = (Sense::default().motion(2).iterations(8), scan(1.0), app());
    let whole = image(&mut roomy, sense.clone(), &usual);
    let peak = sense.peak_bytes(&[usual.desc().clone()]);
    assert!(
        (peak / 2..=peak).contains(&roomy.memory_use().peak),
        "{:?} for {peak}",
        roomy.memory_use()
    );
    assert_eq!(sense.independent_axes(&[usual.desc().clone()]), [Slice]);
    let mut tight = ClApp::builder().memory(peak / 2).build().unwrap();
    assert!(image(&mut tight, Chunked::new(sense.clone()), &usual) == whole);
    for factor in [1e-9, 1e9] {
        let scaled = Vec::from_iter(whole.iter().map(|value| value * f64::from(factor)));
        assert_close(
            &image(&mut roomy, sense.clone(), &scan(factor)),
            &scaled,
            1e-3,
        );
    }

    let counts = |rounds| {
        let mut app = app_with(Schedule::Gpu);
        let found = image(&mut app, sense.clone().motion(rounds), &usual);
        let mut counts = app.counts();
        (counts.launches, counts.builds) = (0, 0);
        (counts, found)
    };
    let ((one, _), (two, found)) = (counts(1), counts(2));
    assert_eq!(one, two);
    assert_close(&found, &whole, 1e-3);
}

#[test]
fn the_command_and_the_example_make_the_same_film() {
    let sandbox = Sandbox::new();
    let phantom = "phantom --matrix 48 --acceleration 6 --calibration 4 --noise 0.002";
    sandbox
        .run(&format!(
            "{phantom} --frames 12 -o scan.cfl --save-maps maps.cfl"
        ))
        .succeeds();
    let recon = "recon scan.cfl --maps maps.cfl";
    let log = sandbox
        .run(&format!(
            "{recon} --motion -v -o cine.cfl -o cine.gif --plain-picture"
        ))
        .succeeds()
        .stderr;
    assert_eq!(
        (
            log.matches("fista stopped").count(),
            log.matches("nesta stopped").count()
        ),
        (1, 3),
        "{log}"
    );
    assert_eq!(
        sandbox.load("cine.gif").desc().to_string(),
        "uint8 (time 12, y 48, x 48)"
    );
    let log = sandbox
        .run(&format!(
            "{recon} --motion-rounds 1 --reg wavelet -v -o once.cfl"
        ))
        .succeeds()
        .stderr;
    assert!(
        log.matches("nesta stopped").count() == 1
            && log.contains("wavelet=")
            && log.contains("time-tv="),
        "{log}"
    );
    if let Some(mut example) = sandbox.example("cine_motion") {
        Ran::of(example.args(["scan.cfl", "maps.cfl", "example.cfl"])).succeeds();
        assert_close(
            &wide(&sandbox.load("example.cfl")),
            &wide(&sandbox.load("cine.cfl")),
            5e-3,
        );
    }

    sandbox.run(&format!("{phantom} -o one.cfl")).succeeds();
    sandbox.refuses(
        "recon one.cfl --maps maps.cfl --motion -o out.cfl",
        2,
        &["motion", "more than one frame"],
    );
    for (flags, cause) in [
        ("--solver fista", "nesta, admm or pdhg"),
        ("--method rss", "motion"),
        ("--motion-rounds 0", "at least 1"),
    ] {
        sandbox.refuses(&format!("{recon} --motion {flags} -o out.cfl"), 2, &[cause]);
    }
}

#[test]
#[ignore = "takes a minute"]
fn a_real_heart_scores_well_below_temporal_tv_at_its_best_weight() {
    let Some(path) = real_data("cine/cine_opencliper.mat") else {
        return;
    };
    let truth = Dense {
        shape: shape([(Time, 30), (Y, 160), (X, 160)]),
        values: wide(&clarmor::io::load(path).unwrap()),
    };
    let mut sorted = Vec::from_iter(truth.values.iter().map(|value| value.norm()));
    sorted.sort_by(f64::total_cmp);
    let (mut app, noise) = (app(), 0.0057 * sorted[sorted.len() * 99 / 100]);
    let in_heart = |values: &[Complex64]| {
        let is_inside = |&(at, _): &(usize, _)| {
            (54..110).contains(&(at % 160)) && (56..114).contains(&(at / 160 % 160))
        };
        Vec::from_iter(
            values
                .iter()
                .copied()
                .enumerate()
                .filter(is_inside)
                .map(|(_, value)| value),
        )
    };
    for acceleration in [8, 12] {
        let scan = acquire(
            &mut app,
            &truth.data(),
            &random_lines(30, 160, acceleration),
            noise,
        );
        let mut scores = |recon: Recon| {
            let found = image(&mut app, recon, &scan);
            [
                score(&in_heart(&found), &in_heart(&truth.values)),
                score(&found, &truth.values),
            ]
        };
        let plain = [0.05, 0.1, 0.2, 0.4].map(|weight| {
            scores(Recon::default().regularise(Regulariser::time_tv().with_weight(weight)))
        });
        let [heart, all] = scores(Recon::default().motion());
        println!(
            "{acceleration}-fold: {heart:.4} in the heart and {all:.4} in all, from {plain:.4?}"
        );
        // The gain is about a tenth, and moves by a point or two with the lines that are drawn.
        assert!(
            plain
                .iter()
                .all(|&[in_heart, in_all]| heart < 0.92 * in_heart && all < in_all)
        );
    }
}
