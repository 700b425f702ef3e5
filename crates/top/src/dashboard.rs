//! What is on the screen: the last reading, and the rates since the one before it.

use std::time::Instant;

use anyhow::Result;

use crate::stats::{Calls, Stats};

#[derive(Default)]
pub struct Dashboard {
    pub address: String,
    /// Kept while the server is away: they may show why it is.
    pub stats: Stats,
    pub per_second: Option<Calls>,
    pub error: Option<String>,
    read_at: Option<Instant>,
}

impl Dashboard {
    pub fn new(address: String) -> Self {
        Self { address, ..Self::default() }
    }

    pub fn update(&mut self, reading: Result<Stats>, at: Instant) {
        match reading {
            Ok(stats) => {
                self.per_second = self.rates_until(stats.total, at);
                (self.stats, self.read_at, self.error) = (stats, Some(at), None);
            }
            Err(error) => {
                (self.per_second, self.read_at) = (None, None);
                self.error = Some(error.to_string());
            }
        }
    }

    /// Unknown at first, and when the totals have started again from zero.
    fn rates_until(&self, total: Calls, at: Instant) -> Option<Calls> {
        let seconds = at.duration_since(self.read_at?).as_secs_f64();
        let rate =
            |now: u64, before| Some((now.checked_sub(before)? as f64 / seconds).round() as u64);
        Some(Calls {
            allowed: rate(total.allowed, self.stats.total.allowed)?,
            denied: rate(total.denied, self.stats.total.denied)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use anyhow::anyhow;

    use super::*;

    #[test]
    fn rates_come_only_from_two_readings_of_one_running_server() {
        let totals = |allowed, denied| {
            let total = Calls { allowed, denied };
            Ok(Stats { total, ..Stats::default() })
        };
        let (mut dashboard, mut at) = (Dashboard::default(), Instant::now());
        for (case, reading, rates) in [
            ("the first", totals(100, 10), None),
            ("two seconds later", totals(300, 16), Some((100, 3))),
            ("totals that fell", totals(5, 20), None),
            ("no server", Err(anyhow!("down")), None),
            ("back again", totals(900, 90), None),
            ("idle", totals(900, 90), Some((0, 0))),
        ] {
            let failed = reading.is_err();
            at += Duration::from_secs(2);
            dashboard.update(reading, at);
            let shown = dashboard.per_second.map(|calls| (calls.allowed, calls.denied));
            assert_eq!((shown, dashboard.error.is_some()), (rates, failed), "{case}");
        }
    }
}
