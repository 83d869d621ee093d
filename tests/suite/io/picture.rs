//! Pictures as they are, and images as montages.

use super::*;

/// The pixels with no enlargement and no legend.
fn grey(data: &Data) -> (Vec<usize>, Vec<u8>) {
    let folder = tempdir().unwrap();
    let path = folder.path().join("a.png");
    io::SaveOptions::new()
        .plain_picture(true)
        .save(data, &path)
        .unwrap();
    let picture = io::load(path).unwrap();
    (picture.shape().sizes(), picture.values().unwrap().to_vec())
}

/// Values that show as themselves, since the highest is 255.
fn image<const N: usize>(dims: [(Axis, usize); N], values: &[u8]) -> Data {
    Data::from_slice(shape(dims), values)
        .unwrap()
        .converted::<f32>()
        .unwrap()
}

#[test]
fn pictures_of_8_and_16_bits_are_kept_as_they_are() {
    for channels in 1..=4 {
        let layout = shape([(Component, channels), (Y, 3), (X, 5)]).squeezed();
        let wide_values = Data::from_slice(
            layout.clone(),
            &Vec::from_iter((0..layout.count() as u16).map(|v| v * 1000)),
        );
        let bytes = Data::from_slice(layout.clone(), &Vec::from_iter(0..layout.count() as u8));
        for (data, name) in [&wide_values, &bytes]
            .into_iter()
            .flatten()
            .flat_map(|data| [(data, "a.png"), (data, "a.tif")])
        {
            let read = round_trip(data, name);
            // TIFF gets grey with alpha as colour with alpha.
            if (channels, name) != (2, "a.tif") {
                assert_eq!(
                    (read.desc(), wide(&read)),
                    (data.desc(), wide(data)),
                    "{name}"
                );
            }
        }
    }
}

#[test]
fn colour_is_the_component_axis() {
    let folder = tempdir().unwrap();
    let red = Data::from_slice(
        shape([(Component, 3), (Y, 8), (X, 8)]),
        &[[200u8; 64], [0; 64], [50; 64]].concat(),
    )
    .unwrap();
    assert_eq!(
        image::open(saved(&red, &folder, "a.png"))
            .unwrap()
            .into_rgb8()[(7, 0)]
            .0,
        [200, 0, 50]
    );
    crate::support::assert_close(&wide(&round_trip(&red, "a.jpg")), &wide(&red), 0.02);
}

#[test]
fn the_pages_of_a_tiff_are_a_volume() {
    let stack = io::load(fixture("counting.tif")).unwrap();
    assert_eq!(stack.desc().to_string(), "float32 (z 5, y 3, x 2)");
    assert_eq!(wide(&stack), wide(&counting(Complex64::ONE))[..30]);
}

#[test]
fn a_montage_tiles_the_planes_under_one_window() {
    let slices = image(
        [(Slice, 3), (Y, 2), (X, 2)],
        &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 255],
    );
    assert_eq!(
        grey(&slices),
        (
            vec![4, 4],
            vec![1, 2, 5, 6, 3, 4, 7, 8, 9, 10, 0, 0, 11, 255, 0, 0]
        )
    );
    assert_eq!(
        grey(&image([(Z, 2), (Y, 3)], &[1, 2, 3, 4, 5, 255])),
        (vec![2, 3], vec![1, 2, 3, 4, 5, 255])
    );
}

#[test]
fn the_window_suits_any_scale_and_sign() {
    let line = Shape::line(X, 3);
    let tiny = [
        Complex32::ZERO,
        Complex32::new(0.0, -1e-30),
        Complex32::new(3e-30, 4e-30),
    ];
    assert_eq!(
        grey(&Data::from_slice(line.clone(), &tiny).unwrap()).1,
        [0, 51, 255]
    );
    assert_eq!(
        grey(&Data::from_slice(line.clone(), &[-100i16, 0, 400]).unwrap()).1,
        [0, 51, 255]
    );
    assert_eq!(
        grey(&Data::from_slice(line.clone(), &[f32::NAN, 1.0, 5.0]).unwrap()).1,
        [0, 51, 255]
    );
    assert_eq!(
        grey(&Data::zeros(line, ElementType::F32).unwrap()).1,
        [0; 3]
    );
}

#[test]
fn voxels_keep_their_aspect_ratio() {
    let data = placed(
        image([(Y, 2), (X, 2)], &[0, 0, 255, 255]),
        Geometry::unoriented([1.0, 2.0, 1.0]),
    );
    assert_eq!(
        grey(&data),
        (vec![4, 2], vec![0, 0, 64, 64, 191, 191, 255, 255])
    );
}

#[test]
fn an_oriented_image_is_shown_as_radiologists_view_it() {
    let (left, right, back, front) = (
        [1.0, 0.0, 0.0],
        [-1.0, 0.0, 0.0],
        [0.0, 1.0, 0.0],
        [0.0, -1.0, 0.0],
    );
    let (head, feet) = ([0.0, 0.0, 1.0], [0.0, 0.0, -1.0]);
    for (steps, expected) in [
        ([left, back, head], [1, 2, 3, 255]),
        ([right, back, head], [2, 1, 255, 3]),
        ([front, left, head], [2, 255, 1, 3]),
        ([left, head, back], [3, 255, 1, 2]),
        ([feet, back, left], [1, 3, 2, 255]),
    ] {
        let data = placed(
            image([(Y, 2), (X, 2)], &[1, 2, 3, 255]),
            Geometry::new([0.0; 3], steps),
        );
        assert_eq!(grey(&data).1, expected, "{steps:?}");
    }
}

#[test]
fn a_gif_plays_the_frames_under_one_window_with_the_slices_side_by_side() {
    let values = Vec::from_iter((1..16).chain([255]));
    let mut cine = image([(Slice, 2), (Time, 2), (Y, 2), (X, 2)], &values);
    let film = round_trip(&cine, "a.gif");
    assert_eq!(film.desc().to_string(), "uint8 (time 2, y 2, x 4)");
    assert_eq!(
        film.values::<u8>().unwrap(),
        [1, 2, 9, 10, 3, 4, 11, 12, 5, 6, 13, 14, 7, 8, 15, 255]
    );
    assert_eq!(wide(&round_trip(&film, "b.gif")), wide(&film));

    let folder = tempdir().unwrap();
    for (seconds, milliseconds) in [
        (None, 50),
        (Some(0.038), 40),
        (Some(1e-3), 20),
        (Some(f64::NAN), 50),
    ] {
        cine.meta_mut().frame_time = seconds;
        let file = std::io::Cursor::new(std::fs::read(saved(&cine, &folder, "a.gif")).unwrap());
        let mut frames = image::AnimationDecoder::into_frames(
            image::codecs::gif::GifDecoder::new(file).unwrap(),
        );
        assert_eq!(
            frames.next().unwrap().unwrap().delay().numer_denom_ms(),
            (milliseconds, 1)
        );
    }
}

#[test]
fn a_gif_of_a_volume_plays_its_planes_and_one_of_a_picture_stands_still() {
    let volume = image([(Z, 2), (Y, 2), (X, 2)], &[1, 2, 3, 4, 5, 6, 7, 255]);
    assert_eq!(
        round_trip(&volume, "a.gif").desc().to_string(),
        "uint8 (time 2, y 2, x 2)"
    );
    let colours = Data::from_slice(
        shape([(Component, 3), (Y, 2), (X, 2)]),
        &Vec::from_iter(0..12u8),
    )
    .unwrap();
    assert_eq!(wide(&round_trip(&colours, "a.gif")), wide(&colours));
}
