//! Retry plans.

use fastrand::Rng;
use ratelimit_core::backoff::{Backoff, Jitter, Multiplier, is_retryable};
use ratelimit_core::bounds::MAX_DURATION;
use ratelimit_core::syntax::multiplier;

fn any_backoff(rng: &mut Rng) -> (Backoff, u64) {
    let mut any = |max: u64| (rng.u64(1..=max) >> rng.u32(..max.ilog2())).max(1);
    let backoff = Backoff {
        multiplier: Multiplier::new(any(u64::MAX).min(any(u64::MAX)), any(10u64.pow(18) - 1))
            .unwrap(),
        max_delay: any(MAX_DURATION as u64) as i64,
        ..Backoff::new(None, any(MAX_DURATION as u64) as i64)
    };
    (backoff, any(u64::MAX))
}

#[test]
fn delays_round_to_the_nearest_millisecond() {
    for (text, numerator) in [("1", 100u128), ("1.1", 110), ("1.25", 125), ("1.5", 150), ("3", 300)]
    {
        for base in [1, 5, 100, 333, 1 << 19] {
            let multiplier = multiplier(text.as_bytes()).unwrap();
            let backoff =
                Backoff { multiplier, max_delay: MAX_DURATION, ..Backoff::new(Some(13), base) };
            let exact =
                (0..12).map(|n| (2 * base as u128 * numerator.pow(n) / 100u128.pow(n)).div_ceil(2));
            let delays: Vec<_> = backoff.schedule(1, 0).map(|delay| delay as u128).collect();
            assert_eq!(delays, exact.collect::<Vec<_>>(), "{base} x {text}");
        }
    }
}

#[test]
fn every_delay_lies_within_its_jitter_and_nothing_overflows() {
    let mut rng = Rng::with_seed(1);
    for seed in 0..2000 {
        let (backoff, attempt) = any_backoff(&mut rng);
        let draw =
            |jitter| Backoff { jitter, ..backoff }.schedule(attempt, seed).collect::<Vec<_>>();
        let (plain, full, equal) = (draw(Jitter::None), draw(Jitter::Full), draw(Jitter::Equal));
        assert!(plain.is_sorted() && !plain.is_empty());
        for ((delay, full), equal) in plain.into_iter().zip(full).zip(equal) {
            assert!((backoff.base.min(backoff.max_delay)..=backoff.max_delay).contains(&delay));
            assert!((0..=delay).contains(&full) && (delay..=2 * delay).contains(&(2 * equal)));
        }
    }
}

#[test]
fn a_seed_repeats_its_draw_from_any_attempt() {
    let backoff = Backoff { jitter: Jitter::Full, ..Backoff::new(Some(9), 1000) };
    let draw = |attempt, seed| backoff.schedule(attempt, seed).collect::<Vec<_>>();
    assert_eq!(draw(1, 42)[3..], draw(4, 42));
    assert_ne!(draw(1, 42), draw(1, 43));
    let mean = (0..1000).map(|seed| draw(1, seed)[0]).sum::<i64>() / 1000;
    assert!((450..550).contains(&mean), "{mean}");
}

#[test]
fn names_match_a_whole_code_or_part_of_a_message_in_any_case() {
    assert!(is_retryable(&["ETIMEDOUT"], b"etimedout", b""));
    assert!(!is_retryable(&["TIMEDOUT"], b"etimedout", b""));
    assert!(is_retryable(&["überlastet"], b"", "Server ÜBERLASTET".as_bytes()));
    assert!(!is_retryable(&[b"\xFE"], b"\xFF", b"\xFF"));
}
