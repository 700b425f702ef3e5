//! The stored format: how a key's state lies in one string.
//!
//! ```text
//! tag | lease tables | dead bytes | sliding logs | head | check | head length | zeros
//! ```
//!
//! The head holds every number and changes with each write. It comes last, beside the newest
//! end of the logs, so that a write touches one short run of bytes however large the value is.

mod draft;
mod reader;
mod writer;

pub(crate) use draft::Patch;
pub use draft::{Draft, Lifetime};
pub(crate) use reader::{Frame, Reader};
pub(crate) use writer::Writer;

use crate::error::damaged;
use crate::{Error, Result};

/// No UTF-8 text or MessagePack value starts with 0xC1, so other people's strings rarely do.
const MAGIC: [u8; 2] = [0xC1, b'R'];
const TAG_LEN: usize = 3;
/// The width of a stored Unix time.
const STAMP_LEN: usize = 6;

/// What a key holds. The discriminants are the format bytes: a kind bit, and version 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Usage, blocks and a stored policy.
    Limiter = 0x01,
    /// A circuit breaker.
    Circuit = 0x81,
}

impl Kind {
    /// The kind that a stored value's tag names.
    #[inline(always)]
    pub fn of(value: &[u8]) -> Result<Self> {
        const LIMITER: u8 = Kind::Limiter as u8;
        const CIRCUIT: u8 = Kind::Circuit as u8;
        match value.split_first_chunk() {
            Some((&MAGIC, [LIMITER, ..])) => Ok(Self::Limiter),
            Some((&MAGIC, [CIRCUIT, ..])) => Ok(Self::Circuit),
            Some((&MAGIC, _)) => Err(damaged().into()),
            _ => Err(Error::Foreign),
        }
    }

    fn tag(self) -> [u8; TAG_LEN] {
        [MAGIC[0], MAGIC[1], self as u8]
    }
}

/// One byte that exposes most damage to the head, and to the value's length.
#[inline(always)]
fn check_byte(head: &[u8], value_len: usize) -> u8 {
    xxhash_rust::xxh3::xxh3_64_with_seed(head, value_len as u64) as u8
}
