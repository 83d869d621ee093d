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
        clarmor::processes::registry().entries().all(|entry| listing.contains(entry.signature().summary()))
    );
}

#[test]
fn its_process_is_a_step() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let values = [Complex32::new(6.0, -8.0), Complex32::new(0.0, 2.0)];
    io::save(&Data::from_array([Axis::X], &values)?, folder.path().join("in.npy"))?;
    let status = command("run in.npy -o out.npy shrink:by=4 shrink").current_dir(&folder).status().unwrap();
    assert!(status.success());
    let result = io::load(folder.path().join("out.npy"))?;
    let [large, small] = result.values::<Complex32>()? else { panic!("the shape is {}", result.shape()) };
    assert!((large - Complex32::new(3.0, -4.0)).norm() < 1e-5 && small.norm() == 0.0, "{large}, {small}");
    Ok(())
}
