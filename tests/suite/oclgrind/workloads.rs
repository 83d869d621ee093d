//! Work that launches every kernel. The simulator is slow, so sizes are tiny, and odd to leave groups part-filled.

use clarmor::Axis::{Average, Coil, Component, MapSet, Sample, Segment, Time, X, Y, Z};
use clarmor::prelude::*;
use clarmor::processes::mri::encoding::Factored;
use clarmor::processes::mri::{Encoding, ImageAndCoils, Phantom, Recon, ReconOptions, Regulariser};
use clarmor::processes::registry;
use clarmor::processes::solve::{Difference, GaussNewton, L1, L2, Operator, Penalty, Problem};

use crate::mri::memory::least;
use crate::mri::terms::factored;
use crate::support::operators::check_operator;
use crate::support::{random, shape, wide};

type Work = Box<dyn Fn(&mut Context) -> Result<()>>;

/// Each with its name.
pub fn all() -> Vec<(String, Work)> {
    let line = || random(&shape([(Y, 3), (X, 1031)]), 1);
    let picture = || random(&shape([(Y, 9), (X, 21)]), 2);
    let volume = || real(&shape([(Z, 5), (Y, 6), (X, 11)]), 1.0);
    let path = |rank| real(&shape([(Component, rank), (Sample, 37)]), 2.5);
    let partial = Phantom::new([6, 32, 1])
        .coils(2)
        .calibration(4)
        .partial_fourier([0.7, 1.0]);
    let cine = || with_maps(halved().frames(3));
    vec![
        step("multiply", move || {
            vec![picture(), random(&shape([(X, 21)]), 3)]
        }),
        step("permute axes=x,y to=y,x", move || vec![picture()]),
        step("sum axes=x", move || vec![line()]),
        step("norm axes=y", move || vec![line()]),
        step("max", move || vec![volume()]),
        step("matrix-product", move || {
            vec![picture(), random(&shape([(Y, 21), (X, 5)]), 3)]
        }),
        step("fft", || {
            vec![random(&shape([(Coil, 2), (Y, 30), (X, 50)]), 4)]
        }),
        // Too long for local memory.
        step("fft", || vec![random(&shape([(X, 4608)]), 5)]),
        step("ifft axes=x", || vec![random(&shape([(Y, 2), (X, 37)]), 5)]),
        step("nufft", move || {
            vec![random(&shape([(Y, 8), (X, 9)]), 6), path(2)]
        }),
        step("nufft-adjoint matrix=5,6,7", move || {
            vec![random(&shape([(Sample, 37)]), 6), path(3)]
        }),
        step("partial-fourier iterations=2", move || {
            vec![partial.kspace().unwrap()]
        }),
        step("merge-averages", || {
            vec![random(
                &shape([(Time, 2), (Average, 3), (Coil, 2), (Z, 2), (Y, 5), (X, 7)]),
                7,
            )]
        }),
        step("gaussian", move || vec![volume()]),
        step("median", || vec![real(&shape([(Y, 6), (X, 11)]), 1.0)]),
        step("non-local-means h=0.5 search-radius=1", || {
            vec![real(&shape([(Y, 6), (X, 11)]), 1.0)]
        }),
        step("resample size=7,8,3 interpolation=cubic", move || {
            vec![volume()]
        }),
        step("tv-denoise weight=0.1 iterations=2", move || vec![volume()]),
        recon("calibrate=espirit iters=2", || {
            halved().noise_scan(32).kspace()
        }),
        recon("", || with_maps(small())),
        recon("method=grappa calibrate=espirit", || halved().kspace()),
        recon("method=rss compress=2", || small().slices(2).kspace()),
        recon("map-sets=2 iters=1", || halved().kspace()),
        recon("calibrate=espirit iters=1", || {
            Phantom::new([8, 10, 8])
                .coils(2)
                .calibration(8)
                .acceleration([2, 1])
                .kspace()
        }),
        recon("reg=wavelet iters=2", || with_maps(halved())),
        recon("reg=tv reg=haar solver=fista iters=1", || {
            with_maps(halved())
        }),
        // Two steps outlast the easing, so the weights may adapt.
        recon("reg=time-tv iters=2", cine),
        recon("reg=low-rank iters=1", cine),
        recon("reg=tv reg=l2 solver=admm iters=1", || with_maps(halved())),
        recon("reg=tv solver=pdhg iters=1", || with_maps(halved())),
        recon("iters=1", || {
            Ok(radial().radial(7)?.with_part(part::MAPS, radial().maps()?))
        }),
        recon("reg=time-tv solver=nesta iters=1", cine),
        recon("motion-rounds=1 iters=1", || {
            with_maps(tiny().acceleration([2, 1]).frames(2))
        }),
        step(
            "register-to model=bspline levels=1 iterations=1 spacing=4",
            || vec![tiny().image().unwrap(), tiny().image().unwrap()],
        ),
        recon("calibrate=espirit iters=2", unexplained),
        recon(
            "remove-ringing=true correct-shading=true window=hann zero-fill=16",
            || with_maps(small()),
        ),
        recon("reg=dct iters=1", || with_maps(halved())),
        step("fit model=t1-ir at=10,20,30,40", || {
            vec![real(&shape([(Time, 4), (X, 3)]), 1.0)]
        }),
        step("fit model=field at=1,2,3", || {
            vec![random(&shape([(Time, 3), (X, 5)]), 1)]
        }),
        ("terms".to_owned(), Box::new(terms)),
        ("a Gauss-Newton step".to_owned(), Box::new(gauss_newton)),
        step("join-map-sets", || {
            vec![random(&shape([(MapSet, 2), (Y, 4), (X, 5)]), 1)]
        }),
        ("operator algebra".to_owned(), Box::new(operator_algebra)),
        ("plain problems".to_owned(), Box::new(plain_problems)),
    ]
}

/// A solve that streams its coils, and the budget in which it must.
pub fn streamed() -> (u64, (String, Work)) {
    let wavelet = Recon::default()
        .regularise(Regulariser::wavelet())
        .iterations(1);
    let budget = least(&wavelet, &with_maps(halved()).unwrap(), 1000);
    (budget, recon("reg=wavelet iters=1", || with_maps(halved())))
}

fn small() -> Phantom {
    Phantom::new([12, 14, 1])
        .coils(3)
        .calibration(8)
        .noise(0.01)
}

/// For registration, which takes many steps.
fn tiny() -> Phantom {
    Phantom::new([6, 8, 1]).coils(2).calibration(4)
}

fn halved() -> Phantom {
    small().acceleration([2, 1])
}

fn with_maps(phantom: Phantom) -> Result<Data> {
    Ok(phantom.kspace()?.with_part(part::MAPS, phantom.maps()?))
}

/// A scan whose first maps fail their check, as one sample outside the centre has a spike.
fn unexplained() -> Result<Data> {
    let mut scan = halved().kspace()?;
    scan.values_mut::<Complex32>()?[12 + 1] += 30.0;
    Ok(scan)
}

fn radial() -> Phantom {
    Phantom::new([8, 8, 1]).coils(2)
}

fn real(shape: &Shape, reach: f32) -> Data {
    let values = Vec::from_iter(
        wide(&random(shape, 7))
            .iter()
            .map(|value| value.re as f32 * reach),
    );
    Data::from_slice(shape.clone(), &values).unwrap()
}

fn settings(words: &str) -> impl Iterator<Item = (&str, &str)> {
    words.split(' ').filter_map(|word| word.split_once('='))
}

/// A process of the registry: its name, and then its parameters.
fn step(words: &'static str, inputs: impl Fn() -> Vec<Data> + 'static) -> (String, Work) {
    let work = move |cx: &mut Context| {
        let mut process = registry().create(words.split(' ').next().unwrap(), settings(words))?;
        let inputs = Vec::from_iter(inputs().into_iter().map(|input| cx.add(input)));
        cx.run_many(&mut process, &inputs).map(drop)
    };
    (words.to_owned(), Box::new(work))
}

/// A reconstruction with these flags.
fn recon(flags: &'static str, scan: impl Fn() -> Result<Data> + 'static) -> (String, Work) {
    let work = move |cx: &mut Context| {
        let mut options = ReconOptions::new();
        settings(flags).try_for_each(|(name, value)| options.set(name, value).map(drop))?;
        options.reconstruct(cx, scan()?).map(drop)
    };
    (format!("recon {flags}"), Box::new(work))
}

fn operator_algebra(cx: &mut Context) -> Result<()> {
    let image = shape([(Time, 3), (Y, 4), (X, 5)]);
    let (along, around) = (
        Difference::along(X, image.clone()),
        Difference::around(Time, image),
    );
    check_operator(cx, &along.times(Complex32::I).plus(around)?, 1e-5);
    Ok(())
}

fn plain_problems(cx: &mut Context) -> Result<()> {
    let image = shape([(Y, 4), (X, 5)]);
    let [x, y, guess] = [8, 9, 10].map(|seed| cx.add(random(&image, seed)));
    let problem = Problem::new(Difference::around(X, image)).iterations(1);
    problem
        .clone()
        .starting_from(guess)
        .bind(cx, y, x)?
        .launch(cx)?;
    let norms = problem
        .penalty(Penalty::new(L1::new(), 0.1f32))
        .penalty(Penalty::new(L2::default(), 0.1f32));
    norms.bind(cx, y, x)?.launch(cx)
}

fn terms(cx: &mut Context) -> Result<()> {
    let maps = shape([(Coil, 2), (Y, 3), (X, 11)]);
    let scan = cx.add(factored(&maps, &maps, &shape([(Segment, 2), (Y, 3)])));
    let operator = Factored::default().bind(cx, scan)?;
    check_operator(cx, &operator, 1e-4);
    Ok(())
}

fn gauss_newton(cx: &mut Context) -> Result<()> {
    let differences = Difference::along(X, shape([(Coil, 2), (Y, 3), (X, 5)]));
    let y = cx.add(random(&differences.range(), 1));
    let model = ImageAndCoils::new(cx, differences)?;
    let x = cx.add(random(&model.unknowns(), 2));
    GaussNewton::new(1, 1).bind(cx, &model, y, x)?.launch(cx)
}
