//! One form for what Triton 3.6 to 3.9 write differently.

use crate::builder::{Builder, Draft};
use crate::dialects::upgrade::replace_segments;
use crate::schema::SEGMENTS;
use crate::syntax::Parser;
use crate::uniqued::{AttrKind, DialectItem, Interner, Parameter, Type, TypeKind};

/// Holds Triton 3.9's `!tt.tensordesc<16x32xf32, #layout>` as 3.6's
/// `!tt.tensordesc<tensor<16x32xf32, #layout>>`, in which the block is a type of its own.
pub(in crate::dialects) fn descriptor_type(builder: &mut Builder<'_>, item: &mut DialectItem) {
    if !matches!(&*item.name, "tt.tensordesc" | "ttng.tensordesc_im2col") {
        return;
    }
    match block_type(&mut builder.make, &item.parameters) {
        Some(block) => {
            let value = builder.make.type_attr(block);
            item.parameters = vec![Parameter { key: None, value }];
        }
        None => builder.evidence.has_older_descriptor = true,
    }
}

fn block_type(make: &mut Interner, parameters: &[Parameter]) -> Option<Type> {
    let AttrKind::Raw(dimensions) = parameters.first()?.value.kind() else {
        return None;
    };
    let mut block = None;
    let read = Parser::read_fragment(dimensions, make, |parser| {
        block = Some(TypeKind::Tensor {
            shape: parser.shape()?,
            element: parser.ty()?,
            encoding: parameters.get(1).map(|layout| layout.value.clone()),
        });
        Ok(())
    });
    read.ok()?;
    Some(make.ty(block?))
}

/// Marks a copy by TMA from Triton 3.6 or 3.7, which lower some of them otherwise than 3.8 does.
pub(in crate::dialects) fn mark_older_copy(builder: &mut Builder<'_>, op: &mut Draft) {
    if builder.evidence.has_older_descriptor && op.attr("predates_3_8").is_none() {
        op.set(&mut builder.make, "predates_3_8", Interner::unit);
    }
}

/// Before it had `read_only`, the op always waited only for the reads. The type of the file's
/// descriptors tells the releases apart.
pub(in crate::dialects) fn store_wait(builder: &mut Builder<'_>, op: &mut Draft) {
    if builder.evidence.has_older_descriptor && op.attr("read_only").is_none() {
        op.set(&mut builder.make, "read_only", Interner::unit);
    }
}

/// Before it had `offsets`, only the coordinates varied, so the generic form stated no sizes.
pub(in crate::dialects) fn copy_offsets(builder: &mut Builder<'_>, op: &mut Draft) {
    const FIXED_OPERANDS: i64 = 4;
    let coordinates = op.all_operands().len() as i64 - FIXED_OPERANDS;
    if coordinates >= 0 && op.attr(SEGMENTS).is_none() {
        replace_segments(builder, op, &[1, coordinates, 0, 1, 1, 1]);
    }
}

/// Triton 3.9's generic form has the captured values on the nested op that holds the partitions.
pub(in crate::dialects) fn captures(builder: &mut Builder<'_>, op: &mut Draft) {
    let Some(&region) = op.regions.get(1).filter(|_| op.operand_count() == 0) else {
        return;
    };
    let entry = builder.module.region(region).entry();
    let holder = entry.and_then(|entry| entry.terminator());
    if let Some(holder) = holder.filter(|op| op.name() == "ttg.warp_specialize.partitions") {
        builder.add_operands(op, holder.operand_ids());
    }
}
