//! Numbers that take the type of the parameter that they are given to.

use num_complex::{Complex32, Complex64};

use super::check::built_in;

/// A number of any type, a `bool`, a complex number, or an array of numbers for an OpenCL vector.
///
/// It is cast to the parameter's type, and refused if that cannot hold it. Three numbers, such as x, y and z, also serve
/// a vector of four, whose last is then 0.
pub trait Number: sealed::Sealed {}

impl<T: sealed::Sealed> Number for T {}

/// One lane of a [`Number`].
#[derive(Clone, Copy, Debug)]
pub enum Lane {
    Whole(i128),
    Real(f64),
}

pub(super) mod sealed {
    pub trait Sealed {
        fn lanes(&self) -> Vec<super::Lane>;
    }
}

macro_rules! numbers {
    ($kind:ident as $wide:ty: $($rust:ty),*) => {$(
        impl sealed::Sealed for $rust {
            fn lanes(&self) -> Vec<Lane> {
                vec![Lane::$kind(*self as $wide)]
            }
        }
    )*};
}

numbers!(Whole as i128: bool, u8, i8, u16, i16, u32, i32, u64, i64, usize, isize);
numbers!(Real as f64: f32, f64);

impl sealed::Sealed for Complex32 {
    fn lanes(&self) -> Vec<Lane> {
        [self.re, self.im].lanes()
    }
}

impl sealed::Sealed for Complex64 {
    fn lanes(&self) -> Vec<Lane> {
        [self.re, self.im].lanes()
    }
}

impl<T: sealed::Sealed, const N: usize> sealed::Sealed for [T; N] {
    fn lanes(&self) -> Vec<Lane> {
        self.iter().flat_map(T::lanes).collect()
    }
}

impl Lane {
    /// Its bytes as the OpenCL type `scalar`, if that holds it. A `float` may round, but not overflow.
    fn cast(self, scalar: &str) -> Option<Vec<u8>> {
        let (whole, real) = match self {
            Self::Whole(whole) => (Some(whole), whole as f64),
            Self::Real(real) => ((real.fract() == 0.0).then_some(real as i128), real),
        };
        macro_rules! integer {
            ($rust:ty) => {
                <$rust>::try_from(whole?).ok()?.to_ne_bytes().to_vec()
            };
        }
        Some(match scalar {
            "char" => integer!(i8),
            "uchar" => integer!(u8),
            "short" => integer!(i16),
            "ushort" => integer!(u16),
            "int" => integer!(i32),
            "uint" => integer!(u32),
            "long" => integer!(i64),
            "ulong" => integer!(u64),
            "float" if (real as f32).is_finite() == real.is_finite() => {
                (real as f32).to_ne_bytes().to_vec()
            }
            "double" => real.to_ne_bytes().to_vec(),
            _ => return None,
        })
    }
}

/// The bytes of `lanes` as the OpenCL type `type_name`, or else what they are, for a message.
pub(super) fn cast(lanes: &[Lane], type_name: &str) -> Result<Vec<u8>, String> {
    let bytes = built_in(type_name)
        .filter(|&(_, width)| width == lanes.len() || (width, lanes.len()) == (4, 3))
        .and_then(|(scalar, width)| {
            // A vector of three has the size of one of four.
            let padded = lanes
                .iter()
                .chain(&[Lane::Whole(0)])
                .take(width.next_power_of_two());
            padded
                .map(|lane| lane.cast(scalar))
                .collect::<Option<Vec<_>>>()
        });
    bytes.map(|bytes| bytes.concat()).ok_or_else(|| {
        let texts = lanes.iter().map(|lane| match lane {
            Lane::Whole(whole) => whole.to_string(),
            Lane::Real(real) => format!("{real:?}"),
        });
        format!(
            "({}), which that type cannot hold",
            Vec::from_iter(texts).join(", ")
        )
    })
}
