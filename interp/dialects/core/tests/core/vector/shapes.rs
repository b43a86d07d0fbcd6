//! Making, rearranging and printing vectors.

use mliri_interp::{Options, Target};

use super::{check, program};
use crate::support::{run, run_with};

#[test]
fn print_nests_rows_and_reads_signs_by_type() {
    let body = r#"vector.print %v : vector<2x3xi32> punctuation <comma>
        %r = arith.constant dense<-1> : vector<i4>
        %bits = vector.constant_mask [1] : vector<2xi1>
        %half = arith.constant 0.5 : f16
        vector.print %r : vector<i4>
        vector.print %bits : vector<2xi1> punctuation <no_punctuation>
        vector.print str "!"
        vector.print %half : f16"#;
    assert_eq!(
        run(&program(body, "vector<i4>")).stdout,
        "( ( 1, 2, 3 ), ( 4, 5, 6 ) ), ( -1 )\n( 1, 0 )!0.5\n"
    );
}

#[test]
fn a_position_out_of_range_gives_poison() {
    let extract = "%r = vector.extract %v[$] : vector<3xi32> from vector<2x3xi32>";
    check(&extract.replace('$', "%c1"), "vector<3xi32>", "[4, 5, 6]");
    for position in ["%c2", "-1"] {
        check(
            &extract.replace('$', position),
            "vector<3xi32>",
            "[poison, poison, poison]",
        );
    }
    let insert = "%r = vector.insert %pad, %v[0, $] : i32 into vector<2x3xi32>";
    check(
        &insert.replace('$', "%c2"),
        "vector<2x3xi32>",
        "[1, 2, -1, 4, 5, 6]",
    );
    check(
        &insert.replace('$', "%c3"),
        "vector<2x3xi32>",
        &format!("[{}]", ["poison"; 6].join(", ")),
    );
}

#[test]
fn poison_moves_lane_by_lane() {
    let body = "%s = vector.shuffle %v, %v [-1, 3] : vector<2x3xi32>, vector<2x3xi32>
        %r = vector.transpose %s, [1, 0] : vector<2x3xi32> to vector<3x2xi32>";
    check(body, "vector<3x2xi32>", "[poison, 4, poison, 5, poison, 6]");
}

#[test]
fn broadcast_stretches_dimensions_of_one() {
    let body = "%s = vector.extract_strided_slice %v
          {offsets = [0, 1], sizes = [2, 1], strides = [1, 1]} : vector<2x3xi32> to vector<2x1xi32>
        %r = vector.broadcast %s : vector<2x1xi32> to vector<2x2x2xi32>";
    check(body, "vector<2x2x2xi32>", "[2, 2, 5, 5, 2, 2, 5, 5]");
}

#[test]
fn deinterleave_undoes_interleave() {
    let body = "%p = vector.broadcast %pad : i32 to vector<2x3xi32>
        %i = vector.interleave %p, %v : vector<2x3xi32> -> vector<2x6xi32>
        %e, %r = vector.deinterleave %i : vector<2x6xi32> -> vector<2x3xi32>";
    check(body, "vector<2x3xi32>", "[1, 2, 3, 4, 5, 6]");
}

#[test]
fn create_mask_clamps_its_bounds() {
    check(
        "%r = vector.create_mask %c9, %c1 : vector<2x2xi1>",
        "vector<2x2xi1>",
        "[1, 0, 1, 0]",
    );
    check(
        "%n = arith.constant -3 : index\n%r = vector.create_mask %n : vector<i1>",
        "vector<i1>",
        "[0]",
    );
}

#[test]
fn scalable_vectors_follow_vscale() {
    let at = |vscale, body: &str, result| {
        let mut target = Target::default();
        target.vscale = vscale;
        run_with(&program(body, result), target, Options::default())
            .ending
            .unwrap()
    };
    let part = "%s = vector.step : vector<[4]xindex>
        %r = vector.scalable.extract %s[$] : ! from vector<[4]xindex>";
    let fixed = "vector<2xindex>";
    let scalable = "vector<[2]xindex>";
    assert_eq!(
        at(2, &part.replace('$', "4").replace('!', fixed), fixed),
        "[4, 5]"
    );
    assert_eq!(
        at(1, &part.replace('$', "4").replace('!', fixed), fixed),
        "[poison, poison]"
    );
    assert_eq!(
        at(2, &part.replace('$', "2").replace('!', scalable), scalable),
        "[4, 5, 6, 7]"
    );
    assert_eq!(
        at(
            2,
            "%r = vector.constant_mask [1, 1] : vector<2x[1]xi1>",
            "vector<2x[1]xi1>"
        ),
        "[1, 1, 0, 0]"
    );
    assert_eq!(at(4, "%r = vector.vscale", "index"), "4");
}

#[test]
fn ops_of_older_versions_run() {
    let body = "%s = vector.splat %pad : vector<3xi32>
        %f = vector.shape_cast %v : vector<2x3xi32> to vector<6xi32>
        %u = vector.flat_transpose %f {rows = 2 : i32, columns = 3 : i32}
          : vector<6xi32> -> vector<6xi32>
        %e = vector.extractelement %u[%c1 : index] : vector<6xi32>
        %r = vector.insertelement %e, %s[%c2 : index] : vector<3xi32>";
    check(body, "vector<3xi32>", "[-1, -1, 3]");
    let generic = r#"%r = "vector.constant_mask"() <{mask_dim_sizes = [1]}> : () -> vector<2xi1>"#;
    check(generic, "vector<2xi1>", "[1, 0]");
}

#[test]
fn ill_formed_ops_are_refused() {
    let faults = [
        ("%x = vector.extract %v[2, 0] : i32 from vector<2x3xi32>", "has the index 2"),
        ("%x = vector.broadcast %v : vector<2x3xi32> to vector<3x3xi32>", "cannot broadcast"),
        ("%x = vector.transpose %v, [0, 0] : vector<2x3xi32> to vector<2x2xi32>", "permutation"),
        ("%x = vector.shuffle %v, %v [4] : vector<2x3xi32>, vector<2x3xi32>", "mask index 4"),
        ("%x = vector.multi_reduction <maxnumf>, %v, %pad [0, 1]
          : vector<2x3xi32> to i32", "cannot combine"),
        ("%x = vector.transfer_read %m[%c0], %pad
          : memref<2x3xi32>, vector<2xi32>", "needs 2 indices"),
        (
            "%k = vector.constant_mask [1] : vector<6xi1>
            %x = vector.mask %k { vector.multi_reduction <add>, %v, %pad [0, 1] : vector<2x3xi32> to i32 } : vector<6xi1> -> i32",
            "its mask",
        ),
    ];
    for (body, message) in faults {
        let error = mliri_ir::parse(program(&format!("{body}\n%r = vector.vscale"), "index"))
            .err()
            .expect(body);
        assert!(format!("{error:?}").contains(message), "{error:?}");
    }
}

#[test]
fn a_bare_print_leaves_the_next_results_alone() {
    let body = "vector.print\n%e:6 = vector.to_elements %v
          : vector<2x3xi32>\nvector.print\n%r = arith.addi %e#5, %pad : i32";
    let run = run(&program(body, "i32"));
    assert_eq!(
        (run.stdout.as_str(), run.ending.as_deref()),
        ("\n\n", Ok("5"))
    );
}
