//! Draws the dashboard.

use std::iter;
use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, RenderDirection, Row, Sparkline, Table};

use crate::dashboard::Dashboard;
use crate::stats::{Calls, Key};
use crate::text::{age, count, printable, shortened};

const ALLOWED: Color = Color::Green;
const DENIED: Color = Color::Red;
const MINUTES: u16 = 60;
/// From this width, panels stand side by side, each with a column for every minute.
const WIDE: u16 = 2 * MINUTES + GAP;
const GAP: u16 = 2;
const FIGURE_WIDTH: u16 = 7;

/// `now` is the Unix time.
pub fn draw(frame: &mut Frame, dashboard: &Dashboard, now: Duration) {
    let Dashboard { stats, address, .. } = dashboard;
    let wide = frame.area().width >= WIDE;
    let namespaces_height = u16::from(!stats.namespaces.is_empty());
    let rows = [Length(1), Length(1), Length(namespaces_height), Length(6), Fill(1)];
    let [title, status, namespaces, charts, tables] = Layout::vertical(rows).areas(frame.area());
    let halves = |area| match wide {
        true => Layout::horizontal([Fill(1); 2]).spacing(GAP).areas(area),
        false => Layout::vertical([Fill(1); 2]).areas(area),
    };

    frame.render_widget(Line::from_iter(["ratelimit ".bold(), address.into()]), title);
    frame.render_widget(Line::from("q quits").dim().right_aligned(), title);
    frame.render_widget(status_line(dashboard), status);
    frame.render_widget(namespaces_line(&stats.namespaces), namespaces);

    let [first, second] = halves(charts);
    let minutes = |part: fn(&Calls) -> u64| stats.history.iter().map(part).collect::<Vec<_>>();
    draw_hour(frame, first, "Allowed".fg(ALLOWED), &minutes(|calls| calls.allowed));
    draw_hour(frame, second, "Denied".fg(DENIED), &minutes(|calls| calls.denied));

    let [first, second] = halves(tables);
    draw_keys(frame, first, "Busiest keys", &stats.busiest, now);
    draw_keys(frame, second, "Most denied keys", &stats.most_denied, now);
}

fn status_line(dashboard: &Dashboard) -> Line<'static> {
    if let Some(error) = &dashboard.error {
        let error = printable(error.as_bytes());
        return Line::from(format!("Not live, retrying. {error}")).yellow().bold();
    }
    let rate = |part: fn(Calls) -> u64| dashboard.per_second.map(part).map_or("–".into(), count);
    let total = dashboard.stats.total;
    Line::from_iter([
        format!("{}/s allowed   ", rate(|calls| calls.allowed)).fg(ALLOWED).bold(),
        format!("{}/s denied   ", rate(|calls| calls.denied)).fg(DENIED).bold(),
        format!("in all {} allowed, {} denied", count(total.allowed), count(total.denied)).into(),
    ])
}

fn namespaces_line(namespaces: &[(Vec<u8>, u64)]) -> Line<'static> {
    let spans = namespaces.iter().flat_map(|(prefix, throughput)| {
        [printable(prefix).cyan(), format!(" {}/s   ", count(*throughput)).into()]
    });
    spans.collect()
}

fn panel(title: Line<'_>) -> Block<'_> {
    Block::new().borders(Borders::TOP).title(title)
}

fn draw_hour(frame: &mut Frame, area: Rect, name: Span, minutes: &[u64]) {
    let peak = count(minutes.iter().copied().max().unwrap_or(0));
    let style = name.style;
    let title =
        Line::from_iter([name.bold(), format!(" in the last hour, peak {peak} a minute ").into()]);
    let columns_a_minute = usize::from(area.width / MINUTES).max(1);
    let bars = minutes.iter().rev().flat_map(|&calls| iter::repeat_n(calls, columns_a_minute));
    let chart = Sparkline::default().data(bars).direction(RenderDirection::RightToLeft);
    let block = panel(title).title(Line::from(" now").right_aligned());
    frame.render_widget(chart.style(style).block(block), area);
}

fn draw_keys(frame: &mut Frame, area: Rect, title: &str, keys: &[Key], now: Duration) {
    let name_width = area.width.saturating_sub(4 * (FIGURE_WIDTH + 1));
    let row = |name: String, figures: [String; 4]| {
        let figures = figures.map(|figure| Line::from(figure).right_aligned());
        Row::new(iter::once(name.into()).chain(figures))
    };
    let rows = keys.iter().map(|key| {
        let name = printable(&key.name) + if key.truncated { "…" } else { "" };
        let [rate, allowed, denied] =
            [key.throughput, key.calls.allowed, key.calls.denied].map(count);
        let figures = [rate, allowed, denied, age(now.saturating_sub(key.since))];
        row(shortened(&name, name_width.into()), figures)
    });
    let header = row(title.into(), ["calls/s", "allowed", "denied", "in last"].map(String::from));
    let widths = iter::once(name_width).chain([FIGURE_WIDTH; 4]);
    frame.render_widget(Table::new(rows, widths).header(header.reversed()), area);
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use anyhow::anyhow;
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;

    use super::*;
    use crate::stats::Stats;

    fn dashboard(name: &[u8]) -> Dashboard {
        let calls = |allowed, denied| Calls { allowed, denied };
        let key = Key {
            name: name.to_vec(),
            calls: calls(100, 52_000),
            throughput: 870,
            ..Key::default()
        };
        let mut dashboard = Dashboard::new("127.0.0.1:6379, database 0".into());
        dashboard.per_second = Some(calls(1200, 870));
        dashboard.stats = Stats {
            total: calls(250_000, 52_000),
            history: vec![calls(400, 0), calls(800, 0), calls(200, 52_000)],
            namespaces: vec![(name.to_vec(), 870)],
            busiest: vec![key.clone()],
            most_denied: vec![Key { truncated: true, ..key }],
        };
        dashboard
    }

    fn screen(dashboard: &Dashboard, width: u16, height: u16) -> Vec<String> {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        let now = Duration::from_secs(300);
        let frame = terminal.draw(|frame| draw(frame, dashboard, now)).unwrap();
        let rows = frame.buffer.content.chunks(width.into());
        let text = rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>());
        text.map(|line| line.trim_end().to_owned()).collect()
    }

    #[test]
    fn the_screen_shows_rates_the_hour_and_the_top_keys() {
        let expected = [
            "ratelimit 127.0.0.1:6379, database 0                           q quits",
            "1,200/s allowed   870/s denied   in all 250k allowed, 52,000 denied",
            "login:eve 870/s",
            "Allowed in the last hour, peak 800 a minute ────────────────────── now",
            "                                                                    █",
            "                                                                   ██▄",
            "Denied in the last hour, peak 52,000 a minute ──────────────────── now",
            "                                                                     █",
            "                                                                     █",
            "Busiest keys                           calls/s allowed  denied in last",
            "login:eve                                  870     100  52,000      5m",
            "Most denied keys                       calls/s allowed  denied in last",
            "login:eve…                                 870     100  52,000      5m",
        ];
        assert_eq!(screen(&dashboard(b"login:eve"), 70, 13), expected);
    }

    #[test]
    fn names_and_errors_reach_the_screen_only_as_text() {
        let mut dashboard = dashboard(b"\x1b[2J\n\xe2\x80\xae\xff");
        dashboard.update(Err(anyhow!("bell\x07")), Instant::now());
        let screen = screen(&dashboard, 160, 20).concat();
        assert_eq!(screen.matches(r"\u{1b}[2J\n\u{202e}\xff").count(), 3, "{screen}");
        assert!(screen.contains(r"Not live, retrying. bell\u{7}"), "{screen}");
    }

    #[test]
    fn any_size_of_terminal_will_do() {
        let dashboard = dashboard("東京".repeat(20).as_bytes());
        for width in [1, 2, 31, 33, WIDE - 1, WIDE, 400] {
            for height in [1, 2, 8, 60] {
                assert_eq!(screen(&dashboard, width, height).len(), height.into());
            }
        }
    }
}
