//! Proximal operators: what a solver needs to know of a penalty.

mod dct;
mod images;
mod interface;
mod low_rank;
mod norms;
mod pooled;
mod spin;
mod variation;
mod wavelet;

pub use dct::SlidingDct;
pub(crate) use images::rows_range;
pub use interface::Prox;
pub use low_rank::LocallyLowRank;
pub use norms::{L1, L2};
pub use pooled::PooledL1;
pub(super) use spin::CYCLE;
pub use variation::TotalVariation;
pub use wavelet::Wavelet;
