//! The "others also viewed" service for library catalogues. `docs/architecture.md` is the map.
//!
//! This library exists for the binary, its tests and its benchmarks, and is not a stable API.
//! A module imports only from those below it in this file, which `tests/layers.rs` checks.

pub mod cli;

pub mod demo;

pub mod http;

pub mod worker;

pub mod import;

pub mod reports;

pub mod serving;

pub mod store;

pub mod embedded;

pub mod settings;

pub mod ingest;

pub mod recommend;

pub mod catalog;

pub mod stats;

pub mod base;
