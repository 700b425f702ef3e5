//! Drives real servers that have the module loaded. `ratelimit-harness` says how to choose them.

mod operations;
