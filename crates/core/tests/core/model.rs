//! The limiter against a model that keeps every charge and searches for every time.

use std::collections::HashMap;

use ratelimit_core::{Algorithm, Align, Decision, Millis, Request, Rule, Wait};

use crate::key::Key;
use crate::scenario::{Command, Scenario};

/// Beyond every wait at the scale tested.
const HORIZON: Millis = 1 << 20;

struct Counter {
    rule: Rule,
    /// Each charge's time and units, oldest first. A bucket's refunds are negative.
    charges: Vec<(Millis, i64)>,
    /// A bucket's limit from each time on.
    rates: Vec<(Millis, u64)>,
    leases: HashMap<Vec<u8>, (Millis, u64)>,
}

impl Counter {
    /// Usage at `time`, in units times the window.
    fn load(&self, time: Millis, ignored: &[u8]) -> i64 {
        let window = self.rule.window();
        let since = |start| self.charges.iter().filter(move |c| c.0 >= start).map(|c| c.1).sum();
        let units: i64 = match self.rule.algorithm() {
            Algorithm::Sliding => since(time - window + 1),
            Algorithm::Fixed => self.window_start(time).map_or(0, since),
            Algorithm::Token | Algorithm::Leaky => return self.level(time),
            Algorithm::Concurrent => {
                let held = self.leases.iter().filter(|(id, l)| *id != ignored && l.0 > time);
                held.map(|(_, lease)| lease.1 as i64).sum()
            }
        };
        units * window
    }

    fn window_start(&self, time: Millis) -> Option<Millis> {
        let window = self.rule.window();
        let Align::Grid(shift) = self.rule.align() else {
            let opens = |start: Option<Millis>, at| start.filter(|s| at < s + window).or(Some(at));
            let start = self.charges.iter().map(|charge| charge.0).fold(None, opens);
            return start.filter(|start| time < start + window);
        };
        Some(time - (time - shift).rem_euclid(window))
    }

    fn level(&self, time: Millis) -> i64 {
        let drained = |from: Millis, to: Millis| -> i64 {
            let ends = self.rates.iter().skip(1).map(|rate| rate.0).chain([Millis::MAX]);
            let spells = self.rates.iter().zip(ends);
            spells
                .map(|(&(start, rate), end)| (to.min(end) - from.max(start)).max(0) * rate as i64)
                .sum()
        };
        let (mut level, mut last) = (0, 0);
        for &(at, units) in &self.charges {
            level = ((level - drained(last, at)).max(0) + units * self.rule.window()).max(0);
            last = at;
        }
        (level - drained(last, time)).max(0)
    }

    fn left(&self, time: Millis) -> u64 {
        let room = self.rule.capacity() as i64 * self.rule.window() - self.load(time, b"");
        (room.max(0) / self.rule.window()) as u64
    }

    fn fits_at(&self, from: Millis, cost: u64, id: &[u8]) -> Option<Millis> {
        let room = (self.rule.capacity() as i64 - cost as i64) * self.rule.window();
        first_time(from, |time| self.load(time, id) <= room)
    }

    fn is_concurrent(&self) -> bool {
        self.rule.algorithm() == Algorithm::Concurrent
    }
}

fn first_time(from: Millis, holds: impl Fn(Millis) -> bool) -> Option<Millis> {
    let (mut low, mut high) = (from, from + HORIZON);
    if holds(low) {
        return Some(low);
    }
    while high - low > 1 {
        let middle = low + (high - low) / 2;
        *(if holds(middle) { &mut high } else { &mut low }) = middle;
    }
    holds(high).then_some(high)
}

#[derive(Default)]
struct Model {
    counters: Vec<Counter>,
    booked: Millis,
    blocked: Millis,
    strikes: u32,
    forgotten: Millis,
    quiet: bool,
}

impl Model {
    fn adopt(&mut self, rules: &[Rule], now: Millis) {
        for (index, &rule) in rules.iter().enumerate() {
            if index == self.counters.len() {
                let (charges, rates, leases) = Default::default();
                self.counters.push(Counter { rule, charges, rates, leases });
            }
            let counter = &mut self.counters[index];
            if counter.rates.is_empty() || counter.rule != rule {
                counter.rates.push((now, rule.limit()));
            }
            counter.rule = rule;
        }
    }

    fn limit(
        &mut self,
        now: Millis,
        request: &Request,
        penalty: Option<(Millis, Millis)>,
    ) -> Decision {
        self.adopt(request.policy.unwrap().rules(), now);
        let (start, id) = (now.max(self.booked), request.id.unwrap());
        let patience = request.max_wait.unwrap_or(0);
        let (mut turn, mut work, mut passes) = (start, start, Vec::new());
        for counter in &self.counters {
            let from = if counter.is_concurrent() { now } else { start };
            let Some(fits) = counter.fits_at(from, request.cost.max(1), id) else {
                passes.push(Millis::MAX);
                continue;
            };
            if counter.is_concurrent() {
                passes.push(fits);
                continue;
            }
            let queued = counter.rule.algorithm() == Algorithm::Leaky;
            let starts =
                if queued { first_time(from, |t| counter.load(t, id) == 0).unwrap() } else { fits };
            (turn, work) = (turn.max(fits), work.max(starts));
            let needs = if request.max_wait.is_some() { starts } else { fits };
            passes.push(if needs > start { needs - patience } else { now });
        }
        let longest = *passes.iter().max().unwrap();
        let allowed = longest.max(self.blocked).max(start - patience) <= now;

        if allowed && request.cost > 0 {
            (self.booked, self.quiet) = (turn, false);
            for counter in &mut self.counters {
                counter.charges.push((turn, request.cost as i64));
                counter.leases.insert(id.to_vec(), (turn + counter.rule.window(), request.cost));
            }
        }
        let offends = (now + 1..Millis::MAX).contains(&longest) && request.cost > 0;
        if let Some((first, upto)) =
            penalty.filter(|_| offends && !self.quiet && self.blocked <= now)
        {
            self.strikes = if self.forgotten > now { self.strikes } else { 0 };
            self.blocked = now + (first << self.strikes.min(8)).min(upto.max(first));
            (self.strikes, self.forgotten, self.quiet) =
                (self.strikes + 1, self.blocked + upto, true);
        }

        let as_of = |c: &Counter| if c.is_concurrent() { now } else { now.max(self.booked) };
        let deciding = match passes.iter().position(|&at| at == longest && at > now) {
            Some(index) => &self.counters[index],
            None => self.counters.iter().min_by_key(|c| c.left(as_of(c))).unwrap(),
        };
        let open_at = now.max(self.booked).max(self.blocked);
        let unused_at = first_time(as_of(deciding), |time| deciding.load(time, b"") == 0).unwrap();
        Decision {
            allowed,
            limit: deciding.rule.capacity(),
            remaining: if open_at > now { 0 } else { deciding.left(now) },
            wait: match longest {
                Millis::MAX => Wait::Never,
                _ if allowed => Wait::For(work - now),
                _ => Wait::For(longest.max(self.blocked).max(start - patience) - now),
            },
            reset: Wait::For(unused_at.max(open_at) - now),
            used: (deciding.load(as_of(deciding), b"") as u64)
                .div_ceil(deciding.rule.window() as u64),
            algorithm: deciding.rule.algorithm(),
            lease: self
                .counters
                .iter()
                .filter(|c| c.is_concurrent())
                .map(|c| c.rule.window())
                .min()
                .unwrap_or(0),
        }
    }

    /// Refunds part of the latest charge, which was made at `at`.
    fn refund(&mut self, at: Millis, now: Millis, units: u64) {
        for counter in &mut self.counters {
            match counter.rule.algorithm() {
                Algorithm::Sliding | Algorithm::Fixed => {
                    counter.charges.last_mut().unwrap().1 -= units as i64;
                    counter.charges.retain(|charge| charge.1 > 0);
                }
                Algorithm::Token if (at..=now).all(|time| counter.level(time) > 0) => {
                    counter.charges.push((now, -(units as i64)));
                }
                _ => {}
            }
        }
    }

    fn end_lease(&mut self, id: &[u8], now: Millis, renew: bool) -> bool {
        let mut held = false;
        for counter in self.counters.iter_mut().filter(|counter| counter.is_concurrent()) {
            if let Some(lease) = counter.leases.get_mut(id).filter(|lease| lease.0 > now) {
                lease.0 = if renew { lease.0.max(now + counter.rule.window()) } else { now };
                held = true;
            }
        }
        held
    }
}

fn penalty_of(request: &Request) -> Option<(Millis, Millis)> {
    let args = request.policy?.to_args();
    let after = |keyword| args[args.iter().position(|arg| arg == keyword)? + 1].parse().ok();
    Some((after("PENALTY")?, after("UPTO").unwrap_or(0)))
}

#[test]
fn every_decision_matches_the_model() {
    let (mut allowed, mut denied, mut booked) = (0, 0, 0);
    for seed in 0..400 {
        let (mut scenario, mut key, mut model) =
            (Scenario::new(seed, 12, 60), Key::default(), Model::default());
        let mut refundable = None;
        for step in 0..80 {
            let (command, now) = (scenario.next_command(), scenario.now);
            let context = format!("seed {seed}, step {step}, at {now}: {command:?}");
            // How a new rate meets turns that are already booked has tests of its own.
            let rules = model.counters.iter().map(|counter| &counter.rule);
            if model.booked > now && rules.ne(&scenario.rules) {
                continue;
            }
            if let Some(request) = command.request() {
                let decision = key.limit(now, &request);
                assert_eq!(decision, model.limit(now, &request, penalty_of(&request)), "{context}");
                if decision.allowed && request.cost > 0 {
                    refundable = Some((now.max(model.booked), request.cost));
                }
                *(if decision.allowed { &mut allowed } else { &mut denied }) += 1;
                booked += usize::from(decision.allowed && model.booked > now);
                continue;
            }
            match &command {
                Command::Release(id) | Command::Renew(id) => {
                    let held = model.end_lease(id, now, matches!(command, Command::Renew(_)));
                    assert_eq!(command.run(&mut key, now), held.to_string(), "{context}");
                }
                Command::Refund { units, .. } if model.booked <= now => {
                    if let Some((at, cost)) = refundable.take() {
                        let units = cost.min(*units);
                        Command::Refund { units, ago: now - at }.run(&mut key, now);
                        model.refund(at, now, units);
                    }
                }
                Command::Charge { policy, units } if model.booked <= now => {
                    command.run(&mut key, now);
                    model.adopt(policy.rules(), now);
                    for counter in model.counters.iter_mut().filter(|c| !c.is_concurrent()) {
                        counter.charges.push((now, *units as i64));
                        model.quiet &= model.blocked > now;
                    }
                    refundable = None;
                }
                Command::Unblock => {
                    assert_eq!(
                        command.run(&mut key, now),
                        (model.blocked > now).to_string(),
                        "{context}"
                    );
                    (model.blocked, model.forgotten) = (0, 0);
                }
                _ => {}
            }
        }
    }
    assert!(allowed > 5000 && denied > 5000 && booked > 100, "{allowed} {denied} {booked}");
}
