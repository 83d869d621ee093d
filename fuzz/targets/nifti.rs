//! NIfTI-1 or NIfTI-2, plain or gzipped.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| clarmor_fuzz::load("a.nii", bytes));
