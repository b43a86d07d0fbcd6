//! Every file in `samples/` against our own printer, and against MLIR's.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use mliri_ir::{known_ops, print};

use crate::{assert_same, read};

pub fn all() -> Vec<(PathBuf, String)> {
    let folder =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ir/samples")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
        .into_iter()
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

#[test]
fn show_every_builtin_and_llvm_op() {
    let shown: HashSet<_> = all()
        .iter()
        .map(|(_, text)| text.as_str())
        .chain([crate::newer::CUSTOM])
        .flat_map(|text| read(text).op_names().to_vec())
        .collect();
    let is_wanted = |name: &&str| name.starts_with("builtin.") || name.starts_with("llvm.");
    let missing: Vec<_> = known_ops()
        .filter(is_wanted)
        .filter(|name| !shown.contains(*name))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn survive_printing() {
    for (_, text) in all() {
        assert_same(&text, &print(&read(&text)));
    }
}

#[test]
fn read_the_same_as_mlir_prints_them() {
    for (path, text) in all() {
        for generic in [false, true] {
            let flags = ["--allow-unregistered-dialect", "--mlir-print-debuginfo"];
            let mut tool = Command::new("mlir-opt-22");
            let Ok(output) = tool
                .args(flags)
                .args(generic.then_some("--mlir-print-op-generic"))
                .arg(&path)
                .output()
            else {
                assert!(
                    !env::var("CI").is_ok_and(|value| value == "true"),
                    "mlir-opt-22 is not installed"
                );
                return eprintln!("skipped: mlir-opt-22 is not installed");
            };
            assert!(
                output.status.success(),
                "{}",
                String::from_utf8_lossy(&output.stderr)
            );
            let printed = String::from_utf8(output.stdout).unwrap();
            assert_same(&text, &printed);
            let module = read(&printed);
            assert_eq!(module.ops().find_map(|op| op.unknown_property()), None);
        }
    }
}
