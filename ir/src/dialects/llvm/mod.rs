//! The LLVM dialect.

mod intrinsics;
mod ops;
pub(super) mod syntax;
mod types;
pub(super) mod verify;

use crate::schema::Enum;
use crate::syntax::Dialect;
use crate::syntax::Word::{self, Class, Derived, Hook, Text};
use crate::uniqued::TypeKind;

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "llvm",
    rows: &[
        ops::ARITHMETIC,
        ops::VALUES,
        ops::MEMORY,
        ops::CONTROL,
        ops::SYMBOLS,
        intrinsics::SCALAR,
        intrinsics::CONSTRAINED,
        intrinsics::EFFECTS,
        intrinsics::VECTOR,
        intrinsics::PREDICATED,
    ],
    words: WORDS,
};

const ORDERING: Enum = Enum::integer(
    64,
    "not_atomic unordered monotonic acquire=4 release acq_rel seq_cst",
);

const ATOMIC_OPERATION: Enum = Enum::integer(
    64,
    "xchg add sub _and nand _or _xor max min umax umin fadd fsub fmax fmin uinc_wrap udec_wrap
     usub_cond usub_sat fmaximum fminimum fmaximumnum fminimumnum",
);

const LINKAGE: Enum = Enum::attribute(
    "llvm.linkage",
    "external available_externally linkonce linkonce_odr weak weak_odr appending internal private
     extern_weak common",
);

const CALLING_CONVENTION: Enum = Enum::attribute(
    "llvm.cconv",
    "ccc fastcc coldcc cc_10 cc_11 webkit_jscc anyregcc preserve_mostcc preserve_allcc preserve_nonecc
     swiftcc
     cxx_fast_tlscc tailcc cfguard_checkcc swifttailcc x86_stdcallcc x86_fastcallcc arm_apcscc
     arm_aapcscc arm_aapcs_vfpcc msp430_intrcc x86_thiscallcc ptx_kernelcc ptx_devicecc
     spir_funccc spir_kernelcc intel_ocl_bicc x86_64_sysvcc win64cc x86_vectorcallcc hhvmcc
     hhvm_ccc x86_intrcc avr_intrcc avr_builtincc amdgpu_vscc amdgpu_gscc amdgpu_cscc
     amdgpu_kernelcc x86_regcallcc amdgpu_hscc msp430_builtincc amdgpu_lscc amdgpu_escc
     aarch64_vectorcallcc aarch64_sve_vectorcallcc wasm_emscripten_invokecc amdgpu_gfxcc
     m68k_intrcc",
);

const FASTMATH: Enum = Enum::attribute(
    "llvm.fastmath",
    "none nnan ninf nsz=4 arcp=8 contract=16 afn=32 reassoc=64 fast=127",
)
.flags();

#[rustfmt::skip]
const WORDS: &[Word] = &[
    Class("value", "LLVM type", types::is_compatible),
    Class("sized", "LLVM type with a size", types::is_sized),
    Class("real", "LLVM float", types::is_float),
    Class("aggregate", "LLVM struct or array", types::is_aggregate),
    Class("llvm_function", "LLVM function type", |ty| matches!(ty.kind(), TypeKind::LlvmFunction { .. })),
    Text("ints", "int | vector1d<int>"),
    Text("floats", "real | vector1d<real>"),
    Text("ptrs", "ptr | vector1d<ptr>"),
    Text("lanes", "vector1d<int | float | real | ptr>"),
    Text("token", "!llvm.token"),
    Derived("member", types::member),
    Derived("shuffled", types::shuffled),
    Derived("with_flags", types::with_flags),
    Derived("twice", types::twice),
    Derived("doubled", types::doubled),
    Derived("halves", types::halves),

    Word::Enum("overflow", &Enum::integer(32, "none nsw nuw").flags()),
    Word::Enum("no_wrap", &Enum::integer(32, "none inbounds_flag nusw inbounds nuw").flags()),
    Word::Enum("fastmath_flags", &FASTMATH),
    Word::Enum("icmp", &Enum::integer(64, "eq ne slt sle sgt sge ult ule ugt uge")),
    Word::Enum("fcmp", &Enum::integer(64, "_false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno _true")),
    Word::Enum("ordering", &ORDERING),
    Word::Enum("atomic_operation", &ATOMIC_OPERATION),
    Word::Enum("linkage", &LINKAGE),
    Word::Enum("cconv", &CALLING_CONVENTION),
    Word::Enum("tail_call", &Enum::attribute("llvm.tailcallkind", "none tail musttail notail")),
    Word::Enum("visibility", &Enum::integer(64, "default hidden protected")),
    Word::Enum("unnamed_addr", &Enum::integer(64, "none local_unnamed_addr unnamed_addr")),
    Word::Enum("comdat", &Enum::integer(64, "any exactmatch largest nodeduplicate samesize")),
    Word::Enum("asm_dialect", &Enum::integer(64, "att intel")),
    Word::Enum("rounding", &Enum::integer(64, "towardzero tonearest upward downward tonearestaway dynamic=7")),
    Word::Enum("exceptions", &Enum::integer(64, "ignore maytrap strict")),

    Text("fastmath", "fastmathFlags/fastmath: fastmath_flags = none"),
    Text("strict", "fpExceptionBehavior: exceptions, ~fastmathFlags/fastmath: fastmath_flags = none"),
    Text("rounded", "roundingmode: rounding, ..strict"),
    Text("masked", "alignment: i32 := 1, nontemporal: unit, ..aliasing"),
    Text("aliasing", "access_groups?: [any], alias_scopes?: [any], noalias_scopes?: [any], tbaa?: [any]"),
    Text("access", "alignment?: i64, volatile_: unit, syncscope?: string, ..aliasing"),
    Text("bundles", "op_bundle_sizes: array<i32> := [], op_bundle_tags: [string] = []"),
    Text("callee", "callee?: symbol, var_callee_type?: type<llvm_function>, CConv: cconv = ccc, ..bundles, ..call_attributes"),
    Text("linked", "sym_name: name, sym_visibility?: string, dso_local: unit, visibility_: visibility = default, unnamed_addr: unnamed_addr = none"),
    // MLIR 22 has these in `passthrough`.
    Text("passed_through",
        "noreturn: unit, returns_twice: unit, cold: unit, hot: unit, minsize: unit, optsize: unit, noduplicate: unit,
         nocallback: unit, no_caller_saved_registers: unit, save_reg_params: unit, strictfp: unit, allocsize?: any,
         nobuiltins?: any, modular_format?: any, zero_call_used_regs?: any, default_func_attrs?: any,
         uniform_work_group_size?: any"),
    Text("inlining", "convergent: unit, no_unwind: unit, will_return: unit, no_inline: unit, always_inline: unit, inline_hint: unit, memory_effects?: any"),

    Text("exceptions", "#fpExceptionBehavior @attrs"),
    Text("masked_operands", "(? ( %operands ) | %operands )! @attrs"),
    Text("syncscope", "(? syncscope ( #syncscope ) )?"),
    Text("linking", "(? #linkage )? (? #visibility_ )?"),
    Text("call", "(? #callee | %callee_operands )! ( %callee_operands )"),
    Text("call_tail", "(? vararg ( #var_callee_type ) )? @operand_bundles @attrs : @call_type(callee_operands)"),
    Hook("operand_bundles", syntax::operand_bundles),
    Hook("call_type", syntax::call_type),
    Hook("gep_indices", syntax::gep_indices),
    Hook("thread_local", syntax::thread_local),
    Hook("cases", syntax::switch_cases),
    Hook("targets", syntax::indirect_targets),
    Hook("clauses", syntax::landingpad_clauses),
    Hook("llvm_signature", syntax::function_type),
    Hook("vscale_range", syntax::vscale_range),
    Hook("string_type", syntax::string_type),
];
