//! `gpu.subgroup_mma_…`: matrices of which each lane of a subgroup holds a share.

use mliri_ir::{AttrKind, Type, TypeKind, parse_type};
use mliri_kit::combining::Combiner;
use mliri_kit::memref::view::View;
use mliri_kit::shape::{check_bounds, trailing_indices};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, BinaryOp as Float, FastMath, UnaryOp};
use mliri_semantics::int::BinaryOp as Int;
use mliri_semantics::{Env, Number};

use crate::hardware::WARP_SIZE;
use crate::hardware::matrix::{Entry, Product};
use crate::hardware::wmma::{self, Matrix, Tile};
use crate::operands::{amount, keyword, number};

/// One lane's entries.
struct Share(Vec<Number>);

pub(super) fn register(ops: &mut Ops) {
    ops.add("gpu.subgroup_mma_load_matrix", |cx| {
        wmma::load(cx, matrices(cx)?[0], tile(cx, 0)?, give)
    });
    ops.add("gpu.subgroup_mma_store_matrix", |cx| {
        wmma::store(cx, matrices(cx)?[0], tile(cx, 1)?, share(cx, 0)?)
    });
    ops.add("gpu.subgroup_mma_compute", compute);
    ops.add("gpu.subgroup_mma_constant_matrix", |cx| {
        give(cx, vec![number(cx, 0)?; matrices(cx)?[0].share()])
    });
    ops.add("gpu.subgroup_mma_elementwise", elementwise);
    ops.add("gpu.subgroup_mma_extract_thread_local", |cx| {
        Flow::result(share(cx, 0)?.swap_remove(local_index(cx, 1)?))
    });
    ops.add("gpu.subgroup_mma_insert_thread_local", |cx| {
        let mut entries = share(cx, 1)?;
        entries[local_index(cx, 2)?] = number(cx, 0)?;
        give(cx, entries)
    });
    ops.require_subgroup_size("gpu.subgroup_mma", WARP_SIZE);
}

/// From `!gpu.mma_matrix<16x8xf16, "AOp">`.
fn matrix(ty: &Type) -> Result<Matrix> {
    let read = || {
        let TypeKind::Dialect(item) = ty.kind() else {
            return None;
        };
        let [shape, role] = &item.parameters[..] else {
            return None;
        };
        let AttrKind::Raw(shape) = shape.value.kind() else {
            return None;
        };
        let vector = parse_type(&format!("vector<{shape}>")).ok()?;
        let shape: [u64; 2] = vector.static_shape()?.try_into().ok()?;
        Some(Matrix::new(
            shape.map(|extent| extent as usize),
            Entry::of(vector.lane())?,
            role.value.as_str() == Some("COp"),
        ))
    };
    read().unwrap_or_else(|| Err(Stop::unsupported(format!("a matrix of type {ty}"))))
}

/// Those among the op's operands, and then its result.
fn matrices<'p>(cx: &OpContext<'p>) -> Result<&'p Vec<Matrix>> {
    cx.cached(|op| {
        let types = op.operands().chain(op.results()).map(|value| value.ty());
        types
            .filter(|ty| ty.is_dialect("gpu.mma_matrix"))
            .map(matrix)
            .collect()
    })
}

fn share(cx: &OpContext<'_>, operand: usize) -> Result<Vec<Number>> {
    Ok(cx.operand(operand)?.opaque::<Share>()?.0.clone())
}

fn give(_: &mut OpContext<'_>, entries: Vec<Number>) -> Step {
    Flow::result(Value::from_opaque(Share(entries)))
}

fn tile(cx: &OpContext<'_>, memref: usize) -> Result<Tile> {
    let start = View::of_operand(cx, memref)?.address(&trailing_indices(cx, memref + 1)?)?;
    Ok(Tile {
        start,
        stride: amount(cx.op(), "leadDimension"),
        is_by_columns: cx.op().has_attr("transpose"),
    })
}

fn local_index(cx: &OpContext<'_>, first: usize) -> Result<usize> {
    let indices = trailing_indices(cx, first)?;
    if indices.len() != 1 {
        return Err(Stop::unsupported(format!(
            "{} indices into a lane's share of a matrix",
            indices.len()
        )));
    }
    check_bounds(&indices, [matrices(cx)?[0].share() as i64].into_iter())
        .map(|()| indices[0] as usize)
}

/// `a_transpose` and `b_transpose` only say how the operands were loaded.
fn compute(cx: &mut OpContext<'_>) -> Step {
    let [a, b, c] = [0, 1, 2].map(|index| matrices(cx).map(|all| all[index]));
    let a = a?;
    let b = b?;
    let c = c?;
    let [rows, k] = a.shape();
    let [_, n] = b.shape();
    if [a, b, c]
        != [
            Matrix::new([rows, k], a.entry, false)?,
            Matrix::new([k, n], b.entry, false)?,
            Matrix::new([rows, n], c.entry, true)?,
        ]
    {
        return Err(Stop::invalid(
            "the operands of a product must be an AOp, a BOp and a COp whose shapes agree",
        ));
    }
    wmma::multiply(
        cx,
        Product::new([rows, n, k], a.entry, b.entry, c.entry),
        [share(cx, 0)?, share(cx, 1)?, share(cx, 2)?],
        give,
    )
}

fn elementwise(cx: &mut OpContext<'_>) -> Step {
    let kind = keyword(cx.op(), "opType");
    let types = matrices(cx)?;
    let first = types[0];
    let result = types[types.len() - 1];
    let mismatch = || Stop::invalid(format!("`{kind}` does not apply to these matrices"));
    let is_alike = |matrix: &Matrix| {
        *matrix == first || (kind == "extf" && *matrix == first.with_entry(matrix.entry))
    };
    if !types.iter().all(is_alike) {
        return Err(mismatch());
    }
    let format = |matrix: Matrix| {
        if let Entry::Float(format) = matrix.entry {
            Some(format)
        } else {
            None
        }
    };
    let operands = (0..types.len() - 1)
        .map(|index| share(cx, index))
        .collect::<Result<Vec<_>>>()?;
    let apply = |index: usize, env: &mut Env| match (
        kind,
        &operands[..],
        format(first).zip(format(result)),
    ) {
        ("negatef", [a], Some((format, _))) => Ok(float::unary(
            UnaryOp::Neg,
            format,
            FastMath::NONE,
            &a[index],
            env,
        )),
        ("extf", [a], Some((from, to))) => {
            Ok(float::convert(from, to, FastMath::NONE, &a[index], env))
        }
        ("negates", [a], None) => {
            Combiner::Int(Int::Sub).apply(None, &Number::zero(a[index].width()), &a[index], env)
        }
        (_, [a, b], _) => {
            binary(kind)
                .ok_or_else(mismatch)?
                .apply(format(first), &a[index], &b[index], env)
        }
        _ => Err(mismatch()),
    };
    let entries = (0..first.share())
        .map(|index| apply(index, &mut cx.env))
        .collect::<Result<_>>()?;
    give(cx, entries)
}

fn binary(kind: &str) -> Option<Combiner> {
    Some(match kind {
        "addf" => Combiner::Float(Float::Add),
        "subf" => Combiner::Float(Float::Sub),
        "mulf" => Combiner::Float(Float::Mul),
        "divf" => Combiner::Float(Float::Div),
        "maxf" => Combiner::Float(Float::Maximum),
        "minf" => Combiner::Float(Float::Minimum),
        "addi" => Combiner::Int(Int::Add),
        "subi" => Combiner::Int(Int::Sub),
        "muli" => Combiner::Int(Int::Mul),
        "divs" => Combiner::Int(Int::SDiv),
        "divu" => Combiner::Int(Int::UDiv),
        _ => return None,
    })
}
