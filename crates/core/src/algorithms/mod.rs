//! What each algorithm remembers, behind the few questions that the limiter asks of them all.

mod bucket;
mod fixed;
mod lease_table;
mod leases;
mod log;
mod meter;
mod rate;
mod refund_cap;
mod sliding;
mod spell;

pub(crate) use bucket::Bucket;
pub(crate) use fixed::Fixed;
pub(crate) use meter::Meter;
pub(crate) use rate::Rate;
pub(crate) use sliding::Sliding;
