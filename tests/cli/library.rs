//! The library, and its examples. Its doc tests cover the plain uses.

#[path = "../../examples/dialect.rs"]
mod dialect;
#[path = "../../examples/lowering.rs"]
mod lowering;
#[path = "../../examples/rewrite.rs"]
mod rewrite;

use mliri::strategy::Values;
use mliri::{
    AccessKind, Call, Error, ErrorKind, Loader, Module, Op, Outcome, Refinement, Tensor, Type,
    Value, Verdict,
};
use proptest::prop_assert_eq;
use proptest::test_runner::TestRunner;

#[test]
fn the_examples_run() -> Result<(), Error> {
    dialect::main().and(lowering::main()).and(rewrite::main())
}

fn identity(ty: &str) -> Module {
    Module::parse(format!(
        "func.func @f(%x: {ty}) -> {ty} {{ return %x : {ty} }}"
    ))
    .unwrap()
}

#[test]
fn generated_values_come_back_unchanged() {
    let scalars = [
        "i1",
        "i7",
        "ui64",
        "i128",
        "index",
        "f16",
        "f64",
        "f8E4M3FN",
        "complex<f32>",
    ];
    for ty in scalars.into_iter().chain([
        "tensor<?x2xbf16>",
        "memref<2x?xi8>",
        "!llvm.struct<(i3, array<2 x f32>)>",
    ]) {
        let module = identity(ty);
        let values = Values::new()
            .with_poison()
            .of_type(&Type::parse(ty).unwrap())
            .unwrap();
        let verdict = TestRunner::deterministic().run(&values, |value| {
            let outcome = module.call("f").arg(value.clone()).run()?;
            prop_assert_eq!(outcome.results(), [value]);
            Ok(())
        });
        assert_eq!(verdict, Ok(()), "{ty}");
    }
}

#[test]
fn what_does_not_fit_is_refused() {
    let give = |ty: &str, value: Value| {
        identity(ty)
            .call("f")
            .arg(value)
            .run()
            .map(|own| own.results()[0].clone())
    };
    assert_eq!(
        (give("i8", 255.into()), give("i8", (-128).into())),
        (Ok((-1).into()), Ok((-128).into()))
    );
    let matrix = Tensor::new([1, 2], [1, 2]).unwrap();
    for (ty, value) in [
        ("i8", 256.into()),
        ("i8", (-129).into()),
        ("f32", 1.into()),
        ("i32", 1.0.into()),
        ("tensor<2x?xi8>", matrix.into()),
    ] {
        assert_eq!(
            give(ty, value).unwrap_err().kind(),
            ErrorKind::Invalid,
            "{ty}"
        );
    }
    assert_eq!(
        give("f128", 1.0.into()).unwrap_err().kind(),
        ErrorKind::Unsupported
    );
    assert_eq!(
        identity("i8").call("f").run().unwrap_err().kind(),
        ErrorKind::Invalid
    );
    assert_eq!(
        Module::parse("\nfunc.func @f( {").unwrap_err().line(),
        Some(2)
    );
    assert_eq!(
        Loader::new()
            .op("arith.addi", |_| Ok(Vec::new()))
            .parse("")
            .unwrap_err()
            .kind(),
        ErrorKind::Invalid
    );
    assert_eq!(
        Values::new()
            .of_type(&Type::parse("tensor<9999x9999xi8>").unwrap())
            .unwrap_err()
            .kind(),
        ErrorKind::Limit
    );
}

#[test]
fn supplied_functions_reach_memory_under_the_usual_rules() -> Result<(), Error> {
    let text = "func.func private @reverse(!llvm.ptr, i64, memref<2xi8>)
        func.func @main(%p: !llvm.ptr, %n: i64, %m: memref<2xi8>) {
          call @reverse(%p, %n, %m) : (!llvm.ptr, i64, memref<2xi8>) -> ()
          return
        }";
    let loader = Loader::new().function("reverse", |call| {
        let start = call.pointer(0)?;
        let size = call.int(1)?;
        let mut bytes = call.read(start, size as u64)?;
        bytes.reverse();
        call.write(start, &bytes)?;
        call.store(2, [bytes[0], bytes[1]])?;
        call.print("done");
        Ok(Vec::new())
    });
    let module = loader.parse(text)?;
    let run = |size: i64| {
        module
            .call("main")
            .arg(Value::Bytes(vec![1, 2, 3]))
            .arg(size)
            .arg([0, 0])
            .run()
    };
    let outcome = run(3)?;
    assert_eq!(
        (outcome.buffer(0), outcome.buffer(2)),
        (Some(&Value::Bytes(vec![3, 2, 1])), Some(&[3, 2].into()))
    );
    assert_eq!(outcome.stdout(), b"done");
    assert_eq!(
        run(4).map_err(|error| (error.rule(), error.line())).err(),
        Some((Some("out-of-bounds"), Some(3)))
    );
    Ok(())
}

#[test]
fn stepping_shows_threads_and_accesses_and_stays_at_a_fault() -> Result<(), Error> {
    let module = Module::parse(include_str!("../../examples/race.mlir"))?;
    let mut run = module.call("main").start()?;
    let mut writes = Vec::new();
    let error = loop {
        match run.step() {
            Ok(event) => {
                let event = event.expect("the run ends in a race");
                let own = event
                    .accesses()
                    .filter(|access| access.kind == AccessKind::Write);
                writes.extend(own.map(|access| (event.thread()[0], access.offset)));
            }
            Err(error) => break error,
        }
    };
    assert_eq!(writes[..3], [(0, 0), (1, 8), (2, 16)]);
    assert_eq!(
        (error.rule(), run.next_op().map(|op| op.line())),
        (Some("data-race"), error.line())
    );
    assert_eq!(run.value("%c8")?, Value::Int(8));
    Ok(())
}

/// Users may rely on these, and a change inside could take them away unseen.
#[test]
fn what_is_kept_can_cross_threads() {
    fn is_shared<T: Send + Sync>() {}
    is_shared::<(Module, Loader, Type, Value, Error, Outcome, Verdict, Values)>();
    is_shared::<(Call<'_>, Refinement<'_>, Op<'_>)>();
}

#[test]
fn a_call_takes_a_launch_a_seed_a_vscale_and_limits() -> Result<(), Error> {
    let kernel = Module::parse(include_str!("../../examples/saxpy.mlir"))?;
    let saxpy = kernel
        .call("saxpy")
        .arg(2.0)
        .arg([1.0, 2.0])
        .arg([3.0, 4.0]);
    assert_eq!(
        saxpy.clone().launch([2, 1, 1], [1; 3]).run()?.buffer(2),
        Some(&[5.0, 8.0].into())
    );
    assert_eq!(
        saxpy
            .clone()
            .launch([1; 3], [2, 2, 1])
            .run()
            .unwrap_err()
            .rule(),
        Some("data-race")
    );
    assert_eq!(
        saxpy
            .clone()
            .launch([1; 3], [2, 1, 1])
            .max_steps(3)
            .run()
            .unwrap_err()
            .kind(),
        ErrorKind::Limit
    );
    assert_eq!(
        saxpy
            .launch([1; 3], [2, 1, 1])
            .max_memory(4)
            .run()
            .unwrap_err()
            .kind(),
        ErrorKind::Limit
    );
    assert!(
        Refinement::new(&kernel, &kernel)
            .function("saxpy")
            .launch([1; 3], [4, 1, 1])
            .inputs(8)
            .seed(1)
            .check()?
            .holds()
    );

    let module = Loader::new().vscale(4).parse(
        "func.func @f(%x: i64) -> (index, i64) {
           %vscale = vector.vscale
           %frozen = llvm.freeze %x : i64
           return %vscale, %frozen : index, i64
         }",
    )?;
    let results = |seed| {
        module
            .call("f")
            .arg(Value::Poison)
            .seed(seed)
            .run()
            .map(|own| own.results().to_vec())
    };
    assert_eq!(results(0)?, [4.into(), 0.into()]);
    assert!((1..9).any(|seed| results(seed) != results(0)));
    Ok(())
}

#[test]
fn a_supplied_op_sees_its_place_its_types_and_its_attributes() -> Result<(), Error> {
    let loader = Loader::new().op("toy.probe", |context| {
        let op = context.op();
        let count = context.operand_count();
        let width = op.result_types()[0]
            .element()
            .and_then(|element| element.width());
        Err(Error::trap(format!(
            "{:?} {width:?} {:?} {count}",
            op.function(),
            op.attribute("mode")
        )))
    });
    let text =
        r#"func.func @f() { %v = "toy.probe"() {mode = "fast"} : () -> vector<2xi16> return }"#;
    let error = loader.parse(text)?.call("f").run().unwrap_err();
    assert_eq!(
        (error.kind(), error.message()),
        (ErrorKind::Trap, r#"Some("f") Some(16) Some("\"fast\"") 0"#)
    );
    Ok(())
}
