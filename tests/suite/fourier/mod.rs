mod fft;
mod nufft;
mod transform;
