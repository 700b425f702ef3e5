//! The order in which the ways of a set were last called.

/// A list of 16 ways, four bits each, with the latest in the lowest bits. In a set of fewer ways,
/// the others stay at the far end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Order(u64);

const BITS: usize = 4;
const ONES: u64 = 0x1111_1111_1111_1111;

impl Default for Order {
    fn default() -> Self {
        Self(0xFEDC_BA98_7654_3210)
    }
}

impl Order {
    /// The way that has `later` ways called after it.
    #[inline(always)]
    pub fn way(self, later: usize) -> usize {
        (self.0 >> (BITS * later)) as usize % (1 << BITS)
    }

    #[inline(always)]
    pub fn make_latest(&mut self, way: usize) {
        let moved = self.up_to(way);
        self.0 = self.0 & !moved | self.0 << BITS & moved | way as u64;
    }

    /// Makes `way` the earliest of the first `ways`.
    pub fn make_earliest(&mut self, way: usize, ways: usize) {
        let last = BITS * (ways - 1);
        let kept = self.up_to(way) >> BITS | u64::MAX << BITS << last;
        let moved = !kept & !(u64::MAX << last);
        self.0 = self.0 & kept | self.0 >> BITS & moved | (way as u64) << last;
    }

    /// A mask of the places from the latest to that of `way`.
    #[inline(always)]
    fn up_to(self, way: usize) -> u64 {
        // The place of `way` becomes zero, so it is the first to borrow in the subtraction.
        let differences = self.0 ^ (way as u64 * ONES);
        let borrows = differences.wrapping_sub(ONES) & !differences & ONES << (BITS - 1);
        borrows ^ borrows.wrapping_sub(1)
    }
}
