//! LangRef's "Matrix Intrinsics". A matrix is a vector that holds its columns one after another.

use mliri_ir::{Type, TypeKind};
use mliri_kit::combining::Combiner;
use mliri_kit::flags::fastmath;
use mliri_machine::memory::layout_of;
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Tensor};
use mliri_machine::{Flow, OpContext, Step, meter};
use mliri_semantics::float::{self, BinaryOp as Float, FastMath};
use mliri_semantics::int::{self, BinaryOp as Int, Flags};
use mliri_semantics::{Env, Number};

use super::reductions::Fold;
use super::{Call, give_lanes, read_numbers, with_op};

pub(super) fn register(ops: &mut Ops) {
    with_op("llvm.matrix.transpose", "V # # -> V").define(ops, Transpose::prepare, Transpose::run);
    with_op("llvm.matrix.multiply", "V W # # # -> X").define(ops, Product::prepare, Product::run);
    with_op("llvm.matrix.column.major.load", "p i # # # -> V").define(
        ops,
        |call| Columns::take(call, call.result_type()?),
        load,
    );
    with_op("llvm.matrix.column.major.store", "V p i # # # ->").define(
        ops,
        Store::prepare,
        Store::run,
    );
}

#[derive(Clone, Copy)]
struct Dimensions {
    rows: usize,
    columns: usize,
}

impl Dimensions {
    /// Fails unless a vector of this type has one lane for each element.
    fn of(ty: &Type, rows: u64, columns: u64) -> Result<Self> {
        match ty.kind() {
            TypeKind::Vector {
                shape, scalable, ..
            } if !scalable[0] && rows.checked_mul(columns) == Some(shape[0]) => Ok(Self {
                rows: rows as usize,
                columns: columns as usize,
            }),
            _ => Err(Stop::invalid(format!(
                "{ty} does not hold a matrix of {rows} rows and {columns} columns"
            ))),
        }
    }

    /// Takes the numbers of rows and columns of a matrix of this type.
    fn take(call: &mut Call<'_>, ty: &Type) -> Result<Self> {
        let rows = call.immediate("rows")?;
        let columns = call.immediate("columns")?;
        Self::of(ty, rows, columns)
    }

    fn lane_at(self, row: usize, column: usize) -> usize {
        column * self.rows + row
    }
}

/// LangRef, `llvm.matrix.transpose`: the rows of the matrix become the columns of the result.
struct Transpose {
    matrix: Operand,
    dimensions: Dimensions,
}

impl Transpose {
    fn prepare(call: &mut Call<'_>) -> Result<Self> {
        let matrix = call.argument()?;
        let dimensions = Dimensions::take(call, call.type_of(matrix))?;
        Ok(Self { matrix, dimensions })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let Dimensions { rows, columns } = self.dimensions;
        let matrix = cx.read(self.matrix)?;
        let source = |lane| self.dimensions.lane_at(lane / columns, lane % columns);
        Flow::result(matrix.tensor()?.gather(&[rows * columns], source)?)
    }
}

/// LangRef, `llvm.matrix.multiply`. It does not say in which order the products are added. The
/// plain order is that of the inner index.
struct Product {
    lhs: Operand,
    rhs: Operand,
    lhs_dimensions: Dimensions,
    rhs_dimensions: Dimensions,
    flags: FastMath,
    sum: Fold,
}

impl Product {
    fn prepare(call: &mut Call<'_>) -> Result<Self> {
        let [lhs, rhs] = call.arguments()?;
        let rows = call.immediate("lhs_rows")?;
        let depth = call.immediate("lhs_columns")?;
        let columns = call.immediate("rhs_columns")?;
        let lhs_dimensions = Dimensions::of(call.type_of(lhs), rows, depth)?;
        let rhs_dimensions = Dimensions::of(call.type_of(rhs), depth, columns)?;
        let result = call.result_type()?;
        Dimensions::of(result, rows, columns)?;
        let add = match result.lane().float_format() {
            Some(_) => Combiner::Float(Float::Add),
            None => Combiner::Int(Int::Add),
        };
        Ok(Self {
            lhs,
            rhs,
            lhs_dimensions,
            rhs_dimensions,
            flags: fastmath(call.op()),
            sum: Fold::new(call, add)?.in_any_order(),
        })
    }

    fn multiply(&self, lhs: &Number, rhs: &Number, env: &mut Env) -> Result<Number> {
        Ok(match self.sum.format {
            Some(format) => float::binary(Float::Mul, format, self.flags, lhs, rhs, env),
            None => int::binary(Int::Mul, Flags::NONE, lhs, rhs, env)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let lhs = read_numbers(cx, self.lhs)?;
        let rhs = read_numbers(cx, self.rhs)?;
        let rows = self.lhs_dimensions.rows;
        let depth = self.lhs_dimensions.columns;
        give_lanes(cx, |cx, lane| {
            meter::spend(depth)?;
            let row = lane % rows;
            let column = lane / rows;
            let mut products = Vec::with_capacity(depth);
            for inner in 0..depth {
                let lhs = &lhs[self.lhs_dimensions.lane_at(row, inner)];
                let rhs = &rhs[self.rhs_dimensions.lane_at(inner, column)];
                products.push(self.multiply(lhs, rhs, &mut cx.env)?);
            }
            Ok(self.sum.apply(products, &mut cx.env)?.into())
        })
    }
}

/// The columns of a matrix in memory. Each starts `stride` elements after the one before.
struct Columns {
    start: Operand,
    stride: Operand,
    dimensions: Dimensions,
    start_align: u64,
    element_bytes: u64,
    column_type: Type,
}

/// Where one column lies.
struct Column {
    address: Pointer,
    align: u64,
}

impl Columns {
    fn take(call: &mut Call<'_>, matrix: &Type) -> Result<Self> {
        let [start, stride] = call.arguments()?;
        call.skip_immediate();
        let dimensions = Dimensions::take(call, matrix)?;
        let element = layout_of(matrix.lane(), call.layout())?;
        Ok(Self {
            start,
            stride,
            dimensions,
            start_align: call.promised_alignment(start).unwrap_or(element.align),
            element_bytes: element.stride,
            column_type: Type::new(TypeKind::Vector {
                shape: vec![dimensions.rows as u64],
                scalable: vec![false],
                element: matrix.lane().clone(),
            }),
        })
    }

    /// LangRef: the stride must be at least the number of rows.
    fn locate(&self, cx: &OpContext<'_>) -> Result<impl Iterator<Item = Column> + use<>> {
        let Dimensions { rows, columns } = self.dimensions;
        let stride = cx.read(self.stride)?.to_u64("the stride")?;
        if stride < rows as u64 {
            let message = format!("the stride {stride} is less than the {rows} rows");
            return Err(Stop::ub(Ub::Precondition, message));
        }
        let stride_bytes = stride.wrapping_mul(self.element_bytes);
        let start = cx.read(self.start)?.pointer()?;
        let start_align = self.start_align;
        Ok((0..columns as u64).map(move |index| Column {
            address: start.offset(stride_bytes.wrapping_mul(index) as i64),
            align: if index == 0 { start_align } else { 1 },
        }))
    }
}

/// LangRef, `llvm.matrix.column.major.load`: loads each column as a vector.
fn load(columns: &Columns, cx: &mut OpContext<'_>) -> Step {
    let mut lanes = Vec::new();
    for Column { address, align } in columns.locate(cx)? {
        let column = cx.load(address, &columns.column_type, Some(align))?;
        lanes.extend(column.tensor()?.iter());
    }
    Flow::result(Tensor::from_values(&lanes)?)
}

/// LangRef, `llvm.matrix.column.major.store`: stores each column as a vector.
struct Store {
    matrix: Operand,
    columns: Columns,
}

impl Store {
    fn prepare(call: &mut Call<'_>) -> Result<Self> {
        let matrix = call.argument()?;
        let columns = Columns::take(call, call.type_of(matrix))?;
        Ok(Self { matrix, columns })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let matrix = cx.read(self.matrix)?;
        let dimensions = self.columns.dimensions;
        let ty = &self.columns.column_type;
        for (index, Column { address, align }) in self.columns.locate(cx)?.enumerate() {
            let source = |row| dimensions.lane_at(row, index);
            let column = matrix.tensor()?.gather(&[dimensions.rows], source)?;
            cx.store(address, &column.into(), ty, Some(align))?;
        }
        Flow::done()
    }
}
