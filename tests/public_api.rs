//! The process library, compiled as an outside crate would be: whatever a built-in process does, a user's can.

// Nothing here is called, and the library's own build reports what is truly unused.
#![allow(dead_code, unused_imports)]

#[path = "../processes/mod.rs"]
mod processes;
