//! The plugin's own command, run as a user would.

use std::process::Command;

use clarmor::io;
use clarmor::prelude::*;

fn command(words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clarmor-example-plugin"));
    command.args(words.split(' '));
    command
}

#[test]
fn its_process_is_listed_with_the_built_in_ones() {
    let listing = String::from_utf8(command("processes").output().unwrap().stdout).unwrap();
    assert!(listing.contains("shrink:by=1\n"), "{listing}");
    assert!(
        clarmor::processes::registry()
            .entries()
            .all(|entry| listing.contains(entry.signature().summary()))
    );
}

#[test]
fn its_process_is_a_step() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let values = [Complex32::new(6.0, -8.0), Complex32::new(0.0, 2.0)];
    io::save(
        &Data::from_array([Axis::X], &values)?,
        folder.path().join("in.npy"),
    )?;
    let status = command("run in.npy -o out.npy shrink:by=4 shrink")
        .current_dir(&folder)
        .status()
        .unwrap();
    assert!(status.success());
    let result = io::load(folder.path().join("out.npy"))?;
    let [large, small] = result.values::<Complex32>()? else {
        panic!("the shape is {}", result.shape())
    };
    assert!(
        (large - Complex32::new(3.0, -4.0)).norm() < 1e-5 && small.norm() == 0.0,
        "{large}, {small}"
    );
    Ok(())
}

/// A point of this amplitude, 3 voxels right of the centre and 2 below it, with its lines measured in a shuffled order.
fn write_point(folder: &std::path::Path, amplitude: f32) {
    let line = |row: i32| {
        let phase =
            |column: i32| -std::f32::consts::TAU * (3 * (column - 8) + 2 * (row - 8)) as f32 / 16.0;
        let samples = (0..16).map(|column| Complex32::from_polar(amplitude / 16.0, phase(column)));
        format!(
            "{row} {}\n",
            Vec::from_iter(samples.map(|sample| format!("{} {}", sample.re, sample.im))).join(" ")
        )
    };
    std::fs::create_dir(folder.join("scans")).unwrap();
    std::fs::write(
        folder.join("scans/point.lines"),
        String::from_iter((0..16).map(|index| line(index * 7 % 16))),
    )
    .unwrap();
}

fn succeeds(folder: &std::path::Path, words: &str) -> String {
    let output = command(words).current_dir(folder).output().unwrap();
    assert!(
        output.status.success(),
        "{words}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn point_in(path: std::path::PathBuf) -> f32 {
    let image = io::load(path).unwrap().converted::<Complex32>().unwrap();
    let values = image.values::<Complex32>().unwrap();
    let point = values[10 * 16 + 11].norm();
    assert!(values.iter().map(|value| value.norm()).sum::<f32>() < 1.001 * point);
    point
}

#[test]
fn its_raw_format_works_in_every_command() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write_point(folder, 5.0);
    assert!(succeeds(folder, "info scans/point.lines").contains("bench-top lines"));
    for words in [
        "recon scans/point.lines -o direct.nii",
        "convert scans/point.lines point.h5",
        "recon point.h5 -o converted.nii",
        "batch scans -o out --format nii",
    ] {
        succeeds(folder, words);
    }
    for image in ["direct.nii", "converted.nii", "out/point.nii"] {
        assert!((point_in(folder.join(image)) - 5.0).abs() < 1e-3, "{image}");
        assert_eq!(
            io::load(folder.join(image))
                .unwrap()
                .meta()
                .geometry
                .as_ref()
                .unwrap()
                .voxel_size(),
            [2.0; 3]
        );
    }
    let refused = command("convert point.h5 scans/point.lines")
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("only reads"));
}

#[test]
fn its_prior_has_a_name_in_flags_and_steps() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write_point(folder, 16.0);
    succeeds(folder, "recon scans/point.lines -o flag.npy --reg sparse=2");
    succeeds(
        folder,
        "run scans/point.lines -o step.npy recon:reg=sparse=2",
    );
    // The signal level is 1 and the operator is unitary, so the solution is the point less the weight.
    for image in ["flag.npy", "step.npy"] {
        assert!(
            (point_in(folder.join(image)) - 14.0).abs() < 0.02,
            "{image}"
        );
    }
}

#[test]
fn a_batch_notices_that_the_program_has_changed() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write_point(folder, 16.0);
    // Bytes after its end change a program's file, and not what it does.
    let (built, changed) = (
        env!("CARGO_BIN_EXE_clarmor-example-plugin"),
        folder.join("changed"),
    );
    let script = ["-c", r#"cp "$0" changed && echo >> changed"#, built];
    assert!(
        Command::new("sh")
            .args(script)
            .current_dir(folder)
            .status()
            .unwrap()
            .success()
    );
    let is_redone = |program: &std::path::Path, flags: &str| {
        let output = Command::new(program)
            .args(format!("batch scans -o out {flags}").split(' '))
            .current_dir(folder)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stderr).contains("1 of 1 scans are to do")
    };
    for (flags, is_own) in [
        ("--step recon --step shrink", true),
        ("--reg sparse=2", true),
        ("--reg l2=0.1", false),
    ] {
        assert!(
            is_redone(built.as_ref(), flags) && !is_redone(built.as_ref(), flags),
            "{flags}"
        );
        assert_eq!(is_redone(&changed, flags), is_own, "{flags}");
    }
}
