//! Loops as a C compiler makes them: with `tbaa` tags, and on short vectors.

use fastrand::Rng;

use super::{check_programs, one_in, pick};

const TYPES: &str = r#"
  #root = #llvm.tbaa_root<id = "C">
  #int = #llvm.tbaa_type_desc<id = "int", members = {<#root, 0>}>
  #other = #llvm.tbaa_type_desc<id = "other", members = {<#root, 0>}>
  #as_int = #llvm.tbaa_tag<base_type = #int, access_type = #int, offset = 0>
  #as_other = #llvm.tbaa_tag<base_type = #other, access_type = #other, offset = 0>"#;

/// A loop that adds 1 to elements of one array, and stores them a little further on in another or
/// in the same.
fn one_loop(rng: &mut Rng, n: usize) -> String {
    let mut tag = || match rng.u8(..24) {
        0 => "tbaa = [#as_other], ",
        1..4 => "",
        _ => "tbaa = [#as_int], ",
    };
    let (load_tag, store_tag) = (tag(), tag());
    let (ty, one, lanes) = pick(rng, &[("i32", "1", 1), ("vector<4xi32>", "dense<1>", 4)]);
    let stride = if one_in(rng, 5) { lanes + 1 } else { lanes };
    let (from, to) = (rng.u8(..2), rng.u8(..2));
    let shift = if one_in(rng, 4) { rng.u8(..6) } else { 0 };
    format!(
        "%one{n} = arith.constant {one} : {ty}
        %end{n} = arith.constant 800 : i64
        %stride{n} = arith.constant {stride} : i64
        scf.for %i = %zero to %end{n} step %stride{n} : i64 {{
          %p = llvm.getelementptr inbounds %array{from}[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i32
          %x = llvm.load %p {{{load_tag}alignment = 4}} : !llvm.ptr -> {ty}
          %y = llvm.add %x, %one{n} : {ty}
          %q = llvm.getelementptr inbounds %array{to}[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i32
          %r = llvm.getelementptr inbounds %q[{shift}] : (!llvm.ptr) -> !llvm.ptr, i32
          llvm.store %y, %r {{{store_tag}alignment = 4}} : {ty}, !llvm.ptr
        }}\n"
    )
}

/// A few such loops, and then a sum that reads every element as an `int`. An element of another
/// type makes the sum poison, and so the branch on it undefined.
fn program(rng: &mut Rng) -> String {
    let loops: String = (0..rng.usize(1..4)).map(|n| one_loop(rng, n)).collect();
    format!(
        "func.func @main() -> (i32) {{
          %zero = arith.constant 0 : i64
          %step = arith.constant 1 : i64
          %len = arith.constant 810 : i64
          %bytes = arith.constant 3240 : i64
          %byte = arith.constant 1 : i8
          %array0 = llvm.alloca %len x i32 : (i64) -> !llvm.ptr
          %array1 = llvm.alloca %len x i32 : (i64) -> !llvm.ptr
          \"llvm.intr.memset\"(%array0, %byte, %bytes) <{{isVolatile = false}}> : (!llvm.ptr, i8, i64) -> ()
          \"llvm.intr.memset\"(%array1, %byte, %bytes) <{{isVolatile = false}}> : (!llvm.ptr, i8, i64) -> ()
          {loops}
          %start = arith.constant 0 : i32
          %hash = scf.for %i = %zero to %len step %step iter_args(%h = %start) -> i32 : i64 {{
            %p = llvm.getelementptr %array{}[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i32
            %x = llvm.load %p {{tbaa = [#as_int]}} : !llvm.ptr -> i32
            %twice = arith.addi %h, %h : i32
            %thrice = arith.addi %twice, %h : i32
            %next = arith.addi %thrice, %x : i32
            scf.yield %next : i32
          }}
                    %is_zero = arith.cmpi eq, %hash, %start : i32
          scf.if %is_zero {{}}
          return %hash : i32
        }}",
        rng.u8(..2)
    )
}

#[test]
fn typed_accesses_and_short_vectors_end_as_on_the_reference_tier() {
    check_programs(TYPES, program);
}
