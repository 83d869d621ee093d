//! The MRD stream, which the server reads with the same code.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| clarmor_fuzz::load("a.mrds", bytes));
