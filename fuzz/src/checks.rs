//! What must hold of every reply and every write, whatever the input.

use ratelimit_core::bounds::MAX_EXACT;
use ratelimit_core::syntax::{Call, Keywords, Words};
use ratelimit_core::traffic::Namespaces;
use ratelimit_core::{Decision, Draft, Error, Policy, Report, Wait};

/// A line break or a NUL in an error would end the reply early.
pub fn error(error: &Error) {
    let text = error.to_string();
    assert!(text.len() < 512 && text.bytes().all(|byte| matches!(byte, b' '..=b'~')), "{text:?}");
}

pub fn decision(decision: &Decision) {
    assert!(decision.remaining <= decision.limit && decision.limit <= MAX_EXACT);
    assert!(decision.allowed || decision.wait != Wait::NONE);
    assert!(!decision.allowed || decision.wait != Wait::Never);
}

pub fn report(report: &Report) {
    for rule in &report.rules {
        assert!(rule.remaining <= rule.capacity && rule.used <= MAX_EXACT);
    }
}

/// `RL.GETPOLICY` gives what `RL.SETPOLICY` accepts.
pub fn policy(policy: &Policy) {
    let (args, mut call) = (policy.to_args(), Call::default());
    call.read(Words::new(&args, Keywords::OF_POLICY)).expect("a policy reads back");
    assert_eq!(call.policy(), Some(policy));
}

/// `CONFIG REWRITE` writes what the next start accepts.
pub fn namespaces(namespaces: &Namespaces) {
    let shown: Vec<_> = namespaces.prefixes().iter().map(|p| Namespaces::escape(p)).collect();
    let again = Namespaces::parse(shown.join(" ").as_bytes()).expect("the setting reads back");
    assert_eq!(again.prefixes(), namespaces.prefixes());
}

/// A replica that gets the changed runs as `SETRANGE` ends with the primary's bytes.
pub fn replication(draft: &Draft, mut replica: Vec<u8>, primary: &[u8]) {
    if draft.replaces_value() {
        return;
    }
    for run in draft.changed_runs() {
        replica.resize(replica.len().max(run.end), 0);
        replica[run.clone()].copy_from_slice(&primary[run]);
    }
    assert_eq!(replica, primary);
}
