//! The command line.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::sections::{SECTIONS, Section};

const USAGE: &str = "\
Usage: make bench ARGS='[SECTION]... [OPTION]...'

Options:
  --filter TEXT   only scenarios with TEXT in their name, in any case; a last $ marks the end of
                  the name (through make, write it as $$)
  --quick         fewer rounds and smaller sizes: a rough answer
  --rounds N      rounds for each table
  --loop SECONDS  run each scenario of the CPU tables alone for so long, for a profiler
  --publish       write a full run's figures into docs/performance.md

Sections (all by default):";

const FULL_ROUNDS: usize = 60;
const QUICK_ROUNDS: usize = 9;

#[derive(Default)]
pub struct Options {
    pub sections: Vec<&'static Section>,
    pub filter: String,
    pub quick: bool,
    pub rounds: usize,
    pub loop_for: Option<Duration>,
    pub publish: bool,
    pub help: bool,
}

impl Options {
    pub fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Self> {
        let mut options = Self::default();
        let mut rounds = None;
        while let Some(argument) = arguments.next() {
            let mut value =
                || arguments.next().with_context(|| format!("{argument} needs a value"));
            let count = |text: String| {
                let count = text.parse().ok().filter(|&count: &usize| count > 0);
                count.with_context(|| format!("{argument} takes a whole number from 1"))
            };
            match argument.as_str() {
                "--filter" => options.filter = value()?.to_lowercase(),
                "--quick" => options.quick = true,
                "--rounds" => rounds = Some(count(value()?)?),
                "--loop" => options.loop_for = Some(Duration::from_secs(count(value()?)? as u64)),
                "--publish" => options.publish = true,
                "--help" | "-h" => options.help = true,
                name => match SECTIONS.iter().find(|section| section.name == name) {
                    Some(section) => options.sections.push(section),
                    None => bail!("{name} is neither a section nor an option\n\n{}", usage()),
                },
            }
        }
        if options.sections.is_empty() {
            options.sections.extend(SECTIONS);
        }
        options.rounds = rounds.unwrap_or(options.scaled(FULL_ROUNDS, QUICK_ROUNDS));
        ensure!(
            options.is_full_run() || !options.publish,
            "--publish needs a full run: every section and scenario, at full size"
        );
        Ok(options)
    }

    pub fn selects(&self, name: &str) -> bool {
        (name.to_lowercase() + "$").contains(&self.filter)
    }

    pub fn scaled<T>(&self, full: T, quick: T) -> T {
        if self.quick { quick } else { full }
    }

    pub fn is_full_run(&self) -> bool {
        self.sections.len() == SECTIONS.len()
            && self.filter.is_empty()
            && !self.quick
            && self.loop_for.is_none()
    }
}

pub fn usage() -> String {
    let line = |section: &Section| format!("\n  {:<15} {}", section.name, section.about);
    USAGE.to_owned() + &SECTIONS.iter().map(line).collect::<String>()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Options> {
        Options::parse(line.split(' ').map(str::to_owned))
    }

    #[test]
    fn only_a_full_run_is_published() {
        assert!(parse("--publish").unwrap().is_full_run());
        for partial in ["--quick", "size", "--filter token", "--loop 5"] {
            assert!(parse(&format!("--publish {partial}")).is_err(), "{partial}");
        }
    }

    #[test]
    fn a_filter_can_name_the_end_of_a_scenario() {
        let options = parse("--filter Sliding$").unwrap();
        assert!(options.selects("SLIDING"));
        assert!(!options.selects("SLIDING, denied"));
    }
}
