//! What each algorithm remembers, behind the few questions that the limiter asks of them all.

mod bucket;
mod fixed;
mod lease_table;
mod leases;
mod log;
mod meter;
mod refund_cap;
mod sliding;

pub(crate) use meter::Meter;
