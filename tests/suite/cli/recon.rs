//! `clarmor recon`, from file to file.

use std::process::Command;

use clarmor::prelude::*;
use clarmor::processes::mri::Phantom;
use clarmor::{Comparison, io};

use crate::support::command::{Ran, Sandbox, project_file};
use crate::support::{random, real_data, shape, skipped, wide};

/// Reconstructs a real scan into `image.nii.gz` and returns the log, after checking the score.
#[track_caller]
fn real_scan(
    sandbox: &Sandbox,
    scan: &str,
    flags: &str,
    reference: &str,
    most: f64,
) -> Option<String> {
    let (scan, reference) = (
        real_data(&format!("kspace/{scan}"))?,
        real_data(&format!("reference/{reference}.npy"))?,
    );
    let ran = Ran::of(
        sandbox
            .command(&format!("recon -o image.nii.gz -o image.png {flags}"))
            .arg(scan),
    )
    .succeeds();
    let score = Comparison::new(&sandbox.load("image.nii.gz"), &io::load(reference).unwrap())
        .unwrap()
        .score;
    assert!(score <= most, "the score is {score:.4}, above {most}");
    Some(ran.stderr)
}

#[test]
fn the_skyra_scan_is_right_and_its_air_bubble_is_anterior() {
    let sandbox = Sandbox::new();
    let Some(log) = real_scan(
        &sandbox,
        "siemens_skyra_R3_14ch.h5",
        "",
        "siemens_skyra",
        0.02,
    ) else {
        return;
    };
    assert!(
        log.contains("auto chose SENSE with l2") && log.contains("l2=") && !log.contains("partial"),
        "{log}"
    );
    let image = sandbox.load("image.nii.gz");
    let geometry = image.meta().geometry.as_ref().unwrap();
    assert!(
        geometry
            .voxel_size()
            .iter()
            .zip([1.458, 1.458, 8.0])
            .all(|(found, mm)| (found - mm).abs() < 1e-3)
    );

    // The bubble is the dark spot with bright liquid close by on its left and on its right.
    let (values, [width, _, _]) = (image.values::<f32>().unwrap(), image.shape().space());
    let peak = values.iter().copied().fold(0.0, f32::max);
    let is_rim = |side: &[f32]| side.iter().any(|&value| value > 0.3 * peak);
    let is_bubble = |&i: &usize| {
        values[i] < 0.1 * peak && is_rim(&values[i - 12..i]) && is_rim(&values[i..i + 12])
    };
    let mean_posterior = |voxels: Vec<usize>| {
        assert!(!voxels.is_empty());
        voxels
            .iter()
            .map(|i| geometry.position([(i % width) as f64, (i / width) as f64, 0.0])[1])
            .sum::<f64>()
            / voxels.len() as f64
    };
    let bubble = mean_posterior((12..values.len() - 12).filter(is_bubble).collect());
    let liquid = mean_posterior(
        (0..values.len())
            .filter(|&i| values[i] > 0.1 * peak)
            .collect(),
    );
    assert!(
        bubble < liquid - 40.0,
        "the bubble is {bubble:.0} mm posterior, the bottles {liquid:.0} mm"
    );
}

#[test]
fn the_brain_scans_reach_their_scores_with_no_flags() {
    let sandbox = Sandbox::new();
    let Some(log) = real_scan(&sandbox, "brain_8ch_und2x2.cfl", "", "brain_8ch", 0.052) else {
        return;
    };
    assert!(!log.contains("two sets"), "{log}");
    let log = real_scan(
        &sandbox,
        "brain_8ch_smallfov.cfl",
        "",
        "brain_8ch_smallfov",
        0.052,
    )
    .unwrap();
    assert!(log.contains("two sets"), "{log}");
    let log = real_scan(&sandbox, "brain_8ch_full.cfl", "", "brain_8ch", 0.01).unwrap();
    assert!(log.contains("auto chose coil combination"), "{log}");
    real_scan(
        &sandbox,
        "brain_8ch_full.cfl",
        "--method rss",
        "brain_8ch",
        1e-5,
    );
}

#[test]
fn the_sample_scan_becomes_the_phantom() {
    let sandbox = Sandbox::new();
    Ran::of(
        sandbox
            .command("recon -o image.nii -o image.png")
            .arg(project_file("data/phantom.h5")),
    )
    .succeeds();
    let truth = Phantom::new([160, 160, 1]).image().unwrap();
    assert!(
        Comparison::new(&sandbox.load("image.nii"), &truth)
            .unwrap()
            .score
            < 0.05
    );
    // Enlarged fourfold, within a margin for the letters.
    assert_eq!(sandbox.load("image.png").shape().space(), [704, 704, 1]);
}

#[test]
fn the_reference_generators_file_reconstructs_with_a_warning_about_orientation() {
    let sandbox = Sandbox::new();
    let mut generator = Command::new("ismrmrd_generate_cartesian_shepp_logan");
    generator
        .args("-m 32 -c 2 -a 2 -w 8 -C -o".split(' '))
        .arg(sandbox.path("scan.h5"));
    if generator.output().is_err() {
        return skipped("ismrmrd-tools is not installed");
    }
    let log = sandbox.run("recon scan.h5 -o image.npy").succeeds().stderr;
    assert!(
        log.lines()
            .any(|line| line.starts_with("warning") && line.contains("orient")),
        "{log}"
    );
    // Each repetition has other lines, so the two agree only if both are unfolded.
    let image = sandbox.load("image.npy");
    assert_eq!(image.shape().sizes(), [2, 32, 32]);
    let frame = |index: usize| {
        Data::from_slice(
            shape([(Axis::Y, 32), (Axis::X, 32)]),
            &wide(&image)[index * 1024..][..1024],
        )
        .unwrap()
    };
    assert!(Comparison::new(&frame(0), &frame(1)).unwrap().score < 0.4);
}

#[test]
fn the_nifti_has_the_affine_of_the_raw_file() {
    let sandbox = Sandbox::new();
    Ran::of(
        sandbox
            .command("recon -o image.nii")
            .arg(crate::io::fixture("axial.h5")),
    )
    .succeeds();
    let rows: Vec<f32> = sandbox.read("image.nii")[280..328]
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| f32::from_le_bytes(bytes))
        .collect();
    assert_eq!(
        rows,
        [
            -2.0, 0.0, 0.0, -6.0, 0.0, -2.0, 0.0, -16.0, 0.0, 0.0, 2.0, 30.0
        ]
    );
}

fn with_scan() -> Sandbox {
    let sandbox = Sandbox::new();
    let phantom =
        "phantom --matrix 40x48 --coils 6 --acceleration 2 --calibration 16 --noise 0.002";
    sandbox
        .run(&format!("{phantom} -o scan.h5 -o scan.cfl -o scan.npy"))
        .succeeds();
    sandbox
}

#[test]
fn every_format_saved_maps_and_the_single_steps_give_one_image() {
    let sandbox = with_scan();
    sandbox
        .run("recon scan.cfl -o first.cfl --save-maps maps.cfl")
        .succeeds();
    for command in [
        "recon scan.npy --axes coil,y,x -o again.cfl",
        "recon scan.cfl --maps maps.cfl -o again.cfl",
        "run scan.cfl -o again.cfl survey prepare espirit sense image-grid",
        "run scan.cfl -o again.cfl recon",
    ] {
        sandbox.run(command).succeeds();
        assert!(
            Comparison::new(&sandbox.load("again.cfl"), &sandbox.load("first.cfl"))
                .unwrap()
                .nrmse
                < 1e-3,
            "{command}"
        );
    }
    sandbox
        .run("recon scan.cfl -o again.nii --save-maps maps.nii --compress 12")
        .succeeds();
    assert!(wide(&sandbox.load("maps.nii")) == wide(&sandbox.load("maps.cfl")));
    sandbox.run("run maps.cfl -o real.npy magnitude").succeeds();
    let log = sandbox
        .run("recon scan.npy --axes coil,y,x --maps real.npy -o again.cfl")
        .succeeds()
        .stderr;
    assert!(
        log.contains("warning: the coil maps in real.npy are real"),
        "{log}"
    );
    sandbox.run("recon scan.h5 -o again.cfl").succeeds();
    assert!(
        Comparison::new(&sandbox.load("again.cfl"), &sandbox.load("first.cfl"))
            .unwrap()
            .score
            < 0.02
    );
}

#[test]
fn auto_couples_only_frames_that_need_it() {
    let sandbox = Sandbox::new();
    let series = |axis, acceleration| {
        let phantom = Phantom::new([40, 48, 1])
            .coils(6)
            .frames(8)
            .acceleration([acceleration, 1])
            .calibration(0)
            .noise(0.002);
        let mut scan = phantom.kspace().unwrap();
        scan.take_part(part::MASK);
        let renamed = scan
            .shape()
            .dims()
            .iter()
            .map(|&(known, size)| (if known == Axis::Time { axis } else { known }, size));
        let renamed = Shape::new(renamed).unwrap();
        let names = Vec::from_iter(renamed.axes().map(|axis| axis.to_string())).join(",");
        sandbox
            .save("scan.npy", &scan.reshaped(renamed).unwrap())
            .save("maps.cfl", &phantom.maps().unwrap());
        sandbox
            .run(&format!(
                "recon scan.npy --axes {names} --maps maps.cfl --iters 1 -o image.npy"
            ))
            .succeeds()
            .stderr
    };
    for (axis, acceleration, chosen) in [
        (Axis::CardiacPhase, 2, "time-tv"),
        (Axis::Time, 2, "l2"),
        (Axis::Time, 8, "time-tv"),
        (Axis::Repetition, 6, "l2"),
        (Axis::Echo, 8, "l2"),
        (Axis::Set, 8, "l2"),
    ] {
        let log = series(axis, acceleration);
        assert!(
            log.contains(&format!("auto chose SENSE with {chosen},")),
            "{axis} at {acceleration}: {log}"
        );
    }
}

#[test]
fn bad_input_gives_one_sentence_and_leaves_no_file() {
    let sandbox = with_scan();
    sandbox
        .write("cut.h5", &sandbox.read("scan.h5")[..20_000])
        .write("text.h5", "no scan");
    sandbox
        .write("cut.cfl", &sandbox.read("scan.cfl")[..999])
        .write("cut.hdr", sandbox.read("scan.hdr"));
    sandbox.save(
        "maps.cfl",
        &random(&shape([(Axis::Coil, 6), (Axis::Y, 40), (Axis::X, 40)]), 0),
    );
    sandbox.save(
        "real.nii",
        &Data::zeros(shape([(Axis::Y, 4), (Axis::X, 4)]), ElementType::F32).unwrap(),
    );
    for (arguments, status, words) in [
        ("none.h5", 1, &["none.h5"][..]),
        ("cut.h5", 1, &["cut.h5", "truncated"]),
        ("cut.cfl", 1, &["cut.cfl", "truncated"]),
        ("text.h5", 1, &["text.h5", "HDF5"]),
        ("real.nii", 1, &["real.nii", "complex"]),
        ("scan.cfl --maps maps.cfl", 1, &["y 40", "y 48"]),
        ("scan.cfl --iters 0", 2, &["iterations"]),
        ("scan.cfl --method rss --reg tv", 2, &["rss", "regulariser"]),
        ("scan.cfl --reg time-tv", 2, &["time-tv"]),
        ("scan.cfl --reg tv --solver cg", 2, &["cg"]),
        ("scan.cfl --matrix 64", 2, &["--traj"]),
    ] {
        sandbox.refuses(
            &format!("recon {arguments} -o image.nii.gz -o image.png"),
            status,
            words,
        );
    }

    let (before, mut command) = (
        sandbox.files(),
        sandbox.command("recon scan.h5 -o image.nii.gz"),
    );
    let no_drivers = tempfile::tempdir().unwrap();
    command
        .env("OCL_ICD_VENDORS", no_drivers.path())
        .env_remove("OCL_ICD_FILENAMES");
    Ran::of(&mut command).fails(1, &["OpenCL"]);
    assert_eq!(sandbox.files(), before);
}

#[test]
fn a_trajectory_whose_format_has_no_unit_needs_the_flag() {
    let sandbox = Sandbox::new();
    sandbox
        .run("phantom --matrix 32 --coils 2 --radial 8 -o scan.cfl --save-traj traj.npy")
        .succeeds();
    sandbox.refuses(
        "recon scan.cfl --traj traj.npy --fov 240 -o image.nii",
        1,
        &["traj.npy", "spans -16", "--traj-unit"],
    );
}

#[test]
fn the_mri_examples_give_the_phantom() {
    let sandbox = Sandbox::new();
    sandbox.run("phantom --matrix 40x48 --coils 6 -o scan.h5 -o scan.cfl --save-maps maps.cfl --save-image truth.cfl").succeeds();
    for (example, inputs) in [
        ("simple_mri_recon", &["scan.cfl", "maps.cfl"][..]),
        ("mri_recon_sos", &["scan.h5"]),
    ] {
        let Some(mut example) = sandbox.example(example) else {
            return;
        };
        Ran::of(example.args(inputs).arg("image.cfl")).succeeds();
        assert!(
            Comparison::new(&sandbox.load("image.cfl"), &sandbox.load("truth.cfl"))
                .unwrap()
                .score
                < 1e-4
        );
    }
}

#[test]
fn grappa_reconstructs_the_skyra_scan() {
    let log = real_scan(
        &Sandbox::new(),
        "siemens_skyra_R3_14ch.h5",
        "--method grappa",
        "siemens_skyra",
        0.025,
    );
    assert!(log.is_none_or(|log| log.contains("GRAPPA fills 3-fold")));
}

#[test]
fn maps_and_coil_images_go_into_mrd_as_images() {
    let sandbox = Sandbox::new();
    sandbox
        .run("phantom --matrix 40x48 --coils 6 -o scan.h5 --save-maps true.h5")
        .succeeds();
    sandbox
        .run("recon scan.h5 -o first.npy --save-maps maps.h5")
        .succeeds();
    sandbox
        .run("recon scan.h5 -o second.npy --maps maps.h5")
        .succeeds();
    crate::support::assert_close(
        &wide(&sandbox.load("second.npy")),
        &wide(&sandbox.load("first.npy")),
        1e-4,
    );
    sandbox.run("convert true.h5 coils.npy").succeeds();
    sandbox
        .run("convert coils.npy coils.h5 --axes coil,y,x --as image")
        .succeeds();
    for images in ["true.h5", "coils.h5"] {
        sandbox.refuses(&format!("recon {images} -o image.npy"), 1, &["MRD images"]);
    }
    assert!(
        !sandbox
            .run("convert coils.npy coils.xyz")
            .stderr
            .contains(".dat")
    );
}
