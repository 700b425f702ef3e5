//! The live view behind `make top`. docs/monitoring.md explains what it shows.

mod dashboard;
mod source;
mod stats;
mod text;
mod view;

use std::io::{IsTerminal, stdout};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant, UNIX_EPOCH};
use std::{env, thread};

use anyhow::{Result, ensure};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};

use crate::dashboard::Dashboard;
use crate::source::Source;
use crate::stats::Stats;

const DEFAULT_URL: &str = "redis://127.0.0.1:6379";
const POLL_EVERY: Duration = Duration::from_secs(1);
const DRAW_EVERY: Duration = Duration::from_millis(200);

type Reading = (Result<Stats>, Instant);

fn main() -> Result<()> {
    ensure!(
        env::args_os().len() == 1,
        "ratelimit-top takes no arguments: it watches the server in REDIS_URL ({DEFAULT_URL})"
    );
    let url = env::var("REDIS_URL").unwrap_or_default();
    let url = Some(url.trim()).filter(|url| !url.is_empty());
    let source = Source::new(url.unwrap_or(DEFAULT_URL))?;
    ensure!(stdout().is_terminal(), "ratelimit-top needs a terminal: in a script, call RL.STATS");
    let dashboard = Dashboard::new(source.address());
    let readings = poll_in_background(source);
    ratatui::run(|terminal| show(terminal, dashboard, &readings))
}

/// On a thread of its own, so that a silent server does not freeze the keyboard.
fn poll_in_background(mut source: Source) -> Receiver<Reading> {
    let (sender, readings) = mpsc::channel();
    thread::spawn(move || {
        while sender.send((source.read(), Instant::now())).is_ok() {
            thread::sleep(POLL_EVERY);
        }
    });
    readings
}

fn show(
    terminal: &mut DefaultTerminal,
    mut dashboard: Dashboard,
    readings: &Receiver<Reading>,
) -> Result<()> {
    loop {
        for (stats, at) in readings.try_iter() {
            dashboard.update(stats, at);
        }
        let now = UNIX_EPOCH.elapsed()?;
        terminal.draw(|frame| view::draw(frame, &dashboard, now))?;
        if event::poll(DRAW_EVERY)? && asks_to_quit(&event::read()?) {
            return Ok(());
        }
    }
}

fn asks_to_quit(event: &Event) -> bool {
    event.as_key_press_event().is_some_and(|key| match key.code {
        KeyCode::Char('q' | 'Q') | KeyCode::Esc => true,
        KeyCode::Char('c') => key.modifiers.contains(KeyModifiers::CONTROL),
        _ => false,
    })
}
