//! Loads, stores, atomics, block pointers and descriptors.

use mliri_interp::{Launch, Reason, Ub};

use super::{UNDEFINED, assert_leaves, assert_twins, launch, programs};

const NAN: i32 = 0x7FC0_0000;

#[test]
fn a_missing_mask_is_reported_with_its_lane_and_program() {
    let body = "%far = arith.constant dense<[15, 14, 14, 14]> : !t
        %qs = tt.addptr %ps, %far : !ps, !t
        %mask = arith.constant dense<[true, true, false, false]> : tensor<4xi1>
        %v = tt.load %qs $ : !ps // here
        tt.store %ps, %v : !ps";
    let message = assert_twins(
        1,
        body,
        ("", Ub::OutOfBounds),
        (", %mask, %r", &[15, 15, 2, 3]),
    );
    assert!(
        message.contains("in lane [2]") && message.contains("(0, 0, 0)"),
        "{message}"
    );
    assert_leaves(
        &body.replace('$', ", %mask"),
        &[15, 15, UNDEFINED, UNDEFINED],
    );
}

#[test]
fn a_masked_off_lane_must_not_become_an_address_or_a_divisor() {
    let load = "%mask = arith.constant dense<[false, true, true, true]> : tensor<4xi1>
        %ones = arith.constant dense<1> : !t
        %v = tt.load %ps, %mask $ : !ps\n";
    let address = "%qs = tt.addptr %ps, %v : !ps, !t\n %w = tt.load %qs : !ps // here\n tt.store %ps, %w : !ps";
    assert_twins(
        1,
        &[load, address].concat(),
        ("", Ub::PoisonUse),
        (", %ones", &[1, 2, 4, 6]),
    );
    let divisor = "%w = arith.divsi %r, %v : !t // here\n tt.store %ps, %w : !ps";
    assert_twins(
        1,
        &[load, divisor].concat(),
        ("", Ub::Division),
        (", %ones", &[0, 1, 1, 1]),
    );
}

#[test]
fn an_access_is_aligned_to_its_element() {
    let body = "%bytes = tt.bitcast %p : !tt.ptr<i32> -> !tt.ptr<i8>
        %moved = tt.addptr %bytes, $ : !tt.ptr<i8>, i32
        %address = tt.ptr_to_int %moved : !tt.ptr<i8> -> i64
        %q = tt.int_to_ptr %address : i64 -> !tt.ptr<i32>
        tt.store %q, %c4 : !tt.ptr<i32> // here";
    assert_twins(1, body, ("%c1", Ub::Misaligned), ("%c4", &[0, 4]));
}

#[test]
fn two_programs_must_not_store_to_one_address() {
    let body = "%q = tt.addptr %p, $ : !tt.ptr<i32>, i32
        %v = arith.addi %id, %c4 : i32
        tt.store %q, %v : !tt.ptr<i32> // here";
    assert_twins(2, body, ("%c0", Ub::DataRace), ("%id", &[4, 5]));
}

#[test]
fn lanes_that_store_different_values_to_one_address_are_warned_of() {
    assert_eq!(programs(1, "tt.store %base, %r : !ps").unwrap().1, 1);
    assert_eq!(
        programs(
            1,
            "%same = tt.splat %c4 : i32 -> !t\n tt.store %base, %same : !ps"
        )
        .unwrap()
        .1,
        0
    );
}

#[test]
fn each_axis_has_its_id_and_count_and_the_block_size_means_nothing() {
    for (axis, count) in [("x", 2), ("y", 3), ("z", 4)] {
        let body = format!(
            "%own = tt.get_program_id {axis} : i32
            %count = tt.get_num_programs {axis} : i32
            %q = tt.addptr %p, %own : !tt.ptr<i32>, i32
            %old = tt.atomic_rmw add, relaxed, gpu, %q, %count : (!tt.ptr<i32>, i32) -> i32"
        );
        let words = launch(&super::kernel(&body), Launch::new([2, 3, 4], [128, 1, 1]))
            .unwrap()
            .0;
        assert_eq!(
            words,
            (0..16)
                .map(|word| if word < count { word + 24 } else { word })
                .collect::<Vec<_>>()
        );
    }
}

#[test]
fn hints_to_the_caches_change_nothing() {
    let caches =
        ["none", "ca", "cg", "wb", "cs", "wt", "cv"].map(|name| format!("cacheModifier = {name}"));
    let policies = ["normal", "first", "last"]
        .map(|name| format!("evictionPolicy = evict_{name} cacheModifier = ca"));
    for hint in caches.iter().chain(&policies) {
        let body = format!(
            "%v = tt.load %ps {hint} : !ps\n %w = arith.addi %v, %v : !t\n tt.store %ps, %w {hint} : !ps"
        );
        assert_leaves(&body, &[0, 2, 4, 6]);
    }
}

#[test]
fn each_atomic_update_stores_its_result_and_gives_the_old_value() {
    let cases = [
        ("and", [0, 0, 2, 2]),
        ("or", [-2, -1, 6, 3]),
        ("xor", [-2, -1, 4, 1]),
        ("add", [-2, -1, 8, 5]),
        ("max", [0, 1, 6, 3]),
        ("min", [-2, -2, 2, 2]),
        ("umax", [-2, -2, 6, 3]),
        ("umin", [0, 1, 2, 2]),
        ("exch", [-2, -2, 6, 2]),
    ];
    for (op, expected) in cases {
        let body = format!(
            "%v = arith.constant dense<[-2, -2, 6, 2]> : !t
            %old = tt.atomic_rmw {op}, acq_rel, gpu, %ps, %v : (!ps, !t) -> !t
            %step = arith.constant dense<4> : !t
            %qs = tt.addptr %ps, %step : !ps, !t
            tt.store %qs, %old : !ps"
        );
        assert_leaves(&body, &[expected, [0, 1, 2, 3]].concat());
    }
    let add = "%q = tt.bitcast %p : !tt.ptr<i32> -> !tt.ptr<f32>
        %half = arith.constant 0.5 : f32
        %old = tt.atomic_rmw fadd, relaxed, sys, %q, %half, %true : (!tt.ptr<f32>, f32, i1) -> f32";
    assert_eq!(programs(3, add).unwrap().0[0], 1.5_f32.to_bits() as i32);
    let swap = "%v = arith.constant dense<[0, 9, 2, 9]> : !t
        %new = arith.constant dense<7> : !t
        %old = tt.atomic_cas relaxed, gpu, %ps, %v, %new : (!ps, !t, !t) -> !t";
    assert_leaves(swap, &[7, 1, 7, 3]);
}

#[test]
fn a_lock_orders_programs_only_with_the_right_semantics_and_scope() {
    let locked = |take: &str, give: &str| {
        format!(
            "scf.while : () -> () {{
              %held = tt.atomic_cas {take}, %p, %c0, %c1 : (!tt.ptr<i32>, i32, i32) -> i32
              %again = arith.cmpi ne, %held, %c0 : i32
              scf.condition(%again)
            }} do {{ scf.yield }}
            %q = tt.addptr %p, %c1 : !tt.ptr<i32>, i32
            %v = tt.load %q : !tt.ptr<i32>
            %w = arith.addi %v, %v : i32
            tt.store %q, %w : !tt.ptr<i32>
            %old = tt.atomic_rmw exch, {give}, %p, %c0 : (!tt.ptr<i32>, i32) -> i32"
        )
    };
    for (take, give) in [
        ("acquire, gpu", "release, gpu"),
        ("acq_rel, sys", "acq_rel, sys"),
    ] {
        assert_eq!(programs(3, &locked(take, give)).unwrap().0[1], 8);
    }
    let weak = [
        ("relaxed, gpu", "release, gpu"),
        ("acquire, gpu", "acquire, gpu"),
        ("release, gpu", "release, gpu"),
    ];
    for (take, give) in weak.into_iter().chain([("acq_rel, cta", "acq_rel, cta")]) {
        assert_eq!(
            programs(2, &locked(take, give)).unwrap_err().0,
            Reason::Undefined(Ub::DataRace),
            "{take}"
        );
    }
}

#[test]
fn a_block_pointer_pads_only_what_it_checks() {
    let body = "%q = tt.bitcast %p : !tt.ptr<i32> -> !tt.ptr<f32>
        %size = arith.constant 16 : i64
        %c13 = arith.constant 13 : i32
        %first = tt.make_tensor_ptr %q, [%size], [%l1], [%c1] {order = array<i32: 0>} : <tensor<4xf32>>
        %last = tt.advance %first, [%c13] : <tensor<4xf32>>
        %v = tt.load %last $ : !tt.ptr<tensor<4xf32>> // here
        tt.store %first, %v : !tt.ptr<tensor<4xf32>>";
    for (padding, lane) in [
        ("", UNDEFINED),
        (", padding = 1 : i32", 0),
        (", padding = 2 : i32", NAN),
    ] {
        let check = format!("{{boundaryCheck = array<i32: 0>{padding}}}");
        assert_twins(
            1,
            body,
            ("", Ub::OutOfBounds),
            (&check, &[0, 14, 15, lane, lane]),
        );
    }
}

/// A tensor of 3 rows of 3, with rows 4 apart.
fn described(element: &str, block: &str, attributes: &str, rest: &str) -> String {
    let ty = format!("!tt.tensordesc<tensor<{block}x{element}>>");
    let pointee = element.trim_start_matches(['s', 'u']);
    format!(
        "%c3 = arith.constant 3 : i32
        %l4 = arith.constant 4 : i64
        %q = tt.bitcast %p : !tt.ptr<i32> -> !tt.ptr<{pointee}>
        %d = tt.make_tensor_descriptor %q, [%c3, %c3], [%l4, %l1] {attributes} : <{pointee}>, {ty}
        {}",
        rest.replace("!d", &ty)
    )
}

#[test]
fn a_descriptor_pads_its_loads_and_clips_its_stores() {
    for (padding, lane) in [("", 0), ("{padding = 2 : i32}", NAN)] {
        let rest = "%v = tt.descriptor_load %d[%c1, $] : !d -> tensor<4xf32> // here
            %bits = tt.bitcast %v : tensor<4xf32> -> !t
            tt.store %ps, %bits : !ps";
        assert_twins(
            1,
            &described("f32", "1x4", padding, rest),
            ("%c1", Ub::Misaligned),
            ("%c0", &[4, 5, 6, lane]),
        );
    }
    let rest = "%v = arith.constant dense<-1> : tensor<2x4xi32>
        %c2 = arith.constant 2 : i32
        tt.descriptor_store %d[%c2, %c0], %v : !d, tensor<2x4xi32>";
    assert_leaves(
        &described("si32", "2x4", "", rest),
        &[0, 1, 2, 3, 4, 5, 6, 7, -1, -1, -1, 11, 12],
    );
    let strided = "%d = tt.make_tensor_descriptor %p, [%c4], [$] : <i32>, <tensor<4xsi32>> // here";
    let message = assert_twins(
        1,
        &format!("%l2 = arith.constant 2 : i64\n{strided}"),
        ("%l2", Ub::Precondition),
        ("%l1", &[0]),
    );
    assert!(message.contains("last stride must be 1"), "{message}");
}

#[test]
fn each_descriptor_reduction_combines_in_memory() {
    let cases = [
        ("add", "si32", [3, 8, 12]),
        ("min", "si32", [-1, 3, 6]),
        ("min", "ui32", [4, 3, 6]),
        ("max", "si32", [4, 5, 6]),
        ("max", "ui32", [-1, 5, 6]),
        ("inc", "ui32", [5, 0, 0]),
        ("dec", "ui32", [3, 3, 5]),
        ("and", "ui32", [4, 1, 6]),
        ("or", "ui32", [-1, 7, 6]),
        ("xor", "ui32", [-5, 6, 0]),
    ];
    for (kind, element, expected) in cases {
        let rest = format!(
            "%v = arith.constant dense<[[-1, 3, 6, 1]]> : tensor<1x4xi32>
            tt.descriptor_reduce {kind}, %d[%c1, %c0], %v : !d, tensor<1x4xi32>"
        );
        assert_leaves(
            &described(element, "1x4", "", &rest),
            &[&[0, 1, 2, 3][..], &expected, &[7]].concat(),
        );
    }
}

#[test]
fn a_descriptor_gathers_and_scatters_rows() {
    let rest = "%from = arith.constant dense<[2, 7]> : tensor<2xi32>
        %to = arith.constant dense<[1, 0]> : tensor<2xi32>
        %v = tt.descriptor_gather %d[%from, %c0] : (!d, tensor<2xi32>, i32) -> tensor<2x4xi32>
        tt.descriptor_scatter %d[%to, %c0], %v : !d, tensor<2xi32>, i32, tensor<2x4xi32>";
    assert_leaves(
        &described("si32", "1x4", "", rest),
        &[0, 0, 0, 3, 8, 9, 10, 7],
    );
}

#[test]
fn a_descriptor_reduces_only_at_the_types_of_the_hardware() {
    let rest = "%v = arith.constant dense<1> : tensor<1x4xi32>
        tt.descriptor_reduce inc, %d[%c0, %c0], %v : !d, tensor<1x4xi32> // here";
    let message = assert_twins(
        1,
        &described("$", "1x4", "", rest),
        ("si32", Ub::Precondition),
        ("ui32", &[1, 0, 0]),
    );
    assert!(message.contains("has no reduction Inc"), "{message}");
}
