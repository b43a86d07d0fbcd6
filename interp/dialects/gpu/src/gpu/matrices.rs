//! `gpu.subgroup_mma_…`: matrices of which each lane of a subgroup holds a fragment.

use mliri_ir::{AttrKind, Type, TypeKind, parse_type};
use mliri_kit::combining::Combiner;
use mliri_kit::memref::view::View;
use mliri_kit::shape::{check_bounds, index_operands};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, BinaryOp as Float, FastMath, Format, UnaryOp};
use mliri_semantics::int::BinaryOp as Int;
use mliri_semantics::{Env, Number};

use crate::attributes::{amount, keyword};
use crate::hardware::WARP_SIZE;
use crate::hardware::matrix::{Entry, Product};
use crate::hardware::mma::Fragments;
use crate::hardware::wmma::{self, Matrix, Tile};
use crate::operands::number;

/// One lane's entries of a matrix.
struct Fragment(Vec<Number>);

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "gpu.subgroup_mma_load_matrix",
        |op| Ok((matrix(op.result_type()?)?, Place::prepare(op, "source")?)),
        |(matrix, source), cx| wmma::load(cx, *matrix, source.tile(cx)?, give),
    );
    ops.define("gpu.subgroup_mma_store_matrix", Store::prepare, Store::run);
    ops.define("gpu.subgroup_mma_compute", Compute::prepare, Compute::run);
    ops.define(
        "gpu.subgroup_mma_constant_matrix",
        |op| Ok((op.named("value")?, matrix(op.result_type()?)?)),
        |&(value, matrix), cx| give(cx, vec![number(cx, value)?; matrix.share()]),
    );
    ops.define(
        "gpu.subgroup_mma_elementwise",
        Elementwise::prepare,
        Elementwise::run,
    );
    ops.define(
        "gpu.subgroup_mma_extract_thread_local",
        LocalEntry::prepare,
        |entry, cx| {
            let mut entries = fragment(cx, entry.matrix)?;
            Flow::result(entries.swap_remove(entry.index(cx)?))
        },
    );
    ops.define(
        "gpu.subgroup_mma_insert_thread_local",
        |op| Ok((op.named("value")?, LocalEntry::prepare(op)?)),
        |(value, entry), cx| {
            let mut entries = fragment(cx, entry.matrix)?;
            entries[entry.index(cx)?] = number(cx, *value)?;
            give(cx, entries)
        },
    );
    ops.require_subgroup_size("gpu.subgroup_mma", WARP_SIZE);
}

/// Reads a type such as `!gpu.mma_matrix<16x8xf16, "AOp">`.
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
        let shape = shape.map(|extent| extent as usize);
        let is_accumulator = role.value.as_str() == Some("COp");
        Some(Matrix::new(
            shape,
            Entry::of(vector.lane())?,
            is_accumulator,
        ))
    };
    read().unwrap_or_else(|| Err(Stop::unsupported(format!("a matrix of type {ty}"))))
}

fn fragment(cx: &OpContext<'_>, operand: Operand) -> Result<Vec<Number>> {
    let value = cx.read(operand)?;
    let Fragment(entries) = value.opaque()?;
    Ok(entries.clone())
}

fn give(_: &mut OpContext<'_>, entries: Vec<Number>) -> Step {
    Flow::result(Value::from_opaque(Fragment(entries)))
}

/// Where a load or a store finds its matrix in memory.
struct Place {
    memref: Operand,
    indices: Operands,
    stride: u64,
    is_by_columns: bool,
}

impl Place {
    fn prepare(op: OpView<'_>, memref: &str) -> Result<Self> {
        Ok(Self {
            memref: op.named(memref)?,
            indices: op.variadic("indices")?,
            stride: amount(op, "leadDimension"),
            is_by_columns: op.has_attr("transpose"),
        })
    }

    fn tile(&self, cx: &OpContext<'_>) -> Result<Tile> {
        let view = View::of_operand(cx, self.memref)?;
        let indices = index_operands(cx, self.indices, "the index")?;
        Ok(Tile {
            start: view.address(&indices)?,
            stride: self.stride,
            is_by_columns: self.is_by_columns,
        })
    }
}

struct Store {
    value: Operand,
    matrix: Matrix,
    target: Place,
}

impl Store {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let value = op.named("value")?;
        Ok(Self {
            value,
            matrix: matrix(op.type_of(value))?,
            target: Place::prepare(op, "target")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let tile = self.target.tile(cx)?;
        wmma::store(cx, self.matrix, tile, fragment(cx, self.value)?)
    }
}

/// One entry of the running lane's fragment.
struct LocalEntry {
    matrix: Operand,
    indices: Operands,
    fragment_size: usize,
}

impl LocalEntry {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let operand = op.named("matrix")?;
        Ok(Self {
            matrix: operand,
            indices: op.variadic("indices")?,
            fragment_size: matrix(op.type_of(operand))?.share(),
        })
    }

    fn index(&self, cx: &OpContext<'_>) -> Result<usize> {
        let indices = index_operands(cx, self.indices, "the index")?;
        let [index] = indices[..] else {
            return Err(Stop::unsupported(format!(
                "{} indices into a lane's share of a matrix",
                indices.len()
            )));
        };
        check_bounds(&indices, [self.fragment_size as i64].into_iter())?;
        Ok(index as usize)
    }
}

/// `C + A × B`. The attributes `a_transpose` and `b_transpose` only say how A and B were loaded.
struct Compute {
    operands: [Operand; 3],
    product: Product,
}

impl Compute {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let operands = op.all_named(["a", "b", "c"])?;
        let [a, b, c] = operands.map(|operand| matrix(op.type_of(operand)));
        let [a, b, c] = [a?, b?, c?];
        let [m, k] = a.shape();
        let [_, n] = b.shape();
        let expected = [
            Matrix::new([m, k], a.entry, false)?,
            Matrix::new([k, n], b.entry, false)?,
            Matrix::new([m, n], c.entry, true)?,
        ];
        if [a, b, c] != expected {
            return Err(Stop::invalid(
                "the operands of a product must be an AOp, a BOp and a COp whose shapes agree",
            ));
        }
        let product = Product::new([m, n, k], a.entry, b.entry, c.entry);
        Ok(Self { operands, product })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let [a, b, c] = self.operands.map(|operand| fragment(cx, operand));
        let fragments = Fragments {
            a: a?,
            b: b?,
            c: c?,
        };
        wmma::multiply(cx, self.product, fragments, give)
    }
}

#[derive(Clone, Copy)]
enum UnaryRule {
    NegateFloat(Format),
    NegateInteger,
    Convert { from: Format, to: Format },
}

impl UnaryRule {
    fn apply(self, entry: &Number, env: &mut Env) -> Result<Number> {
        match self {
            Self::NegateFloat(format) => Ok(float::unary(
                UnaryOp::Neg,
                format,
                FastMath::NONE,
                entry,
                env,
            )),
            Self::NegateInteger => {
                Combiner::Int(Int::Sub).apply(None, &Number::zero(entry.width()), entry, env)
            }
            Self::Convert { from, to } => Ok(float::convert(from, to, FastMath::NONE, entry, env)),
        }
    }
}

/// Applies the operation that `opType` names to each entry.
enum Elementwise {
    Unary(UnaryRule, Operand),
    Binary(Combiner, Option<Format>, [Operand; 2]),
}

impl Elementwise {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let kind = keyword(op, "opType");
        let mismatch = || Stop::invalid(format!("`{kind}` does not apply to these matrices"));
        let operands: Vec<_> = op.variadic("arguments")?.iter().collect();
        let source = matrix(op.type_of(*operands.first().ok_or_else(mismatch)?))?;
        let result = matrix(op.result_type()?)?;
        for &operand in &operands {
            if matrix(op.type_of(operand))? != source {
                return Err(mismatch());
            }
        }
        let is_conversion =
            matches!(kind, "extf" | "truncf") && result == source.with_entry(result.entry);
        if result != source && !is_conversion {
            return Err(mismatch());
        }
        let [from, to] = [source, result].map(|matrix| match matrix.entry {
            Entry::Float(format) => Some(format),
            _ => None,
        });
        Ok(match (kind, &operands[..], from.zip(to)) {
            ("negatef", &[a], Some((format, _))) => Self::Unary(UnaryRule::NegateFloat(format), a),
            ("extf" | "truncf", &[a], Some((from, to))) => {
                Self::Unary(UnaryRule::Convert { from, to }, a)
            }
            ("negates", &[a], None) => Self::Unary(UnaryRule::NegateInteger, a),
            (_, &[a, b], _) => Self::Binary(binary(kind).ok_or_else(mismatch)?, from, [a, b]),
            _ => return Err(mismatch()),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let entries: Result<_> = match *self {
            Self::Unary(rule, a) => {
                let a = fragment(cx, a)?;
                a.iter().map(|a| rule.apply(a, &mut cx.env)).collect()
            }
            Self::Binary(combiner, format, [a, b]) => {
                let pairs = fragment(cx, a)?.into_iter().zip(fragment(cx, b)?);
                pairs
                    .map(|(a, b)| combiner.apply(format, &a, &b, &mut cx.env))
                    .collect()
            }
        };
        give(cx, entries?)
    }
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
