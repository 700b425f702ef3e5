//! The README and the manual say what the module does.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use ratelimit_harness::{Reply, project_root};

use crate::support::{scripts, start};

/// The name and text of every page at or below `path`.
fn pages(path: &Path) -> Vec<(String, String)> {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        entries.flat_map(|entry| pages(&entry.unwrap().path())).collect()
    } else if path.extension().is_some_and(|extension| extension == "md") {
        vec![(path.display().to_string(), fs::read_to_string(path).unwrap())]
    } else {
        Vec::new()
    }
}

/// What the fenced blocks with this tag hold.
fn blocks<'a>(page: &'a str, tag: &'a str) -> impl Iterator<Item = &'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(tag)?.strip_prefix('\n'))
}

/// Turns `> command` and the reply under it into a line of `cases.txt`.
fn as_script(example: &str) -> String {
    let lines = example.lines().map(str::trim);
    let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let exchanges =
        lines.chunks(2).map(|exchange| match (exchange[0].strip_prefix("> "), exchange.get(1)) {
            (Some(command), Some(reply)) => format!("{command} -> {reply}\n"),
            _ => panic!("not a command and its reply: {exchange:?}"),
        });
    exchanges.collect()
}

/// The words in capitals.
fn keywords(syntax: &str) -> BTreeSet<String> {
    let words = syntax.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
    let keywords =
        words.filter(|word| word.len() > 1 && word.bytes().all(|c| c.is_ascii_uppercase()));
    keywords.map(str::to_owned).collect()
}

/// The tokens of an argument list in `COMMAND DOCS`, at any depth.
fn tokens(parent: &Reply) -> BTreeSet<String> {
    let arguments = parent.get("arguments").map_or(&[][..], Reply::items);
    let own = arguments.iter().filter_map(|argument| argument.get("token")).map(Reply::text);
    own.chain(arguments.iter().flat_map(tokens)).collect()
}

#[test]
fn every_example_gets_the_reply_that_it_shows() {
    let pages =
        ["README.md", "docs"].into_iter().flat_map(|path| pages(&project_root().join(path)));
    scripts(pages.flat_map(|(name, page)| {
        let examples = blocks(&page, "redis").zip(1..);
        Vec::from_iter(
            examples
                .map(|(example, number)| (format!("{name}, example {number}"), as_script(example))),
        )
    }));
}

#[test]
fn the_command_reference_agrees_with_command_docs() {
    let page = fs::read_to_string(project_root().join("docs/commands.md")).unwrap();
    let policy = blocks(&page, "text").next().expect("the grammar of a policy");
    let sections = page.split("\n### ").filter(|section| section.starts_with("RL."));
    let mut written: BTreeMap<_, _> = sections
        .map(|section| {
            let name = section.lines().next().unwrap().trim().to_owned();
            let syntax = blocks(section, "text").next().unwrap_or_default();
            assert!(syntax.starts_with(&name), "{name} is not followed by its syntax");
            (name, keywords(&syntax.replace("policy", policy)))
        })
        .collect();

    let (_server, mut client) = start();
    for name in client.run("COMMAND LIST FILTERBY MODULE ratelimit").items() {
        let declared = tokens(&client.run(format!("COMMAND DOCS {name}"))[1]);
        assert_eq!(written.remove(&name.text().to_uppercase()), Some(declared), "{name}");
    }
    assert!(written.is_empty(), "the module has no {:?}", written.keys());
}
