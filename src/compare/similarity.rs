//! The structural similarity of Wang et al. (IEEE Trans. Image Process. 13, 2004), with scikit-image's defaults.

/// The side of the uniform window.
const WINDOW: usize = 7;
/// The shares of the reference's range that keep the two quotients finite.
const FLOORS: [f64; 2] = [0.01, 0.03];

/// The mean over all windows that lie within arrays of these `sizes`, slowest first. An axis that is shorter than the
/// window counts separate images. There is none if all are, or if the reference is constant.
pub(super) fn structural_similarity(
    image: &[f64],
    reference: &[f64],
    sizes: &[usize],
) -> Option<f64> {
    let range =
        reference.iter().copied().reduce(f64::max)? - reference.iter().copied().reduce(f64::min)?;
    let points = WINDOW.pow(sizes.iter().filter(|&&size| size >= WINDOW).count() as u32) as f64;
    if points == 1.0 || range == 0.0 {
        return None;
    }
    let terms: [fn(f64, f64) -> f64; 4] = [|a, _| a, |_, b| b, |a, b| a * a + b * b, |a, b| a * b];
    let [a, b, squares, products] = terms.map(|term| {
        window_means(
            image
                .iter()
                .zip(reference)
                .map(|(&a, &b)| term(a, b))
                .collect(),
            sizes,
        )
    });
    let ([c1, c2], unbiased) = (
        FLOORS.map(|share| (share * range).powi(2)),
        points / (points - 1.0),
    );
    let similarity = |at: usize| {
        let (product, energy) = (a[at] * b[at], a[at] * a[at] + b[at] * b[at]);
        let (covariance, variances) = (
            unbiased * (products[at] - product),
            unbiased * (squares[at] - energy),
        );
        (2.0 * product + c1) * (2.0 * covariance + c2) / ((energy + c1) * (variances + c2))
    };
    Some((0..a.len()).map(similarity).sum::<f64>() / a.len() as f64)
}

fn window_means(mut values: Vec<f64>, sizes: &[usize]) -> Vec<f64> {
    let mut stride = 1;
    for &size in sizes.iter().rev() {
        let window = if size >= WINDOW { WINDOW } else { 1 };
        let kept = (size + 1 - window) * stride;
        let mean = |block: &[f64], at: usize| {
            (0..window)
                .map(|step| block[at + step * stride])
                .sum::<f64>()
                / window as f64
        };
        values = values
            .chunks(size * stride)
            .flat_map(|block| (0..kept).map(move |at| mean(block, at)))
            .collect();
        stride = kept;
    }
    values
}
