//! The module in production: replicas, crashes, failover, upgrades and bad input.
