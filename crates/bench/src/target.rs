//! What a scenario's CPU time is held to, relative to another scenario of the same table.

use crate::calls::SET;
use crate::report::Verdict;

#[derive(Clone)]
pub struct Target {
    /// The name of the other scenario.
    pub versus: String,
    bound: Bound,
}

#[derive(Clone, Copy)]
enum Bound {
    CostsAtMost(f64),
    FasterBy(f64),
}

pub fn sets(times: f64) -> Target {
    at_most(times, SET.name)
}

pub fn at_most(times: f64, versus: &str) -> Target {
    Target { versus: versus.to_owned(), bound: Bound::CostsAtMost(times) }
}

pub fn faster(times: f64, versus: &str) -> Target {
    Target { versus: versus.to_owned(), bound: Bound::FasterBy(times) }
}

impl Target {
    /// Judges a scenario that costs `ratio` times as much as the other.
    pub fn judge(&self, ratio: f64) -> Verdict {
        let versus = &self.versus;
        match self.bound {
            Bound::CostsAtMost(most) if versus == SET.name => {
                Verdict::new(format!("≤ {most:.1}"), ratio <= most)
            }
            Bound::CostsAtMost(most) => {
                Verdict::new(format!("≤ {most} × {versus}: {ratio:.2}"), ratio <= most)
            }
            Bound::FasterBy(least) => {
                let speed = ratio.recip();
                let text = format!("≥ {least} × as fast as {versus}: {speed:.2}");
                Verdict::new(text, speed >= least)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_target_points_the_right_way() {
        assert!(sets(1.3).judge(1.3).met);
        assert!(!sets(1.3).judge(1.31).met);
        assert!(!at_most(1.05, "other").judge(1.06).met);
        assert!(faster(4.0, "other").judge(0.25).met);
        assert!(!faster(4.0, "other").judge(0.26).met);
    }
}
