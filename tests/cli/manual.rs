//! What `--help` and the manual show works as it is written.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use snapbox::assert_data_eq;

use crate::{Folder, floats, has_mlir, in_project};

const README: &str = include_str!("../../README.md");
const LOOP: &str = include_str!("../../examples/loop.mlir");
const SAXPY: &str = include_str!("../../examples/saxpy.mlir");

/// MLIR 22 with the passes that the examples make up, of which `--my-pass` has a fault.
const COMPILER: &str = r#"#!/bin/sh
for flag; do
  shift
  case $flag in
    --my-pass) flag=--scf-for-loop-peeling=peel-front=true ;;
    --my-pipeline) flag=--canonicalize ;;
    *my-pass*) flag=${flag%%my-pass*}sccp${flag#*my-pass} ;;
  esac
  set -- "$@" "$flag"
done
exec mlir-opt-22 "$@"
"#;

/// Its loop never runs.
const PEELED: &str = "func.func @kernel(%input: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %size = memref.dim %input, %c0 : memref<?xf32>
  scf.for %i = %size to %c1 step %c1 {
    memref.store %zero, %input[%c0] : memref<?xf32>
  }
  return
}";

/// Holds every file that an example names.
fn workplace() -> Folder {
    let folder = Folder::with(LOOP);
    for name in ["saxpy.mlir", "before.mlir", "after.mlir"] {
        folder.write(name, SAXPY);
    }
    for name in ["x.npy", "y.npy"] {
        folder.write(name, floats(&[1.0, 2.0]));
    }
    folder.write("program.mlir", LOOP);
    folder.write("tests/loop.mlir", LOOP);
    let lit_test = format!("// RUN: mlir-opt %s --canonicalize\n{LOOP}");
    folder.write("test/Transforms/loop.mlir", lit_test);
    folder.write("accepted.txt", "");
    folder.write("wrong.mlir", include_str!("../../docs/faults/peeling.mlir"));
    folder.write("kernel.mlir", PEELED);
    folder.write_script("build/bin/my-opt", COMPILER);
    folder.write_script("bin/mlir-opt", COMPILER);
    for name in ["docs", "examples"] {
        std::os::unix::fs::symlink(in_project(name), folder.path(name)).unwrap();
    }
    folder
}

/// Gives the status and standard error, or `None` if the line needs MLIR and there is none. A
/// campaign is cut short.
fn type_in(folder: &Folder, line: &str) -> Option<(i32, String)> {
    let needs_mlir = [
        "mlir-opt", "bisect", "reduce", "fuzz", "validate", "--native",
    ]
    .iter()
    .any(|word| line.contains(word));
    if needs_mlir && !line.ends_with("peeling.log") && !has_mlir() {
        return None;
    }
    let own = Path::new(env!("CARGO_BIN_EXE_mliri")).parent().unwrap();
    let inherited = std::env::var("PATH").unwrap();
    let path = format!(
        "{}:{}:{inherited}",
        own.display(),
        folder.path("bin").display()
    );
    let mut shell = Command::new("bash");
    shell
        .args([
            "-o",
            "pipefail",
            "-c",
            &line.replace("--seconds ", "--seconds 0.000"),
        ])
        .current_dir(folder.path(""));
    let output = shell
        .env("PATH", path)
        .env("TMPDIR", folder.path(""))
        .env_remove("MLIRI_OPT")
        .output()
        .unwrap();
    Some((
        output.status.code().unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    ))
}

/// The indented lines under a heading of `--help`.
fn section(help: &str, heading: &str) -> Vec<String> {
    let lines = help
        .lines()
        .skip_while(|line| !line.starts_with(heading))
        .skip(1);
    lines
        .map_while(|line| line.strip_prefix("  "))
        .map(String::from)
        .collect()
}

fn help_of_each_command(folder: &Folder) -> Vec<(String, String)> {
    let rows = section(&folder.mliri("--help").stdout, "Commands:");
    let names = rows
        .iter()
        .map(|row| row.split(' ').next().unwrap())
        .filter(|&name| name != "help");
    let all: Vec<_> = names
        .map(|name| {
            (
                name.to_owned(),
                folder.mliri(&format!("{name} --help")).stdout,
            )
        })
        .collect();
    assert!(!all.is_empty());
    all
}

#[test]
fn every_command_has_examples_that_work() {
    let folder = workplace();
    for (name, help) in help_of_each_command(&folder) {
        let examples = section(&help, "Example");
        assert!(
            examples
                .iter()
                .any(|line| line.contains(&format!("mliri {name}"))),
            "{name} has no example"
        );
        for line in examples {
            let Some((status, stderr)) = type_in(&folder, &line) else {
                continue;
            };
            assert_eq!(status, 0, "{line}\n{stderr}");
        }
    }
}

#[test]
fn every_flag_and_variable_is_in_the_manual() {
    let pages = ["cli", "diff", "validate", "debugger", "fuzzing"]
        .map(|name| in_project(&format!("docs/{name}.md")));
    let manual = pages.map(|page| fs::read_to_string(page).unwrap()).concat();
    let words = |text: &str| -> Vec<String> {
        text.split(|next: char| !next.is_alphanumeric() && !"-_".contains(next))
            .map(|word| word.trim_start_matches('-').into())
            .collect()
    };
    let known = words(
        &manual
            .split('`')
            .skip(1)
            .step_by(2)
            .collect::<Vec<_>>()
            .join(" "),
    );
    for (name, help) in help_of_each_command(&Folder::with("")) {
        let flags = help
            .lines()
            .filter(|line| line.trim_start().starts_with('-'));
        let flags = flags.filter_map(|line| {
            line.split([' ', '['])
                .find_map(|word| word.strip_prefix("--"))
        });
        let variables = help
            .split("[env: ")
            .skip(1)
            .filter_map(|rest| rest.split('=').next());
        for flag in flags.chain(variables) {
            assert!(
                known.iter().any(|word| word == flag),
                "`{flag}` of `{name}` is not in the manual"
            );
        }
    }
}

#[test]
fn the_readme_shows_what_happens() {
    let folder = workplace();
    let [_, verdict, report] = README.split("```text\n").collect::<Vec<_>>()[..] else {
        panic!("the README should show two reports");
    };
    let [verdict, report] = [verdict, report].map(|text| text.split("```").next().unwrap());
    let (status, said) = type_in(&folder, "mliri bisect --dump examples/peeling.log").unwrap();
    assert_eq!(status, 1);
    for part in verdict.split("…\n") {
        assert!(said.contains(part), "{said}");
    }
    assert_eq!(
        type_in(&folder, "mliri run examples/overflow.mlir"),
        Some((3, report.into()))
    );

    let rows = README
        .lines()
        .skip_while(|line| *line != "| to | type |")
        .skip(2)
        .take_while(|line| !line.is_empty());
    let lines: Vec<_> = rows
        .map(|row| row.rsplit('`').nth(1).unwrap().replace("\\|", "|"))
        .collect();
    let endings = [
        (0, "returned 4"),
        (1, "`scf-for-loop-peeling`"),
        (1, "@halve(-1)"),
        (3, "races"),
        (0, ""),
        (0, ""),
        (0, "ok: "),
    ];
    assert_eq!(lines.len(), endings.len());
    for (line, (expected, words)) in lines.iter().zip(endings) {
        let Some((status, stderr)) = type_in(&folder, line) else {
            continue;
        };
        assert!(
            status == expected && stderr.contains(words),
            "{line}\n{stderr}"
        );
    }
}

/// The Markdown files in a folder of the project, and in the folders beneath it.
fn pages_in(folder: &Path) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            pages.extend(pages_in(&path));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    pages
}

/// Each command after a `$` in a block of `console`, with the output that the page shows for it.
fn transcripts(page: &str) -> impl Iterator<Item = (&str, &str)> {
    let blocks = page.split("```");
    blocks
        .filter_map(|block| block.strip_prefix("console\n$ "))
        .flat_map(|block| block.split("\n$ "))
        .map(|transcript| transcript.split_once('\n').unwrap_or((transcript, "")))
}

/// An ellipsis stands for any lines, or for the rest of its own. What follows the debugger's prompt
/// is typed in. The Python package's own tests run its example.
#[test]
fn the_guides_show_what_happens() {
    let mut count = 0;
    for guide in pages_in(&in_project("docs/guides")) {
        let folder = workplace();
        let page = fs::read_to_string(guide).unwrap();
        for (line, shown) in transcripts(&page).filter(|(line, _)| !line.starts_with("python")) {
            let typed = shown.lines().filter_map(|it| it.strip_prefix("(mliri) "));
            folder.write("typed", Vec::from_iter(typed).join("\n"));
            // A later command may need the files of the one that is skipped.
            let Some((_, said)) = type_in(&folder, &format!("exec <typed >&2; {line}")) else {
                break;
            };
            let patterns = shown.lines().map(|line| match line {
                "…" => "...\n".to_owned(),
                _ => line.replace('…', "[..]") + "\n",
            });
            assert_data_eq!(said, String::from_iter(patterns));
            count += 1;
        }
    }
    assert!(count > 0);
}

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).collect()
}

/// What a link calls each heading of a page.
fn anchors(page: &Path) -> Vec<String> {
    let is_kept = |next: &char| next.is_alphanumeric() || "-_".contains(*next);
    let prose = prose(page);
    let headings = prose.lines().filter(|line| line.starts_with('#'));
    headings
        .map(|line| line.trim_start_matches(['#', ' ']).to_lowercase())
        .map(|title| title.replace(' ', "-").chars().filter(is_kept).collect())
        .collect()
}

#[test]
fn every_link_leads_into_the_project() {
    let project = in_project("").canonicalize().unwrap();
    let mut pages = pages_in(&project.join("docs"));
    pages.extend(["README.md", "CHANGELOG.md"].map(|name| project.join(name)));
    let mut broken = Vec::new();
    for page in pages {
        let prose = prose(&page);
        let links = prose.split("](").skip(1);
        let links = links.filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.clone(),
                _ => page.with_file_name(file),
            };
            let is_inside = target
                .canonicalize()
                .is_ok_and(|it| it.starts_with(&project));
            let has_anchor = || anchor.is_empty() || anchors(&target).contains(&anchor.to_owned());
            if !(is_inside && has_anchor()) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_versions_are_those_of_the_manifest() {
    assert_eq!(
        Folder::with("").mliri("--version").stdout,
        format!("mliri {}\n", env!("CARGO_PKG_VERSION"))
    );
    assert!(README.contains(&format!(
        "It needs Rust {},",
        env!("CARGO_PKG_RUST_VERSION")
    )));
}

#[test]
fn a_completion_script_completes_a_flag() {
    let line = "source <(mliri completions bash); COMP_WORDS=(mliri run --max-s) COMP_CWORD=2
                _mliri mliri --max-s run; echo $COMPREPLY >&2";
    assert_eq!(
        type_in(&workplace(), line),
        Some((0, "--max-steps\n".into()))
    );
}

/// A block of code follows the line that links to its file.
#[test]
fn the_page_on_extending_quotes_code_that_exists() {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let pieces: Vec<_> = include_str!("../../docs/extending.md")
        .split("```")
        .collect();
    let quotes: Vec<_> = pieces
        .windows(2)
        .filter_map(|pair| Some((pair[0], pair[1].strip_prefix("rust\n")?)))
        .collect();
    assert!(!quotes.is_empty());
    for (prose, code) in quotes {
        let path = prose
            .rsplit_once("](../")
            .unwrap()
            .1
            .split(')')
            .next()
            .unwrap();
        let source = fs::read_to_string(in_project(path)).unwrap();
        assert!(
            squeezed(&source).contains(&squeezed(code)),
            "{path} no longer has\n{code}"
        );
    }
}
