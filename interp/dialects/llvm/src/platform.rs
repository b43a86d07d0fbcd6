//! What the C ABI of a module's target says, beyond its data layout. A module that names no target
//! is taken for x86 Linux.

use mliri_ir::DataLayout;
use mliri_machine::stop::{Result, Stop};
use mliri_semantics::float::Format;

/// The forms of `va_list`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum VaListKind {
    /// System V's for x86-64: `{gp_offset, fp_offset, overflow_arg_area, reg_save_area}`.
    SystemV,
    /// The Arm 64-bit procedure call standard's: `{stack, gr_top, vr_top, gr_offs, vr_offs}`.
    Aapcs64,
    /// A pointer to the next argument.
    Pointer,
}

/// How variadic arguments lie in memory.
#[derive(Clone, Copy)]
pub(crate) struct VariadicAbi {
    pub list: VaListKind,
    /// Each argument takes a multiple of this many bytes.
    pub slot_size: u64,
    /// An argument is aligned as its type is, up to this.
    pub max_align: u64,
}

impl VariadicAbi {
    pub fn list_size(self) -> u64 {
        match self.list {
            VaListKind::SystemV => 24,
            VaListKind::Aapcs64 => 32,
            VaListKind::Pointer => self.slot_size,
        }
    }

    /// The offset, in a list, of the pointer to the next argument that is in memory.
    pub fn stack_field(self) -> i64 {
        match self.list {
            VaListKind::SystemV => 8,
            VaListKind::Aapcs64 | VaListKind::Pointer => 0,
        }
    }

    pub fn align_of(self, natural: u64) -> u64 {
        natural.clamp(self.slot_size, self.max_align)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Architecture {
    X86,
    AArch64,
    Arm,
    RiscV,
    WebAssembly,
    Other,
}

#[derive(Clone, Copy)]
pub(crate) struct Platform<'a>(&'a DataLayout);

impl<'a> Platform<'a> {
    pub fn of(layout: &'a DataLayout) -> Self {
        Self(layout)
    }

    fn architecture(self) -> Architecture {
        match self.0.triple().split('-').next().unwrap_or_default() {
            "" | "x86_64" | "amd64" | "i386" | "i486" | "i586" | "i686" => Architecture::X86,
            "aarch64" | "arm64" | "arm64e" => Architecture::AArch64,
            name if name.starts_with("arm") || name.starts_with("thumb") => Architecture::Arm,
            "riscv32" | "riscv64" => Architecture::RiscV,
            "wasm32" | "wasm64" => Architecture::WebAssembly,
            _ => Architecture::Other,
        }
    }

    fn is_windows(self) -> bool {
        self.0.triple().contains("windows")
    }

    fn is_apple(self) -> bool {
        self.0.triple().contains("apple")
    }

    fn unsupported(self, what: &str) -> Stop {
        let layout = self.0;
        let order = if layout.is_big_endian() {
            "big"
        } else {
            "little"
        };
        let width = layout.pointer_width(0);
        Stop::unsupported(match layout.triple() {
            "" => format!("{what} on a {order}-endian target with pointers of {width} bits"),
            triple => format!("{what} on the target `{triple}`"),
        })
    }

    /// The width of `size_t` and `ptrdiff_t`.
    pub fn size_width(self) -> u32 {
        self.0.pointer_width(0).min(64)
    }

    pub fn long_width(self) -> u32 {
        if self.is_windows() {
            32
        } else {
            self.size_width()
        }
    }

    pub fn long_double(self) -> Result<Format> {
        let is_s390 = self.0.triple().starts_with("s390x");
        Ok(match self.architecture() {
            Architecture::X86 if self.0.triple().ends_with("gnu") => Format::F80,
            _ if self.is_windows() => Format::F64,
            Architecture::X86 => Format::F80,
            Architecture::AArch64 if self.is_apple() => Format::F64,
            Architecture::Arm => Format::F64,
            Architecture::AArch64 | Architecture::RiscV | Architecture::WebAssembly => Format::F128,
            Architecture::Other if is_s390 => Format::F128,
            Architecture::Other => return Err(self.unsupported("`long double`")),
        })
    }

    pub fn variadic_abi(self) -> Result<VariadicAbi> {
        let slot_size = u64::from(self.size_width() / 8);
        let is_wide = slot_size == 8;
        let (list, max_align) = match self.architecture() {
            _ if self.is_windows() || self.0.is_big_endian() => None,
            Architecture::X86 if is_wide => Some((VaListKind::SystemV, u64::MAX)),
            Architecture::X86 if self.0.triple().contains("64") => None,
            Architecture::X86 => Some((VaListKind::Pointer, slot_size)),
            Architecture::AArch64 if self.is_apple() => Some((VaListKind::Pointer, u64::MAX)),
            Architecture::AArch64 if is_wide => Some((VaListKind::Aapcs64, 16)),
            Architecture::Arm | Architecture::RiscV => Some((VaListKind::Pointer, 2 * slot_size)),
            Architecture::WebAssembly => Some((VaListKind::Pointer, u64::MAX)),
            Architecture::AArch64 | Architecture::Other => None,
        }
        .ok_or_else(|| self.unsupported("a `va_list`"))?;
        Ok(VariadicAbi {
            list,
            slot_size,
            max_align,
        })
    }

    pub fn is_lp64(self) -> bool {
        self.size_width() == 64 && !self.0.is_big_endian()
    }

    /// For a part of the library whose structs are laid out as on 64-bit little-endian Linux.
    pub fn require_lp64(self, what: &str) -> Result<()> {
        if self.is_lp64() {
            Ok(())
        } else {
            Err(self.unsupported(what))
        }
    }
}
