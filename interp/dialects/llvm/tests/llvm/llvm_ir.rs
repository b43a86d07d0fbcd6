//! Programs in LLVM IR, for what the reader has to translate.

use mliri_machine::stop::{Reason, Ub};

use crate::support::{assert_returns, assert_stops, assert_twins};

fn main(ty: &str, body: &str) -> String {
    format!("define {ty} @main() {{\n{body}\n}}")
}

#[track_caller]
fn assert_bits(ty: &str, literal: &str, width: u32, expected: &str) {
    let body = format!("%bits = bitcast {ty} {literal} to i{width}\nret i{width} %bits");
    assert_returns(&main(&format!("i{width}"), &body), expected);
}

#[test]
fn floats_have_the_bits_that_are_written() {
    assert_bits("float", "1.5", 32, "1069547520");
    assert_bits("float", "0x3FF8000000000000", 32, "1069547520");
    assert_bits("half", "0xH3E00", 16, "15872");
    assert_bits("half", "f0x3E00", 16, "15872");
    assert_bits("half", "-inf", 16, "-1024");
    // A signalling NaN stays one.
    assert_bits("float", "0x7FF0000020000000", 32, "2139095041");
    assert_bits("float", "+snan(0x1)", 32, "2139095041");
    assert_bits("fp128", "0xL00000000000000020000000000000000", 128, "2");
}

#[test]
fn phis_take_their_values_all_at_once() {
    let body = "
        entry:
          br label %loop
        loop:
          %a = phi i8 [ 1, %entry ], [ %b, %loop ]
          %b = phi i8 [ 2, %entry ], [ %a, %loop ]
          %again = phi i1 [ true, %entry ], [ false, %loop ]
          br i1 %again, label %loop, label %done
        done:
          %tens = mul i8 %a, 10
          %both = add i8 %tens, %b
          ret i8 %both";
    assert_returns(&main("i8", body), "21");
}

#[test]
fn values_and_blocks_with_no_name_are_numbered() {
    let body = "add i8 1, 2\nbr label %2\nmul i8 %1, 3\nret i8 %3";
    assert_returns(&main("i8", body), "9");
}

#[test]
fn a_constant_may_mix_numbers_addresses_and_poison() {
    let text = "
        @byte = global i8 7
        @table = global { [2 x ptr], <2 x i8> } { [2 x ptr] [ptr null, ptr @byte], <2 x i8> <i8 poison, i8 5> }
        define <2 x i8> @main() {
          %pointer = load ptr, ptr getelementptr (ptr, ptr @table, i64 1)
          %byte = load i8, ptr %pointer
          %lanes = load <2 x i8>, ptr getelementptr (ptr, ptr @table, i64 2)
          %bytes = insertelement <2 x i8> splat (i8 1), i8 %byte, i8 1
          %sums = add <2 x i8> %lanes, %bytes
          ret <2 x i8> %sums
        }";
    assert_returns(text, "[poison, 12]");
}

#[test]
fn samesign_gives_poison_for_different_signs() {
    let compare = |other| {
        main(
            "i1",
            &format!("%c = icmp samesign ult i8 -2, {other}\nret i1 %c"),
        )
    };
    assert_returns(&compare(-1), "1");
    assert_returns(&compare(1), "poison");
}

#[test]
fn the_flags_of_a_phi_count() {
    let body =
        "br label %next\nnext:\n%x = phi ninf float [ 0x7FF0000000000000, %0 ]\nret float %x";
    assert_returns(&main("float", body), "poison");
}

#[test]
fn the_range_of_an_intrinsic_counts() {
    let count = |end| {
        let call = format!("%n = call i8 @llvm.ctpop.i8(i8 7), !range !{{i8 0, i8 {end}}}");
        main("i8", &format!("{call}\nret i8 %n"))
    };
    assert_returns(&count(4), "3");
    assert_returns(&count(3), "poison");
}

#[test]
fn a_call_of_another_type_than_its_callee_is_a_mismatch() {
    let text = "
        define float @half(float %x) {
          ret float %x
        }
        define i8 @main() {
          call float @half($) ; // here
          ret i8 0
        }";
    assert_twins(text, ("", Ub::CallMismatch), ("float 1.0", "0"));
}

#[test]
fn an_invoke_can_pass_its_result_to_a_phi() {
    let text = "
        declare i32 @__gxx_personality_v0(...)
        define i8 @three() {
          ret i8 3
        }
        define i8 @main() personality ptr @__gxx_personality_v0 {
          %result = invoke i8 @three() to label %done unwind label %pad
        pad:
          landingpad { ptr, i32 } cleanup
          br label %done
        done:
          %either = phi i8 [ %result, %0 ], [ 0, %pad ]
          ret i8 %either
        }";
    assert_returns(text, "3");
}

#[test]
fn a_module_with_no_target_has_the_default_layout() {
    let body = "ret i64 ptrtoint (ptr getelementptr ({ i32, i64 }, ptr null, i32 0, i32 1) to i64)";
    let text = main("i64", body);
    assert_returns(&text, "4");
    assert_returns(&format!("target triple = \"x86_64-linux\"\n{text}"), "8");
}

#[test]
fn metadata_that_is_not_checked_is_unsupported_only_where_it_is_reached() {
    let body = "
          br i1 $, label %rare, label %done
        rare:
          fdiv float 1.0, 3.0, !fpmath !{float 2.5} ; // here
          br label %done
        done:
          ret i8 0";
    assert_returns(&main("i8", &body.replace('$', "false")), "0");
    assert_stops(&main("i8", &body.replace('$', "true")), Reason::Unsupported);
}

#[test]
fn a_formatted_string_must_not_overlap_its_target() {
    let text = r#"@text = global [16 x i8] c"abc\00\00\00\00\00\00\00\00\00\00\00\00\00"
        @format = constant [4 x i8] c"x%s\00"
        declare i32 @sprintf(ptr, ptr, ...)
        define i32 @main() {
          %target = getelementptr i8, ptr @text, i64 $
          %length = call i32 (ptr, ptr, ...) @sprintf(ptr %target, ptr @format, ptr @text) ; // here
          ret i32 %length
        }"#;
    assert_twins(text, ("2", Ub::Overlap), ("4", "4"));
}

#[test]
fn what_an_inner_call_writes_counts_for_the_noalias_of_the_outer_ones() {
    let text = "@cells = global [2 x i8] zeroinitializer
        define i8 @descend(ptr noalias %p, i8 %depth) {
          %is_deepest = icmp eq i8 %depth, 3
          br i1 %is_deepest, label %write, label %deeper
        write:
          store i8 7, ptr %p
          ret i8 0
        deeper:
          %next = add i8 %depth, 1
          call i8 @descend(ptr %p, i8 %next)
          %is_outermost = icmp eq i8 %depth, 0
          br i1 %is_outermost, label %read, label %done
        read:
          %other = getelementptr i8, ptr @cells, i64 $
          %cell = load i8, ptr %other ; // here
          ret i8 %cell
        done:
          ret i8 0
        }
        define i8 @main() {
          %cell = call i8 @descend(ptr @cells, i8 0)
          ret i8 %cell
        }";
    assert_twins(text, ("0", Ub::Noalias), ("1", "0"));
}

/// Runs on the block tier as an instruction, but for the last round.
fn in_three_rounds(declaration: &str, ty: &str, call: &str) -> String {
    format!(
        r#"@text = global [4 x i8] c"abc\00"
        {declaration}
        define {ty} @main() {{
        entry:
          br label %round
        round:
          %i = phi i32 [ 0, %entry ], [ %next, %round ]
          %is_last = icmp eq i32 %i, 2
          %x = select i1 %is_last, i32 $, i32 1
          {call} ; // here
          %next = add i32 %i, 1
          br i1 %is_last, label %done, label %round
        done:
          ret {ty} %result
        }}"#
    )
}

#[test]
fn a_call_of_an_intrinsic_keeps_the_promises_about_its_result() {
    let call = "%result = call noundef range(i32 0, 3) i32 @llvm.ctpop.i32(i32 %x)";
    let text = in_three_rounds("declare i32 @llvm.ctpop.i32(i32)", "i32", call);
    assert_twins(&text, ("7", Ub::PoisonUse), ("6", "2"));
}

#[test]
fn a_quick_call_of_the_library_keeps_its_checks() {
    let call = "%start = getelementptr i8, ptr @text, i32 %x
        %result = call i64 @strlen(ptr %start)";
    let text = in_three_rounds("declare i64 @strlen(ptr)", "i64", call);
    assert_twins(&text, ("4", Ub::OutOfBounds), ("0", "3"));
}

#[test]
fn a_quick_call_of_the_library_still_sets_errno() {
    let declarations = "declare double @sqrt(double)\ndeclare ptr @__errno_location()";
    let call = "%float = sitofp i32 %x to double
        %root = call double @sqrt(double %float)
        %errno = call ptr @__errno_location()
        %result = load i32, ptr %errno";
    let text = in_three_rounds(declarations, "i32", call);
    assert_returns(&text.replace('$', "-1"), "33");
    assert_returns(&text.replace('$', "4"), "0");
}

#[test]
fn a_variadic_call_passes_only_what_it_has() {
    let nth = "define i32 @nth(i32 %n, ...) {
        entry:
          %list = alloca [24 x i8], align 8
          call void @llvm.va_start.p0(ptr %list)
          br label %take
        take:
          %taken = phi i32 [ 1, %entry ], [ %more, %take ]
          %value = va_arg ptr %list, i32
          %more = add i32 %taken, 1
          %is_done = icmp eq i32 %taken, %n
          br i1 %is_done, label %done, label %take
        done:
          ret i32 %value
        }";
    let call = "%result = call i32 (i32, ...) @nth(i32 %x, i32 10, i32 20)";
    let text = in_three_rounds(nth, "i32", call).replace("; // here", "");
    let text = text.replace("ptr %list, i32", "ptr %list, i32 ; // here");
    assert_twins(&text, ("3", Ub::OutOfBounds), ("2", "20"));
}
