//! The dialects of IREE, as far as they say what a program or one of its dispatches computes.
//!
//! IREE passes the dynamic sizes of a tensor beside it, and writes them after its type as
//! `tensor<?x4xf32>{%rows}`. The rows name those groups `…dims`.

mod linalg_ext;
mod syntax;

use super::func::{call, function, referent, returns, type_of};
use super::shaped;
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::syntax::Word::{self, Hook, Text};
use crate::syntax::{Dialect, Row, parse_type, row};
use crate::uniqued::{AttrKind, Type};

const fn dialect(name: &'static str, rows: &'static [&'static [Row]]) -> Dialect<'static> {
    Dialect {
        name,
        rows,
        words: WORDS,
    }
}

pub(super) const UTIL: Dialect<'_> = dialect("util", &[UTIL_ROWS]);
pub(super) const FLOW: Dialect<'_> = dialect("flow", &[DISPATCHES, TENSORS]);
pub(super) const HAL: Dialect<'_> = dialect("hal", &[HAL_ROWS]);
pub(super) const TENSOR_EXT: Dialect<'_> = dialect("iree_tensor_ext", &[TENSOR_EXT_ROWS]);
pub(super) const CODEGEN: Dialect<'_> = dialect("iree_codegen", &[CODEGEN_ROWS]);
pub(super) const LINALG_EXT: Dialect<'_> =
    dialect("iree_linalg_ext", &[LINALG_EXT_ROWS, linalg_ext::ROWS]);
pub(super) const MLIRI: Dialect<'_> = dialect("mliri", &[MLIRI_ROWS]);

const WORDS: &[Word] = &[
    shaped::SLICE_ATTRIBUTES,
    Text(
        "box",
        "offsets = @mixed(offsets,static_offsets) , sizes = @mixed(sizes,static_sizes) ,
         strides = @mixed(strides,static_strides)",
    ),
    Text("workload", "(? [ %workload ] )?"),
    Text("count", "@arguments -> ( index , index , index ) &count"),
    Text("affinity", "(? on ( #affinity ) )?"),
    Text(
        "reshaping",
        "%source : !source @dims(source_dims) -> !result @dims(result_dims) @attributes",
    ),
    Hook("dims", syntax::dims),
    Hook("shaped_signature", syntax::shaped_signature),
    Hook("shaped_results", syntax::shaped_results),
    Hook("updated", syntax::updated),
    Hook("encoded", syntax::encoded),
    Hook("entry_point", syntax::entry_point),
    Hook("exported", syntax::exported),
    Hook("initial_value", syntax::initial_value),
    Hook("typed_value", syntax::typed_value),
    Hook("assumptions", syntax::assumptions),
    Hook("flags", syntax::descriptor_flags),
    Hook("hint", syntax::workgroup_count_hint),
];

#[rustfmt::skip]
const UTIL_ROWS: &[Row] = &[
    row("util.func",
        "{sym_name: name, function_type: type<function>, sym_visibility?: string, tied_operands?: any,
          inlining_policy?: any, ..call_attributes} &body isolated",
        "@visibility #sym_name @function @attributes @body").verify(&[function]),
    row("util.initializer", "&body isolated", "@attributes &body"),
    row("util.return", "(values*) terminator in(util.func, util.initializer)", "@attrs @typed(values)")
        .verify(&[returns]),
    row("util.call",
        "(arguments*) {callee: symbol, tied_operands?: any, ..call_attributes} -> (outputs*)",
        "#callee ( %arguments ) @attrs : @signature")
        .verify(&[|op| call(op, type_of(referent(op, "callee", "util.func")?), 0)]),
    row("util.global",
        "{sym_name: name, type: type, sym_visibility?: string, is_mutable: unit, initial_value?: any,
          inlining_policy?: any}",
        "@visibility mutable=is_mutable #sym_name @attrs @initial_value"),
    row("util.global.load",
        "{global: symbol, is_immutable: unit} -> (result)", "immutable=is_immutable #global @attrs : !result")
        .verify(&[names_global]),
    row("util.global.store", "(value) {global: symbol}", "%value , #global @attrs : !value").verify(&[names_global]),
    row("util.optimization_barrier", "(values*) -> (outputs* = values)", "@attrs @typed(values)"),
    row("util.unfoldable_constant", "{value: any} -> (result)", "@attrs @typed_value"),
    row("util.assume.int",
        "(values*: int | index) {assumptions: [any]} -> (outputs* = values)", "@assumptions : !values @attrs"),
];

#[rustfmt::skip]
const DISPATCHES: &[Row] = &[
    row("flow.dispatch.region",
        "(result_dims*: index, workload*: index) -> (outputs*) &body &count:?",
        "@attrs @workload (? -> @shaped_results )? &body (? count @count )?"),
    row("flow.dispatch.workgroups",
        "(workload*: index, arguments*, argument_dims*: index, result_dims*: index) {tied_operands?: [any]}
         -> (outputs*) &body &count:? isolated",
        "@workload ( %arguments ) : @shaped_signature @attributes = @arguments &body (? count @count )?"),
    row("flow.dispatch",
        "(workload*: index, arguments*, argument_dims*: index, result_dims*: index)
         {entry_points: [symbol], tied_operands?: [any]} -> (outputs*)",
        "@entry_point @workload ( %arguments ) @attrs : @shaped_signature"),
    row("flow.dispatch.tie_shape",
        "(source, source_dims*: index) -> (result = source)", "%source @attrs : !result @dims(source_dims)"),
    row("flow.return", "(values*) terminator", "@attrs @typed(values)"),
    row("flow.executable",
        "{sym_name: name, sym_visibility?: string} &body:1 isolated symbol_table no_terminator",
        "@visibility #sym_name @attributes &body"),
    row("flow.executable_end", "terminator", "@attrs"),
    row("flow.executable.export",
        "{sym_name: name, function_ref: symbol, sym_visibility?: string} &count:? isolated in(flow.executable)",
        "@visibility @exported (? workgroups @count )? @attributes"),
];

#[rustfmt::skip]
const TENSORS: &[Row] = &[
    row("flow.tensor.constant", "{value: any} -> (result: tensor)", "@attrs @typed_value"),
    row("flow.tensor.empty flow.tensor.alloca",
        "(result_dims*: index) -> (result: ranked_tensor)", ": !result @dims(result_dims) @attributes"),
    row("flow.tensor.splat",
        "(value = element(result), result_dims*: index) -> (result: ranked_tensor)",
        "%value : !result @dims(result_dims) @attributes"),
    row("flow.tensor.tie_shape",
        "(source: ranked_tensor, source_dims*: index) -> (result = source)",
        "%source @attrs : !result @dims(source_dims)"),
    row("flow.tensor.clone",
        "(source: ranked_tensor, source_dims*: index) -> (result = source)",
        "%source : !result @dims(source_dims) @attributes"),
    row("flow.tensor.barrier flow.tensor.transfer",
        "(source: ranked_tensor, source_dims*: index) {target: any} -> (result = source)",
        "%source : !result @dims(source_dims) (? on | to )! #target @attributes"),
    row("flow.tensor.reshape flow.tensor.bitcast",
        "(source: ranked_tensor, source_dims*: index, result_dims*: index) -> (result: ranked_tensor)", "@reshaping"),
    row("flow.tensor.load",
        "(source: ranked_tensor, source_dims*: index, indices*: index) -> (result = element(source))",
        "%source (? [ %indices ] )? : !source @dims(source_dims) @attributes"),
    row("flow.tensor.store",
        "(value = element(target), target: ranked_tensor, target_dims*: index, indices*: index) -> (result = target)",
        "%value , %target (? [ %indices ] )? : !target @dims(target_dims) @attributes"),
    row("flow.tensor.slice",
        "(source: ranked_tensor, source_dims*: index, starts*: index, lengths*: index, result_dims*: index)
         -> (result: ranked_tensor)",
        "%source [ %starts for %lengths ] : !source @dims(source_dims) -> !result @dims(result_dims) @attributes"),
    row("flow.tensor.update",
        "(target: ranked_tensor, target_dims*: index, starts*: index, update: ranked_tensor, update_dims*: index)
         -> (result = target)",
        "%update , %target [ %starts ] : !update @dims(update_dims) -> @updated @attributes"),
];

#[rustfmt::skip]
const HAL_ROWS: &[Row] = &[
    row("hal.tensor.import",
        "(source, result_dims*: index, wait_fence?, byte_offset?: index)
         {target_encoding?: type, consume: unit, name?: string, affinity?: any} -> (result: ranked_tensor)",
        "@affinity consume=consume %source (? #name )? : !source -> @encoded(result,target_encoding)
         @dims(result_dims) @attrs"),
    row("hal.tensor.export",
        "(source: ranked_tensor, source_dims*: index) {source_encoding?: type, name?: string, affinity?: any}
         -> (result)",
        "@affinity %source (? #name )? : @encoded(source,source_encoding) @dims(source_dims) -> !result @attrs"),
    row("hal.buffer_view.dim", "(source) {index: index} -> (result: index)",
        "< %source : !source > [ #index ] : !result @attributes"),
    row("hal.interface.binding.subspan",
        "(byte_offset?: index, result_dims*: index)
         {layout: #hal.pipeline.layout, binding: index, alignment?: index, descriptor_flags?: any} -> (result)",
        "layout ( #layout ) binding ( #binding ) (? alignment ( #alignment ) )? (? offset ( %byte_offset ) )?
         (? flags ( @flags ) )? @attrs : !result @dims(result_dims)"),
    row("hal.interface.constant.load",
        "{layout: #hal.pipeline.layout, ordinal: index, alignment?: index, values?: [any]} -> (result)",
        "layout ( #layout ) ordinal ( #ordinal ) (? alignment ( #alignment ) )? (? values ( #values ) )? @attrs
         : !result"),
    row("hal.interface.workgroup.id hal.interface.workgroup.count",
        "{dimension: index, upper_bound?: index} -> (result: index)",
        "[ #dimension ] (? upper_bound #upper_bound )? @attrs : !result"),
];

#[rustfmt::skip]
const TENSOR_EXT_ROWS: &[Row] = &[
    row("iree_tensor_ext.dispatch.tensor.load",
        "(source, source_dims*: index, offsets*: index, sizes*: index, strides*: index) {..slice_lists}
         -> (result: ranked_tensor)",
        "%source , @box @attrs : !source @dims(source_dims) -> !result"),
    row("iree_tensor_ext.dispatch.tensor.store",
        "(value: ranked_tensor, target, target_dims*: index, offsets*: index, sizes*: index, strides*: index)
         {..slice_lists}",
        "%value , %target , @box @attrs : !value -> !target @dims(target_dims)"),
    row("iree_tensor_ext.dispatch.workload.ordinal",
        "(source: index) {ordinal: index} -> (result: index)", "@attrs %source , #ordinal : !source"),
    row("iree_tensor_ext.dispatch.workgroup_count_from_slice iree_tensor_ext.dispatch.workgroup_count_from_dag_root",
        "(workload*: index) -> (x: index, y: index, z: index)", "@attrs (? ( %workload ) | %workload )!"),
    row("iree_tensor_ext.compute_barrier.start iree_tensor_ext.compute_barrier.end",
        "(source: ranked_tensor, source_dims*: index) -> (result: ranked_tensor)",
        "%source : !source @dims(source_dims) -> !result @attributes"),
    row("iree_tensor_ext.bitcast",
        "(source: ranked_tensor, source_dims*: index, result_dims*: index) -> (result: ranked_tensor)", "@reshaping"),
];

#[rustfmt::skip]
const CODEGEN_ROWS: &[Row] = &[
    row("iree_codegen.load_from_buffer",
        "(buffer: ranked_memref) -> (result: ranked_tensor)", "%buffer @attrs : !buffer -> !result"),
    row("iree_codegen.store_to_buffer",
        "(value: ranked_tensor, buffer: ranked_memref)", "%value , %buffer @attrs : !value into !buffer"),
    row("iree_codegen.workgroup_count_hint", "(sizes*: index) {static_sizes: array<i64>}", "@hint @attrs"),
];

#[rustfmt::skip]
const LINALG_EXT_ROWS: &[Row] = &[
    row("iree_linalg_ext.map_store",
        "(input: shaped, output: shaped) -> (result?: ranked_tensor) &body:1",
        "@attrs %input into %output &body : !input into !output @arrow(result)"),
    row("iree_linalg_ext.yield", "(values*) terminator", "@attrs @typed(values)"),
];

#[rustfmt::skip]
const MLIRI_ROWS: &[Row] = &[
    row("mliri.dispatch",
        "(inputs*: ranked_tensor, inits*: ranked_tensor)
         {callee: symbol, bindings: array<i64>, offsets: array<i64>, constants: array<i32>, workgroups: array<i64>}
         -> (outputs* = inits)",
        "#callee ins ( @typed(inputs) ) outs ( @typed(inits) ) bindings #bindings offsets #offsets
         constants #constants workgroups #workgroups").verify(&[places_each_tensor]),
];

fn names_global(op: Op<'_>) -> Verdict {
    referent(op, "global", "util.global").map(drop)
}

fn places_each_tensor(op: Op<'_>) -> Verdict {
    let count = |name| super::checks::integers(op, name).len();
    ensure!(
        count("bindings") == op.operands().len() && count("offsets") == op.operands().len(),
        "needs a binding and an offset for each tensor"
    );
    ensure!(count("workgroups") == 3, "needs three counts of workgroups");
    Ok(())
}

impl Type {
    /// What `!iree_tensor_ext.dispatch.tensor<readonly:tensor<4xf32>>` says: how a dispatch may
    /// use its buffer, and the tensor that lies in it.
    pub fn as_dispatch_tensor(&self) -> Option<(&str, Self)> {
        let parameter = self.first_parameter("iree_tensor_ext.dispatch.tensor")?;
        let AttrKind::Raw(text) = parameter.kind() else {
            return None;
        };
        let (access, tensor) = text.split_once(':')?;
        Some((access, parse_type(tensor).ok()?))
    }
}

impl<'m> Op<'m> {
    /// The function that a `flow.executable.export` names. It lies in a module beside the export,
    /// where no symbol reference reaches.
    pub fn exported_function(self) -> Option<Op<'m>> {
        let path = self.attr("function_ref")?.as_symbol()?;
        let mut modules = self
            .block()?
            .ops()
            .filter(|op| op.name() == "builtin.module");
        modules
            .next()?
            .region(0)
            .entry()?
            .ops()
            .next()?
            .resolve(path)
    }
}
