//! Small dense complex algebra on the host. A set of vectors is a matrix with one vector in each row.

use clarmor::ndarray::linalg::general_mat_mul;
use clarmor::ndarray::{Array2, ArrayView2, Axis, s};
use clarmor::num_complex::{Complex32, Complex64};
use nalgebra::DMatrix;
use rayon::prelude::*;

/// The rows of a product that one thread takes: enough to pay for packing the right-hand factor again.
const BAND: usize = 96;

pub(super) fn widen(value: Complex32) -> Complex64 {
    Complex64::new(value.re.into(), value.im.into())
}

pub(super) fn narrow(value: Complex64) -> Complex32 {
    Complex32::new(value.re as f32, value.im as f32)
}

/// The eigenvalues of a Hermitian matrix, largest first, and its eigenvectors in that order.
pub(super) fn eigen(matrix: &Array2<Complex64>) -> (Vec<f64>, Array2<Complex64>) {
    let size = matrix.nrows();
    let found = DMatrix::from_fn(size, size, |row, column| matrix[[row, column]]).symmetric_eigen();
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&a, &b| found.eigenvalues[b].total_cmp(&found.eigenvalues[a]));
    let vectors =
        Array2::from_shape_fn((size, size), |(rank, entry)| found.eigenvectors[(entry, order[rank])]);
    (order.iter().map(|&index| found.eigenvalues[index]).collect(), vectors)
}

/// The mean of v·vᴴ over the columns v of `samples`.
pub(super) fn covariance(samples: &Array2<Complex64>) -> Array2<Complex64> {
    let weight = (samples.ncols() as f64).recip();
    samples.dot(&samples.t().mapv(|value| value.conj() * weight))
}

/// `left`·`right`, on all threads.
pub(super) fn product(left: ArrayView2<Complex32>, right: ArrayView2<Complex32>) -> Array2<Complex32> {
    let mut result = Array2::zeros((left.nrows(), right.ncols()));
    let bands: Vec<_> =
        result.axis_chunks_iter_mut(Axis(0), BAND).zip(left.axis_chunks_iter(Axis(0), BAND)).collect();
    bands.into_par_iter().for_each(|(mut band, left)| {
        general_mat_mul(Complex32::ONE, &left, &right, Complex32::ZERO, &mut band);
    });
    result
}

/// The sum of v·vᴴ over the columns v of all `blocks`, which have `size` rows, on all threads.
pub(super) fn gram(size: usize, blocks: impl IntoIterator<Item = Array2<Complex32>>) -> Array2<Complex32> {
    let mut sum = Array2::<Complex32>::zeros((size, size));
    for block in blocks {
        let conjugate = block.mapv(|value| value.conj());
        let bands: Vec<_> = sum.axis_chunks_iter_mut(Axis(0), BAND).enumerate().collect();
        // Only the lower triangle, and the longest bands first.
        bands.into_par_iter().rev().with_max_len(1).for_each(|(index, mut band)| {
            let (start, end) = (index * BAND, index * BAND + band.nrows());
            let (left, right) = (block.slice(s![start..end, ..]), conjugate.slice(s![..end, ..]));
            general_mat_mul(
                Complex32::ONE,
                &left,
                &right.t(),
                Complex32::ONE,
                &mut band.slice_mut(s![.., ..end]),
            );
        });
    }
    for row in 0..size {
        for column in 0..row {
            sum[[column, row]] = sum[[row, column]].conj();
        }
    }
    sum
}

/// aᴴ·b.
pub(super) fn inner(a: &[Complex32], b: &[Complex32]) -> Complex32 {
    // Separate sums, because the compiler may not reorder one sum into vector lanes.
    let mut sums = [Complex32::ZERO; 4];
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    for (a, b) in a.iter().zip(b) {
        for lane in 0..4 {
            sums[lane] += a[lane].conj() * b[lane];
        }
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| a.conj() * b).chain(sums).sum()
}

/// `target` += `factor`·`vector`.
pub(super) fn add_scaled(target: &mut [Complex32], factor: Complex32, vector: &[Complex32]) {
    for (target, value) in target.iter_mut().zip(vector) {
        *target += factor * value;
    }
}

/// Scales `vector` to unit length, unless it is zero.
pub(super) fn normalise(vector: &mut [Complex32]) {
    let length = inner(vector, vector).re.sqrt().max(f32::MIN_POSITIVE);
    vector.iter_mut().for_each(|value| *value /= length);
}

/// The elements of a matrix that this module or `Array2`'s constructors made.
pub(super) fn elements(matrix: &Array2<Complex32>) -> &[Complex32] {
    matrix.as_slice().expect("the matrix is stored by rows")
}
