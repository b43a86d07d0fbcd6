//! The data layout and the target triple.

use std::cell::OnceCell;

use super::operation::Operation;
use super::outline::Outline;
use crate::dialects::built_in_dialects;
use crate::layout::DataLayout;
use crate::uniqued::{Interner, Type, TypeKind};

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
    /// Made for the first object that states no alignment.
    sizes: OnceCell<Option<DataLayout>>,
}

impl Target {
    pub fn of(outline: &Outline<'_>) -> Self {
        let triple = outline.triple.filter(|triple| !triple.is_empty());
        let stated = outline.data_layout.filter(|layout| !layout.is_empty());
        let layout = stated.or(triple.map_or(Some(DEFAULT_LAYOUT), layout_of_triple));
        Self {
            layout: layout.map(str::to_owned),
            triple: triple.map(str::to_owned),
            sizes: OnceCell::new(),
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

    /// The size of an object of this type, and the alignment that LLVM gives it if it states none.
    /// That is the *preferred* alignment, which may be more than the one of its fields or loads.
    pub fn size_and_alignment(&self, ty: &Type) -> Option<(u64, u64)> {
        let layout = self.sizes()?.layout(ty)?;
        let levels = std::iter::successors(Some(ty), |ty| match ty.kind() {
            TypeKind::Array { element, .. } => Some(element),
            _ => None,
        });
        let preferred = match levels.last()?.kind() {
            TypeKind::Struct(_) => self.preferred("a").or(self.preferred("a0")).unwrap_or(8),
            TypeKind::Integer { width, .. } => {
                let width = width.next_power_of_two().max(8);
                let default = if width >= 64 { 8 } else { 1 };
                self.preferred(&format!("i{width}")).unwrap_or(default)
            }
            TypeKind::Float(format) => self.preferred(&format!("f{}", format.width())).unwrap_or(1),
            _ => 1,
        };
        Some((layout.stride, layout.align.max(preferred)))
    }

    /// The last number of the specification `kind:abi:preferred`, in bytes.
    fn preferred(&self, kind: &str) -> Option<u64> {
        let mut specifications = self.layout.as_ref()?.split('-');
        let numbers = specifications.find_map(|it| it.strip_prefix(kind)?.strip_prefix(':'))?;
        let bits: u64 = numbers.rsplit(':').next()?.parse().ok()?;
        Some(bits / 8).filter(|bytes| bytes.is_power_of_two())
    }

    /// The layout of a module that has this target and nothing else.
    fn sizes(&self) -> Option<&DataLayout> {
        let of_empty_module = || {
            let layout = self.layout.as_ref()?;
            let text = format!("target datalayout = \"{layout}\"");
            let unverified = super::read(&text, &built_in_dialects()).ok()?;
            let module = unverified.verify(text).ok()?;

            DataLayout::of(&module, 1).ok()
        };
        self.sizes.get_or_init(of_empty_module).as_ref()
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
