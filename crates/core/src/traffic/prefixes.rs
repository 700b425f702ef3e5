//! Finding the longest of up to 64 prefixes that a key starts with.
//!
//! Each prefix is a bit of a word, and each byte of the key strikes out those that it does not
//! fit. An automaton's steps would wait for one another; these lookups all run at once.

pub(super) const MAX_PREFIXES: usize = u64::BITS as usize;

/// Stands for a byte past the end of a key.
const END: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Matcher {
    /// For each offset and each byte there, the prefixes that have that byte or end before it.
    fitting: Vec<[u64; END + 1]>,
    /// Each bit's position in the list. The lowest bit is the longest prefix.
    positions: Vec<u8>,
}

impl Matcher {
    pub fn new(prefixes: &[Vec<u8>]) -> Self {
        let mut ranked: Vec<_> = prefixes.iter().zip(0..).collect();
        ranked.sort_by_key(|(prefix, _)| std::cmp::Reverse(prefix.len()));
        let mut fitting = vec![[0; END + 1]; ranked.first().map_or(0, |(prefix, _)| prefix.len())];
        for (bit, (prefix, _)) in ranked.iter().enumerate() {
            for (offset, by_byte) in fitting.iter_mut().enumerate() {
                let bytes = prefix.get(offset).map_or(0..=END, |&byte| byte.into()..=byte.into());
                by_byte[bytes].iter_mut().for_each(|fits| *fits |= 1 << bit);
            }
        }
        Self { fitting, positions: ranked.iter().map(|&(_, position)| position).collect() }
    }

    /// The position of the longest prefix of `key`.
    #[inline(always)]
    pub fn longest(&self, key: &[u8]) -> Option<u8> {
        let short_enough = self.fitting.get(key.len()).map_or(u64::MAX, |by_byte| by_byte[END]);
        let by_offset = self.fitting.iter().zip(key);
        let fits = by_offset
            .fold(short_enough, |fits, (by_byte, &byte)| fits & by_byte[usize::from(byte)]);
        self.positions.get(fits.trailing_zeros() as usize).copied()
    }
}
