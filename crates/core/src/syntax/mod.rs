//! Reading commands' arguments. Every refusal names the argument and what it accepts.

mod backoff;
mod call;
mod circuit;
mod duration;
mod keyword;
mod number;
mod policy;
mod words;

pub use backoff::{BackoffCall, multiplier};
pub use call::{Call, key_sections};
pub use circuit::CircuitCall;
pub use duration::duration;
pub use keyword::{Keyword, Keywords, Value};
pub use words::Words;

use crate::Error;

/// No keyword, number or duration is longer, so a longer word is refused unread.
const MAX_WORD_LEN: usize = 96;
/// How much of a word an error repeats.
const QUOTED_LEN: usize = 32;

/// A caller's word as an error shows it: short, and with every odd byte escaped.
pub fn quoted(word: &[u8]) -> String {
    let more = if word.len() > QUOTED_LEN { "..." } else { "" };
    format!("'{}{more}'", word[..word.len().min(QUOTED_LEN)].escape_ascii())
}

#[cold]
fn refusal(name: &str, accepts: impl std::fmt::Display, word: &[u8]) -> Error {
    Error::invalid(format_args!("{name} must be {accepts}, not {}", quoted(word)))
}

/// A word without the white space around it, or nothing if it is too long to be meant.
#[inline]
fn trimmed(word: &[u8]) -> &[u8] {
    if word.len() <= MAX_WORD_LEN { word.trim_ascii() } else { &[] }
}

/// Up to 16 ASCII bytes as one number, the same in either case and with `-` or `_`.
#[inline]
const fn folded(word: &[u8]) -> u128 {
    let (mut packed, mut index) = (0, 0);
    while index < word.len() {
        let byte = match word[index] {
            _ if word.len() > 16 => return 0,
            letter @ (b'a'..=b'z' | b'A'..=b'Z') => letter.to_ascii_uppercase(),
            b'-' | b'_' => b'-',
            _ => return 0,
        };
        packed = packed << 8 | byte as u128;
        index += 1;
    }
    packed
}
