//! The table of worked examples in `cases.txt`.

use crate::support::scripts;

#[test]
fn every_worked_example_holds() {
    let cases = include_str!("cases.txt").split("\n## ").skip(1);
    scripts(cases.map(|case| {
        let (title, lines) = case.split_once('\n').unwrap();
        (title.to_owned(), lines.to_owned())
    }));
}
