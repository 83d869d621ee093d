//! A CFL header, a NUL, and the values.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| clarmor_fuzz::load_pair(["a.hdr", "a.cfl"], bytes));
