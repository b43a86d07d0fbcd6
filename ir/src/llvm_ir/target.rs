//! The data layout and the target triple.

use super::operation::Operation;
use super::outline::Outline;
use crate::uniqued::Interner;

/// LangRef's defaults, which hold for a module that names no target.
const DEFAULT_LAYOUT: &str = "e";

/// For a module with a triple and no data layout, LLVM's tools take the layout of that target.
/// These are the sizes and alignments of the architectures whose layout does not depend on the rest
/// of the triple, or does so only for the environments in [`OTHER_LAYOUTS`].
const LAYOUTS: [(&[&str], &str); 5] = [
    (
        &["x86_64", "amd64"],
        "e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128",
    ),
    (
        &["aarch64", "arm64", "riscv64", "loongarch64"],
        "e-i64:64-i128:128",
    ),
    (&["nvptx64"], "e-p6:32:32-i64:64-i128:128-v16:16-v32:32"),
    (&["riscv32"], "e-p:32:32-i64:64"),
    (&["wasm32"], "e-p:32:32-i64:64-i128:128"),
];
const OTHER_LAYOUTS: [&str; 3] = ["x32", "ilp32", "emscripten"];

pub(super) struct Target {
    /// `None` if only LLVM's back end for the triple knows it.
    layout: Option<String>,
    triple: Option<String>,
}

impl Target {
    pub fn of(outline: &Outline<'_>) -> Self {
        let triple = outline.triple.filter(|triple| !triple.is_empty());
        let stated = outline.data_layout.filter(|layout| !layout.is_empty());
        let layout = stated.or(triple.map_or(Some(DEFAULT_LAYOUT), layout_of_triple));
        Self {
            layout: layout.map(str::to_owned),
            triple: triple.map(str::to_owned),
        }
    }

    pub fn has_layout(&self) -> bool {
        self.layout.is_some()
    }

    /// Gives the module the attributes that say what its target is.
    pub fn describe(&self, make: &mut Interner, module: &mut Operation) {
        if let Some(layout) = &self.layout {
            module.set("llvm.data_layout", make.string(layout));
        }
        if let Some(triple) = &self.triple {
            module.set("llvm.target_triple", make.string(triple));
        }
    }

    /// The address space that the layout gives to allocas (`A`), globals (`G`) or functions (`P`).
    pub fn address_space(&self, letter: &str) -> u32 {
        let mut specifications = self.layout.iter().flat_map(|layout| layout.split('-'));
        let space = specifications.find_map(|part| part.strip_prefix(letter)?.parse().ok());
        space.unwrap_or(0)
    }
}

fn layout_of_triple(triple: &str) -> Option<&'static str> {
    if OTHER_LAYOUTS.iter().any(|word| triple.contains(word)) {
        return None;
    }
    let architecture = triple.split('-').next()?;
    let mut layouts = LAYOUTS.iter();
    let (_, layout) = layouts.find(|(names, _)| names.contains(&architecture))?;
    Some(layout)
}
