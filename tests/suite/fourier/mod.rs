mod fft;
mod transform;
