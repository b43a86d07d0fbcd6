//! The memref dialect.

use mliri_interp::{Reason, Ub};

use crate::support::{assert_returns, assert_rule_twins, assert_stops, assert_twins};

/// A `main` that returns the `i32` `%r`. It starts with the indices `%0` to `%9` and `%n` = -1, and
/// with `%m` and `%d`, one 2x3 buffer of the numbers 10 to 15 under a static and a dynamic type.
pub fn with_buffer(body: &str) -> String {
    let indices: String = (0..10)
        .map(|index| format!("%{index} = arith.constant {index} : index "))
        .collect();
    format!(
        "memref.global constant @table : memref<2x3xi32> = dense<[[10, 11, 12], [13, 14, 15]]>
        func.func @main() -> i32 {{
          {indices} %n = arith.constant -1 : index %seven = arith.constant 7 : i32
          %table = memref.get_global @table : memref<2x3xi32>
          %m = memref.alloc() : memref<2x3xi32>
          memref.copy %table, %m : memref<2x3xi32> to memref<2x3xi32>
          %d = memref.cast %m : memref<2x3xi32> to memref<?x?xi32>
          {body}
          return %r : i32
        }}"
    )
}

#[track_caller]
fn twins(body: &str, bad: (&str, Ub), good: (&str, &str)) {
    assert_twins(&with_buffer(body), bad, good);
}

#[track_caller]
fn rule_twins(body: &str, bad: (&str, &str), good: (&str, &str)) {
    assert_rule_twins(&with_buffer(body), bad, good);
}

#[track_caller]
fn gives(body: &str, expected: &str) {
    assert_returns(&with_buffer(body), expected);
}

#[test]
fn an_index_stays_within_its_dimension_not_just_the_allocation() {
    twins(
        "%r = memref.load %m[%0, $] : memref<2x3xi32> // here",
        ("%3", Ub::OutOfBounds),
        ("%2", "12"),
    );
    twins(
        "%r = memref.load %m[%1, $] : memref<2x3xi32> // here",
        ("%n", Ub::OutOfBounds),
        ("%0", "13"),
    );
    let store = "memref.store %seven, %m[%0, $] : memref<2x3xi32> // here
        %r = memref.load %m[%0, %2] : memref<2x3xi32>";
    twins(store, ("%3", Ub::OutOfBounds), ("%2", "7"));
}

#[test]
fn an_index_is_well_defined() {
    let body = "%p = ub.poison : index
        %r = memref.load %m[%0, $] : memref<2x3xi32> // here";
    twins(body, ("%p", Ub::PoisonUse), ("%1", "11"));
}

#[test]
fn fresh_memory_is_undef() {
    gives(
        "%a = memref.alloc() : memref<i32> %r = memref.load %a[] : memref<i32>",
        "undef",
    );
    gives(
        "%a = memref.alloca() : memref<i32> %r = memref.load %a[] : memref<i32>",
        "undef",
    );
}

#[test]
fn a_size_is_not_negative() {
    let body = "%a = memref.alloc($) : memref<?xi32> // here
        %r = arith.constant 0 : i32";
    rule_twins(body, ("%n", "has the negative size"), ("%0", "0"));
}

#[test]
fn freed_memory_is_not_used() {
    let body = "$
        %r = memref.load %d[%0, %0] : memref<?x?xi32> // here";
    twins(
        body,
        ("memref.dealloc %m : memref<2x3xi32>", Ub::UseAfterFree),
        ("", "10"),
    );
}

#[test]
fn only_live_heap_memory_is_freed() {
    let body = "%a = memref.alloca() : memref<2x3xi32> %b = memref.alloc() : memref<2x3xi32>
        memref.dealloc %d : memref<?x?xi32>
        memref.dealloc $ : memref<2x3xi32> // here
        %r = arith.constant 0 : i32";
    for bad in ["%m", "%a", "%table"] {
        twins(body, (bad, Ub::InvalidFree), ("%b", "0"));
    }
}

#[test]
fn a_constant_global_is_not_written() {
    let body = "memref.store %seven, $[%0, %0] : memref<2x3xi32> // here
        %r = memref.load %m[%0, %0] : memref<2x3xi32>";
    twins(body, ("%table", Ub::ConstantWrite), ("%m", "7"));
}

#[test]
fn a_global_is_zero_undef_or_external() {
    let program = |initial| {
        format!(
            "memref.global @g : memref<2xi32> {initial}
            func.func @main() -> i32 {{
              %g = memref.get_global @g : memref<2xi32>
              %1 = arith.constant 1 : index
              %r = memref.load %g[%1] : memref<2xi32>
              return %r : i32
            }}"
        )
    };
    assert_returns(&program("= dense<0>"), "0");
    assert_returns(&program("= dense<5>"), "5");
    assert_returns(&program("= uninitialized"), "undef");
    assert_stops(&program("// here"), Reason::Unsupported);
}

#[test]
fn a_scope_ends_its_allocas() {
    let body = "%s = memref.alloca_scope -> memref<2x3xi32> {
          %a = memref.alloca() : memref<2x3xi32>
          memref.alloca_scope.return $ : memref<2x3xi32>
        }
        %r = memref.load %s[%0, %0] : memref<2x3xi32> // here";
    twins(body, ("%a", Ub::UseAfterFree), ("%m", "10"));
}

#[test]
fn realloc_keeps_the_contents_and_ends_the_old_memref() {
    let body = "%a = memref.alloc(%1) : memref<?xi32>
        memref.store %seven, %a[%0] : memref<?xi32>
        %b = memref.realloc %a(%4) : memref<?xi32> to memref<?xi32>
        %r = memref.load $ : memref<?xi32> // here";
    twins(body, ("%a[%0]", Ub::UseAfterFree), ("%b[%0]", "7"));
    gives(&body.replace('$', "%b[%3]"), "undef");
}

#[test]
fn a_dimension_exists() {
    let body = "%s = memref.dim %d, $ : memref<?x?xi32> // here
        %r = arith.index_cast %s : index to i32";
    twins(body, ("%2", Ub::OutOfBounds), ("%1", "3"));
}

#[test]
fn a_cast_asserts_rank_sizes_offset_and_strides() {
    let body = "%u = memref.cast %m : memref<2x3xi32> to memref<*xi32>
        %c = memref.cast %u : memref<*xi32> to memref<$> // here
        %r = arith.constant 0 : i32";
    for (bad, words) in [
        ("?xi32", "the shape 2x3 is not a"),
        ("?x2xi32", "the shape 2x3 is not a"),
        ("?x?xi32, strided<[?, ?], offset: 1>", "whose offset is 0"),
        (
            "?x?xi32, strided<[4, 1]>",
            "whose stride in dimension 0 is 3",
        ),
    ] {
        rule_twins(body, (bad, words), ("2x?xi32, strided<[3, 1]>", "0"));
    }
}

#[test]
fn a_subview_lies_within_its_source() {
    let body = "%s = memref.subview %m[1, 0] [1, 2] [1, $] // here
          : memref<2x3xi32> to memref<2xi32, strided<[?], offset: 3>>
        %r = memref.load %s[%1] : memref<2xi32, strided<[?], offset: 3>>";
    twins(body, ("%3", Ub::OutOfBounds), ("%2", "15"));
}

#[test]
fn a_rank_reducing_subview_keeps_the_dimension_whose_stride_it_names() {
    for stride in [1, 3] {
        let ty = format!("memref<1xi32, strided<[{stride}], offset: 4>>");
        let body = format!(
            "%s = memref.subview %m[1, 1] [1, 1] [1, 1] : memref<2x3xi32> to {ty}
            %r = memref.load %s[%0] : {ty}"
        );
        gives(&body, "14");
    }
}

#[test]
fn a_view_fits_its_bytes() {
    let body = "%bytes = memref.alloc() : memref<9xi8>
        %v = memref.view %bytes[$][%2] : memref<9xi8> to memref<?xi32> // here
        memref.store %seven, %v[%1] : memref<?xi32>
        %byte = memref.load %bytes[%5] : memref<9xi8>
        %r = arith.extsi %byte : i8 to i32";
    twins(body, ("%2", Ub::OutOfBounds), ("%1", "7"));
}

#[test]
fn a_reinterpreted_memref_stays_within_the_allocation() {
    let body = "%c = memref.reinterpret_cast %m to offset: [1], sizes: [9], strides: [2]
          : memref<2x3xi32> to memref<9xi32, strided<[2], offset: 1>>
        %r = memref.load %c[$] : memref<9xi32, strided<[2], offset: 1>> // here";
    twins(body, ("%3", Ub::OutOfBounds), ("%2", "15"));
}

#[test]
fn only_contiguous_dimensions_collapse() {
    let body = "%s = memref.subview %d[0, 0] [%2, $] [1, 1]
          : memref<?x?xi32> to memref<?x?xi32, strided<[?, 1]>>
        %c = memref.collapse_shape %s [[0, 1]] // here
          : memref<?x?xi32, strided<[?, 1]>> into memref<?xi32, strided<[?]>>
        %r = memref.load %c[%1] : memref<?xi32, strided<[?]>>";
    rule_twins(body, ("%2", "are not contiguous"), ("%3", "11"));
    gives(&body.replace('$', "%1"), "13");
}

#[test]
fn an_expansion_keeps_each_dimension() {
    let body = "%e = memref.expand_shape %d [[0], [1, 2]] output_shape [$, 1] // here
          : memref<?x?xi32> into memref<?x?x1xi32>
        %r = memref.load %e[%1, %1, %0] : memref<?x?x1xi32>";
    rule_twins(body, ("%3, %2", "does not expand to"), ("%2, %3", "14"));
}

#[test]
fn a_reshape_keeps_the_number_of_elements() {
    let body = "%shape = memref.alloca() : memref<1xindex>
        memref.store $, %shape[%0] : memref<1xindex>
        %s = memref.reshape %d(%shape) : (memref<?x?xi32>, memref<1xindex>) -> memref<?xi32> // here
        %r = memref.load %s[%4] : memref<?xi32>";
    rule_twins(
        body,
        ("%5", "differ in their number of elements"),
        ("%6", "14"),
    );
}

#[test]
fn a_transpose_permutes_the_metadata() {
    let body = "%t = memref.transpose %m (i, j) -> (j, i)
          : memref<2x3xi32> to memref<3x2xi32, strided<[1, 3]>>
        %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %t
          : memref<3x2xi32, strided<[1, 3]>> -> memref<i32>, index, index, index, index, index
        %r = memref.load %t[%strides#0, %strides#0] : memref<3x2xi32, strided<[1, 3]>>";
    gives(body, "14");
}

#[test]
fn a_layout_with_no_strides_keeps_elements_apart() {
    let ty = "memref<2x3xi32, affine_map<(i, j) -> (j floordiv 2, i, j mod 2)>>";
    let body = format!(
        "%a = memref.alloc() : {ty}
        memref.copy %m, %a : memref<2x3xi32> to {ty}
        %r = memref.load %a[%0, %2] : {ty}"
    );
    gives(&body, "12");
}

#[test]
fn a_copy_has_one_shape() {
    let body = "%a = memref.alloc($) : memref<?x?xi32>
        memref.copy %d, %a : memref<?x?xi32> to memref<?x?xi32> // here
        %r = memref.load %a[%1, %1] : memref<?x?xi32>";
    rule_twins(
        body,
        ("%3, %2", "but the target has the shape 3x2"),
        ("%2, %3", "14"),
    );
}

#[test]
fn an_endless_copy_is_refused() {
    let ty = "memref<1000000000000xi32, strided<[0]>>";
    let body = format!(
        "%a = memref.reinterpret_cast %m to offset: [0], sizes: [1000000000000], strides: [0]
          : memref<2x3xi32> to {ty}
        %b = memref.reinterpret_cast %table to offset: [0], sizes: [1000000000000], strides: [0]
          : memref<2x3xi32> to {ty}
        memref.copy %b, %a : {ty} to {ty} // here
        %r = arith.constant 0 : i32"
    );
    assert_stops(&with_buffer(&body), Reason::Limit);
}

#[test]
fn an_overlapping_copy_reads_before_it_writes() {
    let source = "memref<2x2xi32, strided<[3, 1]>>";
    let target = "memref<2x2xi32, strided<[3, 1], offset: 1>>";
    let body = format!(
        "%a = memref.subview %m[0, 0] [2, 2] [1, 1] : memref<2x3xi32> to {source}
        %b = memref.subview %m[0, 1] [2, 2] [1, 1] : memref<2x3xi32> to {target}
        memref.copy %a, %b : {source} to {target}
        %r = memref.load %m[%1, %2] : memref<2x3xi32>"
    );
    gives(&body, "14");
}

#[test]
fn a_false_assumption_of_alignment_gives_poison() {
    let body = "%bytes = memref.alloc() {alignment = 64} : memref<16xi8>
        %v = memref.view %bytes[$][] : memref<16xi8> to memref<i32>
        %a = memref.assume_alignment %v, 8 : memref<i32>
        %r = memref.load %a[] : memref<i32> // here";
    twins(body, ("%4", Ub::PoisonUse), ("%8", "undef"));
}

#[test]
fn an_access_has_the_alignment_that_it_states() {
    let body = "%r = memref.load %m[%0, $] {alignment = 8} : memref<2x3xi32> // here";
    twins(body, ("%1", Ub::Misaligned), ("%2", "12"));
}

#[test]
fn distinct_objects_share_no_element() {
    let ty = "memref<2xi32, strided<[3], offset: ?>>";
    let body = format!(
        "%a = memref.subview %m[0, %0] [2, 1] [1, 1] : memref<2x3xi32> to {ty}
        %b = memref.subview %m[0, $] [2, 1] [1, 1] : memref<2x3xi32> to {ty}
        %x, %y = memref.distinct_objects %a, %b : {ty}, {ty}
        %r = memref.load %y[%1] : {ty} // here"
    );
    twins(&body, ("%0", Ub::Noalias), ("%1", "14"));
}

#[test]
fn atomic_updates_give_the_old_value() {
    let body = "%a = memref.atomic_rmw addi %seven, %m[%0, %0] : (i32, memref<2x3xi32>) -> i32
        %b = memref.generic_atomic_rmw %m[%0, %0] : memref<2x3xi32> {
        ^bb0(%old: i32):
          %new = arith.muli %old, %a : i32
          memref.atomic_yield %new : i32
        }
        %c = memref.load %m[%0, %0] : memref<2x3xi32>
        %r = arith.addi %b, %c : i32";
    gives(body, "187");
}

#[test]
fn the_ends_of_a_transfer_are_apart() {
    let body = "%tag = memref.alloca() : memref<1xi32>
        memref.dma_start %m[%0, %0], %m[%1, %0], $, %tag[%0] // here
          : memref<2x3xi32>, memref<2x3xi32>, memref<1xi32>
        memref.dma_wait %tag[%0], %3 : memref<1xi32>
        %r = memref.load %m[%1, %2] : memref<2x3xi32>";
    twins(body, ("%4", Ub::OutOfBounds), ("%3", "12"));
    twins(
        &body.replace("%m[%1, %0], $", "%m[$], %3"),
        ("%0, %2", Ub::Overlap),
        ("%1, %0", "12"),
    );
}

#[test]
fn a_transfer_strides_through_the_slower_memory() {
    let body = "%tag = memref.alloca() : memref<1xi32> %fast = memref.alloc() : memref<4xi32, 1>
        memref.dma_start %m[%0, %0], %fast[%0], %4, %tag[%0], %3, %2
          : memref<2x3xi32>, memref<4xi32, 1>, memref<1xi32>
        memref.dma_wait %tag[%0], %4 : memref<1xi32>
        %r = memref.load %fast[%2] : memref<4xi32, 1>";
    gives(body, "13");
}

#[test]
fn a_memref_can_hold_memrefs() {
    let body = "%box = memref.alloca() : memref<memref<?x?xi32>>
        memref.store %d, %box[] : memref<memref<?x?xi32>>
        %back = memref.load %box[] : memref<memref<?x?xi32>>
        %r = memref.load %back[%1, %1] : memref<?x?xi32>";
    gives(body, "14");
}

#[test]
fn older_forms_keep_their_meaning() {
    let body = r#""memref.assume_alignment"(%m) <{alignment = 4 : i32}> : (memref<2x3xi32>) -> ()
        %old = "memref.atomic_rmw"(%seven, %m, %0, %0) <{kind = 12 : i64}>
          : (i32, memref<2x3xi32>, index, index) -> i32
        %t = bufferization.to_tensor %m : memref<2x3xi32>
        %b = bufferization.to_memref %t : memref<2x3xi32>
        %r = memref.load %b[%0, %0] : memref<2x3xi32>"#;
    gives(body, "2");
}

#[test]
fn a_constant_memref_outlives_its_function_and_cannot_be_written() {
    let table = "func.func @squares() -> memref<3xi32> {
          %c = arith.constant dense<[0, 1, 4]> : memref<3xi32>
          return %c : memref<3xi32>
        }\n";
    let body = "%c = func.call @squares() : () -> memref<3xi32>
        $ // here
        %r = memref.load %c[%2] : memref<3xi32>";
    let store = "memref.store %seven, %c[%2] : memref<3xi32>";
    assert_twins(
        &(table.to_owned() + &with_buffer(body)),
        (store, Ub::ConstantWrite),
        ("", "4"),
    );
}

#[test]
fn an_index_cast_of_a_memref_keeps_the_width_of_its_elements() {
    let body = "%indices = memref.alloca() : memref<index>
        memref.store %5, %indices[] : memref<index>
        %cast = arith.index_cast %indices : memref<index> to memref<i64> // here
        %wide = memref.load %cast[] : memref<i64>
        %r = arith.trunci %wide : i64 to i32";
    gives(body, "5");
    assert_stops(
        &with_buffer(&body.replace("i64", "i48")),
        Reason::Unsupported,
    );
}
