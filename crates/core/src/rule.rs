//! One limit over one window.

use crate::bounds::{MAX_DURATION, MAX_LEASES, MAX_UNITS, MAX_UNIX_MS};
use crate::error::{Decoded, intact, present};
use crate::format::{Reader, Writer};
use crate::{Error, Millis, Result};

/// How a rule counts. The discriminants are part of the stored format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Algorithm {
    /// No span of one window admits more than the limit.
    #[default]
    Sliding = 0,
    /// A counter that starts again with each window.
    Fixed = 1,
    /// A bucket that refills continuously.
    Token = 2,
    /// A queue that drains evenly.
    Leaky = 3,
    /// Units held under an ID until they are released.
    Concurrent = 4,
}

impl Algorithm {
    /// Every algorithm, in the order of the discriminants.
    pub const ALL: [Self; 5] =
        [Self::Sliding, Self::Fixed, Self::Token, Self::Leaky, Self::Concurrent];

    /// The name in lower case, as replies give it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sliding => "sliding",
            Self::Fixed => "fixed",
            Self::Token => "token",
            Self::Leaky => "leaky",
            Self::Concurrent => "concurrent",
        }
    }
}

/// Where `FIXED` windows start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    /// At this Unix time, and every whole number of windows from it.
    Grid(Millis),
    /// At the first charge.
    First,
}

/// A limit, a window and an algorithm, always within their bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    algorithm: Algorithm,
    limit: u64,
    capacity: u64,
    window: Millis,
    /// The grid's shift within a window, or [`OPENS_AT_FIRST`].
    shift: Millis,
}

const OPENS_AT_FIRST: Millis = -1;

const ALGORITHM_BITS: u64 = 0b111;
const HAS_BURST: u64 = 1 << 3;
const HAS_ALIGN: u64 = 1 << 4;

impl Rule {
    /// A rule of `limit` units per `window`.
    #[inline(always)]
    pub fn new(algorithm: Algorithm, limit: u64, window: Millis) -> Result<Self> {
        if limit > MAX_UNITS {
            return Err(Error::invalid("limit must be from 0 to 10^15"));
        }
        if algorithm == Algorithm::Concurrent && limit > MAX_LEASES {
            return Err(Error::invalid("limit must be from 0 to 4096 for CONCURRENT"));
        }
        if !(1..=MAX_DURATION).contains(&window) {
            return Err(Error::invalid("window must be from 1 ms to 3650 days"));
        }
        Ok(Self { algorithm, limit, capacity: limit, window, shift: 0 })
    }

    /// The same `TOKEN` or `LEAKY` rule with a bucket of `burst` units.
    pub fn with_burst(self, burst: u64) -> Result<Self> {
        let refill = u128::from(burst) * self.window as u128;
        let problem = if !matches!(self.algorithm, Algorithm::Token | Algorithm::Leaky) {
            "goes with TOKEN and LEAKY only"
        } else if !(1..=MAX_UNITS).contains(&burst) {
            "must be from 1 to 10^15"
        } else if self.limit == 0 {
            "needs a limit above 0"
        } else if refill > u128::from(self.limit) * MAX_DURATION as u128 {
            "must refill within 3650 days"
        } else {
            return Ok(Self { capacity: burst, ..self });
        };
        Err(Error::invalid(format_args!("BURST {problem}")))
    }

    /// The same `FIXED` rule with its windows starting elsewhere.
    pub fn with_align(self, align: Align) -> Result<Self> {
        match align {
            _ if self.algorithm != Algorithm::Fixed => {
                Err(Error::invalid("ALIGN goes with FIXED only"))
            }
            Align::First => Ok(Self { shift: OPENS_AT_FIRST, ..self }),
            Align::Grid(at @ 0..=MAX_UNIX_MS) => Ok(Self { shift: at % self.window, ..self }),
            Align::Grid(_) => Err(Error::invalid("ALIGN must be FIRST or from 0 to 2^47")),
        }
    }

    /// How the rule counts.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// Units per window.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// The most that can be used at once: the burst, else the limit.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The window.
    pub fn window(&self) -> Millis {
        self.window
    }

    /// Where windows start, modulo the window.
    pub fn align(&self) -> Align {
        match self.shift {
            OPENS_AT_FIRST => Align::First,
            shift => Align::Grid(shift),
        }
    }

    /// Whether both rules count the same usage on a key.
    pub(crate) fn has_identity_of(&self, other: &Self) -> bool {
        self.algorithm == other.algorithm
            && self.window == other.window
            && self.shift == other.shift
    }

    /// The arguments that give this rule, with defaults left out.
    pub(crate) fn push_args(&self, args: &mut Vec<String>) {
        args.extend([self.limit.to_string(), self.window.to_string()]);
        args.push(self.algorithm.name().to_uppercase());
        if self.capacity != self.limit {
            args.extend(["BURST".into(), self.capacity.to_string()]);
        }
        match self.align() {
            Align::Grid(0) => {}
            Align::Grid(shift) => args.extend(["ALIGN".into(), shift.to_string()]),
            Align::First => args.extend(["ALIGN".into(), "FIRST".into()]),
        }
    }

    /// A stored rule, and its bytes.
    #[inline(always)]
    pub(crate) fn read<'a>(head: &mut Reader<'a>) -> Decoded<(Self, &'a [u8])> {
        let (rule, bytes) = Self::read_unchecked(head)?;
        let mut checked = Self::new(rule.algorithm, rule.limit, rule.window);
        if rule.capacity != rule.limit {
            checked = checked.and_then(|checked| checked.with_burst(rule.capacity));
        }
        intact(checked.is_ok() && (rule.shift == 0 || rule.algorithm == Algorithm::Fixed))?;
        Ok((rule, bytes))
    }

    /// The same, for a rule that is only to be compared with a valid one.
    #[inline(always)]
    pub(crate) fn read_unchecked<'a>(head: &mut Reader<'a>) -> Decoded<(Self, &'a [u8])> {
        let unread = head.0;
        let flags = head.number(HAS_ALIGN | HAS_BURST | ALGORITHM_BITS)?;
        let algorithm = *present(Algorithm::ALL.get((flags & ALGORITHM_BITS) as usize))?;
        let limit = head.round_number(MAX_UNITS)?;
        let window = head.round_number(MAX_DURATION as u64)? as Millis;
        let capacity = if flags & HAS_BURST != 0 { head.round_number(MAX_UNITS)? } else { limit };
        let shift = if flags & HAS_ALIGN != 0 { head.span(window)? + OPENS_AT_FIRST } else { 0 };
        let bytes = &unread[..unread.len() - head.0.len()];
        Ok((Self { algorithm, limit, capacity, window, shift }, bytes))
    }

    /// Copies the bytes that this rule was read from, if there are any, as that is quicker.
    #[inline(always)]
    pub(crate) fn write_or_copy(&self, head: &mut Writer, bytes: &[u8]) {
        if bytes.is_empty() { self.write(head) } else { head.bytes(bytes) }
    }

    #[inline(never)]
    pub(crate) fn write(&self, head: &mut Writer) {
        let (has_burst, has_align) = (self.capacity != self.limit, self.shift != 0);
        head.flags(&[
            (true, self.algorithm as u64),
            (has_burst, HAS_BURST),
            (has_align, HAS_ALIGN),
        ]);
        head.round_number(self.limit);
        head.round_number(self.window as u64);
        if has_burst {
            head.round_number(self.capacity);
        }
        if has_align {
            head.span(self.shift - OPENS_AT_FIRST);
        }
    }
}
