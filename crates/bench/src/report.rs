//! Results as Markdown, aligned so that they also read well in a terminal.

use std::fmt;

use anyhow::{Context, Result};

const START_MARKER: &str = "<!-- figures -->";
const END_MARKER: &str = "<!-- end of figures -->";

pub struct Verdict {
    target: String,
    pub met: bool,
}

impl Verdict {
    pub fn new(target: String, met: bool) -> Self {
        Self { target, met }
    }

    pub fn at_most(figure: f64, most: f64, unit: &str) -> Self {
        Self::new(format!("≤ {most} {unit}"), figure <= most)
    }
}

pub struct Table {
    title: String,
    columns: Vec<&'static str>,
    rows: Vec<Row>,
}

struct Row {
    name: String,
    figures: Vec<String>,
    verdicts: Vec<Verdict>,
}

impl Table {
    /// `columns` name the figures, which stand between a row's name and its targets.
    pub fn new(title: &str, columns: &[&'static str]) -> Self {
        Self { title: title.to_owned(), columns: columns.to_vec(), rows: Vec::new() }
    }

    pub fn row(
        &mut self,
        name: &str,
        figures: impl IntoIterator<Item = String>,
        verdicts: impl IntoIterator<Item = Verdict>,
    ) {
        self.rows.push(Row {
            name: name.to_owned(),
            figures: figures.into_iter().collect(),
            verdicts: verdicts.into_iter().collect(),
        });
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn verdicts(&self) -> impl Iterator<Item = &Verdict> {
        self.rows.iter().flat_map(|row| &row.verdicts)
    }

    fn cells(&self) -> Vec<Vec<String>> {
        let judged = self.verdicts().next().is_some();
        let mut header = [&[""], &self.columns[..]].concat();
        header.extend(if judged { &["Target", "Result"][..] } else { &[] });
        let mut lines = vec![header.into_iter().map(str::to_owned).collect()];
        for row in &self.rows {
            let mut line = vec![row.name.clone()];
            line.extend(row.figures.iter().cloned());
            if judged {
                let join = |part: fn(&Verdict) -> &str| {
                    row.verdicts.iter().map(part).collect::<Vec<_>>().join("; ")
                };
                line.push(join(|verdict| &verdict.target));
                line.push(join(|verdict| if verdict.met { "met" } else { "MISS" }));
            }
            lines.push(line);
        }
        lines
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut lines = self.cells();
        let is_figure = |column| (1..=self.columns.len()).contains(&column);
        let width_of = |column: usize| {
            let widths = lines.iter().map(|line| line[column].chars().count());
            widths.fold(3, usize::max)
        };
        let widths: Vec<usize> = (0..lines[0].len()).map(width_of).collect();
        let rule = |(column, &width): (usize, &usize)| {
            format!("{:->width$}", if is_figure(column) { ":" } else { "" })
        };
        lines.insert(1, widths.iter().enumerate().map(rule).collect());

        writeln!(out, "### {}\n", self.title)?;
        for line in &lines {
            for (column, (cell, &width)) in line.iter().zip(&widths).enumerate() {
                if is_figure(column) {
                    write!(out, "| {cell:>width$} ")?;
                } else {
                    write!(out, "| {cell:<width$} ")?;
                }
            }
            writeln!(out, "|")?;
        }
        Ok(())
    }
}

/// `page` with `figures` in place of whatever stands between its markers.
pub fn replace_figures(page: &str, figures: &str) -> Result<String> {
    let missing = || format!("the page needs {START_MARKER} and then {END_MARKER}");
    let (before, rest) = page.split_once(START_MARKER).with_context(missing)?;
    let (_, after) = rest.split_once(END_MARKER).with_context(missing)?;
    Ok(format!("{before}{START_MARKER}\n\n{figures}\n{END_MARKER}{after}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_shows_each_target_and_its_result() {
        let mut table = Table::new("Size", &["Bytes"]);
        table.row("Other", ["4257".to_owned()], None);
        table.row("Ours", ["701".to_owned()], [Verdict::at_most(701.0, 700.0, "B")]);
        let expected = "### Size\n\n\
            |       | Bytes | Target  | Result |\n\
            | ----- | ----: | ------- | ------ |\n\
            | Other |  4257 |         |        |\n\
            | Ours  |   701 | ≤ 700 B | MISS   |\n";
        assert_eq!(table.to_string(), expected);
    }

    #[test]
    fn publishing_replaces_the_figures_and_keeps_the_prose() {
        let page = include_str!("../../../docs/performance.md");
        let first = replace_figures(page, "first figures").unwrap();
        let second = replace_figures(&first, "second figures").unwrap();
        assert_eq!(second, first.replace("first figures", "second figures"));
        assert!(second.starts_with("# Performance") && second.contains("## Method"));
    }
}
