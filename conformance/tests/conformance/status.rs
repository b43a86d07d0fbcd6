//! `docs/ops.md` is what the op tables say. `BLESS=1 cargo test` writes it anew.

use std::collections::BTreeMap;
use std::fmt::Write;

use mliri_interp::{Support, support};

const INTRODUCTION: &str = "\
# Ops

This page is generated from the op tables by `BLESS=1 cargo test -p mliri-conformance status`. `mliri ops` prints the \
same, one op a line.

An op that **runs** does so at every type and attribute that it takes. A **partial** op lacks what is listed for it. An \
op that only **parses** is verified, and a run that reaches it ends as `unsupported`. So does one that reaches an op not \
on this page, which can be read only in generic form.
";

/// The ops of one dialect, without its prefix.
#[derive(Default)]
struct Dialect {
    running: Vec<&'static str>,
    /// By what is missing.
    partial: BTreeMap<&'static str, Vec<&'static str>>,
    parsing: Vec<&'static str>,
}

fn dialects() -> BTreeMap<&'static str, Dialect> {
    let mut names = mliri_ir::known_ops().collect::<Vec<_>>();
    let mut dialects = BTreeMap::<_, Dialect>::new();
    names.sort_unstable();
    names.dedup();
    for name in names {
        let (prefix, own) = name.split_once('.').unwrap();
        let dialect = dialects.entry(prefix).or_default();
        match support(name) {
            Support::Runs => dialect.running.push(own),
            Support::Partial(missing) => dialect.partial.entry(missing).or_default().push(own),
            _ => dialect.parsing.push(own),
        }
    }
    dialects
}

fn code(names: &[&str]) -> String {
    names
        .iter()
        .map(|name| format!("`{name}`"))
        .collect::<Vec<_>>()
        .join(" ")
}

fn page() -> Result<String, std::fmt::Error> {
    let mut page = INTRODUCTION.to_owned();
    let dialects = dialects();
    writeln!(
        page,
        "\n| dialect | runs | partial | parses |\n| --- | --: | --: | --: |"
    )?;
    for (
        name,
        Dialect {
            running,
            partial,
            parsing,
        },
    ) in &dialects
    {
        let partial = partial.values().flatten().count();
        writeln!(
            page,
            "| [{name}](#{name}) | {} | {partial} | {} |",
            running.len(),
            parsing.len()
        )?;
    }
    for (name, dialect) in &dialects {
        writeln!(page, "\n## {name}")?;
        for (status, names) in [("Runs", &dialect.running), ("Parses", &dialect.parsing)] {
            if !names.is_empty() {
                writeln!(page, "\n{status}: {}", code(names))?;
            }
        }
        if !dialect.partial.is_empty() {
            writeln!(page, "\n| partial | what is missing |\n| --- | --- |")?;
        }
        for (missing, names) in &dialect.partial {
            writeln!(
                page,
                "| {} | {} |",
                code(names),
                missing.replace('|', "\\|")
            )?;
        }
    }
    Ok(page)
}

#[test]
fn the_page_of_ops_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/ops.md");
    let page = page().unwrap();
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    let is_current = std::fs::read_to_string(path).is_ok_and(|stored| stored == page);
    assert!(
        is_current,
        "docs/ops.md is out of date: run `BLESS=1 cargo test -p mliri-conformance status`"
    );
}

#[test]
fn every_op_of_the_llvm_dialect_has_a_meaning() {
    assert_eq!(dialects()["llvm"].parsing, [""; 0]);
}
