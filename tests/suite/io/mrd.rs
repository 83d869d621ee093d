//! MRD files of several writers, and our own.

use std::process::Command;

use clarmor::Acquisition;
use clarmor::io::FourierSign;

use super::*;
use crate::support::{assert_close, skipped};

/// The centre of each frame's k-space, which is the sum of its image over the square root of its size.
fn centres(data: &Data) -> Vec<Complex64> {
    let [nx, ny, _] = data.shape().space();
    wide(data)
        .chunks(nx * ny)
        .map(|plane| plane[ny / 2 * nx + nx / 2])
        .collect()
}

fn geometry(data: &Data) -> &Geometry {
    data.meta().geometry.as_ref().unwrap()
}

fn mask(data: &Data) -> &[f32] {
    data.part(part::MASK).unwrap().values().unwrap()
}

#[test]
fn shuffled_averaged_echoes_come_out_apart_with_their_phase() {
    let data = io::load(fixture("echoes.h5")).unwrap();
    assert_eq!(data.shape(), &shape([(Echo, 2), (Coil, 1), (Y, 8), (X, 8)]));
    assert_close(
        &centres(&data),
        &[0.0, 0.5].map(|angle| Complex64::from_polar(260.0, angle)),
        1e-6,
    );
}

#[test]
fn interleaved_slices_are_sorted_and_spaced_by_position() {
    let data = io::load(fixture("sagittal.h5")).unwrap();
    assert_close(
        &centres(&data),
        &[4.0, 12.0, 8.0, 16.0].map(Complex64::from),
        1e-6,
    );
    assert_eq!(
        geometry(&data).steps(),
        [[0.0, 2.0, 0.0], [0.0, 0.0, 2.0], [5.0, 0.0, 0.0]]
    );
}

#[test]
fn the_position_is_that_of_the_central_voxel() {
    let affine = geometry(&io::load(fixture("axial.h5:dataset")).unwrap()).ras_affine();
    assert_eq!(
        affine,
        [
            [-2.0, 0.0, 0.0, -6.0],
            [0.0, -2.0, 0.0, -16.0],
            [0.0, 0.0, 2.0, 30.0]
        ]
    );
    assert_refused(
        io::load(fixture("axial.h5:other")),
        &["holds the scans dataset"],
    );
}

#[test]
fn the_reference_generators_file_is_read() {
    let folder = tempdir().unwrap();
    let mut generator = Command::new("ismrmrd_generate_cartesian_shepp_logan");
    if generator
        .args("-m 32 -c 2 -a 2 -w 8 -C -o scan.h5".split(' '))
        .current_dir(&folder)
        .output()
        .is_err()
    {
        return skipped("ismrmrd-tools is not installed");
    }
    let data = io::load(folder.path().join("scan.h5")).unwrap();
    assert_eq!(
        data.shape(),
        &shape([(Repetition, 2), (Coil, 2), (Y, 32), (X, 64)])
    );
    let is_measured = |row: usize| row % 2 == row / 32 || (12..20).contains(&(row % 32));
    assert_eq!(
        mask(&data),
        Vec::from_iter((0..64).map(|row| f32::from(is_measured(row))))
    );
    assert_eq!(
        data.part(part::NOISE).unwrap().shape(),
        &shape([(Coil, 2), (Sample, 64)])
    );
    assert_eq!(geometry(&data), &Geometry::unoriented([9.375, 9.375, 6.0]));
}

#[test]
fn the_skyra_scan_is_read_as_ismrmrd_reads_it_and_conjugated() {
    let Some(path) = real_data("kspace/siemens_skyra_R3_14ch.h5") else {
        return;
    };
    for (sign, factor) in [(FourierSign::Auto, -1.0), (FourierSign::Negative, 1.0)] {
        let data = LoadOptions::new().fourier_sign(sign).load(&path).unwrap();
        assert_eq!(data.shape(), &shape([(Coil, 14), (Y, 144), (X, 384)]));
        let noise = data.part(part::NOISE).unwrap().view::<Complex32>().unwrap()[[2, 5]];
        assert_eq!(
            data.view::<Complex32>().unwrap()[[3, 71, 190]],
            Complex32::new(-0.0014098946, factor * -0.0011259206)
        );
        assert_eq!(noise, Complex32::new(-1.156237e-6, factor * 4.6310015e-7));
        let measured = Vec::from_iter((0..144).filter(|&row| mask(&data)[row] == 1.0));
        assert_eq!((measured.len(), measured[0], measured[67]), (68, 18, 123));
        assert_eq!(
            data.meta().acquisition.as_ref().unwrap().image_size,
            Some([192, 144, 1])
        );
        assert_near(&geometry(&data).voxel_size(), &[1.458, 1.458, 8.0], 1e-3);
    }
}

#[test]
fn a_stored_trajectory_is_read_and_written() {
    let Some(path) = real_data("kspace/koma_simulated.mrd") else {
        return;
    };
    let data = io::load(path).unwrap();
    assert_eq!(
        data.shape(),
        &shape([(Coil, 1), (Shot, 101), (Sample, 101)])
    );
    let trajectory = data.part(part::TRAJECTORY).unwrap().view::<f32>().unwrap();
    assert_near(
        &[0, 1].map(|component| trajectory[[component, 1, 0]].into()),
        &[0.5, -0.49],
        1e-6,
    );
    assert_eq!(
        data.meta().acquisition.as_ref().unwrap().image_size,
        Some([102, 102, 1])
    );
    assert_same_group(&round_trip(&data, "a.mrd"), &data);
}

#[track_caller]
fn assert_same_group(actual: &Data, expected: &Data) {
    assert_eq!(
        (actual.shape(), wide(actual)),
        (expected.shape(), wide(expected))
    );
    assert_eq!(
        actual.desc().parts().count(),
        expected.desc().parts().count()
    );
    for (name, _) in expected.desc().parts() {
        assert_same_group(actual.part(name).unwrap(), expected.part(name).unwrap());
    }
}

/// Random k-space where `mask`, of shape (y, x) or (y), is 1.
fn masked(layout: Shape, mask: Data) -> Data {
    let mut data = random(&layout, 5);
    let (pattern, repeats) = (
        mask.values::<f32>().unwrap(),
        layout.size(X) / mask.shape().size(X),
    );
    let factors = pattern
        .iter()
        .flat_map(|&factor| std::iter::repeat_n(factor, repeats))
        .cycle();
    data.values_mut::<Complex32>()
        .unwrap()
        .iter_mut()
        .zip(factors)
        .for_each(|(value, factor)| *value *= factor);
    data.with_part(part::MASK, mask)
}

#[test]
fn a_whole_group_survives_writing() {
    let pattern = Vec::from_iter((0..48).map(|at| f32::from(at / 8 % 2 == 1 && at % 8 >= 2)));
    let layout = shape([(Slice, 3), (CardiacPhase, 2), (Coil, 2), (Y, 6), (X, 8)]);
    let whole = Data::from_slice(Shape::line(Y, 4), &[1f32; 4]).unwrap();
    let data = masked(
        layout.clone(),
        Data::from_slice(shape([(Y, 6), (X, 8)]), &pattern).unwrap(),
    )
    .with_part(
        part::NOISE,
        random(&shape([(Coil, 2), (Sample, 70_000)]), 6),
    )
    .with_part(
        part::CALIBRATION,
        masked(layout.without(CardiacPhase).with(Y, 4), whole),
    );
    let mut data = placed(
        data,
        Geometry::new(
            [1.0, 2.0, 3.0],
            [[0.0, 1.2, 1.6], [0.0, -0.8, 0.6], [-5.0, 0.0, 0.0]],
        ),
    );
    let mut acquisition = Acquisition::default();
    (acquisition.zero_fill, acquisition.image_size) = (Some([8, 12, 1]), Some([4, 10, 1]));
    data.meta_mut().acquisition = Some(acquisition);

    let read = round_trip(&data, "a.h5");
    assert_same_group(&read, &data);
    let mut expected = data.meta().acquisition.clone().unwrap();
    expected.acquired = Some([[-2, 3], [-2, 2], [0, 0]]);
    assert_eq!(read.meta().acquisition, Some(expected));
    assert_near(
        geometry(&read).ras_affine().as_flattened(),
        geometry(&data).ras_affine().as_flattened(),
        1e-5,
    );
}

#[test]
fn a_scan_of_several_batches_survives_writing() {
    let data = random(&shape([(Coil, 9), (Z, 10), (Y, 101), (X, 256)]), 7);
    assert!(round_trip(&data, "a.h5").values::<Complex32>().unwrap() == data.values().unwrap());
}

#[test]
fn what_is_no_raw_data_is_not_written_as_such() {
    let folder = tempdir().unwrap();
    let save = |data: Data| io::save(&data, folder.path().join("a.h5"));
    let plane = shape([(Y, 2), (X, 4)]);
    assert_refused(
        save(random(&plane.with(Coil, 2).with(MapSet, 2), 8)),
        &["no room", "map-set"],
    );
    let points = Data::from_slice(plane.clone(), &[1f32, 0.0].repeat(4)).unwrap();
    assert_refused(save(masked(plane, points)), &["whole readouts"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}
