//! What the library's calls share with the command: launches, arrays and reports.

use mliri::{Array, Canceller, Error, ErrorKind, Module, Value};

fn floats_of(value: Option<&Value>) -> Result<Vec<f32>, Error> {
    value.and_then(Value::as_array).unwrap().to_vec()
}

#[test]
fn a_launch_has_clusters_and_shared_memory() -> Result<(), Error> {
    let module = Module::parse(
        "llvm.mlir.global external @dynamic() {addr_space = 3 : i32} : !llvm.array<0 x i8>
         llvm.func @kernel(%out: !llvm.ptr) attributes {nvvm.kernel} {
           %block = nvvm.read.ptx.sreg.ctaid.x : i32
           %rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
           %shared = llvm.mlir.addressof @dynamic : !llvm.ptr<3>
           llvm.store %rank, %shared {alignment = 1} : i32, !llvm.ptr<3>
           %at = llvm.getelementptr %out[%block] : (!llvm.ptr, i32) -> !llvm.ptr, i32
           llvm.store %rank, %at : i32, !llvm.ptr
           llvm.return
         }",
    )?;
    let out = Array::new([4], &[9; 4])?;
    let call = module
        .call("kernel")
        .arg(out)
        .launch([4, 1, 1], [1; 3])
        .cluster([2, 1, 1]);
    assert_eq!(call.run().unwrap_err().rule(), Some("out-of-bounds"));
    let outcome = call.shared_bytes(4).run()?;
    assert_eq!(
        outcome.buffer(0),
        Some(&Array::new([4], &[0, 1, 0, 1])?.into())
    );
    Ok(())
}

#[test]
fn a_mosaic_module_takes_its_buffers() -> Result<(), Error> {
    let text = include_str!("../../examples/mosaic/matmul.mlir");
    let module = Module::parse(text.replace("%nx = %c4, %ny = %c4", "%nx = %c1, %ny = %c1"))?;
    let half_precision_ones = Array::new([256, 256], &vec![0x3C00u16; 1 << 16])?;
    let call = module
        .call(module.functions().next().unwrap())
        .args([half_precision_ones.clone(), half_precision_ones])
        .arg(Array::new([256, 256], &vec![0f32; 1 << 16])?)
        .mosaic();
    assert_eq!(floats_of(call.run()?.buffer(2))?[0], 256.0);
    assert_eq!(
        call.cluster([1; 3]).run().unwrap_err().kind(),
        ErrorKind::Invalid
    );
    Ok(())
}

#[test]
fn a_shader_takes_bindings_by_name() -> Result<(), Error> {
    let shader = Module::parse(include_str!("../../docs/saxpy-shader.mlir"))?;
    let call = shader
        .call("main")
        .binding("u0", Array::new([2], &[1f32, 1.0])?);
    assert!(!call.run()?.warnings().is_empty());
    let call = call.binding("t0", Array::new([2], &[2f32, 4.0])?);
    assert_eq!(floats_of(call.run()?.buffer(0))?, [6.0, 11.0]);
    let unknown = call.binding("u7", 0).run().unwrap_err();
    assert!(
        unknown.message().contains("bindings are: t0, u0"),
        "{unknown}"
    );
    Ok(())
}

#[test]
fn strict_mode_makes_a_warning_undefined() -> Result<(), Error> {
    let module = Module::parse("func.func @f(%x: i32) { vector.print %x : i32 return }")?;
    let call = module.call("f").arg(Value::Poison);
    assert_eq!(call.run()?.warnings().len(), 1);
    assert_eq!(call.strict().run().unwrap_err().rule(), Some("poison-use"));
    Ok(())
}

#[test]
fn a_canceller_outlives_its_handle_and_touches_no_other_run() -> Result<(), Error> {
    let module = Module::parse("func.func @f() { return }")?;
    let first = Canceller::new();
    let cancelled = module.call("f").cancel_with(&first);
    first.cancel();
    drop(first);
    module.call("f").cancel_with(&Canceller::new()).run()?;
    assert_eq!(cancelled.run().unwrap_err().kind(), ErrorKind::Cancelled);
    Ok(())
}

#[test]
fn an_array_can_be_larger_than_a_tensor_of_values() -> Result<(), Error> {
    let module = Module::parse("func.func @f(%x: memref<?xi8>) { return }")?;
    let count = (1 << 24) + 1;
    let array = Value::from(Array::new([count], &vec![7i8; count])?);
    assert_eq!(
        module.call("f").arg(array.clone()).run()?.buffer(0),
        Some(&array)
    );
    Ok(())
}

#[test]
fn the_undefined_elements_of_an_array_never_pass_for_numbers() -> Result<(), Error> {
    let module = Module::parse(
        "func.func @double(%x: tensor<2xi8>) -> tensor<2xi8> {
           %y = arith.addi %x, %x overflow<nsw> : tensor<2xi8>
           return %y : tensor<2xi8>
         }",
    )?;
    let call = module.call("double").packed_results();
    let input = Array::from_npy(Array::new([2], &[3i8, 100])?.to_npy())?;
    let result = call.clone().arg(input).run()?.results()[0].clone();
    let doubled = result.as_array().unwrap();
    assert_eq!(doubled.to_options::<i8>()?, [Some(6), None]);
    assert_eq!(doubled.mask(), Some(&[false, true][..]));
    assert!(doubled.to_vec::<i8>().is_err() && doubled.to_options::<u8>().is_err());
    assert!(Value::from(Array::new([2], &[6i8, 0])?).refines(&result));
    assert!(!Value::from(Array::new([2], &[5i8, 0])?).refines(&result));
    assert_eq!(
        call.arg(result).run().unwrap_err().kind(),
        ErrorKind::Invalid
    );
    Ok(())
}

#[test]
fn an_error_is_rendered_as_the_command_prints_it() {
    for (program, report) in [
        (
            include_str!("reports/use-after-free.mlir"),
            include_str!("reports/use-after-free.stderr"),
        ),
        (
            include_str!("reports/syntax-error.mlir"),
            include_str!("reports/syntax-error.stderr"),
        ),
    ] {
        let outcome = Module::parse(program).and_then(|module| module.call("main").run());
        assert_eq!(outcome.unwrap_err().render("a.mlir") + "\n", report);
    }
}
