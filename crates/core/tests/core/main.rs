//! Table tests and seeded property tests of the logic, through its public interface.

mod backoff;
mod booked;
mod circuit;
mod codec;
mod invariants;
mod key;
mod leases;
mod model;
mod refunds;
mod scenario;
mod sliding;
mod syntax;
mod traffic;
