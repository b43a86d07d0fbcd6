//! Control flow and memory in the LLVM dialect.

use mliri_interp::{Reason, Ub};

use crate::support::{assert_returns, assert_stops, assert_twins};

fn main(body: &str) -> String {
    format!(
        "llvm.func @main() -> i32 {{
           %zero = llvm.mlir.constant(0 : i32) : i32
           %one = llvm.mlir.constant(1 : i32) : i32
           %p = llvm.alloca %one x !llvm.array<4 x i32> {{alignment = 4 : i64}} : (i32) -> !llvm.ptr
           {body}
         }}"
    )
}

#[test]
fn a_store_must_be_in_bounds() {
    let text = main(
        "%q = llvm.getelementptr %p[$] : (!llvm.ptr) -> !llvm.ptr, i32
         llvm.store %one, %q : i32, !llvm.ptr // here
         llvm.return %one : i32",
    );
    assert_twins(&text, ("4", Ub::OutOfBounds), ("3", "1"));
}

#[test]
fn an_access_must_be_aligned() {
    let text = main(
        "llvm.store %one, %p {alignment = $ : i64} : i32, !llvm.ptr // here\nllvm.return %one : i32",
    );
    assert_twins(&text, ("8", Ub::Misaligned), ("4", "1"));
}

#[test]
fn poison_survives_memory_and_must_not_decide_a_branch() {
    let text = main(
        "%max = llvm.mlir.constant(2147483647 : i32) : i32
         %sum = llvm.add %max, %one $ : i32
         llvm.store %sum, %p : i32, !llvm.ptr
         %back = llvm.load %p : !llvm.ptr -> i32
         %negative = llvm.icmp \"slt\" %back, %zero : i32
         llvm.cond_br %negative, ^yes, ^no // here
         ^yes: llvm.return %one : i32
         ^no: llvm.return %zero : i32",
    );
    assert_twins(
        &text,
        ("overflow<nsw>", Ub::PoisonUse),
        ("overflow<nuw>", "1"),
    );
}

#[test]
fn uninitialised_memory_is_undef_bit_by_bit() {
    let text = main(
        "%byte = llvm.mlir.constant(7 : i8) : i8
         llvm.store %byte, %p : i8, !llvm.ptr
         %word = llvm.load %p : !llvm.ptr -> i32
         %mask = llvm.mlir.constant($ : i32) : i32
         %low = llvm.and %word, %mask : i32
         llvm.return %low : i32",
    );
    assert_returns(&text.replace('$', "255"), "7");
    assert_returns(&text.replace('$', "511"), "undef");
}

#[test]
fn block_arguments_are_assigned_together() {
    let text = main(
        "%five = llvm.mlir.constant(5 : i32) : i32
         llvm.br ^swap(%zero, %five, %zero : i32, i32, i32)
         ^swap(%a: i32, %b: i32, %i: i32):
         %next = llvm.add %i, %one : i32
         %more = llvm.icmp \"slt\" %i, %five : i32
         llvm.cond_br %more, ^swap(%b, %a, %next : i32, i32, i32), ^done
         ^done:
         %result = llvm.sub %a, %b : i32
         %total = llvm.add %result, %i : i32
         llvm.return %total : i32",
    );
    assert_returns(&text, "10");
}

#[test]
fn an_unknown_op_matters_only_when_reached() {
    let text = main(
        "%go = llvm.mlir.constant($) : i1
         llvm.cond_br %go, ^yes, ^no
         ^yes: \"acme.frobnicate\"() : () -> () // here
         llvm.br ^no
         ^no: llvm.return %one : i32",
    );
    assert_stops(&text.replace('$', "true"), Reason::Unsupported);
    assert_returns(&text.replace('$', "false"), "1");
}

#[test]
fn an_enormous_mask_is_refused() {
    let text = "llvm.func @main() {
      %null = llvm.mlir.zero : !llvm.ptr
      %off = llvm.mlir.zero : vector<4294967296xi1>
      llvm.intr.masked.store %off, %null, %off {alignment = 1 : i32} : vector<4294967296xi1>, vector<4294967296xi1> into !llvm.ptr // here
      llvm.return
    }";
    assert_stops(text, Reason::Limit);
}

#[test]
fn a_literal_is_extended_as_its_own_type_says() {
    for (literal, expected) in [("true", "1"), ("200 : ui8", "200"), ("200 : i8", "-56")] {
        assert_returns(
            &main(&format!(
                "%wide = llvm.mlir.constant({literal}) : i32 llvm.return %wide : i32"
            )),
            expected,
        );
    }
}

#[test]
fn a_constant_that_aliases_make_enormous_is_refused() {
    let level = |n| {
        format!(
            "!t{} = !llvm.struct<(!t{n}, !t{n})> #a{0} = [#a{n}, #a{n}]\n",
            n + 1
        )
    };
    let aliases = format!(
        "!t0 = i8 #a0 = 1 : i8\n{}",
        (0..45).map(level).collect::<String>()
    );
    for op in ["llvm.mlir.zero : !t$", "llvm.mlir.constant(#a$) : !t$"] {
        let body = format!(
            "%tree = {op} // here\n %frozen = llvm.freeze %tree : !t$ llvm.return %zero : i32"
        );
        assert_stops(
            &(aliases.clone() + &main(&body.replace('$', "45"))),
            Reason::Limit,
        );
        assert_returns(&(aliases.clone() + &main(&body.replace('$', "5"))), "0");
    }
}
