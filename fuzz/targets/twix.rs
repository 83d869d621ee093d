//! Siemens raw data.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| clarmor_fuzz::load("a.dat", bytes));
