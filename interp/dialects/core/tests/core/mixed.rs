//! IR that is half lowered.

use mliri_interp::{Reason, Ub};

use crate::memref::with_buffer;
use crate::support::{assert_returns, assert_stops, assert_twins, run};

/// With `CAST` for the op's name and `DESCRIPTOR` for the struct of a memref of rank 2.
fn program(body: &str) -> String {
    with_buffer(body)
        .replace("CAST", "builtin.unrealized_conversion_cast")
        .replace(
            "DESCRIPTOR",
            "!llvm.struct<(ptr, ptr, i64, array<2 x i64>, array<2 x i64>)>",
        )
}

#[test]
fn index_is_an_integer_of_any_width() {
    let body = "%narrow = CAST %n : index to i32
        %back = CAST %narrow : i32 to index
        %same = arith.cmpi eq, %back, %n : index
        %r = arith.select %same, %narrow, %seven : i32";
    assert_returns(&program(body), "-1");
}

#[test]
fn a_descriptor_points_into_the_memref() {
    let body = "%s = CAST %m : memref<2x3xi32> to DESCRIPTOR
        %base = llvm.extractvalue %s[1] : DESCRIPTOR
        %stride = llvm.extractvalue %s[4, 0] : DESCRIPTOR
        %p = llvm.getelementptr %base[%stride] : (!llvm.ptr, i64) -> !llvm.ptr, i32
        $
        %r = llvm.load %p : !llvm.ptr -> i32 // here";
    assert_twins(
        &program(body),
        ("memref.dealloc %m : memref<2x3xi32>", Ub::UseAfterFree),
        ("", "13"),
    );
}

#[test]
fn a_memref_has_the_sizes_of_its_descriptor() {
    let body = "%s = CAST %d : memref<?x?xi32> to DESCRIPTOR
        %size = llvm.mlir.$ : i64
        %changed = llvm.insertvalue %size, %s[3, 1] : DESCRIPTOR
        %back = CAST %changed : DESCRIPTOR to memref<?x?xi32>
        %r = memref.load %back[%1, %1] : memref<?x?xi32> // here";
    for bad in [("constant(1)", Ub::OutOfBounds), ("poison", Ub::PoisonUse)] {
        assert_twins(&program(body), bad, ("constant(2)", "14"));
    }
}

#[test]
fn a_memref_survives_each_convention() {
    let scalars = "!llvm.ptr, !llvm.ptr, i32, i32, i32, i32, i32";
    for (ty, count, lowered) in [
        ("memref<2x3xi32>", 1, "!llvm.ptr"),
        ("memref<?x?xi32>", 7, scalars),
        ("memref<*xi32>", 1, "!llvm.struct<(i64, ptr)>"),
        ("memref<*xi32>", 2, "i64, !llvm.ptr"),
        ("memref<?x?xi32>", 1, "tensor<?x?xi32>"),
    ] {
        let parts = (0..count)
            .map(|part| format!("%parts#{part}"))
            .collect::<Vec<_>>()
            .join(", ");
        let body = format!(
            "%source = memref.cast %m : memref<2x3xi32> to {ty}
            %parts:{count} = CAST %source : {ty} to {lowered}
            %joined = CAST {parts} : {lowered} to {ty}
            %back = memref.cast %joined : {ty} to memref<2x3xi32>
            %r = memref.load %back[%1, %1] : memref<2x3xi32>"
        );
        assert_returns(&program(&body), "14");
    }
}

#[test]
fn a_vector_is_arrays_of_its_rows() {
    let body =
        "%v = arith.constant dense<[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]> : vector<2x2x2xindex>
        %a = CAST %v : vector<2x2x2xindex> to ARRAY
        %row = llvm.extractvalue %a[1, 0] : ARRAY
        %b = llvm.insertvalue %row, %a[0, 1] : ARRAY
        %r = CAST %b : ARRAY to vector<2x2x2xindex>";
    let text = format!(
        "func.func @main() -> vector<2x2x2xindex> {{ {body} return %r : vector<2x2x2xindex> }}"
    );
    let text = text.replace("ARRAY", "!llvm.array<2 x array<2 x vector<2xi32>>>");
    assert_returns(
        &text.replace("CAST", "builtin.unrealized_conversion_cast"),
        "[1, 2, 5, 6, 5, 6, 7, 8]",
    );
}

#[test]
fn a_complex_number_is_a_struct() {
    let body = "%z = complex.constant [1.0 : f32, 2.0 : f32] : complex<f32>
        %s = CAST %z : complex<f32> to !llvm.struct<(f32, f32)>
        %imaginary = llvm.extractvalue %s[1] : !llvm.struct<(f32, f32)>
        %r = arith.fptosi %imaginary : f32 to i32";
    assert_returns(&program(body), "2");
}

#[test]
fn no_other_conversion_is_guessed() {
    for ty in ["i64", "f64", "!llvm.ptr", "vector<2xi16>"] {
        let body = format!("%x = CAST %seven : i32 to {ty} // here\n %r = arith.constant 0 : i32");
        assert_stops(&program(&body), Reason::Unsupported);
    }
    let flat = "%x = CAST %m : memref<2x3xi32> to !llvm.struct<(ptr, ptr, array<5 x i64>)> // here
        %r = arith.constant 0 : i32";
    assert_stops(&program(flat), Reason::Unsupported);
}

#[test]
fn a_call_passes_a_memref_to_a_lowered_function() {
    let callee = "llvm.func @first(%allocated: !llvm.ptr, %base: !llvm.ptr, %offset: i64) -> i32 {
        %p = llvm.getelementptr %base[%offset] : (!llvm.ptr, i64) -> !llvm.ptr, i32
        %r = llvm.load %p : !llvm.ptr -> i32
        llvm.return %r : i32
    }";
    let body = "%address = llvm.mlir.addressof @first : !llvm.ptr
        %f = CAST %address : !llvm.ptr to (ELEMENT) -> i32
        %e = memref.subview %m[1, 1] [1, 1] [1, 1] : memref<2x3xi32> to ELEMENT
        %r = func.call_indirect %f(%e) : (ELEMENT) -> i32";
    assert_returns(
        &(program(body).replace("ELEMENT", "memref<i32, strided<[], offset: 4>>") + callee),
        "14",
    );
}

#[test]
fn tensors_and_memrefs_print_alike() {
    let data = |kind: &str| {
        let body = format!(
            "%t = bufferization.to_tensor %m : memref<2x3xi32> to tensor<2x3xi32>
            %u = {kind}.cast %{} : {kind}<2x3xi32> to {kind}<*xi32>
            func.call @printMemrefI32(%u) : ({kind}<*xi32>) -> ()
            %r = arith.constant 0 : i32",
            &kind[..1]
        );
        let stdout = run(&format!(
            "{} func.func private @printMemrefI32({kind}<*xi32>)",
            program(&body)
        ))
        .stdout;
        stdout.split_once(" rank").unwrap().1.to_owned()
    };
    let expected = " = 2 offset = 0 sizes = [2, 3] strides = [3, 1] data = \n[[10,   11,   12], \n [13,   14,   15]]\n";
    assert_eq!([data("memref"), data("tensor")], [expected; 2]);
}

#[test]
fn lowered_code_calls_a_function_that_is_not() {
    let callee = "func.func @both(%m: memref<i32>, %i: index) -> (i32, index) {
        %r = memref.load %m[] : memref<i32>
        return %r, %i : i32, index
    }";
    let body = "%f = func.constant @both : (memref<i32>, index) -> (i32, index)
        %address = CAST %f : (memref<i32>, index) -> (i32, index) to !llvm.ptr
        %p = CAST %m : memref<2x3xi32> to !llvm.ptr
        %zero = llvm.mlir.zero : $
        %pair = llvm.call %address(%p, %zero) // here
          : !llvm.ptr, (!llvm.ptr, $) -> !llvm.struct<(i32, i64)>
        %r = llvm.extractvalue %pair[0] : !llvm.struct<(i32, i64)>";
    assert_twins(
        &(program(body) + callee),
        ("f32", Ub::CallMismatch),
        ("i64", "10"),
    );
}

#[test]
fn the_descriptor_of_an_unranked_memref_may_lie_at_any_address() {
    let body = "%more = llvm.alloca %seven x i128 : (i32) -> !llvm.ptr
        %odd = llvm.getelementptr %more[1] : (!llvm.ptr) -> !llvm.ptr, i8
        %s = CAST %m : memref<2x3xi32> to DESCRIPTOR
        llvm.store %s, %odd {alignment = 1} : DESCRIPTOR, !llvm.ptr
        %rank = llvm.mlir.constant(2) : i64
        llvm.call @printMemrefI32(%rank, %odd) : (i64, !llvm.ptr) -> ()
        %u = CAST %rank, %odd : i64, !llvm.ptr to memref<*xi32>
        %back = memref.cast %u : memref<*xi32> to memref<2x3xi32>
        %r = memref.load %back[%1, %1] : memref<2x3xi32>";
    assert_returns(
        &(program(body) + "llvm.func @printMemrefI32(i64, !llvm.ptr)"),
        "14",
    );
}
