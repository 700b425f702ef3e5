//! Seeded sequences of commands on one key.

use fastrand::Rng;
use ratelimit_core::{Algorithm, Align, Millis, Penalty, Policy, Request, Rule, Wait};

use crate::key::Key;

const IDS: [&[u8]; 6] = [b"a", b"b", b"\0", b"worker-3", b"KEY", &[0xFF; 128]];

#[derive(Clone, Debug)]
pub enum Command {
    Limit { policy: Policy, cost: u64, id: &'static [u8], max_wait: Option<Millis> },
    Charge { policy: Policy, units: u64 },
    Refund { units: u64, ago: Millis },
    Release(&'static [u8]),
    Renew(&'static [u8]),
    Block(Millis),
    Unblock,
    Reset,
}

impl Command {
    pub fn request(&self) -> Option<Request<'_>> {
        let Self::Limit { policy, cost, id, max_wait } = self else { return None };
        Some(Request { policy: Some(policy), cost: *cost, id: Some(id), max_wait: *max_wait })
    }

    /// Runs the command, and returns its reply as text.
    pub fn run(&self, key: &mut Key, now: Millis) -> String {
        if let Some(request) = self.request() {
            return format!("{:?}", key.limit(now, &request));
        }
        key.act(now, |limiter| {
            Ok(match self {
                Self::Limit { .. } => unreachable!(),
                Self::Charge { policy, units } => {
                    format!("{:?}", limiter.adjust(Some(policy), *units as i64, None)?)
                }
                Self::Refund { units, ago } => {
                    format!("{:?}", limiter.adjust(None, -(*units as i64), Some(*ago))?)
                }
                Self::Release(id) => limiter.release(id)?.to_string(),
                Self::Renew(id) => limiter.renew(id)?.to_string(),
                Self::Block(length) => format!("{:?}", limiter.block(Wait::For(*length))),
                Self::Unblock => limiter.unblock().to_string(),
                Self::Reset => format!("{:?}", limiter.reset()),
            })
        })
    }
}

pub struct Scenario {
    pub rng: Rng,
    pub now: Millis,
    pub rules: Vec<Rule>,
    penalty: Option<Penalty>,
    max_limit: u64,
    max_window: Millis,
}

impl Scenario {
    pub fn new(seed: u64, max_limit: u64, max_window: Millis) -> Self {
        let mut rng = Rng::with_seed(seed);
        let first = rng.i64(1..=max_window / 4);
        let penalty =
            Penalty::new(first, rng.bool().then_some(first * 4)).ok().filter(|_| rng.bool());
        let now = rng.i64(0..1 << 41);
        let mut scenario = Self { rng, now, rules: Vec::new(), penalty, max_limit, max_window };
        let mut policy = Policy::from(scenario.new_rule());
        for _ in 0..seed % 4 {
            // A rule that clashes with an earlier one is left out.
            _ = policy.add(scenario.new_rule());
        }
        scenario.rules = policy.rules().to_vec();
        scenario
    }

    /// A scenario at one of several scales, from tiny to the bounds.
    pub fn of_any_scale(seed: u64) -> Self {
        use ratelimit_core::bounds::{MAX_DURATION, MAX_UNITS};
        let scales = [(6, 40), (300, 5000), (100_000, 86_400_000), (MAX_UNITS, MAX_DURATION)];
        let (max_limit, max_window) = scales[(seed / 4 % 4) as usize];
        Self::new(seed, max_limit, max_window)
    }

    fn new_rule(&mut self) -> Rule {
        let algorithm = self.rng.choice(Algorithm::ALL).unwrap();
        let window = self.rng.i64(1..=self.max_window);
        let align = self.rng.choice([Align::Grid(0), Align::Grid(12_345), Align::First]).unwrap();
        self.with_new_limit(algorithm, window, align)
    }

    fn with_new_limit(&mut self, algorithm: Algorithm, window: Millis, align: Align) -> Rule {
        let most = if algorithm == Algorithm::Concurrent { 4096 } else { u64::MAX };
        let rule =
            Rule::new(algorithm, self.rng.u64(1..=self.max_limit.min(most)), window).unwrap();
        let burst = self.rng.u64(1..=self.max_limit);
        rule.with_align(align).or(rule.with_burst(burst)).unwrap_or(rule)
    }

    pub fn change_a_limit(&mut self) {
        let index = self.rng.usize(..self.rules.len());
        let rule = self.rules[index];
        self.rules[index] = self.with_new_limit(rule.algorithm(), rule.window(), rule.align());
    }

    pub fn policy(&self) -> Policy {
        let mut policy = Policy::from(self.rules[0]);
        self.rules[1..].iter().for_each(|&rule| policy.add(rule).unwrap());
        self.penalty.into_iter().for_each(|penalty| policy.set_penalty(penalty));
        policy
    }

    pub fn span(&mut self) -> Millis {
        let scale = self.rng.choice([1, 3, 30, 300]).unwrap();
        self.rng.i64(0..=(self.max_window / scale).max(1))
    }

    pub fn pass_time(&mut self) {
        if self.rng.bool() {
            self.now += self.span();
        }
    }

    pub fn units(&mut self) -> u64 {
        let smallest = self.rules.iter().map(Rule::capacity).min().unwrap();
        let most = self.rng.choice([1, 1, 2, smallest / 8 + 1, smallest / 2 + 1, smallest + 1]);
        self.rng.u64(1..=most.unwrap())
    }

    pub fn limit(&mut self) -> Command {
        let cost = if self.rng.u8(..16) == 0 { 0 } else { self.units() };
        let max_wait = (self.rng.u8(..4) == 0).then(|| self.span());
        Command::Limit { policy: self.policy(), cost, id: self.rng.choice(IDS).unwrap(), max_wait }
    }

    /// Any command, after time has passed and perhaps a limit has changed.
    pub fn next_command(&mut self) -> Command {
        self.pass_time();
        let id = self.rng.choice(IDS).unwrap();
        match self.rng.u8(..100) {
            0..4 => Command::Charge { policy: self.policy(), units: self.units() },
            4..12 => Command::Refund { units: self.units(), ago: self.span() },
            12..18 => Command::Release(id),
            18..24 => Command::Renew(id),
            24 => Command::Block(self.span().max(1)),
            25..28 => Command::Unblock,
            28 => Command::Reset,
            29..33 => {
                self.change_a_limit();
                self.limit()
            }
            _ => self.limit(),
        }
    }
}
