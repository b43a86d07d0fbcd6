//! Building a module with no text, as a reader of another format does.

use mliri_ir::{Built, Module, Release, Type, built_in_dialects, first_difference};

use crate::read;

/// A function of a `memref<i32>` and an `i32`, whose body has one `memref.atomic_rmw` with this
/// numbered kind, and one op by the name and in the form that it had in MLIR 19.
fn build(kind: i64, release: &Release) -> Built<Module> {
    let dialects = built_in_dialects();
    let mut builder = dialects.builder("");
    let parameters = [mliri_ir::parse_type("memref<i32>")?, Type::integer(32)];
    let function_type = mliri_ir::parse_type("(memref<i32>, i32) -> ()")?;

    let mut function = builder.start_op("func.func")?;
    function.set(&mut builder.make, "sym_name", |make| make.string("f"));
    function.set(&mut builder.make, "function_type", |make| {
        make.type_attr(function_type)
    });
    let body = builder.add_region(&mut function);
    let entry = builder.add_block(body, &parameters);
    let arguments = builder.module().block(entry).argument_ids().to_vec();

    let mut atomic = builder.start_op("memref.atomic_rmw")?;
    builder.add_operands(&mut atomic, &[arguments[1], arguments[0]]);
    atomic.set(&mut builder.make, "kind", |make| make.integer(64, kind));
    atomic.all_results().push(Type::integer(32));
    builder.append_op(entry, atomic)?;

    let mut steps = builder.start_op("llvm.intr.experimental.stepvector")?;
    steps
        .all_results()
        .push(mliri_ir::parse_type("vector<4xi32>")?);
    builder.append_op(entry, steps)?;

    let end = builder.start_op("func.return")?;
    builder.append_op(entry, end)?;
    let function = builder.finish_op(function)?;
    Ok(builder
        .finish(&[function], release)?
        .verify(String::new())?)
}

fn parsed(kind: &str) -> Module {
    read(&format!(
        "func.func @f(%m: memref<i32>, %x: i32) {{
          %old = memref.atomic_rmw {kind} %x, %m[] : (i32, memref<i32>) -> i32
          %steps = llvm.intr.stepvector : vector<4xi32>
          return
        }}"
    ))
}

#[test]
fn a_built_module_is_upgraded_as_a_parsed_one_is() {
    // The old name of the second op shows the release.
    let built = build(10, &Release::Unknown).unwrap();
    assert_eq!(first_difference(&built, &parsed("muli")), None);
    let built = build(10, &Release::Stated(22)).unwrap();
    assert_eq!(first_difference(&built, &parsed("mins")), None);
}

#[test]
fn a_built_module_is_checked_as_a_parsed_one_is() {
    let error = build(99, &Release::Stated(22)).map(drop).unwrap_err();
    assert!(
        error.message.contains("needs 'kind' to be one of"),
        "{error}"
    );
    let error = build(0, &Release::Stated(22)).map(drop).unwrap_err();
    assert!(error.message.contains("'addf'"), "{error}");
}
