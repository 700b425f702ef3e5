//! The `ratelimit` module for Redis and Valkey.
