//! A DICOM file in any transfer syntax but JPEG 2000.

#![no_main]

/// Its decoder, `openjp2` 0.6, deallocates a null pointer for every image, on which a nightly build with debug
/// assertions aborts.
const JPEG_2000: &[u8] = b"1.2.840.10008.1.2.4.9";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if !bytes.windows(JPEG_2000.len()).any(|text| text == JPEG_2000) {
        clarmor_fuzz::load("a.dcm", bytes);
    }
});
