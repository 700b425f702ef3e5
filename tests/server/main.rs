//! Drives real servers that have the module loaded. `ratelimit-harness` says how to choose them.

mod adjusting;
mod algorithms;
mod analytics;
mod arguments;
mod backoff;
mod blocks;
mod booking;
mod cases;
mod circuits;
mod clock;
mod errors;
mod explaining;
mod introspection;
mod jobs;
mod keys;
mod leases;
mod manual;
mod operations;
mod policies;
mod races;
mod rules;
mod settings;
mod several_keys;
mod stats;
mod support;
mod waiting;
