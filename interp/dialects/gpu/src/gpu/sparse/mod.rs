//! The ops that call cuSPARSE. A handle describes buffers that it does not own, and no product
//! needs a workspace.

mod products;
mod storage;

use mliri_ir::OpId;
use mliri_kit::memref::view::View;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Value;
use mliri_machine::{Machine, Step};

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
        ops.add(&format!("gpu.{name}_buffer_size"), |m| {
            matrices(m, 1)?;
            let count = m
                .op()
                .results()
                .filter(|result| !result.ty().is_dialect("gpu.async.token"))
                .count();
            finish(m, vec![Value::index(0); count])
        });
        ops.add(&format!("gpu.{name}"), |m| {
            let operands = matrices(m, 1)?;
            products::accumulate(m, &operands)?;
            finish(m, [])
        });
    }
    ops.add("gpu.spgemm_work_estimation_or_compute", |m| {
        let operands = matrices(m, 2)?;
        product(m)?;
        if keyword(m.op(), "kind") == "COMPUTE" {
            let terms = products::multiply(m, &operands, |_| true)?;
            matrix(m, 4)?.count = terms.len() as u64;
            *product(m)? = Some(terms);
        }
        finish(m, [Value::index(0)])
    });
    ops.add("gpu.spgemm_copy", |m| {
        let terms = product(m)?
            .clone()
            .ok_or_else(|| broken("the product is copied before it is computed"))?;
        let [.., target] = matrices(m, 2)?;
        products::copy_out(m, &target, terms)?;
        finish(m, [])
    });
}

fn register_handles(ops: &mut Ops) {
    let compressed = |m: &Machine<'_>, first, block| {
        Ok(Scheme::Rows {
            starts: buffer(m, first)?,
            columns: buffer(m, first + 1)?,
            block,
        })
    };
    ops.add("gpu.create_coo", |m| {
        create_sparse(m, Scheme::Coordinates(buffer(m, 4)?, buffer(m, 5)?), 6)
    });
    ops.add("gpu.create_coo_aos", |m| {
        create_sparse(m, Scheme::Pairs(buffer(m, 4)?), 5)
    });
    ops.add("gpu.create_csr", move |m| {
        create_sparse(m, compressed(m, 4, [1, 1])?, 6)
    });
    ops.add("gpu.create_csc", |m| {
        create_sparse(
            m,
            Scheme::Columns {
                starts: buffer(m, 4)?,
                rows: buffer(m, 5)?,
            },
            6,
        )
    });
    ops.add("gpu.create_bsr", move |m| {
        create_sparse(m, compressed(m, 6, [size(m, 4)?, size(m, 5)?])?, 8)
    });
    ops.add("gpu.create_2to4_spmat", |m| {
        create_dense(m, [size(m, 1)?, size(m, 2)?], Scheme::TwoOfFour, 3)
    })
    .partial("pruning a matrix that is not already 2:4 sparse");
    ops.add("gpu.create_dn_tensor", |m| {
        let sizes = m
            .op()
            .declared_group(2)
            .map(|index| unsigned(m, index, "a size"))
            .collect::<Result<Vec<_>>>()?;
        match sizes[..] {
            [length] => create_dense(m, [length, 1], Scheme::Dense, 1),
            [rows, columns] => create_dense(m, [rows, columns], Scheme::Dense, 1),
            _ => Err(Stop::unsupported(format!(
                "a dense operand of rank {}",
                sizes.len()
            ))),
        }
    });
    ops.add("gpu.spgemm_create_descr", |m| {
        create(m, Object::Product(None))
    });
    for name in [
        "gpu.destroy_dn_tensor",
        "gpu.destroy_sp_mat",
        "gpu.spgemm_destroy_descr",
    ] {
        ops.add(name, |m| {
            let op = m.op().id();
            *object(m, 1)? = Object::Destroyed(op);
            finish(m, [])
        });
    }
    ops.add("gpu.spmat_get_size", |m| {
        let matrix = matrix(m, 1)?;
        let sizes = [matrix.size[0], matrix.size[1], matrix.count];
        finish(m, sizes.map(|size| Value::index(size as i64)))
    });
    ops.add("gpu.set_csr_pointers", move |m| {
        let (scheme, values): (Result<_>, _) = (compressed(m, 2, [1, 1]), buffer(m, 4)?);
        let matrix = matrix(m, 1)?;
        matrix.scheme = scheme?;
        matrix.values = values;
        finish(m, [])
    });
}

// The functions below name an operand by its group.

fn size(m: &Machine<'_>, group: usize) -> Result<u64> {
    unsigned(m, only(m, group), "a size")
}

fn buffer(m: &Machine<'_>, group: usize) -> Result<View> {
    View::of_operand(m, only(m, group))
}

fn create(m: &mut Machine<'_>, object: Object) -> Step {
    let Objects(all) = m.state();
    all.push(object);
    let handle = Handle(all.len() - 1);
    finish(m, [Value::from_opaque(handle)])
}

fn create_sparse(m: &mut Machine<'_>, scheme: Scheme, values: usize) -> Step {
    create(
        m,
        Object::Matrix(Matrix {
            size: [size(m, 1)?, size(m, 2)?],
            count: size(m, 3)?,
            scheme,
            values: buffer(m, values)?,
        }),
    )
}

fn create_dense(m: &mut Machine<'_>, size: [u64; 2], scheme: Scheme, values: usize) -> Step {
    create(
        m,
        Object::Matrix(Matrix {
            size,
            count: size[0].saturating_mul(size[1]),
            scheme,
            values: buffer(m, values)?,
        }),
    )
}

fn object<'m>(m: &'m mut Machine<'_>, group: usize) -> Result<&'m mut Object> {
    let &Handle(number) = m.operand(only(m, group))?.opaque()?;
    match &mut m.state::<Objects>().0[number] {
        Object::Destroyed(by) => Err(Stop::ub(Ub::UseAfterFree, "the handle has been destroyed")
            .with_note(*by, "it was destroyed here")),
        object => Ok(object),
    }
}

fn matrix<'m>(m: &'m mut Machine<'_>, group: usize) -> Result<&'m mut Matrix> {
    if let Object::Matrix(matrix) = object(m, group)? {
        Ok(matrix)
    } else {
        Err(broken("the handle is not of a matrix"))
    }
}

fn matrices(m: &mut Machine<'_>, first: usize) -> Result<[Matrix; 3]> {
    Ok([
        matrix(m, first)?.clone(),
        matrix(m, first + 1)?.clone(),
        matrix(m, first + 2)?.clone(),
    ])
}

fn product<'m>(m: &'m mut Machine<'_>) -> Result<&'m mut Option<Terms>> {
    if let Object::Product(terms) = object(m, 1)? {
        Ok(terms)
    } else {
        Err(broken("the handle is not of a product"))
    }
}
