//! `RL.LIMITALL`

use ratelimit_core::bounds::MAX_KEYS;
use ratelimit_core::syntax::{Call, Keyword, key_sections, quoted};
use ratelimit_core::{
    Clock, Decision, Draft, Error, Limiter, Report, Result, decision_of_all, limit_all,
};

use super::replies::send_integers;
use super::store::{PerKey, open_all, too_many_keys, write_all};
use super::{COST, FORM, ID, NOW, POLICY};
use crate::host::{Access, Arg, Command, Context, Declaration, Each, Key, Param, Reply};
use crate::node::NODE;

pub struct LimitAll;

impl Command for LimitAll {
    const DECLARATION: Declaration = Declaration {
        name: c"rl.limitall",
        summary: c"Charges a call to several keys, or to none of them.",
        complexity: c"O(N) where N is the number of rules on all the keys",
        access: Access::Write,
        params: &[Param::Key, POLICY, COST, ID, Param::MoreKeys(&[POLICY, COST, ID]), FORM, NOW],
    };

    fn run(ctx: &Context, args: &[Arg]) -> Result<()> {
        let mut names = PerKey::new();
        let mut calls = PerKey::new();
        read_sections(args, &mut names, &mut calls)?;
        NODE.with(|node| {
            let clock = node.clock(calls[calls.len() - 1].now)?;
            let mut keys = PerKey::new();
            open_all(ctx, &names, &mut keys)?;
            let mut changed = [false; MAX_KEYS];
            let (allowed, answer) = decide(&keys, &calls, clock, &mut node.drafts, &mut changed)?;
            write_all(&mut keys, &node.drafts, &changed)?;
            node.counter.count(ctx.db(), &names, allowed, clock.real_time());
            answer.send(ctx);
            Ok(())
        })
    }
}

/// Decides the call, and drafts each key's next value.
fn decide(
    keys: &[Key],
    calls: &[Call],
    clock: Clock,
    drafts: &mut [Draft],
    changed: &mut [bool],
) -> Result<(bool, Answer)> {
    let mut requests = PerKey::new();
    let mut limiters = PerKey::new();
    for (index, (key, call)) in keys.iter().zip(calls).enumerate() {
        requests.push(call.request());
        limiters.push(Limiter::default());
        limiters[index].load(key.stored(), clock)?;
    }
    let verdicts = limit_all(&mut limiters, &requests)?;
    let answer = match calls[calls.len() - 1].form {
        Some(Keyword::Verbose) => {
            let reports = limiters.iter().zip(&verdicts).map(|(limiter, v)| limiter.report(v));
            Answer::Verbose(reports.collect::<Result<_>>()?)
        }
        Some(_) => Answer::Compact(decision_of_all(&limiters, &verdicts)),
        None => Answer::Short(decision_of_all(&limiters, &verdicts)),
    };
    for (index, limiter) in limiters.iter_mut().enumerate() {
        changed[index] = limiter.save(&mut drafts[index])?;
    }
    Ok((verdicts[0].allowed(), answer))
}

/// Reads each key's part of the call. The last part gathers the options of the whole.
fn read_sections<'a>(
    args: &'a [Arg],
    names: &mut PerKey<&'a Arg>,
    calls: &mut PerKey<Call<'a>>,
) -> Result<()> {
    for (index, section) in key_sections(args).enumerate() {
        let (name, rest) = args[section]
            .split_first()
            .ok_or_else(|| Error::invalid("KEY is missing its value"))?;
        let bytes = name.as_ref();
        if names.iter().any(|earlier| earlier.as_ref() == bytes) {
            return Err(Error::invalid(format_args!("key {} is named twice", quoted(bytes))));
        }
        names.try_push(name).map_err(|_| too_many_keys())?;
        calls.push(Call::default());
        calls[index].read(LimitAll::words(rest))?;
        if let [.., earlier, call] = calls.as_mut_slice() {
            call.inherit(earlier)?;
        }
    }
    Ok(())
}

enum Answer {
    Short((Decision, usize)),
    Compact((Decision, usize)),
    Verbose(Vec<Report>),
}

impl Reply for Answer {
    fn send(&self, ctx: &Context) {
        match self {
            Self::Short((decision, deciding_key)) => {
                ctx.array(6);
                send_integers(ctx, decision);
                deciding_key.send(ctx);
            }
            Self::Compact((decision, key)) => decision.to_compact(*key).as_ref().send(ctx),
            Self::Verbose(reports) => Each(reports).send(ctx),
        }
    }
}
