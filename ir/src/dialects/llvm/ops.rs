//! LLVM's instructions, constants and top-level entities.

use super::verify::{calls, casts, constants, memory, symbols};
use crate::dialects::builtin::takes_no_arguments;
use crate::syntax::{Row, row};

const BINARY: &str = "%lhs , %rhs @attrs : !res";
const CAST: &str = "%arg @attrs : !arg to !res";
const NON_NEGATIVE_CAST: &str = "nneg=nonNeg %arg @attrs : !arg to !res";
const COMPARE: &str = "#predicate %lhs , %rhs @attrs : !lhs";
pub(super) const NULLARY: &str = "@attrs : !res";

#[rustfmt::skip]
pub(super) const ARITHMETIC: &[Row] = &[
    row("llvm.add llvm.sub llvm.mul llvm.shl",
        "(lhs: ints, rhs = lhs) {overflowFlags: overflow = none} -> (res = lhs)",
        "%lhs , %rhs (? overflow #overflowFlags )? @attrs : !res"),
    row("llvm.udiv llvm.sdiv llvm.lshr llvm.ashr",
        "(lhs: ints, rhs = lhs) {isExact: unit} -> (res = lhs)",
        "exact=isExact %lhs , %rhs @attrs : !res"),
    row("llvm.or",
        "(lhs: ints, rhs = lhs) {isDisjoint: unit} -> (res = lhs)",
        "disjoint=isDisjoint %lhs , %rhs @attrs : !res"),
    row("llvm.and llvm.xor llvm.urem llvm.srem", "(lhs: ints, rhs = lhs) -> (res = lhs)", BINARY),
    row("llvm.fadd llvm.fsub llvm.fmul llvm.fdiv llvm.frem", "(lhs: floats, rhs = lhs) {..fastmath} -> (res = lhs)", BINARY),
    row("llvm.fneg", "(arg: floats) {..fastmath} -> (res = arg)", "%arg @attrs : !res"),
    row("llvm.icmp", "(lhs: ints | ptrs, rhs = lhs) {predicate: icmp} -> (res = bool(lhs))", COMPARE),
    row("llvm.fcmp", "(lhs: floats, rhs = lhs) {predicate: fcmp, ..fastmath} -> (res = bool(lhs))", COMPARE),

    row("llvm.trunc",
        "(arg: ints) {overflowFlags: overflow = none} -> (res: ints)",
        "%arg (? overflow #overflowFlags )? @attrs : !arg to !res").verify(&[casts::narrows]),
    row("llvm.sext", "(arg: ints) -> (res: ints)", CAST).verify(&[casts::widens]),
    row("llvm.zext", "(arg: ints) {nonNeg: unit} -> (res: ints)", NON_NEGATIVE_CAST).verify(&[casts::widens]),
    row("llvm.fptrunc", "(arg: floats) {..fastmath} -> (res: floats)", CAST).verify(&[casts::narrows]),
    row("llvm.fpext", "(arg: floats) {..fastmath} -> (res: floats)", CAST).verify(&[casts::widens]),
    row("llvm.fptosi llvm.fptoui", "(arg: floats) -> (res: ints)", CAST).verify(&[casts::keeps_lanes]),
    row("llvm.sitofp", "(arg: ints) -> (res: floats)", CAST).verify(&[casts::keeps_lanes]),
    row("llvm.uitofp", "(arg: ints) {nonNeg: unit} -> (res: floats)", NON_NEGATIVE_CAST).verify(&[casts::keeps_lanes]),
    row("llvm.ptrtoint llvm.ptrtoaddr", "(arg: ptrs) -> (res: ints)", CAST).verify(&[casts::keeps_lanes]),
    row("llvm.inttoptr",
        "(arg: ints) {dereferenceable?: #llvm.dereferenceable} -> (res: ptrs)",
        "%arg (? dereferenceable #dereferenceable )? @attrs : !arg to !res").verify(&[casts::keeps_lanes]),
    row("llvm.addrspacecast", "(arg: ptrs) -> (res: ptrs)", CAST).verify(&[casts::keeps_lanes]),
    row("llvm.bitcast", "(arg: value) -> (res: value)", CAST).verify(&[casts::bitcast]),
];

#[rustfmt::skip]
pub(super) const VALUES: &[Row] = &[
    row("llvm.mlir.constant", "{value: any} -> (res: value)", "( #value ) @attrs : !res").verify(&[constants::constant]),
    row("llvm.mlir.undef llvm.mlir.poison llvm.mlir.zero", "-> (res: value)", NULLARY),
    row("llvm.mlir.none", "-> (res: token)", NULLARY),
    row("llvm.mlir.metadata_as_value", "{metadata: any} -> (res: !llvm.metadata)", "#metadata @attrs"),
    row("llvm.freeze", "(arg: value) -> (res = arg)", "%arg @attrs : !arg"),
    row("llvm.select",
        "(condition: i1 | vector1d<i1>, if_true: value, if_false = if_true) {..fastmath} -> (res = if_true)",
        "%condition , %if_true , %if_false @attrs : !condition , !res").verify(&[casts::select]),
    row("llvm.extractelement",
        "(vector: lanes, position: int) -> (res = element(vector))",
        "%vector [ %position : !position ] @attrs : !vector"),
    row("llvm.insertelement",
        "(vector: lanes, value = element(vector), position: int) -> (res = vector)",
        "%value , %vector [ %position : !position ] @attrs : !vector"),
    row("llvm.shufflevector",
        "(v1: lanes, v2 = v1) {mask: array<i32>} -> (res = shuffled(v1))",
        "%v1 , %v2 #mask @attrs : !v1"),
    row("llvm.extractvalue",
        "(container: aggregate) {position: array<i64>} -> (res = member(container))",
        "%container #position @attrs : !container"),
    row("llvm.insertvalue",
        "(container: aggregate, value = member(container)) {position: array<i64>} -> (res = container)",
        "%value , %container #position @attrs : !container"),
];

#[rustfmt::skip]
pub(super) const MEMORY: &[Row] = &[
    row("llvm.alloca",
        "(count: int) {elem_type: type, alignment: i64 = 0, inalloca: unit} -> (res: ptr)",
        "inalloca=inalloca %count x #elem_type @attrs : @signature").verify(&[memory::alignment]),
    row("llvm.getelementptr",
        "(base: ptrs, indices*: ints)
         {rawConstantIndices: array<i32>, elem_type: type, noWrapFlags: no_wrap = none, ~inrange?: #llvm.constant_range}
         -> (res: ptrs)",
        "(? #noWrapFlags )? (? inrange #inrange )? %base @gep_indices @attrs : @signature , #elem_type").verify(&[memory::getelementptr]),
    row("llvm.load",
        "(addr: ptr) {..access, ordering: ordering = not_atomic, nontemporal: unit, invariant: unit, invariantGroup: unit,
         dereferenceable?: #llvm.dereferenceable, noundef: unit, range?: #llvm.constant_range} -> (res: sized)",
        "volatile=volatile_ %addr (? atomic @syncscope #ordering )? invariant=invariant invariant_group=invariantGroup
         (? dereferenceable #dereferenceable )? @attrs : !addr -> !res").verify(&[memory::alignment, memory::load]),
    row("llvm.store",
        "(value: sized, addr: ptr) {..access, ordering: ordering = not_atomic, nontemporal: unit, invariantGroup: unit}",
        "volatile=volatile_ %value , %addr (? atomic @syncscope #ordering )? invariant_group=invariantGroup
         @attrs : !value , !addr").verify(&[memory::alignment, memory::store]),
    row("llvm.atomicrmw",
        "(addr: ptr, value: int | ptr | floats) {bin_op: atomic_operation, ordering: ordering, ..access,
         ~ignore_denormal_mode: unit} -> (res = value)",
        "volatile=volatile_ ignore_denormal_mode=ignore_denormal_mode #bin_op %addr , %value @syncscope #ordering @attrs : !addr , !value")
        .verify(&[memory::alignment, memory::atomicrmw]),
    row("llvm.cmpxchg",
        "(addr: ptr, expected = value, value: int | ptr)
         {success_ordering: ordering, failure_ordering: ordering, weak: unit, ..access} -> (res = with_flags(value))",
        "weak=weak volatile=volatile_ %addr , %expected , %value @syncscope #success_ordering #failure_ordering
         @attrs : !addr , !value").verify(&[memory::alignment, memory::cmpxchg]),
    row("llvm.fence", "{ordering: ordering, syncscope?: string}", "@syncscope #ordering @attrs").verify(&[memory::fence]),
    row("llvm.va_arg", "(list: ptr) -> (res: value)", "%list @attrs : @signature"),
];

#[rustfmt::skip]
pub(super) const CONTROL: &[Row] = &[
    row("llvm.br", "(arguments*) {loop_annotation?: any} ^dest terminator", "@edge(arguments) @attrs"),
    row("llvm.cond_br",
        "(condition: i1, if_true*, if_false*) {branch_weights?: array<i32>, loop_annotation?: any} ^true ^false terminator",
        "%condition (? weights ( #branch_weights ) )? , @edge(if_true) , @edge(if_false) @attrs"),
    row("llvm.switch",
        "(value: int, default_operands*, case_operands*)
         {case_values?: elements, case_operand_segments: array<i32>, branch_weights/weights?: array<i32>} ^default ^cases* terminator",
        "%value : !value , @edge(default_operands) @cases @attrs").verify(&[calls::switch]),
    row("llvm.indirectbr",
        "(addr: ptr, arguments*) {indbr_operand_segments: array<i32>} ^targets* terminator",
        "%addr : !addr , @targets @attrs").verify(&[calls::indirectbr]),
    row("llvm.blockaddress", "{block_addr: #llvm.blockaddress} -> (res: ptr)", "#block_addr @attrs : !res")
        .verify(&[symbols::blockaddress]),
    row("llvm.blocktag", "{tag: #llvm.blocktag}", "#tag @attrs").verify(&[symbols::blocktag]),
    row("llvm.return", "(value?: value) terminator", "@attrs @typed(value)").verify(&[calls::returns]),
    row("llvm.unreachable", "terminator", "@attrs"),
    row("llvm.call",
        "(callee_operands*: value, bundled*) {..callee, ..fastmath, ..inlining, ..aliasing, TailCallKind: tail_call = none,
         branch_weights?: array<i32>, ..passed_through, builtin: unit, nobuiltin: unit, trap_func_name?: string} -> (res?: value)",
        "(? #CConv )? (? #TailCallKind )? @call @call_tail").verify(&[calls::call, calls::bundles]),
    row("llvm.invoke",
        "(callee_operands*: value, normal*, unwind*, bundled*) {..callee, branch_weights?: array<i32>, ..inlining, ..passed_through}
         -> (res?: value) ^normal ^unwind terminator",
        "(? #CConv )? @call to @edge(normal) unwind @edge(unwind) @call_tail")
        .verify(&[calls::call, calls::bundles, calls::invoke]),
    row("llvm.landingpad", "(clauses*: value) {cleanup: unit} -> (res: value)", "cleanup=cleanup @clauses @attrs : !res")
        .verify(&[calls::landingpad]),
    row("llvm.resume", "(value: value) terminator", "%value @attrs : !value"),
    // MLIR 19 has the attributes last.
    row("llvm.call_intrinsic",
        "(arguments*: value, bundled*) {intrin: string, strictfp: unit, ..fastmath, ..bundles, ..call_attributes} -> (res?: value)",
        "#intrin ( %arguments ) @operand_bundles @attrs : @call_type(arguments) @attrs")
        .verify(&[calls::intrinsic_name, calls::bundles]),
    row("llvm.inline_asm",
        "(arguments*: value) {asm_string: string, constraints: string, has_side_effects: unit, is_align_stack: unit,
         tail_call_kind: tail_call = none, asm_dialect: asm_dialect = att, operand_attrs?: [any], convergent: unit,
         strictfp: unit} -> (res?: value)",
        "@attrs #asm_string , #constraints %arguments : @signature"),
];

#[rustfmt::skip]
pub(super) const SYMBOLS: &[Row] = &[
    row("llvm.func",
        "{..linked, function_type: type<llvm_function>, linkage: linkage = external, CConv: cconv = ccc, ..call_attributes,
          ..inlining, comdat?: symbol, personality?: symbol, garbageCollector?: string, passthrough?: [any],
          function_entry_count?: any, section?: string, alignment?: i64, vscale_range?: any, frame_pointer?: any,
          uwtable_kind?: any, optimize_none: unit, target_cpu?: string, tune_cpu?: string, target_features?: any,
          reciprocal_estimates?: string, prefer_vector_width?: string, no_infs_fp_math?: i1, no_nans_fp_math?: i1,
          no_signed_zeros_fp_math?: i1, denormal_fp_math?: string, denormal_fp_math_f32?: string, fp_contract?: string,
          instrument_function_entry?: string, instrument_function_exit?: string, vec_type_hint?: any,
          work_group_size_hint?: array<i32>, reqd_work_group_size?: array<i32>, intel_reqd_sub_group_size?: i32,
          arm_streaming: unit, arm_locally_streaming: unit, arm_streaming_compatible: unit, arm_new_za: unit,
          arm_in_za: unit, arm_out_za: unit, arm_inout_za: unit, arm_preserves_za: unit, ..passed_through,
          denormal_fpenv?: any, disable_tail_calls?: any, function_metadata?: any, partition?: string,
          use_sample_profile?: any, sample_profile_suffix_elision_policy?: any} &body isolated",
        "@linking (? #unnamed_addr )? (? #CConv )? #sym_name @llvm_signature (? vscale_range @vscale_range )?
         (? comdat ( #comdat ) )? @attributes @body").verify(&[symbols::function, symbols::comdat]),
    row("llvm.mlir.global",
        "{..linked, global_type: type, linkage: linkage := external, constant: unit, value?: any, alignment?: i64,
          addr_space: i32 = 0, thread_local_: unit, externally_initialized: unit, section?: string, comdat?: symbol,
          dbg_exprs?: [any], target_specific_attrs?: [any], partition?: string, associated?: any, ~absolute_symbol?: any}
         &initializer:? isolated",
        "@linking @thread_local (? #unnamed_addr )? @thread_local constant=constant
         #sym_name ( (? ) | #value ) )! (? comdat ( #comdat ) )? @attrs (? : #global_type (? &initializer )? | @string_type )!")
        .verify(&[takes_no_arguments, memory::alignment, constants::global, symbols::comdat]),
    row("llvm.mlir.alias",
        "{..linked, alias_type: type, linkage: linkage := external, thread_local_: unit} &initializer:1 isolated",
        "@linking @thread_local (? #unnamed_addr )? @thread_local
         #sym_name @attrs : #alias_type &initializer").verify(&[takes_no_arguments, symbols::alias]),
    row("llvm.mlir.ifunc",
        "{..linked, i_func_type: type, resolver: symbol, resolver_type: type, linkage: linkage := external,
          address_space: i32 = 0}",
        "@linking (? #unnamed_addr )? #sym_name : #i_func_type , #resolver_type #resolver @attrs").verify(&[symbols::ifunc]),
    row("llvm.mlir.addressof", "{global_name: symbol} -> (res: ptr)", "#global_name @attrs : !res")
        .verify(&[symbols::addressof]),
    row("llvm.dso_local_equivalent", "{function_name: symbol} -> (res: ptr)", "#function_name @attrs : !res")
        .verify(&[symbols::dso_local_equivalent]),
    row("llvm.mlir.global_ctors",
        "{ctors: [symbol], priorities: [i32], data: [any]}",
        "@attrs").verify(&[symbols::structors]),
    row("llvm.mlir.global_dtors",
        "{dtors: [symbol], priorities: [i32], data: [any]}",
        "@attrs").verify(&[symbols::structors]),
    row("llvm.comdat", "{sym_name: name, sym_visibility?: string} &body:1 no_terminator symbol_table", "#sym_name &body @attrs")
        .verify(&[takes_no_arguments]),
    row("llvm.comdat_selector", "{sym_name: name, sym_visibility?: string, comdat: comdat}", "#sym_name #comdat @attrs"),
    row("llvm.named_metadata", "{metadata_name: string, nodes: [any]}", "#metadata_name #nodes @attrs"),
    row("llvm.linker_options", "{options: [string]}", "#options @attrs"),
    row("llvm.module_flags", "{flags: [any]}", "#flags @attrs"),
];
