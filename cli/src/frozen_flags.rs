//! Scripts depend on every flag that has been released, so a change to this listing may only add to
//! it.

use clap::{Arg, CommandFactory};

use crate::CommandLine;

/// A flag is its spellings, then `=` if it takes a value, then its fixed values. `$` marks a
/// variable that sets it.
const RUNNING: &str = "
    --entry,-e= --arg= --vscale= --seed= --explore= --strict --tier,$MLIRI_TIER=reference|block
    --grid= --block= --cluster= --shared-bytes= --launcher=mosaic --max-steps= --max-depth= --max-memory=
    --entry-point-result=f32|i32|i64|void --shared-libs= -O=0|1|2|3 --march,--mattr,--object-filename=
    --no-implicit-module,--dump-object-file,--enable-gdb-listener,--enable-perf-listener=";
const WATCHING: &str = "--trace=text|json --trace-file= --trace-function= --trace-thread= --trace-block= --profile --html=";
const COMPARING: &str = "--inputs= --out-dir= --opt,$MLIRI_OPT= --timeout=";
const EVERYWHERE: &str = "--report= --help,-h";

const COMMANDS: [(&str, &[&str]); 9] = [
    ("run", &["FILE WORD --out-dir= --leaks", RUNNING, WATCHING]),
    ("debug", &["FILE WORD --out-dir=", RUNNING]),
    ("verify", &["FILE"]),
    (
        "diff",
        &[
            "BEFORE AFTER MLIR-OPT-FLAG --native --html=",
            COMPARING,
            RUNNING,
        ],
    ),
    (
        "bisect",
        &[
            "FILE MLIR-OPT-FLAG --dump= --input= --html=",
            COMPARING,
            RUNNING,
        ],
    ),
    (
        "reduce",
        &["FILE MLIR-OPT-FLAG --output,-o=", COMPARING, RUNNING],
    ),
    (
        "fuzz",
        &[
            "FILE MLIR-OPT-FLAG --out= --seconds= --rounds= --opt,$MLIRI_OPT= --native --seed= --shard= --jobs,-j= --timeout=",
        ],
    ),
    ("ops", &[]),
    ("completions", &["SHELL"]),
];

fn spelled(flag: &Arg) -> String {
    if flag.is_positional() {
        return flag
            .get_value_names()
            .map_or_else(|| flag.get_id().to_string(), |names| names[0].to_string());
    }
    let long = flag
        .get_long()
        .into_iter()
        .chain(flag.get_all_aliases().unwrap_or_default());
    let mut names: Vec<_> = long.map(|name| format!("--{name}")).collect();
    names.extend(flag.get_short().map(|letter| format!("-{letter}")));
    names.extend(flag.get_env().map(|name| format!("${}", name.display())));
    let values: Vec<_> = flag
        .get_possible_values()
        .iter()
        .map(|value| value.get_name().to_owned())
        .collect();
    if flag.get_action().takes_values() {
        format!("{}={}", names.join(","), values.join("|"))
    } else {
        names.join(",")
    }
}

#[test]
fn the_flags_are_those_that_are_listed() {
    let mut line = CommandLine::command().disable_help_subcommand(true);
    line.build();
    assert_eq!(
        line.get_arguments().map(spelled).collect::<Vec<_>>(),
        ["--report=", "--help,-h", "--version,-V"]
    );
    assert_eq!(line.get_subcommands().count(), COMMANDS.len());
    for (name, groups) in COMMANDS {
        let mut listed: Vec<_> = groups
            .iter()
            .chain(&[EVERYWHERE])
            .flat_map(|group| group.split_whitespace())
            .collect();
        let mut flags: Vec<_> = line
            .find_subcommand(name)
            .unwrap()
            .get_arguments()
            .map(spelled)
            .collect();
        listed.sort_unstable();
        flags.sort_unstable();
        assert_eq!(flags, listed, "of `{name}`");
    }
}
