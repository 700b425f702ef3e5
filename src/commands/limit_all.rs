//! `RL.LIMITALL`

use arrayvec::ArrayVec;
use ratelimit_core::bounds::MAX_KEYS;
use ratelimit_core::syntax::{Call, key_sections, quoted};
use ratelimit_core::{Decision, Error, Limiter, Report, Result, decision_of_all, limit_all};

use super::replies::send_integers;
use super::store::{open_all, too_many_keys, write_all};
use super::{COST, ID, NOW, POLICY, VERBOSE};
use crate::host::{Access, Arg, Command, Context, Declaration, Each, Param, Reply};
use crate::node::NODE;

type PerKey<T> = ArrayVec<T, MAX_KEYS>;

pub struct LimitAll;

impl Command for LimitAll {
    const DECLARATION: Declaration = Declaration {
        name: c"rl.limitall",
        summary: c"Charges a call to several keys, or to none of them.",
        complexity: c"O(N) where N is the number of rules on all the keys",
        access: Access::Write,
        params: &[Param::Key, POLICY, COST, ID, Param::MoreKeys(&[POLICY, COST, ID]), VERBOSE, NOW],
    };

    fn run(ctx: &Context, args: &[Arg]) -> Result<()> {
        let (mut names, mut calls) = (PerKey::new(), PerKey::new());
        read_sections(args, &mut names, &mut calls)?;
        let whole_call = &calls[calls.len() - 1];
        NODE.with(|node| {
            let clock = node.clock(whole_call.now)?;
            let mut keys = open_all(ctx, &names)?;
            let (mut limiters, mut changed) = (PerKey::new(), PerKey::new());
            for (index, key) in keys.iter().enumerate() {
                limiters.push(Limiter::default());
                limiters[index].load(key.stored(), clock)?;
            }

            let requests: PerKey<_> = calls.iter().map(Call::request).collect();
            let verdicts = limit_all(&mut limiters, &requests)?;
            let answer = if whole_call.verbose {
                let reports = limiters.iter().zip(&verdicts).map(|(limiter, v)| limiter.report(v));
                Answer::Verbose(reports.collect::<Result<_>>()?)
            } else {
                Answer::Short(decision_of_all(&limiters, &verdicts))
            };

            for (limiter, draft) in limiters.iter_mut().zip(&mut node.drafts) {
                changed.push(limiter.save(draft)?);
            }
            drop(limiters);
            write_all(&mut keys, &node.drafts, &changed)?;
            node.counter.count(ctx.db(), &names, verdicts[0].allowed(), clock.real_time());
            answer.send(ctx);
            Ok(())
        })
    }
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
            Self::Verbose(reports) => Each(reports).send(ctx),
        }
    }
}
