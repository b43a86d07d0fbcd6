//! The ops that call cuSPARSE. A handle describes buffers that it does not own, and no product
//! needs a workspace.

mod products;
mod storage;

use mliri_ir::OpId;
use mliri_kit::memref::view::View;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Value;
use mliri_machine::{OpContext, Step};

use self::products::Terms;
use self::storage::{Matrix, Scheme};
use super::finish;
use crate::hardware::broken;
use crate::operands::{keyword, only, unsigned};

#[derive(Clone)]
enum Object {
    Matrix(Matrix),
    /// Of SpGEMM, once it has been computed.
    Product(Option<Terms>),
    Destroyed(OpId),
}

#[derive(Clone, Default)]
struct Objects(Vec<Object>);

struct Handle(usize);

pub(super) fn register(ops: &mut Ops) {
    register_handles(ops);
    for name in ["spmv", "spmm", "sddmm"] {
        ops.add(&format!("gpu.{name}_buffer_size"), |cx| {
            matrices(cx, 1)?;
            let count = cx
                .op()
                .results()
                .filter(|result| !result.ty().is_dialect("gpu.async.token"))
                .count();
            finish(cx, vec![Value::index(0); count])
        });
        ops.add(&format!("gpu.{name}"), |cx| {
            let operands = matrices(cx, 1)?;
            products::accumulate(cx, &operands)?;
            finish(cx, [])
        });
    }
    ops.add("gpu.spgemm_work_estimation_or_compute", |cx| {
        let operands = matrices(cx, 2)?;
        product(cx)?;
        if keyword(cx.op(), "kind") == "COMPUTE" {
            let terms = products::multiply(cx, &operands, |_| true)?;
            matrix(cx, 4)?.count = terms.len() as u64;
            *product(cx)? = Some(terms);
        }
        finish(cx, [Value::index(0)])
    });
    ops.add("gpu.spgemm_copy", |cx| {
        let terms = product(cx)?
            .clone()
            .ok_or_else(|| broken("the product is copied before it is computed"))?;
        let [.., target] = matrices(cx, 2)?;
        products::copy_out(cx, &target, terms)?;
        finish(cx, [])
    });
}

fn register_handles(ops: &mut Ops) {
    let compressed = |cx: &OpContext<'_>, first, block| {
        Ok(Scheme::Rows {
            starts: buffer(cx, first)?,
            columns: buffer(cx, first + 1)?,
            block,
        })
    };
    ops.add("gpu.create_coo", |cx| {
        create_sparse(cx, Scheme::Coordinates(buffer(cx, 4)?, buffer(cx, 5)?), 6)
    });
    ops.add("gpu.create_coo_aos", |cx| {
        create_sparse(cx, Scheme::Pairs(buffer(cx, 4)?), 5)
    });
    ops.add("gpu.create_csr", move |cx| {
        create_sparse(cx, compressed(cx, 4, [1, 1])?, 6)
    });
    ops.add("gpu.create_csc", |cx| {
        create_sparse(
            cx,
            Scheme::Columns {
                starts: buffer(cx, 4)?,
                rows: buffer(cx, 5)?,
            },
            6,
        )
    });
    ops.add("gpu.create_bsr", move |cx| {
        create_sparse(cx, compressed(cx, 6, [size(cx, 4)?, size(cx, 5)?])?, 8)
    });
    ops.add("gpu.create_2to4_spmat", |cx| {
        create_dense(cx, [size(cx, 1)?, size(cx, 2)?], Scheme::TwoOfFour, 3)
    })
    .partial("pruning a matrix that is not already 2:4 sparse");
    ops.add("gpu.create_dn_tensor", |cx| {
        let sizes = cx
            .op()
            .declared_group(2)
            .map(|index| unsigned(cx, index, "a size"))
            .collect::<Result<Vec<_>>>()?;
        match sizes[..] {
            [length] => create_dense(cx, [length, 1], Scheme::Dense, 1),
            [rows, columns] => create_dense(cx, [rows, columns], Scheme::Dense, 1),
            _ => Err(Stop::unsupported(format!(
                "a dense operand of rank {}",
                sizes.len()
            ))),
        }
    });
    ops.add("gpu.spgemm_create_descr", |cx| {
        create(cx, Object::Product(None))
    });
    for name in [
        "gpu.destroy_dn_tensor",
        "gpu.destroy_sp_mat",
        "gpu.spgemm_destroy_descr",
    ] {
        ops.add(name, |cx| {
            let op = cx.op().id();
            *object(cx, 1)? = Object::Destroyed(op);
            finish(cx, [])
        });
    }
    ops.add("gpu.spmat_get_size", |cx| {
        let matrix = matrix(cx, 1)?;
        let sizes = [matrix.size[0], matrix.size[1], matrix.count];
        finish(cx, sizes.map(|size| Value::index(size as i64)))
    });
    ops.add("gpu.set_csr_pointers", move |cx| {
        let (scheme, values): (Result<_>, _) = (compressed(cx, 2, [1, 1]), buffer(cx, 4)?);
        let matrix = matrix(cx, 1)?;
        matrix.scheme = scheme?;
        matrix.values = values;
        finish(cx, [])
    });
}

// The functions below name an operand by its group.

fn size(cx: &OpContext<'_>, group: usize) -> Result<u64> {
    unsigned(cx, only(cx, group), "a size")
}

fn buffer(cx: &OpContext<'_>, group: usize) -> Result<View> {
    View::of_operand(cx, only(cx, group))
}

fn create(cx: &mut OpContext<'_>, object: Object) -> Step {
    let Objects(all) = cx.state();
    all.push(object);
    let handle = Handle(all.len() - 1);
    finish(cx, [Value::from_opaque(handle)])
}

fn create_sparse(cx: &mut OpContext<'_>, scheme: Scheme, values: usize) -> Step {
    create(
        cx,
        Object::Matrix(Matrix {
            size: [size(cx, 1)?, size(cx, 2)?],
            count: size(cx, 3)?,
            scheme,
            values: buffer(cx, values)?,
        }),
    )
}

fn create_dense(cx: &mut OpContext<'_>, size: [u64; 2], scheme: Scheme, values: usize) -> Step {
    create(
        cx,
        Object::Matrix(Matrix {
            size,
            count: size[0].saturating_mul(size[1]),
            scheme,
            values: buffer(cx, values)?,
        }),
    )
}

fn object<'m>(cx: &'m mut OpContext<'_>, group: usize) -> Result<&'m mut Object> {
    let &Handle(number) = cx.operand(only(cx, group))?.opaque()?;
    match &mut cx.state::<Objects>().0[number] {
        Object::Destroyed(by) => Err(Stop::ub(Ub::UseAfterFree, "the handle has been destroyed")
            .with_note(*by, "it was destroyed here")),
        object => Ok(object),
    }
}

fn matrix<'m>(cx: &'m mut OpContext<'_>, group: usize) -> Result<&'m mut Matrix> {
    if let Object::Matrix(matrix) = object(cx, group)? {
        Ok(matrix)
    } else {
        Err(broken("the handle is not of a matrix"))
    }
}

fn matrices(cx: &mut OpContext<'_>, first: usize) -> Result<[Matrix; 3]> {
    Ok([
        matrix(cx, first)?.clone(),
        matrix(cx, first + 1)?.clone(),
        matrix(cx, first + 2)?.clone(),
    ])
}

fn product<'m>(cx: &'m mut OpContext<'_>) -> Result<&'m mut Option<Terms>> {
    if let Object::Product(terms) = object(cx, 1)? {
        Ok(terms)
    } else {
        Err(broken("the handle is not of a product"))
    }
}
