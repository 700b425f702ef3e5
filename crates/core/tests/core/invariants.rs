//! What holds after any sequence of commands, at any scale, whatever the clock does.

use ratelimit_core::bounds::MAX_EXACT;
use ratelimit_core::{Algorithm, Clock, Decision, Draft, Millis, Request, Wait, limit_plainly};

use crate::key::Key;
use crate::scenario::{Command, Scenario};

/// Calls `check` with the key as it stands before each command of many scenarios.
fn before_each_command(
    clock_steps_back: bool,
    mut check: impl FnMut(&Key, &Command, Millis, &str),
) {
    for seed in 0..320 {
        let (mut scenario, mut key) = (Scenario::of_any_scale(seed), Key::default());
        for step in 0..150 {
            let command = scenario.next_command();
            if clock_steps_back && scenario.rng.u8(..20) == 0 {
                scenario.now = (scenario.now - scenario.rng.i64(0..120_000)).max(0);
            }
            check(&key, &command, scenario.now, &format!("seed {seed}, step {step}"));
            command.run(&mut key, scenario.now);
        }
    }
}

#[test]
fn a_denied_call_fails_just_before_its_wait_and_passes_at_it() {
    let mut denials = 0;
    before_each_command(true, |key, command, now, context| {
        let Some(request) = command.request() else { return };
        let mut key = key.clone();
        if let Decision { allowed: false, wait: Wait::For(wait @ ..100_000_000_000_000), .. } =
            key.limit(now, &request)
        {
            assert!(!key.clone().limit(now + wait - 1, &request).allowed, "{context}");
            assert!(key.peek(now + wait, &request).allowed, "{context}");
            denials += 1;
        }
    });
    assert!(denials > 5000, "{denials}");
}

#[test]
fn the_shortcut_gives_the_same_reply_and_the_same_bytes() {
    let mut taken = 0;
    before_each_command(true, |key, command, now, context| {
        let Some(request) = command.request() else { return };
        let (mut quick, mut full, mut draft) = (key.clone(), key.clone(), Draft::default());
        let stored = key.local.stored();
        let Some(decision) = limit_plainly(stored, Clock::real(now), &request, &mut draft) else {
            return;
        };
        if decision.allowed {
            quick.write(&draft);
        }
        assert_eq!((decision, quick), (full.limit(now, &request), full), "{context}");
        taken += 1;
    });
    assert!(taken > 1000, "{taken}");
}

#[test]
fn a_peek_agrees_with_the_call() {
    before_each_command(true, |key, command, now, context| {
        let Some(request) = command.request() else { return };
        let (report, decision) = (key.peek(now, &request), key.clone().limit(now, &request));
        assert_eq!(report.allowed, decision.allowed, "{context}");
        assert_eq!(Decision::from_compact(decision.to_compact(15).as_ref()), Some((decision, 15)));
        if request.policy.unwrap().penalty().is_none() {
            assert_eq!(report.wait, decision.wait, "{context}");
        }
        assert!(report.rules.iter().all(|rule| rule.used <= MAX_EXACT), "{context}");
    });
}

#[test]
fn a_repeated_denial_writes_nothing_and_no_denial_is_charged() {
    before_each_command(true, |key, command, now, context| {
        let Some(request) = command.request() else { return };
        let mut after = key.clone();
        if after.limit(now, &request).allowed {
            return;
        }
        let used = |key: &Key| -> Vec<_> {
            key.peek(now, &request).rules.iter().map(|r| r.used).collect()
        };
        assert_eq!(used(&after), used(key), "{context}");
        let settled = after.clone();
        after.limit(now, &request);
        assert_eq!(after, settled, "{context}");
    });
}

#[test]
fn expired_state_equals_absent_state() {
    let mut expiries = 0;
    before_each_command(true, |key, command, _, context| {
        let Some(expires_at) = key.local.expires_at().filter(|&at| at < 1 << 47) else { return };
        let (mut expired, mut absent) = (key.clone(), Key::default());
        for now in [expires_at, expires_at, expires_at + 1] {
            assert_eq!(command.run(&mut expired, now), command.run(&mut absent, now), "{context}");
        }
        expiries += 1;
    });
    assert!(expiries > 20_000, "{expiries}");
}

#[test]
fn a_key_expires_soon_after_it_stops_mattering() {
    before_each_command(false, |key, command, now, context| {
        let Some(request) = command.request() else { return };
        let mut key = key.clone();
        if !key.limit(now, &request).allowed || request.cost == 0 {
            return;
        }
        let report = key.peek(now, &Request::new(None));
        let needed = report.rules.iter().map(|rule| rule.reset.to_reply()).max().unwrap();
        let slack = report.rules.iter().map(|rule| rule.window / 100).fold(1000, Millis::max);
        let ttl = key.local.expires_at().unwrap() - now;
        assert!(ttl >= needed && (report.strikes > 0 || ttl <= needed + slack), "{context}");
    });
}

#[test]
fn no_sliding_window_holds_more_work_than_its_limit() {
    let mut windows = 0;
    for seed in 0..600 {
        let (mut scenario, mut key, mut work) =
            (Scenario::of_any_scale(seed), Key::default(), Vec::new());
        if scenario.policy().has(Algorithm::Leaky) {
            // Other rules count a queued call when it is admitted, not when it runs.
            continue;
        }
        for _ in 0..200 {
            scenario.pass_time();
            let command = scenario.limit();
            let request = command.request().unwrap();
            let decision = key.limit(scenario.now, &request);
            if decision.allowed && request.cost > 0 {
                work.push((scenario.now + decision.wait.to_reply(), request.cost));
            }
        }
        assert!(
            work.is_sorted_by_key(|&(at, _)| at),
            "seed {seed}: turns are first come, first served"
        );
        for rule in scenario.rules.iter().filter(|rule| rule.algorithm() == Algorithm::Sliding) {
            for (index, &(start, _)) in work.iter().enumerate() {
                let within = work[index..].iter().take_while(|(at, _)| *at < start + rule.window());
                assert!(within.map(|(_, cost)| cost).sum::<u64>() <= rule.limit(), "seed {seed}");
                windows += 1;
            }
        }
    }
    assert!(windows > 5000, "{windows}");
}
