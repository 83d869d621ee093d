//! Non-Cartesian scans.

use super::*;

/// Shots of three samples, of which the first is discarded. Sample s of shot n lies at (n, s), with a weight of 9.
fn shots(count: u16, repetition: u16) -> Vec<Line> {
    let mut shots = with(lines(count, 3), |head| {
        (head.trajectory_dimensions, head.discard, head.counters.frame[1]) = (3, [1, 0], repetition);
    });
    for (shot, number) in shots.iter_mut().zip(0u8..) {
        shot.payload.trajectory = (0..3u8).flat_map(|sample| [number, sample, 9].map(f32::from)).collect();
    }
    shots
}

fn spiral(readouts: [Vec<Line>; 2]) -> Data {
    let encoding = Encoding { trajectory: Trajectory::Other("spiral".into()), ..encoding([6, 8, 1]) };
    assemble(encoding, readouts.into_iter().flatten()).unwrap()
}

#[test]
fn a_trajectory_that_all_frames_share_is_kept_once() {
    let data = spiral([shots(2, 0), shots(2, 1)]);
    assert_eq!(data.shape().to_string(), "(repetition 2, coil 1, shot 2, sample 2)");
    assert_eq!(values(&data)[2..4], [Complex32::new(2.0, 1.0), Complex32::new(2.0, 2.0)]);
    assert_eq!(data.meta().acquisition.as_ref().unwrap().image_size, Some([6, 8, 1]));
    let trajectory = data.part(part::TRAJECTORY).unwrap();
    assert_eq!(trajectory.shape().to_string(), "(component 2, shot 2, sample 2)");
    assert_eq!(trajectory.values::<f32>().unwrap(), [0.0, 0.0, 1.0, 1.0, 1.0, 2.0, 1.0, 2.0]);
}

#[test]
fn a_short_frame_repeats_its_shots_with_their_trajectory() {
    let data = spiral([shots(2, 0), shots(1, 1)]);
    assert_eq!(
        Vec::from_iter(values(&data).iter().map(|value| value.re)),
        [1.0, 1.0, 2.0, 2.0, 1.0, 1.0, 1.0, 1.0]
    );
    let trajectory = data.part(part::TRAJECTORY).unwrap();
    assert_eq!(trajectory.shape().to_string(), "(repetition 2, component 2, shot 2, sample 2)");
    assert_eq!(trajectory.values::<f32>().unwrap()[8..], [0.0, 0.0, 0.0, 0.0, 1.0, 2.0, 1.0, 2.0]);
}
