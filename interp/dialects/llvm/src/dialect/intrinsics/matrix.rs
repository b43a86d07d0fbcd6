//! LangRef's "Matrix Intrinsics". A matrix is a vector that holds its columns one after another.

use mliri_ir::{Type, TypeKind};
use mliri_kit::combining::Combiner;
use mliri_kit::flags::fastmath;
use mliri_machine::memory::layout_of;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Tensor};
use mliri_machine::{Flow, OpContext, Step, meter};
use mliri_semantics::float::{self, BinaryOp as Float, FastMath};
use mliri_semantics::int::{self, BinaryOp as Int, Flags};

use super::give_lanes;
use super::reductions::{combine, numbers};
use super::signature::immediate;
use super::table::add_with_op;
use crate::dialect::argument_alignment;

pub(super) fn register(ops: &mut Ops) {
    add_with_op(ops, "llvm.matrix.transpose", "V # # -> V", |cx| {
        let (rows, columns) = dimensions(cx, cx.operand_type(0), [(1, "rows"), (2, "columns")])?;
        Flow::result(cx.operand(0)?.tensor()?.gather(&[rows * columns], |lane| {
            lane % columns * rows + lane / columns
        })?)
    });
    add_with_op(ops, "llvm.matrix.multiply", "V W # # # -> X", multiply);
    add_with_op(
        ops,
        "llvm.matrix.column.major.load",
        "p i # # # -> V",
        |cx| {
            let columns = Columns::of(cx, 0, cx.result_type(0))?;
            let mut lanes = Vec::new();
            for index in 0..columns.count {
                let (address, align) = columns.place(index);
                lanes.extend(
                    cx.load(address, &columns.column, Some(align))?
                        .tensor()?
                        .iter(),
                );
            }
            Flow::result(Tensor::from_values(&lanes)?)
        },
    );
    add_with_op(
        ops,
        "llvm.matrix.column.major.store",
        "V p i # # # ->",
        |cx| {
            let matrix = cx.operand(0)?;
            let columns = Columns::of(cx, 1, cx.operand_type(0))?;
            for index in 0..columns.count {
                let column = matrix
                    .tensor()?
                    .gather(&[columns.rows], |row| index * columns.rows + row)?;
                let (address, align) = columns.place(index);
                cx.store(address, &column.into(), &columns.column, Some(align))?;
            }
            Flow::done()
        },
    );
}

/// The rows and the columns of a matrix of this type, from the immediate arguments with these
/// positions and names.
fn dimensions(
    cx: &OpContext<'_>,
    ty: &Type,
    arguments: [(usize, &str); 2],
) -> Result<(usize, usize)> {
    let [rows, columns] = arguments.map(|(index, name)| immediate(cx.op(), index, name));
    let rows = rows?;
    let columns = columns?;
    match ty.kind() {
        TypeKind::Vector {
            shape, scalable, ..
        } if !scalable[0] && rows.checked_mul(columns) == Some(shape[0]) => {
            Ok((rows as usize, columns as usize))
        }
        _ => Err(Stop::invalid(format!(
            "{ty} does not hold a matrix of {rows} rows and {columns} columns"
        ))),
    }
}

/// LangRef does not say in which order the products are added. The plain one is that of the inner
/// index.
fn multiply(cx: &mut OpContext<'_>) -> Step {
    let outer_rows = (2, "lhs_rows");
    let inner = (3, "lhs_columns");
    let outer_columns = (4, "rhs_columns");
    let (rows, depth) = dimensions(cx, cx.operand_type(0), [outer_rows, inner])?;
    dimensions(cx, cx.operand_type(1), [inner, outer_columns])?;
    dimensions(cx, cx.result_type(0), [outer_rows, outer_columns])?;
    let a = numbers(&cx.operand(0)?)?;
    let b = numbers(&cx.operand(1)?)?;
    let format = cx.result_type(0).lane().float_format();
    let flags = fastmath(cx.op());
    let sum = if format.is_some() {
        Combiner::Float(Float::Add)
    } else {
        Combiner::Int(Int::Add)
    };
    give_lanes(cx, |cx, lane| {
        meter::spend(depth)?;
        let factors = (0..depth).map(|k| (&a[k * rows + lane % rows], &b[lane / rows * depth + k]));
        let products = factors.map(|(a, b)| match format {
            Some(format) => Ok(float::binary(Float::Mul, format, flags, a, b, &mut cx.env)),
            None => int::binary(Int::Mul, Flags::NONE, a, b, &mut cx.env),
        });
        let products = products.collect::<Result<_, _>>()?;
        Ok(combine(cx, sum, flags | FastMath::REASSOC, products)?.into())
    })
}

/// The columns of a matrix in memory.
struct Columns {
    start: Pointer,
    start_align: u64,
    /// In bytes.
    stride: u64,
    count: usize,
    rows: usize,
    column: Type,
}

impl Columns {
    /// The pointer is the argument at `index`. The stride, a flag and the dimensions follow it.
    fn of(cx: &OpContext<'_>, index: usize, matrix: &Type) -> Result<Self> {
        let (rows, count) = dimensions(cx, matrix, [(index + 3, "rows"), (index + 4, "columns")])?;
        let stride = cx.operand(index + 1)?.to_u64("the stride")?;
        if stride < rows as u64 {
            return Err(Stop::ub(
                Ub::Precondition,
                format!("the stride {stride} is less than the {rows} rows"),
            ));
        }
        let element = matrix.lane().clone();
        let layout = layout_of(matrix.lane(), cx.layout())?;
        Ok(Self {
            start: cx.operand(index)?.pointer()?,
            start_align: argument_alignment(cx.op(), index).unwrap_or(layout.align),
            stride: stride.wrapping_mul(layout.stride),
            count,
            rows,
            column: Type::new(TypeKind::Vector {
                shape: vec![rows as u64],
                scalable: vec![false],
                element,
            }),
        })
    }

    /// The address of a column, and the alignment that it must have.
    fn place(&self, index: usize) -> (Pointer, u64) {
        let address = self
            .start
            .offset(self.stride.wrapping_mul(index as u64) as i64);
        (address, if index == 0 { self.start_align } else { 1 })
    }
}
