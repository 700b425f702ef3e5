//! The key prefixes that are counted apart.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode, percent_encode};

use super::prefixes::{MAX_PREFIXES, Matcher};
use crate::syntax::quoted;
use crate::{Error, Result};

pub(super) const MAX_PREFIX_LEN: usize = 64;
/// Every byte of every prefix escaped, and a separator or two.
const MAX_LIST_LEN: usize = MAX_PREFIXES * (3 * MAX_PREFIX_LEN + 2);

/// What would end a prefix in the setting, or a field in `INFO`.
const ESCAPED: &AsciiSet =
    &CONTROLS.add(b' ').add(b',').add(b'=').add(b'%').add(b'#').add(b'"').add(b'\'').add(b'\\');

/// Up to 64 prefixes.
#[derive(Debug, Default)]
pub struct Namespaces {
    prefixes: Vec<Vec<u8>>,
    matcher: Matcher,
}

impl Namespaces {
    /// Reads a list parted by white space or commas, in which `%2C` and the like give any byte.
    pub fn parse(list: &[u8]) -> Result<Self> {
        let too_many = || Error::invalid("namespaces must list at most 64 prefixes");
        if list.len() > MAX_LIST_LEN {
            return Err(too_many());
        }
        let mut prefixes = Vec::new();
        for word in list.split(|byte| byte.is_ascii_whitespace() || *byte == b',') {
            let prefix: Vec<u8> = percent_decode(word).collect();
            if prefix.len() > MAX_PREFIX_LEN {
                let word = quoted(word);
                return Err(Error::invalid(format_args!(
                    "a prefix is at most 64 bytes, not {word}"
                )));
            }
            if !prefix.is_empty() && !prefixes.contains(&prefix) {
                prefixes.push(prefix);
            }
        }
        if prefixes.len() > MAX_PREFIXES {
            return Err(too_many());
        }
        Ok(Self { matcher: Matcher::new(&prefixes), prefixes })
    }

    /// The prefixes, in the order listed.
    pub fn prefixes(&self) -> &[Vec<u8>] {
        &self.prefixes
    }

    /// A prefix as ASCII text that is safe in `INFO`, and that [`Namespaces::parse`] reads back.
    pub fn escape(prefix: &[u8]) -> String {
        percent_encode(prefix, ESCAPED).to_string()
    }

    /// The position of the longest prefix of `key`.
    #[inline(always)]
    pub(super) fn of(&self, key: &[u8]) -> Option<u8> {
        self.matcher.longest(key)
    }
}
