//! The FFT and the SENSE normal operator against the device's own copy: `cargo bench --bench fourier [CASE ...]`.
//!
//! A case is `fft:320x320`, `fft:192x192x192` or `sense:368x640` (y by x; whole lines sampled, 16 coils).

use std::time::Instant;

use clarmor::prelude::*;
use clarmor::processes::Routine;
use clarmor::processes::fourier::Transform;
use clarmor::processes::mri::CartesianEncoding;
use clarmor::processes::solve::Operator;
use rand::{Rng, SeedableRng};

const CASES: [&str; 11] = [
    "fft:256x256",
    "fft:320x320",
    "fft:368x640",
    "fft:230x180",
    "fft:372x396",
    "fft:192x192x192",
    "sense:256x256",
    "sense:320x320",
    "sense:368x640",
    "sense:230x180",
    "sense:372x396",
];
/// Each batch is at least this large, so that no cache holds it.
const BYTES: usize = 200_000_000;
const COILS: usize = 16;

fn random(cx: &mut Context, shape: &Shape) -> Result<DataHandle> {
    let (mut data, mut rng) =
        (Data::zeros(shape.clone(), ElementType::Complex64)?, rand_pcg::Pcg64Mcg::seed_from_u64(0));
    data.values_mut()?.fill_with(|| Complex32::new(rng.random(), rng.random()));
    Ok(cx.add(data))
}

/// The median seconds of one launch.
fn time(cx: &mut Context, mut routine: Routine) -> Result<f64> {
    let mut burst = |launches: u32| {
        let start = Instant::now();
        (0..launches).try_for_each(|_| routine.launch(cx))?;
        cx.finish().map(|()| start.elapsed().as_secs_f64() / f64::from(launches))
    };
    burst(1)?;
    let launches = (0.02 / burst(1)?).ceil() as u32;
    let mut times = (0..5).map(|_| burst(launches)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[2])
}

/// Bytes read and written in a second.
fn copy_rate(cx: &mut Context) -> Result<f64> {
    let text = "kernel void copy(global const float4* a, global float4* b) { b[get_global_id(0)] = a[get_global_id(0)]; }";
    let (program, shape) = (cx.build(&Source::new("copy.cl", text))?, Shape::line(Axis::X, 1 << 25));
    let args =
        [Arg::read(random(cx, &shape)?), Arg::write(cx.alloc(&Desc::new(shape, ElementType::Complex64))?)];
    let copy = cx.bind(&program, "copy", Range::new([1 << 24]).padded(), args)?;
    Ok((16u64 << 25) as f64 / time(cx, copy.into())?)
}

/// The seconds of one launch, the points of its batch, and the least bytes that it must move.
fn measure(cx: &mut Context, case: &str) -> Result<(f64, usize, usize)> {
    let unknown = || Error::parameter(format!("`{case}` is no case such as fft:320x320 or sense:368x640"));
    let (kind, sizes) = case.split_once(':').ok_or_else(unknown)?;
    let sizes =
        sizes.rsplit('x').map(str::parse).collect::<Result<Vec<usize>, _>>().map_err(|_| unknown())?;
    let space = Shape::new(Axis::SPACE.into_iter().zip(sizes))?.standard();
    let batch = |shape: Shape| shape.with(Axis::Slice, BYTES.div_ceil(8 * shape.count()));
    let shape = batch(if kind == "sense" { space.with(Axis::Coil, COILS) } else { space });
    let (large, points) = (random(cx, &shape)?, shape.count());
    if kind == "fft" {
        let output = cx.alloc(&Desc::new(shape, ElementType::Complex64))?;
        let fft = Transform::forward(Axis::SPACE).bind(cx, large, output)?;
        return Ok((time(cx, fft)?, points, 16 * points));
    }
    let lines: Vec<f32> = (0..shape.size(Axis::Y)).map(|line| f32::from(line % 4 == 0)).collect();
    let mask = cx.add(Data::from_array([Axis::Y], &lines)?);
    let kspace = cx.with_part(large, part::MAPS, large)?;
    let kspace = cx.with_part(kspace, part::MASK, mask)?;
    let operator = CartesianEncoding::of(cx, kspace)?;
    let (x, out) = (random(cx, &operator.domain())?, random(cx, &operator.domain())?);
    let normal = operator.normal(cx, x, out)?;
    Ok((time(cx, normal)?, points, 8 * points + 16 * points / COILS))
}

fn main() -> Result<()> {
    let asked: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let mut app = ClApp::builder().build()?;
    let (copy, _) = app.scoped(copy_rate)?;
    println!("{}: a copy moves {:.1} GB/s", app.device(), copy / 1e9);
    for case in if asked.is_empty() { CASES.map(str::to_owned).to_vec() } else { asked } {
        let ((seconds, points, bytes), _) = app.scoped(|cx| measure(cx, &case))?;
        let (each, share) = (1e12 * seconds / points as f64, 100.0 * bytes as f64 / seconds / copy);
        println!(
            "{case:16} {:9.3} ms {each:8.1} ps a point, its least bytes at {share:3.0} % of the copy",
            1e3 * seconds
        );
    }
    Ok(())
}
