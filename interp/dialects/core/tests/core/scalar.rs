//! The func, arith, math, index, cf, complex, ub, scf and affine dialects.

use mliri_interp::{Reason, Ub};

use crate::support::{assert_returns, assert_rule_twins, assert_stops, assert_twins};

/// A `@main` whose body ends by defining `%r`, and may use the indices `%c0` to `%c4` and the four
/// zeros `%m`.
fn main(ty: &str, body: &str) -> String {
    let constants: String = (0..5)
        .map(|value| format!("%c{value} = arith.constant {value} : index "))
        .collect();
    format!(
        "memref.global @zeros : memref<4xindex> = dense<0>
        func.func @main() -> {ty} {{ {constants}
          %m = memref.get_global @zeros : memref<4xindex>
          {body}
          return %r : {ty}
        }}"
    )
}

#[test]
fn each_integer_op_has_its_own_rounding_and_sign() {
    for (op, expected) in [
        ("divsi", "[-3, -3]"),
        ("divui", "[124, 0]"),
        ("ceildivsi", "[-3, -3]"),
        ("ceildivui", "[125, 1]"),
        ("floordivsi", "[-4, -4]"),
        ("remsi", "[-1, 1]"),
        ("remui", "[1, 7]"),
        ("maxsi", "[2, 7]"),
        ("maxui", "[-7, -2]"),
        ("shrsi", "[-2, poison]"),
        ("shrui", "[62, poison]"),
    ] {
        let body = format!(
            "%a = arith.constant dense<[-7, 7]> : vector<2xi8>
            %b = arith.constant dense<[2, -2]> : vector<2xi8>
            %r = arith.{op} %a, %b : vector<2xi8>"
        );
        assert_returns(&main("vector<2xi8>", &body), expected);
    }
}

#[test]
fn poison_stays_in_its_lane() {
    let body = "%a = arith.constant dense<[127, 1, 127]> : tensor<3xi8>
        %keep = arith.constant dense<[true, true, false]> : tensor<3xi1>
        %sum = arith.addi %a, %a overflow<nsw> : tensor<3xi8>
        %r = arith.select %keep, %sum, %a : tensor<3xi1>, tensor<3xi8>";
    assert_returns(&main("tensor<3xi8>", body), "[poison, 2, 127]");
}

#[test]
fn every_small_float_rounds_to_its_own_precision() {
    for (ty, thirty_seconds) in [
        ("f4E2M1FN", 128),
        ("f6E2M3FN", 144),
        ("f6E3M2FN", 160),
        ("f8E5M2", 160),
        ("f8E5M2FNUZ", 160),
        ("f8E4M3", 144),
        ("f8E4M3FN", 144),
        ("f8E4M3FNUZ", 144),
        ("f8E4M3B11FNUZ", 144),
        ("f8E3M4", 152),
        ("f8E8M0FNU", 128),
        ("tf32", 149),
        ("bf16", 149),
        ("f16", 149),
    ] {
        let body = format!(
            "%x = arith.constant 2.328125 : f32
            %narrow = arith.truncf %x : f32 to {ty}
            %twice = arith.addf %narrow, %narrow : {ty}
            %wide = arith.extf %twice : {ty} to f32
            %scale = arith.constant 32.0 : f32
            %scaled = arith.mulf %wide, %scale : f32
            %r = arith.fptosi %scaled : f32 to i32"
        );
        assert_returns(&main("i32", &body), &thirty_seconds.to_string());
    }
}

#[test]
fn a_divisor_is_not_zero() {
    assert_twins(
        &main("index", "%r = index.divu %c4, $ // here"),
        ("%c0", Ub::Division),
        ("%c2", "2"),
    );
    let body = "%r = affine.apply affine_map<(d)[s] -> (-d mod s)>(%c4)[$] // here";
    assert_twins(&main("index", body), ("%c0", Ub::Division), ("%c3", "2"));
}

#[test]
fn control_flow_needs_defined_values() {
    for body in [
        "%r = scf.index_switch $ -> index // here
          case 2 { scf.yield %c1 : index } default { scf.yield %c0 : index }",
        "%r = scf.for %i = %c0 to $ step %c1 iter_args(%last = %c0) -> index { // here
          scf.yield %i : index }",
        "%r = affine.for %i = 0 to $ iter_args(%last = %c0) -> index { // here
          affine.yield %i : index }",
        "%r = scf.while (%i = %c0) : (index) -> index {
          %next = index.add %i, %c1
          %more = index.cmp slt(%next, $)
          scf.condition(%more) %i : index // here
        } do { ^bb0(%j: index): scf.yield %c1 : index }",
    ] {
        let text = main("index", &format!("%poison = ub.poison : index\n{body}"));
        assert_twins(&text, ("%poison", Ub::PoisonUse), ("%c2", "1"));
    }
}

#[test]
fn a_failed_assertion_traps() {
    let body = "%r = index.cmp eq(%c0, %c1)\ncf.assert %r, \"differ\" // here";
    assert_stops(&main("i1", body), Reason::Trap);
    assert_returns(&main("i1", &body.replace("eq(", "ne(")), "1");
}

#[test]
fn a_step_is_positive() {
    for header in [
        "scf.for %i = %c0 to %c4 step $",
        "scf.parallel (%i) = (%c0) to (%c4) step ($)",
        "scf.forall (%i) = (0) to (4) step ($)",
    ] {
        let body = format!(
            "{header} {{ // here\nmemref.store %i, %m[%i] : memref<4xindex> }}\n%r = affine.load %m[3] : memref<4xindex>"
        );
        assert_rule_twins(
            &main("index", &body),
            ("%c0", "step is 0, and must be positive"),
            ("%c3", "3"),
        );
    }
}

#[test]
fn a_counter_does_not_wrap_past_its_bound() {
    for (sign, lower, upper) in [("", 120, 127), ("unsigned", 248, 255)] {
        let body = format!(
            "%lower = arith.constant {lower} : i8 %upper = arith.constant {upper} : i8 %step = arith.constant 5 : i8
            %r = scf.for {sign} %i = %lower to %upper step %step iter_args(%n = %c0) -> index : i8 {{
              %next = index.add %n, %c1
              scf.yield %next : index
            }}"
        );
        assert_returns(&main("index", &body), "2");
    }
}

#[test]
fn parallel_iterations_do_not_conflict() {
    for header in [
        "scf.parallel (%i) = (%c0) to (%c4) step (%c1)",
        "scf.forall (%i) in (4)",
        "affine.parallel (%i) = (0) to (4)",
    ] {
        let body = format!(
            "{header} {{
              %old = memref.load %m[$] : memref<4xindex> // here
              %new = index.add %old, %i
              memref.store %new, %m[%i] : memref<4xindex>
            }}
            %r = affine.load %m[3] : memref<4xindex>"
        );
        assert_twins(&main("index", &body), ("%c0", Ub::DataRace), ("%i", "3"));
    }
}

#[test]
fn updates_of_a_shared_tensor_that_overlap_leave_undef() {
    let body = "%t = tensor.empty() : tensor<2xindex>
        %r = scf.forall (%i) in (2) shared_outs(%out = %t) -> tensor<2xindex> {
          %own = tensor.splat %i : tensor<1xindex>
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %own into %out[$] [1] [1] : tensor<1xindex> into tensor<2xindex>
          }
        }";
    let text = main("tensor<2xindex>", body);
    assert_returns(&text.replace('$', "0"), "[undef, undef]");
    assert_returns(&text.replace('$', "%i"), "[0, 1]");
}

#[test]
fn parallel_loops_reduce() {
    let body = "%r = scf.parallel (%i, %j) = (%c1, %c0) to (%c4, %c2) step (%c1, %c1) init (%c2) -> index {
          scf.reduce(%i : index) { ^bb0(%a: index, %b: index):
            %product = index.mul %a, %b
            scf.reduce.return %product : index
          }
        }";
    assert_returns(&main("index", body), "72");
    let body = r#"%r = affine.parallel (%i) = (max(1, %c2)) to (min(9, 12)) step (3) reduce ("addi") -> index {
          affine.yield %i : index
        }"#;
    assert_returns(&main("index", body), "15");
}

#[test]
fn a_basis_is_positive_and_bounds_disjoint_indices() {
    let body = "%outer, %r = affine.delinearize_index %c4 into ($) : index, index // here";
    assert_rule_twins(
        &main("index", body),
        ("%c0", "the basis has the element 0"),
        ("%c3", "1"),
    );
    let text = main(
        "index",
        "%r = affine.linearize_index disjoint [%c1, %c3] by (2, $) : index",
    );
    assert_returns(&text.replace('$', "4"), "7");
    assert_returns(&text.replace('$', "3"), "poison");
}

#[test]
fn a_transfer_stays_in_bounds() {
    let body = "%fast = memref.alloc() : memref<2xindex, 1>
        %tag = memref.alloc() : memref<1xi32>
        affine.store %c4, %m[3] : memref<4xindex>
        affine.dma_start %m[%c1 + $], %fast[0], %tag[0], %c2, %c2, %c1 // here
          : memref<4xindex>, memref<2xindex, 1>, memref<1xi32>
        affine.dma_wait %tag[0], %c2 : memref<1xi32>
        %r = affine.vector_load %fast[0] : memref<2xindex, 1>, vector<2xindex>";
    assert_twins(
        &main("vector<2xindex>", body),
        ("1", Ub::OutOfBounds),
        ("0", "[0, 4]"),
    );
}

#[test]
fn a_complex_number_has_its_real_part_in_the_low_bits() {
    let body = "%i = complex.constant [0.0 : f16, 1.0 : f16] : complex<f16>
        %square = complex.mul %i, %i : complex<f16>
        %r = complex.bitcast %square : complex<f16> to i32";
    assert_returns(&main("i32", body), &0xbc00.to_string());
}
