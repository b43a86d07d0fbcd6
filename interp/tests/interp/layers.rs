//! Dependencies within the crate point one way, as `docs/architecture.md` says.

use std::path::Path;

const MACHINE: [&str; 8] = [
    "block_tier",
    "code",
    "concurrency",
    "lockstep",
    "machine",
    "memory",
    "timeline",
    "value",
];
const ABOVE_THE_MACHINE: [&str; 4] = ["dialects", "hardware", "ptx", "runtime"];

/// The lines under a folder of `src` that name one of these modules.
fn mentions(folder: &Path, modules: &[&str], may_use_common: bool) -> Vec<String> {
    let mut found = Vec::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("src")
        .join(folder)
        .read_dir()
        .unwrap()
    {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(mentions(&path, modules, may_use_common));
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        let text = if may_use_common {
            text.replace("crate::dialects::common", "")
        } else {
            text
        };
        let is_named = |line: &&str| {
            modules
                .iter()
                .any(|module| line.contains(&format!("crate::{module}")))
        };
        found.extend(
            text.lines()
                .filter(is_named)
                .map(|line| format!("{}: {line}", path.display())),
        );
    }
    found
}

#[test]
fn no_layer_names_one_above_it() {
    let upper: [(&str, &[&str]); 3] = [
        ("dialects/common", &ABOVE_THE_MACHINE),
        ("hardware", &["dialects", "ptx", "runtime"]),
        ("ptx", &["dialects", "runtime"]),
    ];
    let of_machine = MACHINE
        .iter()
        .flat_map(|folder| mentions(folder.as_ref(), &ABOVE_THE_MACHINE, false));
    let of_upper = upper
        .iter()
        .flat_map(|(folder, above)| mentions(folder.as_ref(), above, true));
    assert_eq!(of_machine.chain(of_upper).collect::<Vec<_>>(), [""; 0]);
    assert!(
        !mentions("dialects".as_ref(), &["hardware"], true).is_empty(),
        "the search finds what is there"
    );
}
