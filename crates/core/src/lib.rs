//! The logic of the `ratelimit` module.
