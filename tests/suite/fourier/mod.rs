mod fft;
pub mod nufft;
mod transform;
