//! What a scenario's CPU time is held to, relative to other scenarios of the same table.

use crate::report::Verdict;

#[derive(Clone)]
pub enum Target {
    /// At most so many times the scenario's `SET PX`.
    Sets(f64),
    /// At most so many times the named scenario.
    AtMost(f64, String),
    /// At least so many times as fast as the named scenario.
    Faster(f64, String),
}

impl Target {
    pub fn versus<'a>(&'a self, baseline: &'a str) -> &'a str {
        match self {
            Self::Sets(_) => baseline,
            Self::AtMost(_, other) | Self::Faster(_, other) => other,
        }
    }

    /// Judges a scenario that costs `ratio` times as much as the other.
    pub fn judge(&self, ratio: f64) -> Verdict {
        match self {
            Self::Sets(most) => Verdict::new(format!("≤ {most:.1}"), ratio <= *most),
            Self::AtMost(most, other) => {
                Verdict::new(format!("≤ {most} × {other}: {ratio:.2}"), ratio <= *most)
            }
            Self::Faster(least, other) => {
                let speed = ratio.recip();
                Verdict::new(format!("≥ {least} × as fast as {other}: {speed:.2}"), speed >= *least)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Target::*;

    #[test]
    fn each_kind_of_target_points_the_right_way() {
        for (target, meets, misses) in [
            (Sets(1.3), 1.3, 1.31),
            (AtMost(1.05, "other".into()), 1.05, 1.06),
            (Faster(4.0, "other".into()), 0.25, 0.26),
        ] {
            assert!(target.judge(meets).met && !target.judge(misses).met, "{meets}");
        }
    }
}
