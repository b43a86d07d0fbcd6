//! The ops on whole tensors that run a region for each element.

use mliri_ir::Op;

/// Whether the op's regions compute on single elements of its operands.
pub fn has_element_body(op: Op<'_>) -> bool {
    let is_elementary = match op.name().split_once('.') {
        Some(("linalg" | "iree_linalg_ext", _)) => true,
        Some(("stablehlo" | "chlo", name)) => !["while", "if", "case"].contains(&name),
        Some(("tensor", name)) => ["generate", "pad"].contains(&name),
        Some(("tt", name)) => ["reduce", "scan", "map_elementwise"].contains(&name),
        _ => false,
    };
    is_elementary && op.regions().len() > 0
}
