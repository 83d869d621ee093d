//! Short fingerprints, by which a batch tells what has changed.

use std::sync::OnceLock;

use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// The first half of the SHA-256 of some bytes.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> u128 {
    u128::from_be_bytes(Sha256::digest(bytes).as_chunks().0[0])
}

/// That of the running program's file.
pub(crate) fn of_program() -> Result<u128> {
    static KNOWN: OnceLock<u128> = OnceLock::new();
    if let Some(&known) = KNOWN.get() {
        return Ok(known);
    }
    let bytes = std::env::current_exe()
        .and_then(std::fs::read)
        .map_err(|cause| Error::io("read", "the running program".as_ref(), cause))?;
    Ok(*KNOWN.get_or_init(|| digest(bytes)))
}
