//! The ops that create, change and destroy the handles of cuSPARSE.

use mliri_ir::OpId;
use mliri_kit::memref::view::View;
use mliri_machine::plan::{Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Value;
use mliri_machine::{OpContext, Step};

use super::products::Terms;
use super::storage::{Matrix, Scheme};
use crate::gpu::finish;
use crate::hardware::broken;
use crate::operands::unsigned;

/// What a handle stands for.
#[derive(Clone)]
enum Object {
    Matrix(Matrix),
    /// A descriptor of SpGEMM, with the product once that has been computed.
    Product(Option<Terms>),
    Destroyed {
        by: OpId,
    },
}

#[derive(Clone, Default)]
struct Objects(Vec<Object>);

/// A position in [`Objects`].
struct Handle(usize);

pub(super) fn register(ops: &mut Ops) {
    define_sparse(
        ops,
        "gpu.create_coo",
        ["major", "minor"],
        |cx, [rows, columns]| {
            Ok(Scheme::Coordinates(
                View::of_operand(cx, rows)?,
                View::of_operand(cx, columns)?,
            ))
        },
    );
    define_sparse(ops, "gpu.create_coo_aos", ["pairs"], |cx, [pairs]| {
        Ok(Scheme::Pairs(View::of_operand(cx, pairs)?))
    });
    define_sparse(ops, "gpu.create_csr", ["major", "minor"], |cx, buffers| {
        compressed_rows(cx, buffers, [1, 1])
    });
    define_sparse(
        ops,
        "gpu.create_csc",
        ["major", "minor"],
        |cx, [starts, rows]| {
            Ok(Scheme::Columns {
                starts: View::of_operand(cx, starts)?,
                rows: View::of_operand(cx, rows)?,
            })
        },
    );
    define_sparse(
        ops,
        "gpu.create_bsr",
        ["height", "width", "major", "minor"],
        |cx, [height, width, starts, columns]| {
            let block = [size(cx, height)?, size(cx, width)?];
            compressed_rows(cx, [starts, columns], block)
        },
    );
    ops.define_on(
        "gpu.create_2to4_spmat",
        ["rows", "columns", "memref"],
        |[rows, columns, values], cx| {
            let shape = [size(cx, rows)?, size(cx, columns)?];
            create_dense(cx, shape, Scheme::TwoOfFour, values)
        },
    )
    .partial("pruning a matrix that is not already 2:4 sparse");
    ops.define(
        "gpu.create_dn_tensor",
        |op| Ok((op.named("memref")?, op.variadic("sizes")?)),
        create_dense_tensor,
    );
    ops.add("gpu.spgemm_create_descr", |cx| {
        create(cx, Object::Product(None))
    });
    for name in [
        "gpu.destroy_dn_tensor",
        "gpu.destroy_sp_mat",
        "gpu.spgemm_destroy_descr",
    ] {
        ops.define_on(name, ["handle"], |[handle], cx| {
            let by = cx.op().id();
            *object(cx, handle)? = Object::Destroyed { by };
            finish(cx, [])
        });
    }
    ops.define_on("gpu.spmat_get_size", ["handle"], |[handle], cx| {
        let matrix = matrix(cx, handle)?;
        let [rows, columns] = matrix.size;
        let sizes = [rows, columns, matrix.count];
        finish(cx, sizes.map(|size| Value::index(size as i64)))
    });
    ops.define_on(
        "gpu.set_csr_pointers",
        ["handle", "major", "minor", "values"],
        |[handle, starts, columns, values], cx| {
            let scheme = compressed_rows(cx, [starts, columns], [1, 1])?;
            let values = View::of_operand(cx, values)?;
            let matrix = matrix(cx, handle)?;
            matrix.scheme = scheme;
            matrix.values = values;
            finish(cx, [])
        },
    );
}

/// Defines an op that creates a sparse matrix. `scheme` gets the operands that have these names.
fn define_sparse<const N: usize>(
    ops: &mut Ops,
    name: &str,
    scheme_operands: [&'static str; N],
    scheme: fn(&OpContext<'_>, [Operand; N]) -> Result<Scheme>,
) {
    ops.define(
        name,
        move |op| {
            let common = op.all_named(["rows", "columns", "count", "values"])?;
            Ok((common, op.all_named(scheme_operands)?))
        },
        move |&([rows, columns, count, values], scheme_operands), cx| {
            let matrix = Matrix {
                scheme: scheme(cx, scheme_operands)?,
                size: [size(cx, rows)?, size(cx, columns)?],
                count: size(cx, count)?,
                values: View::of_operand(cx, values)?,
            };
            create(cx, Object::Matrix(matrix))
        },
    );
}

fn compressed_rows(
    cx: &OpContext<'_>,
    [starts, columns]: [Operand; 2],
    block: [u64; 2],
) -> Result<Scheme> {
    Ok(Scheme::Rows {
        starts: View::of_operand(cx, starts)?,
        columns: View::of_operand(cx, columns)?,
        block,
    })
}

fn size(cx: &OpContext<'_>, operand: Operand) -> Result<u64> {
    unsigned(cx, operand, "a size")
}

/// A vector is a matrix of one column.
fn create_dense_tensor(&(values, sizes): &(Operand, Operands), cx: &mut OpContext<'_>) -> Step {
    let sizes: Vec<_> = sizes
        .iter()
        .map(|extent| size(cx, extent))
        .collect::<Result<_>>()?;
    match sizes[..] {
        [length] => create_dense(cx, [length, 1], Scheme::Dense, values),
        [rows, columns] => create_dense(cx, [rows, columns], Scheme::Dense, values),
        _ => Err(Stop::unsupported(format!(
            "a dense operand of rank {}",
            sizes.len()
        ))),
    }
}

fn create_dense(
    cx: &mut OpContext<'_>,
    [rows, columns]: [u64; 2],
    scheme: Scheme,
    values: Operand,
) -> Step {
    let matrix = Matrix {
        size: [rows, columns],
        count: rows.saturating_mul(columns),
        scheme,
        values: View::of_operand(cx, values)?,
    };
    create(cx, Object::Matrix(matrix))
}

fn create(cx: &mut OpContext<'_>, object: Object) -> Step {
    let Objects(objects) = cx.state();
    let handle = Handle(objects.len());
    objects.push(object);
    finish(cx, [Value::from_opaque(handle)])
}

fn object<'m>(cx: &'m mut OpContext<'_>, handle: Operand) -> Result<&'m mut Object> {
    let &Handle(position) = cx.read(handle)?.opaque()?;
    let Objects(objects) = cx.state();
    match &mut objects[position] {
        Object::Destroyed { by } => {
            let stop = Stop::ub(Ub::UseAfterFree, "the handle has been destroyed");
            Err(stop.with_note(*by, "it was destroyed here"))
        }
        object => Ok(object),
    }
}

pub(super) fn matrix<'m>(cx: &'m mut OpContext<'_>, handle: Operand) -> Result<&'m mut Matrix> {
    match object(cx, handle)? {
        Object::Matrix(matrix) => Ok(matrix),
        _ => Err(broken("the handle is not of a matrix")),
    }
}

pub(super) fn matrices(cx: &mut OpContext<'_>, handles: [Operand; 3]) -> Result<[Matrix; 3]> {
    let [a, b, c] = handles.map(|handle| matrix(cx, handle).cloned());
    Ok([a?, b?, c?])
}

pub(super) fn product<'m>(
    cx: &'m mut OpContext<'_>,
    handle: Operand,
) -> Result<&'m mut Option<Terms>> {
    match object(cx, handle)? {
        Object::Product(terms) => Ok(terms),
        _ => Err(broken("the handle is not of a product")),
    }
}
