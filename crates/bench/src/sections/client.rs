//! The Rust client, whose benchmark lives with it so that this crate needs no async runtime.

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use ratelimit_harness::project_root;

use crate::Run;
use crate::report::{Table, Verdict};

const LEAST_SHARE: f64 = 0.9;

pub fn run(run: &mut Run) -> Result<()> {
    let output = Command::new(env!("CARGO"))
        .args(["bench", "--package", "ratelimit-client", "--bench", "client", "--"])
        .arg(run.options.filter.trim_end_matches('$'))
        .current_dir(project_root())
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "the client's benchmark failed");

    let mut table = Table::new("The Rust client", &["Against", "Tasks", "Calls a second", "Share"]);
    for line in String::from_utf8(output.stdout)?.lines() {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let [_, name, against, tasks, share, _, rate, _] = cells[..] else { continue };
        let Ok(ratio) = share.parse::<f64>() else { continue };
        let verdict = Verdict::new(format!("≥ {LEAST_SHARE}"), ratio >= LEAST_SHARE);
        let figures = [against, tasks, rate, share].map(str::to_owned);
        table.row(name, figures, (name == "`limit`").then_some(verdict));
    }
    run.report(table);
    Ok(())
}
