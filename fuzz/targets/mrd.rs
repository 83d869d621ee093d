//! HDF5: MRD raw data or images, fastMRI, or plain datasets.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| clarmor_fuzz::load("a.h5", bytes));
