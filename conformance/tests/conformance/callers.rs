//! Each kind of unusual caller, with a rewrite that it refutes and a twin that it must not.

use mliri_conformance::{Assumption, Comparison, Rung, Settings, Verdict, refines};

use crate::refinement::{assert_inconclusive, assert_refines, compare, function, load, mismatch};

fn assuming(facts: &str, before: &str, after: &str) -> Comparison {
    let facts = facts
        .split(',')
        .map(|fact| fact.parse::<Assumption>().unwrap());
    let settings = facts.fold(Settings::default().with_inputs(500), Settings::assuming);
    refines(&load(before), &load(after), &settings).unwrap()
}

#[track_caller]
pub(crate) fn assert_needs(before: &str, after: &str, rung: Rung, needs: &[&str]) {
    assert_eq!(mismatch(before, after, rung).needs, needs);
    assert_refines(before, before);
    assert!(matches!(
        assuming("ordinary", before, after).verdict,
        Verdict::Refines
    ));
}

#[test]
fn pointers_may_be_equal_unless_they_are_noalias() {
    let with = |attribute: &str, result: &str| {
        format!(
            "define i32 @f(ptr {attribute} %p, ptr %q) {{
               store i32 5, ptr %p
               store i32 7, ptr %q
               %v = load i32, ptr %p
               ret i32 {result}
             }}"
        )
    };
    let [before, after] = ["%v", "5"].map(|result| with("", result));
    assert_needs(&before, &after, Rung::OtherValue, &["%p and %q overlap"]);
    assert!(matches!(
        assuming("disjoint", &before, &after).verdict,
        Verdict::Refines
    ));
    assert_refines(&with("noalias", "%v"), &with("noalias", "5"));
}

#[test]
fn a_pointer_may_be_barely_aligned_or_have_no_room_to_spare() {
    let with = |load: &str| format!("define void @f(ptr %p) {{\n%v = load {load}\nret void\n}}");
    let plain = with("i32, ptr %p, align 4");
    let found = mismatch(&plain, &with("i32, ptr %p, align 16"), Rung::NewUb);
    assert!(
        found.needs[0].starts_with("%p is aligned to only"),
        "{found:?}"
    );
    let needs = ["%p has room for only 1 element"];
    assert_needs(&plain, &with("i64, ptr %p, align 4"), Rung::NewUb, &needs);
    assert_refines(&plain, &with("i16, ptr %p, align 2"));
}

#[test]
fn a_pointer_may_be_null() {
    let with = |result: &str| {
        format!("define i1 @f(ptr %p) {{\n%null = icmp eq ptr %p, null\nret i1 {result}\n}}")
    };
    assert_needs(
        &with("%null"),
        &with("false"),
        Rung::OtherValue,
        &["%p is null"],
    );
}

#[test]
fn a_pointer_in_memory_leads_to_more_memory() {
    let with = |value: i32| {
        format!(
            "define void @f(ptr %list) {{
               %field = getelementptr inbounds i8, ptr %list, i64 8
               %next = load ptr, ptr %field
               store i32 {value}, ptr %next
               ret void
             }}"
        )
    };
    let found = mismatch(&with(1), &with(2), Rung::OtherMemory);
    assert!(
        found.place.contains("what byte 8 of argument 0 points to"),
        "{found:?}"
    );
    assert_refines(&with(1), &with(1));
}

#[test]
fn a_buffer_grows_until_the_function_is_defined() {
    let with = |offset: i32, value: i32| {
        format!(
            "define void @f(ptr %p) {{
               %far = getelementptr inbounds i32, ptr %p, i64 {offset}
               store i32 {value}, ptr %far
               ret void
             }}"
        )
    };
    for offset in [1000, -3] {
        mismatch(&with(offset, 1), &with(offset, 2), Rung::OtherMemory);
    }
    let beyond_reach = with(1 << 30, 1);
    assert_inconclusive(&beyond_reach, &beyond_reach, "no input was found");
}

#[test]
fn a_memref_has_any_layout_that_its_type_leaves_open() {
    let open = "memref<2xi32, strided<[?], offset: ?>>";
    let through = |ty: &str| {
        let body = format!(
            "%one = arith.constant 1 : index
             %cast = memref.cast %m : {open} to {ty}
             %r = memref.load %cast[%one] : {ty}"
        );
        function(&format!("%m: {open}"), "i32", &body)
    };
    let found = mismatch(&through(open), &through("memref<2xi32>"), Rung::NewUb);
    assert!(found.needs[0].contains("strides"), "{found:?}");
    assert_refines(
        &through(open),
        &through("memref<?xi32, strided<[?], offset: ?>>"),
    );
}

#[test]
fn overlap_says_nothing_where_parallel_iterations_would_depend_on_each_other() {
    let with = |body: &str| {
        format!("func.func @f(%a: memref<4xi32>, %b: memref<4xi32>) {{\n{body}\nreturn\n}}")
    };
    let structured = with("linalg.copy ins(%a : memref<4xi32>) outs(%b : memref<4xi32>)");
    let looping = |index: &str| {
        with(&format!(
            "affine.for %i = 0 to 4 {{
               %v = affine.load %a[{index}] : memref<4xi32>
               affine.store %v, %b[{index}] : memref<4xi32>
             }}"
        ))
    };
    assert_refines(&structured, &looping("%i"));
    assert_refines(&structured, &looping("3 - %i"));
    let needs = ["%a and %b overlap"];
    assert_needs(
        &looping("%i"),
        &looping("3 - %i"),
        Rung::OtherMemory,
        &needs,
    );
}

#[test]
fn a_function_may_free_its_buffer_only_if_it_did() {
    let with = |body: &str| format!("func.func @f(%m: memref<4xi32>) {{\n{body}\nreturn\n}}");
    let freeing = with("memref.dealloc %m : memref<4xi32>");
    assert_refines(&freeing, &freeing);
    assert_eq!(
        mismatch(&with(""), &freeing, Rung::OtherMemory).after,
        "(freed)"
    );
}

#[test]
fn memory_may_hold_poison() {
    let with = |op: &str| {
        let body = format!(
            "%true = arith.constant true\n%v = memref.load %m[] : memref<i1>\n%r = {op} : i1"
        );
        function("%c: i1, %m: memref<i1>", "i1", &body)
    };
    let [before, after] = ["arith.select %c, %true, %v", "arith.ori %c, %v"].map(with);
    assert_needs(&before, &after, Rung::MorePoison, &["%m holds poison"]);
    assert!(matches!(
        assuming("no-poison", &before, &after).verdict,
        Verdict::Refines
    ));
}

#[test]
fn a_public_variable_may_have_changed_and_a_private_one_may_not() {
    let with = |linkage: &str, result: &str| {
        format!(
            "@count = {linkage} global i32 3
             define i32 @f() {{\n%v = load i32, ptr @count\nret i32 {result}\n}}"
        )
    };
    assert_needs(
        &with("", "%v"),
        &with("", "3"),
        Rung::OtherValue,
        &["@count has changed"],
    );
    assert_refines(&with("internal", "%v"), &with("internal", "3"));
}

#[test]
fn an_external_global_holds_anything() {
    let with = |result: &str| {
        format!(
            "@limit = external global i32
             define i32 @f() {{\n%v = load i32, ptr @limit\nret i32 {result}\n}}"
        )
    };
    assert_refines(&with("%v"), &with("%v"));
    assert!(
        mismatch(&with("%v"), &with("0"), Rung::OtherValue)
            .needs
            .is_empty()
    );
}

#[test]
fn memory_that_is_returned_is_compared() {
    let with = |store: &str| {
        format!(
            "declare ptr @malloc(i64)
             define ptr @f(i32 %x) {{\n%p = call ptr @malloc(i64 4)\n{store}\nret ptr %p\n}}"
        )
    };
    let storing = with("store i32 %x, ptr %p");
    mismatch(&storing, &with("store i32 0, ptr %p"), Rung::OtherMemory);
    assert_refines(&storing, &with("store i32 %x, ptr %p, align 1"));
}

#[test]
fn memory_that_is_returned_is_compared_to_its_end() {
    let with = |value: u8| {
        format!(
            "declare ptr @malloc(i64)
             define ptr @f() {{
               %p = call ptr @malloc(i64 8000)
               %last = getelementptr i8, ptr %p, i64 7999
               store i8 {value}, ptr %last
               ret ptr %p
             }}"
        )
    };
    mismatch(&with(1), &with(2), Rung::OtherMemory);
}

#[test]
fn each_use_of_undef_may_differ_and_none_may_be_poison() {
    let with = |body: &str| format!("define i8 @f(i8 %x) {{\n{body}\nret i8 %r\n}}");
    let shift = with("%r = shl i8 %x, 1");
    assert_needs(
        &shift,
        &with("%r = add i8 %x, %x"),
        Rung::MoreUndef,
        &["%x is undef"],
    );
    assert_refines(&shift, &with("%r = mul i8 %x, 2"));
    let [undef, poison] = ["undef", "poison"].map(|it| with(&format!("%r = add i8 {it}, 0")));
    mismatch(&undef, &poison, Rung::MorePoison);
    assert_refines(&poison, &undef);
}

#[test]
fn negation_keeps_the_bits_of_a_nan() {
    let with = |op: &str| format!("define float @f(float %x) {{\n%r = {op} %x\nret float %r\n}}");
    mismatch(
        &with("fneg float"),
        &with("fsub float -0.0,"),
        Rung::OtherValue,
    );
    assert_refines(&with("fsub float -0.0,"), &with("fneg float"));
}

#[test]
fn no_freedom_may_be_gained() {
    let with = |flags: &str| {
        let body = format!(
            "%p = arith.mulf %x, %y fastmath<{flags}> : f32
             %r = arith.addf %p, %x fastmath<{flags}> : f32"
        );
        function("%x: f32, %y: f32", "f32", &body)
    };
    for flag in ["nsz", "contract"] {
        mismatch(&with("none"), &with(flag), Rung::OtherValue);
        assert_refines(&with(flag), &with("none"));
    }
}

#[test]
fn a_mismatch_for_an_ordinary_caller_comes_first() {
    let with = |null_test: &str, constant: i32| {
        format!(
            "define i1 @rare(ptr %p) {{\n%null = icmp eq ptr %p, null\nret i1 {null_test}\n}}
             define i32 @common(i32 %x) {{\nret i32 {constant}\n}}"
        )
    };
    let found = mismatch(&with("%null", 1), &with("false", 2), Rung::OtherValue);
    assert_eq!(found.function, "common");
}

#[test]
fn a_range_and_a_shape_can_be_assumed() {
    let divide = |op: &str| {
        let body = format!("%two = arith.constant 2 : i32\n%r = arith.{op} %n, %two : i32");
        function("%n: i32", "i32", &body)
    };
    let [before, after] = ["divsi", "divui"].map(divide);
    assert!(matches!(
        assuming("%n=0..1000", &before, &after).verdict,
        Verdict::Refines
    ));
    assert!(
        assuming("%n=-1..1000", &before, &after)
            .mismatch()
            .is_some()
    );

    let length = |body: &str| function("%t: tensor<?xi32>", "index", body);
    let before = length("%c0 = arith.constant 0 : index\n%r = tensor.dim %t, %c0 : tensor<?xi32>");
    let after = length("%r = arith.constant 48 : index");
    assert!(matches!(
        assuming("arg0=48", &before, &after).verdict,
        Verdict::Refines
    ));
    assert!(assuming("arg0=47", &before, &after).mismatch().is_some());
}

#[test]
fn extents_come_from_the_programs() {
    let with = |result: &str| {
        let body = format!(
            "%c0 = arith.constant 0 : index
             %tile = arith.constant 64 : index
             %n = tensor.dim %t, %c0 : tensor<?xi32>
             %r = arith.minui %n, {result} : index"
        );
        function("%t: tensor<?xi32>", "index", &body)
    };
    mismatch(&with("%n"), &with("%tile"), Rung::OtherValue);

    let body =
        "%r = tensor.extract_slice %t[40, 1][3, 50][1, 1] : tensor<?x?xi8> to tensor<3x50xi8>";
    let slicing = function("%t: tensor<?x?xi8>", "tensor<3x50xi8>", body);
    assert_refines(&slicing, &slicing);
}

#[test]
fn the_share_of_ops_that_ran_is_known() {
    let text = "define i32 @f(i32 %x) {
                  br i1 true, label %yes, label %no
                yes:
                  ret i32 %x
                no:
                  ret i32 %x
                }";
    let reach = assert_refines(text, text).reach.unwrap();
    assert_eq!(reach.ops - reach.reached, 2);
}

#[test]
fn a_gpu_op_is_judged_in_a_launch() {
    let with = |dimension: &str| {
        format!(
            "func.func @f(%m: memref<64xindex>) {{
               %x = gpu.global_id x
               %v = gpu.thread_id {dimension}
               memref.store %v, %m[%x] : memref<64xindex>
               return
             }}"
        )
    };
    let [same, other] = ["x", "y"].map(|it| assuming("ordinary", &with("x"), &with(it)));
    assert!(matches!(same.verdict, Verdict::Refines));
    assert_eq!(other.mismatch().unwrap().rung, Rung::OtherMemory);
}

#[test]
fn the_first_tensor_that_diverges_is_blamed() {
    let with = |op: &str| {
        let body = format!(
            "%a = arith.muli %t, %t : tensor<4xi32>
             %b = arith.{op} %a, %t : tensor<4xi32>
             %c = arith.muli %b, %b : tensor<4xi32>
             %r = arith.addi %c, %a : tensor<4xi32>"
        );
        function("%t: tensor<4xi32>", "tensor<4xi32>", &body)
    };
    let found = mismatch(&with("addi"), &with("subi"), Rung::OtherValue);
    let after = load(&with("subi"));
    let line = |op: Option<_>| after.module().op(op.unwrap()).position().line;
    assert_eq!((line(found.op), line(found.last_op)), (3, 5));
}

#[test]
fn each_thread_of_a_launch_has_its_own_results() {
    let with = |dimension: &str| function("", "index", &format!("%r = gpu.thread_id {dimension}"));
    assert_refines(&with("y"), &with("y"));
    mismatch(&with("y"), &with("z"), Rung::OtherValue);
}

#[test]
fn a_freeze_may_not_be_dropped() {
    let with = |body: &str| format!("define i32 @f(i32 %x) {{\n{body}\nret i32 %r\n}}");
    let [frozen, plain] = ["freeze i32 %x", "add i32 %x, 0"]
        .map(|op| with(&format!("%y = {op}\n%r = add i32 %y, 5")));
    assert!(compare(&frozen, &plain).mismatch().is_some());
    assert_refines(&plain, &frozen);
    // One of the frozen values overflows, so poison may be right.
    let flagged = |text: &str| text.replace("add i32 %y", "add nsw i32 %y");
    assert!(
        compare(&flagged(&frozen), &flagged(&plain))
            .mismatch()
            .is_none()
    );
}

#[test]
fn a_returned_copy_of_a_nocapture_argument_is_of_no_use() {
    let with = |attribute: &str, result: &str| {
        format!("define ptr @f(ptr dereferenceable(1) {attribute} %p) {{\nret ptr {result}\n}}")
    };
    mismatch(
        &with("", "%p"),
        &with("captures(none)", "%p"),
        Rung::MorePoison,
    );
    assert_refines(&with("captures(none)", "%p"), &with("", "poison"));
}

#[test]
fn a_dangling_pointer_is_not_as_bad_as_poison() {
    let with = |promise: &str, result: &str| {
        format!("define {promise} ptr @f() {{\n%p = alloca i32\nret ptr {result}\n}}")
    };
    assert_refines(&with("", "%p"), &with("", "%p"));
    mismatch(&with("", "%p"), &with("", "poison"), Rung::MorePoison);
    mismatch(
        &with("", "%p"),
        &with("dereferenceable(4)", "%p"),
        Rung::NewUb,
    );
}

#[test]
fn a_bare_pointer_that_is_returned_has_the_layout_of_its_memref() {
    let ty = "memref<2x2xi32, strided<[3, 1], offset: 1>>";
    let before = format!("func.func @f(%m: {ty}) -> {ty} {{\nreturn %m : {ty}\n}}");
    assert_refines(&before, "define ptr @f(ptr %m) {\nret ptr %m\n}");
}

#[test]
fn what_langref_leaves_open_is_no_mismatch() {
    let pairs = [
        // The spare bits of a stored integer.
        (
            "%v = load i12, ptr %p\nstore i12 %v, ptr %p\nret i32 0",
            "ret i32 0",
        ),
        // The magnitude of a comparison.
        (
            "store i16 256, ptr %p\n%q = getelementptr i8, ptr %p, i64 1
             %r = call i32 @memcmp(ptr %p, ptr %q, i64 1)\nret i32 %r",
            "store i16 256, ptr %p\nret i32 -7",
        ),
        // A tail call that reads the caller's stack.
        (
            "%a = alloca i8\ntail call void @llvm.memcpy(ptr %p, ptr %a, i64 1, i1 false)\nret i32 0",
            "ret i32 1",
        ),
        // A call that does not fit its callee.
        ("%r = call i32 @g(i32 1, i32 2)\nret i32 %r", "unreachable"),
    ];
    for (before, after) in pairs {
        let [before, after] = [before, after].map(|body| {
            format!(
                "declare i32 @memcmp(ptr, ptr, i64)
                 declare void @llvm.memcpy(ptr, ptr, i64, i1)
                 declare i32 @g(i32)
                 define i32 @f(ptr %p) {{\n{body}\n}}"
            )
        });
        let comparison = compare(&before, &after);
        assert!(comparison.mismatch().is_none(), "{comparison:#?}");
    }
}

#[test]
fn dereferenceable_or_null_rules_out_poison() {
    let with = |attribute: &str| format!("define void @f(ptr {attribute} %p) {{\nret void\n}}");
    assert_refines(&with("dereferenceable_or_null(4)"), &with("noundef"));
    mismatch(&with(""), &with("noundef"), Rung::NewUb);
}

#[test]
fn the_elements_of_a_vector_have_no_padding() {
    let with = |address: &str| {
        format!(
            "target datalayout = \"e-i16:64\"
             define ptr @f(ptr %p) {{\n%r = getelementptr {address}\nret ptr %r\n}}"
        )
    };
    assert_refines(
        &with("<4 x i16>, ptr %p, i64 0, i64 3"),
        &with("i8, ptr %p, i64 6"),
    );
}

#[test]
fn a_length_keeps_its_high_bits() {
    let with = |length: &str| {
        format!(
            "declare void @llvm.memset.p0.i128(ptr, i8, i128, i1)
             define void @f(ptr %p) {{
               call void @llvm.memset.p0.i128(ptr %p, i8 0, i128 {length}, i1 false)
               ret void
             }}"
        )
    };
    mismatch(&with("0"), &with("18446744073709551616"), Rung::NewUb);
}

#[test]
fn a_parameter_that_stands_for_the_lane_gets_its_id() {
    let with = |step: &str| {
        format!(
            "func.func @f(%lane: index, %v: vector<32xi32>) -> vector<1xi32> {{
               %r = gpu.warp_execute_on_lane_0(%lane)[32] -> (vector<1xi32>) {{
                 %w = arith.{step} %v, %v : vector<32xi32>
                 gpu.yield %w : vector<32xi32>
               }}
               return %r : vector<1xi32>
             }}"
        )
    };
    let distributed = "func.func @f(%lane: index, %v: vector<32xi32>) -> vector<1xi32> {
                         %e = vector.extract %v[%lane] : i32 from vector<32xi32>
                         %w = arith.addi %e, %e : i32
                         %r = vector.broadcast %w : i32 to vector<1xi32>
                         return %r : vector<1xi32>
                       }";
    let [same, other] = ["addi", "muli"].map(|it| assuming("ordinary", &with(it), distributed));
    assert!(matches!(same.verdict, Verdict::Refines), "{same:#?}");
    assert!(other.mismatch().is_some());
}

#[test]
fn shapes_must_agree_even_where_there_are_no_iterations() {
    let with = |rows: &str| {
        format!(
            "func.func @f(%a: tensor<?x0xi8>, %sums: tensor<?xi8>) -> index {{
               %r = linalg.generic {{
                 indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
                 iterator_types = [\"parallel\", \"reduction\"]
               }} ins(%a : tensor<?x0xi8>) outs(%sums : tensor<?xi8>) {{
               ^bb0(%x: i8, %sum: i8):
                 linalg.yield %x : i8
               }} -> tensor<?xi8>
               %c0 = arith.constant 0 : index
               %n = tensor.dim {rows}
               return %n : index
             }}"
        )
    };
    assert_refines(
        &with("%r, %c0 : tensor<?xi8>"),
        &with("%a, %c0 : tensor<?x0xi8>"),
    );
}

#[test]
fn an_unknown_op_that_holds_functions_is_their_symbol_table() {
    let with = |value: i32| {
        format!(
            "\"my.scope\"() ({{
               func.func private @g(%x: i32) -> i32 {{\nreturn %x : i32\n}}
               func.func @f() -> i32 {{
                 %c = arith.constant {value} : i32
                 %r = func.call @g(%c) : (i32) -> i32
                 func.return %r : i32
               }}
             }}) : () -> ()"
        )
    };
    mismatch(&with(1), &with(2), Rung::OtherValue);
}

#[test]
fn a_comparison_of_bytes_keeps_its_sign() {
    let with = |operands: &str| {
        format!(
            "declare i32 @memcmp(ptr, ptr, i64)
             define i32 @f(ptr %p, ptr %q) {{\n%r = call i32 @memcmp({operands}, i64 2)\nret i32 %r\n}}"
        )
    };
    let [forward, backward] = ["ptr %p, ptr %q", "ptr %q, ptr %p"].map(with);
    assert_refines(&forward, &forward);
    mismatch(&forward, &backward, Rung::OtherValue);
}
