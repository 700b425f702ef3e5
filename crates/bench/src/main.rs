//! The benchmark behind `make bench`. docs/performance.md explains its method.

mod calls;
mod chart;
mod driver;
mod options;
mod peers;
mod report;
mod rounds;
mod scenario;
mod sections;
mod servers;
mod target;
mod template;
mod wire;

use std::{env, fs, thread};

use anyhow::{Result, ensure};
use ratelimit_harness::{Server, project_root};

use crate::options::Options;
use crate::report::Table;
use crate::scenario::Scenario;

/// What the sections are asked for, and what they have found.
pub struct Run<'a> {
    options: &'a Options,
    tables: Vec<Table>,
    chart: Option<String>,
}

impl Run<'_> {
    fn report(&mut self, table: Table) {
        if !table.is_empty() {
            println!("{table}");
            self.tables.push(table);
        }
    }

    /// Measures and reports the server CPU of the scenarios, which include `SET PX`.
    fn compare(&mut self, title: &str, server: &Server, scenarios: &[Scenario]) -> Result<()> {
        let samples = rounds::measure(server, scenarios, self.options)?;
        self.report(rounds::cpu_table(title, &samples));
        Ok(())
    }

    fn score(&self) -> String {
        let verdicts = || self.tables.iter().flat_map(Table::verdicts);
        let met = verdicts().filter(|verdict| verdict.met).count();
        format!("{met} of {} targets met.", verdicts().count())
    }
}

fn main() -> Result<()> {
    let options = Options::parse(env::args().skip(1))?;
    if options.help {
        println!("{}", options::usage());
        return Ok(());
    }
    let conditions = conditions(&options)?;
    println!("{conditions}\n");
    let mut run = Run { options: &options, tables: Vec::new(), chart: None };
    for section in &options.sections {
        (section.run)(&mut run)?;
    }
    if options.loop_for.is_some() {
        return Ok(());
    }
    ensure!(!run.tables.is_empty(), "no scenario matches the filter");
    println!("{}", run.score());

    if let Some(chart) = &run.chart {
        let directory = if options.is_full_run() { "docs" } else { "target" };
        fs::write(project_root().join(directory).join("performance.svg"), chart)?;
    }
    if options.publish {
        let tables: String = run.tables.iter().map(|table| format!("\n{table}")).collect();
        let figures = format!("{conditions} {}\n{tables}", run.score());
        let page = project_root().join("docs/performance.md");
        fs::write(&page, report::replace_figures(&fs::read_to_string(&page)?, &figures)?)?;
    }
    Ok(())
}

fn conditions(options: &Options) -> Result<String> {
    let peers = [peers::UPSTASH, peers::FLEXIBLE, peers::LIMITS].map(peers::Package::spec);
    let cpu_info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpu_info.lines().find_map(|line| line.strip_prefix("model name\t: "));
    Ok(format!(
        "{} on {} cores of {}, {} rounds.\nPeers: `{}`.",
        servers::version(&servers::start()),
        thread::available_parallelism()?,
        model.unwrap_or(env::consts::ARCH),
        options.rounds,
        peers.join("`, `"),
    ))
}
