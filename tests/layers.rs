//! The top-level modules of each crate form layers: none imports one that imports it, however
//! indirectly. Cargo holds the crates themselves to the same rule.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// For each top-level module, the others that it names.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap().to_string_lossy().into_owned()
}

fn tokens_of(file: &Path) -> TokenStream {
    fs::read_to_string(file).unwrap().parse().unwrap()
}

/// The `src` folder of each library at or below `folder`.
fn libraries(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::from_iter(
        folder
            .join("src/lib.rs")
            .is_file()
            .then(|| folder.join("src")),
    );
    for inner in entries(folder).into_iter().filter(|path| path.is_dir()) {
        let name = stem(&inner);
        if !name.starts_with('.') && !["src", "target", "tests"].contains(&name.as_str()) {
            found.extend(libraries(&inner));
        }
    }
    found
}

/// The names that a path takes from a module: one, or the first of each item in braces.
fn first_names(segment: &TokenTree) -> Vec<String> {
    let TokenTree::Group(list) = segment else {
        return vec![segment.to_string()];
    };
    let tokens: Vec<_> = list
        .stream()
        .into_iter()
        .map(|token| token.to_string())
        .collect();
    let items = tokens.split(|token| token == ",");
    items.filter_map(|item| item.first().cloned()).collect()
}

/// Adds the names that code takes from the root of its crate, which is `depth` modules above it.
/// A module of tests may use anything.
fn add_names_from_root(code: TokenStream, depth: usize, names: &mut BTreeSet<String>) {
    let tokens: Vec<_> = code.into_iter().collect();
    let is = |position: usize, word: &str| match tokens.get(position) {
        Some(TokenTree::Ident(ident)) => ident == word,
        Some(TokenTree::Punct(punct)) => word.starts_with(punct.as_char()),
        _ => false,
    };
    // A segment of a path is three tokens, with its two colons.
    let is_segment = |position, word| is(position, word) && is(position + 1, ":");
    for (position, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_module =
                group.delimiter() == Delimiter::Brace && position >= 2 && is(position - 2, "mod");
            if !(is_module && is(position - 1, "tests")) {
                add_names_from_root(group.stream(), depth + usize::from(is_module), names);
            }
        } else if is_segment(position, "crate") {
            names.extend(first_names(&tokens[position + 3]));
        } else if (0..depth).all(|level| is_segment(position + 3 * level, "super")) {
            names.extend(first_names(&tokens[position + 3 * depth]));
        }
    }
}

/// As [`add_names_from_root`], for a module's file or folder.
fn add_names_in(path: &Path, depth: usize, names: &mut BTreeSet<String>) {
    if path.is_dir() {
        for inner in entries(path).iter().filter(|inner| stem(inner) != "tests") {
            add_names_in(inner, depth + usize::from(stem(inner) != "mod"), names);
        }
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        add_names_from_root(tokens_of(path), depth, names);
    }
}

/// The module that each name in the `use` items of a crate's root comes from.
fn reexports(root: TokenStream) -> BTreeMap<String, String> {
    let text = root.to_string();
    let mut homes = BTreeMap::new();
    for item in text.split(';').filter_map(|item| item.rsplit_once("use ")) {
        let words = item
            .1
            .split(|next: char| !next.is_alphanumeric() && next != '_');
        let mut words = words.filter(|word| !["", "crate", "self"].contains(word));
        let module = words.next().unwrap_or_default();
        homes.extend(words.map(|name| (name.to_owned(), module.to_owned())));
    }
    homes
}

fn imports_of(source: &Path) -> Imports {
    let mut imports = Imports::new();
    for path in entries(source) {
        let module = stem(&path);
        if !["lib", "main"].contains(&module.as_str()) {
            add_names_in(&path, 1, imports.entry(module).or_default());
        }
    }
    let modules: BTreeSet<_> = imports.keys().cloned().collect();
    let homes = reexports(tokens_of(&source.join("lib.rs")));
    for (module, names) in &mut imports {
        let used = names
            .iter()
            .filter_map(|name| modules.get(name).or(homes.get(name)));
        *names = used
            .filter(|&used| used != module && modules.contains(used))
            .cloned()
            .collect();
    }
    imports
}

/// What remains when the top and bottom layers are taken away, for as long as there are any.
fn cycles(mut imports: Imports) -> Imports {
    loop {
        let used: BTreeSet<_> = imports.values().flatten().cloned().collect();
        let count = imports.len();
        imports.retain(|module, names| !names.is_empty() && used.contains(module));
        let remaining: BTreeSet<_> = imports.keys().cloned().collect();
        for names in imports.values_mut() {
            names.retain(|name| remaining.contains(name));
        }
        if imports.len() == count {
            return imports;
        }
    }
}

#[test]
fn no_top_level_modules_import_each_other() {
    let libraries = libraries(Path::new(env!("CARGO_MANIFEST_DIR")));
    assert!(!libraries.is_empty());
    let mut tangles: Vec<_> = libraries
        .iter()
        .map(|source| (source, cycles(imports_of(source))))
        .collect();
    tangles.retain(|(_, cycles)| !cycles.is_empty());
    assert!(tangles.is_empty(), "{tangles:#?}");
}

#[test]
fn a_cycle_is_found_by_any_spelling_of_its_imports() {
    let source = tempfile::tempdir().unwrap();
    fs::create_dir(source.path().join("b")).unwrap();
    for (file, text) in [
        ("lib.rs", "pub use a::{One, Two};"),
        ("a.rs", "use crate::{d::Leaf, b::Item};"),
        ("b/inner.rs", "fn f() { super::super::c::g(); }"),
        ("c.rs", "fn g() -> crate::Two {}"),
        (
            "d.rs",
            "pub(crate) struct Leaf; mod tests { use crate::a; }",
        ),
    ] {
        fs::write(source.path().join(file), text).unwrap();
    }
    let found = cycles(imports_of(source.path()));
    assert_eq!(Vec::from_iter(found.keys()), ["a", "b", "c"]);
}
