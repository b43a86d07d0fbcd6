//! Arithmetic on a target whose `index` has fewer than 64 bits.
//!
//! An `index` is always held in 64 bits, so that sizes and offsets need only one form. On such a
//! target it is the sign extension of the narrow number: an op cuts its operands, computes at the
//! target's width, and extends its result.

use mliri_ir::{Type, TypeKind};
use mliri_kit::integer::resizing;
use mliri_kit::lanewise::{self, lane_width};
use mliri_kit::scalar::Scalar;
use mliri_machine::instruction::{Custom, Operation, Primitive};
use mliri_machine::plan::OpView;
use mliri_machine::registry::{OpDef, Ops};
use mliri_machine::stop::{Declined, Result, Stop, decline_unless};
use mliri_machine::value::Value;
use mliri_semantics::Signedness::{self, Signed};
use mliri_semantics::{Env, Number, int};

const HELD: u32 = 64;

fn is_index(ty: &Type) -> bool {
    matches!(ty.lane().kind(), TypeKind::Index)
}

pub(crate) fn width_at(op: OpView<'_>) -> u32 {
    op.layout().index_type_width(*op)
}

fn is_affected(op: OpView<'_>) -> bool {
    let mut values = op.operands().chain(op.results());
    width_at(op) != HELD && values.any(|value| is_index(value.ty()))
}

fn resize(number: &Number, width: u32, env: &mut Env) -> Number {
    let cast = resizing(number.width(), width, Signed);
    int::cast(cast, width, int::Flags::NONE, number, env)
}

/// A constant of this type, with each `index` wrapped to the target's width.
pub(crate) fn wrap_constant(value: Value, ty: &Type, op: OpView<'_>) -> Result<Value> {
    let width = width_at(op);
    if width == HELD || !is_index(ty) {
        return Ok(value);
    }
    let env = &mut Env::default();
    lanewise::map_numbers([&value], |[lane]| {
        Ok(resize(&resize(lane, width, env), HELD, env))
    })
}

/// The op's operation at the target's width, given that at 64 bits. A cast extends as `extension`
/// says.
fn narrowed(op: OpView<'_>, wide: &Operation, extension: Signedness) -> Result<Operation> {
    let width_of = |ty| match is_index(ty) {
        true => Ok(width_at(op)),
        false => lane_width(ty),
    };
    let width = width_of(lanewise::first_operand_type(op)?)?;
    let result_type = op.result_type()?;
    let primitive = match wide.as_primitive() {
        Some(Primitive::Int { op, flags, .. }) => Primitive::Int { op, width, flags },
        Some(Primitive::IntCompare { predicate, .. }) => Primitive::IntCompare { predicate, width },
        Some(Primitive::IntCast { flags, .. }) => {
            let to = width_of(result_type)?;
            Primitive::IntCast {
                cast: resizing(width, to, extension),
                from: width,
                to,
                flags,
            }
        }
        _ => return Err(unsupported(op)),
    };
    let held_width = lane_width(result_type)?;
    let apply = move |operands: &[&Number], env: &mut Env| {
        let cut = Vec::from_iter(operands.iter().map(|lane| resize(lane, width, env)));
        let result = primitive.apply(&Vec::from_iter(&cut), env)?;
        Ok(resize(&result, held_width, env))
    };
    let custom = match primitive.arity() {
        1 => Custom::new(*op, move |lanes: [_; 1], env| apply(&lanes, env)),
        _ => Custom::new(*op, move |lanes: [_; 2], env| apply(&lanes, env)),
    };
    Ok(custom?.into())
}

fn unsupported(op: OpView<'_>) -> Stop {
    let width = width_at(op);
    Stop::unsupported(format!("`{}` on an `index` of {width} bits", op.name()))
}

/// Makes an integer op that has been defined follow the target's width of `index`.
pub(crate) fn follow_target(def: &mut OpDef, extension: Signedness) {
    struct Narrowed(Option<Scalar>);
    if let Some(declare) = def.operation.take() {
        def.operation = Some(Box::new(move |op| match declare(op)? {
            wide if is_affected(op) => narrowed(op, &wide, extension),
            wide => Ok(wide),
        }));
    }
    if let Some(decode) = def.decode.take() {
        def.decode(
            move |decoder, op| match is_affected(OpView::new(op, decoder.program)) {
                true => decoder.compute(op, decoder.program.operation(op).ok_or(Declined)?),
                false => decode(decoder, op),
            },
        );
    }
    let prepare = |op: OpView<'_>| {
        if !is_affected(op) {
            return Ok(Narrowed(None));
        }
        let is_on_memrefs = matches!(op.result_type()?.kind(), TypeKind::MemRef { .. });
        let operation = op.program().operation(*op).filter(|_| !is_on_memrefs);
        let scalar = Scalar::new(op, operation.ok_or_else(|| unsupported(op))?)?;
        Ok(Narrowed(Some(scalar)))
    };
    def.around(move |cx, general| {
        if cx.layout().has_narrow_index()
            && let Narrowed(Some(scalar)) = cx.prepared(prepare)?
        {
            return scalar.run(cx);
        }
        general(cx)
    });
}

/// Takes the fast paths from these ops where `index` is narrow, since they compute in 64 bits.
pub(crate) fn leave_to_general_functions(ops: &mut Ops, names: &[&str]) {
    for name in names {
        let def = ops.def(name).decode_unless(|op| width_at(op) != HELD);
        if let Some(trace) = def.trace.take() {
            def.trace = Some(Box::new(move |tracer| {
                decline_unless(width_at(tracer.op()) == HELD)?;
                trace(tracer)
            }));
        }
    }
}

/// For an op that shows how the elements of a memref lie in its bytes. An `index` takes 8 of them
/// on any target, so where it is narrow the op would show the wrong ones.
pub(crate) fn refuse_memrefs_of_indices(def: &mut OpDef) {
    def.around(|cx, general| {
        let op = cx.view();
        if width_at(op) == HELD {
            return general(cx);
        }
        let holds_indices = |ty: &Type| {
            ty.element().is_some_and(is_index) && matches!(ty.kind(), TypeKind::MemRef { .. })
        };
        let mut values = op.operands().chain(op.results());
        if values.any(|value| holds_indices(value.ty())) {
            return Err(unsupported(op));
        }
        general(cx)
    });
}
