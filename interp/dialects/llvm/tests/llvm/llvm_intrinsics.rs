//! The intrinsics that touch memory, stop the run or depend on the target. `conformance` checks the
//! values of the rest.

use mliri_interp::{Options, Reason, Target, Ub};

use crate::support::{assert_returns, assert_rule_twins, assert_stops, assert_twins, run_with};

/// `body` defines `%r`. `%p` points to the six `i32` from 1 to 6, and is aligned to 16.
fn main(result: &str, body: &str) -> String {
    format!(
        "!v = vector<4xi32>
         !m = vector<4xi1>
         llvm.mlir.global @data(dense<[1, 2, 3, 4, 5, 6]> : tensor<6xi32>) {{alignment = 16 : i64}} : !llvm.array<6 x i32>
         llvm.func @main() -> {result} {{
           %p = llvm.mlir.addressof @data : !llvm.ptr
           %v = llvm.mlir.constant(dense<[10, 20, 30, 40]> : !v) : !v
           %all = llvm.mlir.constant(dense<true> : !m) : !m
           %odd = llvm.mlir.constant(dense<[false, true, false, true]> : !m) : !m
           %false = llvm.mlir.constant(false) : i1
           %c0 = llvm.mlir.constant(0 : i32) : i32
           %c1 = llvm.mlir.constant(1 : i32) : i32
           %c2 = llvm.mlir.constant(2 : i32) : i32
           %c3 = llvm.mlir.constant(3 : i32) : i32
           %c4 = llvm.mlir.constant(4 : i32) : i32
           {body}
           llvm.return %r : {result}
         }}"
    )
}

/// A program that returns the memory at `%p` after `body`.
fn writing(body: &str) -> String {
    main(
        "!llvm.array<6 x i32>",
        &format!("{body}\n%r = llvm.load %p : !llvm.ptr -> !llvm.array<6 x i32>"),
    )
}

fn call(name: &str, arguments: &str, types: &str, result: &str) -> String {
    format!(
        r#"%r = llvm.call_intrinsic "llvm.{name}"({arguments}) : ({types}) -> {result} // here"#
    )
}

fn calling(name: &str, arguments: &str, types: &str, result: &str) -> String {
    main(result, &call(name, arguments, types, result))
}

const AT: &str = "%q = llvm.getelementptr %p[$] : (!llvm.ptr) -> !llvm.ptr, i32";

#[test]
fn only_enabled_lanes_must_be_in_bounds() {
    let load = "%r = llvm.intr.masked.load %q, %odd, %v {alignment = 4 : i32} : (!llvm.ptr, !m, !v) -> !v // here";
    assert_twins(
        &main("!v", &format!("{AT}\n{load}")),
        ("-2", Ub::OutOfBounds),
        ("-1", "[10, 1, 30, 3]"),
    );
    let store =
        "llvm.intr.masked.store %v, %q, %odd {alignment = 4 : i32} : !v, !m into !llvm.ptr // here";
    assert_twins(
        &writing(&format!("{AT}\n{store}")),
        ("3", Ub::OutOfBounds),
        ("-1", "[20, 2, 40, 4, 5, 6]"),
    );
}

#[test]
fn a_predicated_load_has_the_alignment_of_its_vector() {
    let load = r#"%r = "llvm.intr.vp.load"(%q, %odd, %c2) : (!llvm.ptr, !m, i32) -> !v // here"#;
    let text = main("!v", &format!("{AT}\n{load}"));
    assert_twins(
        &text,
        ("1", Ub::Misaligned),
        ("4", "[poison, 6, poison, poison]"),
    );
}

#[test]
fn a_poison_mask_bit_may_be_set() {
    let body = "%poison = llvm.mlir.poison : i1
        %mask = llvm.insertelement %poison, %odd[%c0 : i32] : !m
        %r = llvm.intr.masked.load %q, %mask, %v {alignment = 4 : i32} : (!llvm.ptr, !m, !v) -> !v // here";
    assert_twins(
        &main("!v", &format!("{AT}\n{body}")),
        ("-1", Ub::OutOfBounds),
        ("0", "[poison, 2, 30, 4]"),
    );
}

#[test]
fn masked_accesses_pack_narrow_lanes() {
    let body = "%n = llvm.mlir.constant(dense<[1, 2, 3, 4]> : vector<4xi4>) : vector<4xi4>
        llvm.intr.masked.store %n, %p, %odd {alignment = 1 : i32} : vector<4xi4>, !m into !llvm.ptr";
    assert_returns(&writing(body), &format!("[{}, 2, 3, 4, 5, 6]", 0x4021));
    let load = "%r = llvm.intr.masked.load %p, %all {alignment = 1 : i32} : (!llvm.ptr, !m) -> vector<4xi4>";
    assert_returns(
        &main("vector<4xi4>", &format!("{body}\n{load}")),
        "[1, 2, 0, 4]",
    );
}

#[test]
fn the_last_lane_of_a_scatter_to_one_address_stays() {
    let pointers = "%i = llvm.mlir.constant(dense<[5, 0, 5, 0]> : !v) : !v
        %ps = llvm.getelementptr %p[%i] : (!llvm.ptr, !v) -> vector<4x!llvm.ptr>, i32";
    let scatter = "llvm.intr.masked.scatter %v, %ps, %all {alignment = 4 : i32} : !v, !m into vector<4x!llvm.ptr>";
    assert_returns(
        &writing(&format!("{pointers}\n{scatter}")),
        "[40, 2, 3, 4, 5, 30]",
    );
    let histogram = r#"llvm.call_intrinsic "llvm.experimental.vector.histogram.add"(%ps, %c3, %odd)
        : (vector<4x!llvm.ptr>, i32, !m) -> ()"#;
    assert_returns(
        &writing(&format!("{pointers}\n{histogram}")),
        "[7, 2, 3, 4, 5, 6]",
    );
}

#[test]
fn a_first_fault_load_needs_only_its_first_lane() {
    let result = "!llvm.struct<(!v, i32)>";
    let text = main(
        result,
        &format!(
            "{AT}\n{}",
            call("vp.load.ff", "%q, %all, %c4", "!llvm.ptr, !m, i32", result)
        ),
    );
    assert_twins(
        &text,
        ("8", Ub::OutOfBounds),
        ("4", "[[5, 6, poison, poison], 2]"),
    );
}

#[test]
fn the_vector_length_must_not_exceed_the_lanes() {
    let body = r#"%n = llvm.mlir.constant($ : i32) : i32
        %r = "llvm.intr.vp.add"(%v, %v, %odd, %n) : (!v, !v, !m, i32) -> !v // here"#;
    assert_rule_twins(
        &main("!v", body),
        ("5", "explicit vector length 5 is more than"),
        ("4", "[poison, 40, poison, 80]"),
    );
}

#[test]
fn predicated_shuffles() {
    let reverse = calling(
        "experimental.vp.reverse",
        "%v, %all, %c3",
        "!v, !m, i32",
        "!v",
    );
    assert_returns(&reverse, "[30, 20, 10, poison]");
    let splice = calling(
        "experimental.vp.splice",
        "%v, %v, $, %all, %c2, %c3",
        "!v, !v, i32, !m, i32, i32",
        "!v",
    );
    assert_rule_twins(
        &splice,
        ("%c2", "is outside the"),
        ("%c1", "[20, 10, 20, undef]"),
    );
    assert_returns(
        &calling(
            "vp.cttz.elts",
            "%v, %false, %odd, %c4",
            "!v, i1, !m, i32",
            "i32",
        ),
        "1",
    );
}

#[test]
fn the_columns_of_a_matrix_must_not_overlap() {
    let body = "%r = llvm.intr.matrix.column.major.load %p, <stride = $>
        {isVolatile = false, rows = 2 : i32, columns = 2 : i32} : !v from !llvm.ptr stride i32";
    let text = main("!v", &body.replacen('\n', " // here\n", 1));
    assert_rule_twins(
        &text,
        ("%c1", "is less than the 2 rows"),
        ("%c4", "[1, 2, 5, 6]"),
    );
}

#[test]
fn a_pattern_must_fit_its_object() {
    let body = r#"%wide = llvm.mlir.constant(0x800000007 : i64) : i64
        llvm.call_intrinsic "llvm.experimental.memset.pattern"(%p, %wide, $, %false) : (!llvm.ptr, i64, i32, i1) -> () // here"#;
    assert_twins(
        &writing(body),
        ("%c4", Ub::OutOfBounds),
        ("%c3", "[7, 8, 7, 8, 7, 8]"),
    );
}

#[test]
fn a_masked_pointer_keeps_its_object() {
    let body = "%mask = llvm.mlir.constant(-16 : i64) : i64
        %aligned = llvm.intr.ptrmask %q, %mask : (!llvm.ptr, i64) -> !llvm.ptr
        %r = llvm.load %aligned : !llvm.ptr -> i32 // here";
    assert_twins(
        &main("i32", &format!("{AT}\n{body}")),
        ("8", Ub::OutOfBounds),
        ("7", "5"),
    );
}

#[test]
fn constrained_conversions_round_as_told() {
    let one = 1f32.to_bits() as i32;
    for (mode, steps) in [
        ("tonearest", [0, 0]),
        ("tonearestaway", [1, 1]),
        ("upward", [1, 0]),
        ("downward", [0, 1]),
        ("towardzero", [0, 0]),
    ] {
        // Halfway between 1 and the next `f32`, and its negation.
        let body = format!(
            "%x = llvm.mlir.constant(dense<[0x3FF0000010000000, 0xBFF0000010000000]> : vector<2xf64>) : vector<2xf64>
             %r = llvm.intr.experimental.constrained.fptrunc %x {mode} ignore : vector<2xf64> to vector<2xf32>"
        );
        assert_returns(
            &main("vector<2xf32>", &body),
            &format!("[{}, {}]", one + steps[0], (one | i32::MIN) + steps[1]),
        );
    }
}

#[test]
fn scalable_vectors_follow_vscale() {
    let body = "%steps = llvm.intr.stepvector : vector<[2]xi32>
        %r = llvm.intr.vector.extract %steps[4] : !v from vector<[2]xi32>";
    let mut target = Target::default();
    for (vscale, expected) in [(2, "[poison, poison, poison, poison]"), (4, "[4, 5, 6, 7]")] {
        target.vscale = vscale;
        assert_eq!(
            run_with(&main("!v", body), target, Options::default())
                .ending
                .as_deref(),
            Ok(expected)
        );
    }
    target.vscale = 4;
    let narrow = main("i2", r#"%r = "llvm.intr.vscale"() : () -> i2"#);
    assert_eq!(
        run_with(&narrow, target, Options::default())
            .ending
            .as_deref(),
        Ok("poison")
    );
}

#[test]
fn a_declared_intrinsic_can_be_called() {
    let text = main(
        "!v",
        "%r = llvm.call @llvm.vector.reverse.v4i32(%v) : (!v) -> !v",
    );
    assert_returns(
        &(text + "\nllvm.func @llvm.vector.reverse.v4i32(!v) -> !v"),
        "[40, 30, 20, 10]",
    );
}

#[test]
fn a_call_of_an_intrinsic_is_checked() {
    assert_returns(&calling("umax.i32", "%c1, %c2", "i32, i32", "i32"), "2");
    assert_stops(
        &calling("umax.i32", "%c1, %false", "i32, i1", "i32"),
        Reason::Invalid,
    );
    assert_stops(&calling("umax.i32", "%c1", "i32", "i32"), Reason::Invalid);
    assert_stops(&calling("bswap", "%false", "i1", "i1"), Reason::Invalid);
    assert_stops(&calling("x86.rdtsc", "", "", "i64"), Reason::Unsupported);
}

#[test]
fn only_empty_assembly_runs() {
    let text = |code: &str, constraints: &str| {
        main(
            "i32",
            &format!(
                r#"%r = llvm.inline_asm "{code}", "{constraints}" %c1, %c2 : (i32, i32) -> i32 // here"#
            ),
        )
    };
    assert_returns(&text("", "=r,r,0,~{memory}"), "2");
    assert_stops(&text("", "=r,r,r"), Reason::Unsupported);
    assert_stops(&text("", "=r,=*imr,0,1"), Reason::Unsupported);
    assert_stops(&text("nop", "=r,r,0"), Reason::Unsupported);
}

#[test]
fn restoring_the_stack_ends_the_later_objects() {
    let body = "%early = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
        %saved = llvm.intr.stacksave : !llvm.ptr
        %late = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
        llvm.intr.stackrestore %saved : !llvm.ptr
        llvm.store %c3, $ : i32, !llvm.ptr // here
        %r = llvm.load $ : !llvm.ptr -> i32";
    assert_twins(
        &main("i32", body),
        ("%late", Ub::UseAfterFree),
        ("%early", "3"),
    );
}

#[test]
fn a_masked_call_may_pass_its_alignment_as_before_llvm_22() {
    let pointers = "%i = llvm.mlir.constant(dense<[0, 1, 2, 3]> : !v) : !v
        %ps = llvm.getelementptr %q[%i] : (!llvm.ptr, !v) -> vector<4x!llvm.ptr>, i32
        %align = llvm.mlir.constant($ : i32) : i32";
    let before = format!("{}\n{pointers}", AT.replace('$', "1"));
    for (load, store, pointer, ty) in [
        ("load", "store", "%q", "!llvm.ptr"),
        ("gather", "scatter", "%ps", "vector<4x!llvm.ptr>"),
    ] {
        let arguments = format!("{pointer}, %align, %odd");
        let types = format!("{ty}, i32, !m");
        let load = call(
            &format!("masked.{load}"),
            &format!("{arguments}, %v"),
            &format!("{types}, !v"),
            "!v",
        );
        let text = main("!v", &format!("{before}\n{load}"));
        assert_twins(&text, ("16", Ub::Misaligned), ("4", "[10, 3, 30, 5]"));
        assert_stops(&text.replace('$', "3"), Reason::Invalid);
        let store = format!(
            r#"llvm.call_intrinsic "llvm.masked.{store}"(%v, {arguments}) : (!v, {types}) -> () // here"#
        );
        assert_twins(
            &writing(&format!("{before}\n{store}")),
            ("16", Ub::Misaligned),
            ("0", "[1, 2, 20, 4, 40, 6]"),
        );
    }
}
