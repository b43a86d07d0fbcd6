//! The keywords that say how a symbol is linked, and how a function is called.

use super::Reader;
use super::operation::Operation;
use crate::builder::Built;

#[rustfmt::skip]
const LINKAGES: [&str; 11] = [
    "private", "internal", "external", "available_externally", "linkonce", "linkonce_odr", "weak",
    "weak_odr", "appending", "extern_weak", "common",
];

/// The calling conventions that the dialect has: LLVM's keyword, its number, and the dialect's
/// keyword.
const CONVENTIONS: [(&str, u32, &str); 28] = [
    ("ccc", 0, "ccc"),
    ("fastcc", 8, "fastcc"),
    ("coldcc", 9, "coldcc"),
    ("ghccc", 10, "cc_10"),
    ("anyregcc", 13, "anyregcc"),
    ("preserve_mostcc", 14, "preserve_mostcc"),
    ("preserve_allcc", 15, "preserve_allcc"),
    ("swiftcc", 16, "swiftcc"),
    ("cxx_fast_tlscc", 17, "cxx_fast_tlscc"),
    ("tailcc", 18, "tailcc"),
    ("swifttailcc", 20, "swifttailcc"),
    ("preserve_nonecc", 21, "preserve_nonecc"),
    ("x86_stdcallcc", 64, "x86_stdcallcc"),
    ("x86_fastcallcc", 65, "x86_fastcallcc"),
    ("arm_apcscc", 66, "arm_apcscc"),
    ("arm_aapcscc", 67, "arm_aapcscc"),
    ("arm_aapcs_vfpcc", 68, "arm_aapcs_vfpcc"),
    ("x86_thiscallcc", 70, "x86_thiscallcc"),
    ("ptx_kernel", 71, "ptx_kernelcc"),
    ("ptx_device", 72, "ptx_devicecc"),
    ("spir_func", 75, "spir_funccc"),
    ("spir_kernel", 76, "spir_kernelcc"),
    ("x86_64_sysvcc", 78, "x86_64_sysvcc"),
    ("win64cc", 79, "win64cc"),
    ("x86_vectorcallcc", 80, "x86_vectorcallcc"),
    ("amdgpu_kernel", 91, "amdgpu_kernelcc"),
    ("x86_regcallcc", 92, "x86_regcallcc"),
    ("aarch64_vector_pcs", 97, "aarch64_vectorcallcc"),
];

impl Reader<'_> {
    /// What precedes the kind of a symbol: its linkage, visibility and storage class. It gives the
    /// linkage, if that is written.
    pub(super) fn linkage(&mut self, symbol: &mut Operation) -> Option<&'static str> {
        let linkage = self.input.eat_any(&LINKAGES);
        if let Some(linkage) = linkage {
            symbol.set("linkage", self.make().keyword(linkage));
        }
        self.flag("dso_local", "dso_local", symbol);
        self.input.eat_word("dso_preemptable");
        if let Some(visibility) = self.input.eat_any(&["default", "hidden", "protected"]) {
            symbol.set("visibility_", self.make().keyword(visibility));
        }
        self.input.eat_any(&["dllimport", "dllexport"]);
        linkage
    }

    pub(super) fn unnamed_address(&mut self, symbol: &mut Operation) {
        if let Some(keyword) = self.input.eat_any(&["unnamed_addr", "local_unnamed_addr"]) {
            symbol.set("unnamed_addr", self.make().keyword(keyword));
        }
    }

    /// Takes an option that says where a linker puts a symbol, if one comes next. A module is a
    /// whole program, so a comdat selects nothing.
    pub(super) fn placement(&mut self, symbol: &mut Operation) -> Built<bool> {
        match self
            .input
            .eat_any(&["section", "partition", "comdat", "align"])
        {
            Some("section") => symbol.set("section", self.string_attribute()?),
            Some("align") => symbol.set("alignment", self.integer_attribute()?),
            Some("comdat") if self.input.peek() != b'(' => {}
            Some(_) => self.input.skip()?,
            None => return Ok(false),
        }
        Ok(true)
    }

    /// An optional calling convention. One with an unknown keyword is left to be read as an unknown
    /// attribute.
    pub(super) fn calling_convention(&mut self, operation: &mut Operation) -> Built<()> {
        let word = self.input.peek_word();
        let mut conventions = CONVENTIONS.iter();
        let is_digits = |rest: &str| rest.bytes().all(|byte| byte.is_ascii_digit());
        let known = if word.strip_prefix("cc").is_some_and(is_digits) {
            self.input.advance("cc".len());
            let written: u32 = self.input.integer()?;
            let known = conventions.find(|&&(_, number, _)| number == written);
            if known.is_none() {
                operation.refuse(&format!("cc {written}"));
            }
            known
        } else {
            let known = conventions.find(|&&(keyword, ..)| keyword == word);
            known.inspect(|_| self.input.advance(word.len()))
        };
        if let Some((.., keyword)) = known {
            operation.set("CConv", self.make().keyword(keyword));
        }
        Ok(())
    }
}
