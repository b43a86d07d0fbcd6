//! Intrinsics that are called by name take their arguments, immediate or not, in LangRef's order.

use crate::support::assert_returns;

/// The values that a call may pass, as their names, types and literals.
#[rustfmt::skip]
const CONSTANTS: [(&str, &str, &str); 16] = [
    ("v", "vector<4xi32>", "dense<[10, 20, 30, 40]> : vector<4xi32>"),
    ("w", "vector<4xi32>", "dense<[0, 0, 7, 20]> : vector<4xi32>"),
    ("two", "vector<2xi32>", "dense<[20, 30]> : vector<2xi32>"),
    ("odd", "vector<4xi1>", "dense<[false, true, false, true]> : vector<4xi1>"),
    ("false", "i1", "false"),
    ("true", "i1", "true"),
    ("back", "i32", "-1 : i32"),
    ("c0", "i32", "0 : i32"),
    ("c1", "i32", "1 : i32"),
    ("c2", "i32", "2 : i32"),
    ("c3", "i32", "3 : i32"),
    ("c4", "i32", "4 : i32"),
    ("n4", "i64", "4 : i64"),
    ("byte", "i8", "1 : i8"),
    ("x", "f32", "2.5 : f32"),
    ("half_one", "i16", "15360 : i16"),
];

/// The name, the arguments, the type of the result and its value. `p` points to the six `i32` from
/// 1 to 6, `q` to the third of them, and `ps` to the first four.
#[rustfmt::skip]
const CALLS: &[(&str, &str, &str, &str)] = &[
    ("allow.ubsan.check", "byte", "i1", "1"),
    ("experimental.widenable.condition", "", "i1", "1"),
    ("get.rounding", "", "i32", "1"),
    ("readcyclecounter", "", "i64", "0"),
    ("experimental.get.vector.length", "c3 c4 false", "i32", "3"),
    ("experimental.get.vector.length", "c4 c3 false", "i32", "3"),
    ("clmul", "c3 c3", "i32", "5"),
    ("smul.fix", "c3 c4 c1", "i32", "6"),
    ("udiv.fix.sat", "c4 c1 c3", "i32", "32"),
    ("fptoui.sat", "x", "i8", "2"),
    ("convert.to.fp16", "x", "i16", "16640"),
    ("convert.from.fp16", "half_one", "f32", "1065353216"),
    ("modf", "x", "!llvm.struct<(f32, f32)>", "[1056964608, 1073741824]"),
    ("objectsize", "q false false false", "i32", "-1"),
    ("objectsize", "q true false false", "i32", "0"),
    ("experimental.stepvector", "", "vector<4xi32>", "[0, 1, 2, 3]"),
    ("loop.dependence.war.mask", "p q n4", "vector<4xi1>", "[1, 1, 0, 0]"),
    ("loop.dependence.war.mask", "q p n4", "vector<4xi1>", "[1, 1, 1, 1]"),
    ("loop.dependence.raw.mask", "q p n4", "vector<4xi1>", "[1, 1, 0, 0]"),
    ("experimental.cttz.elts", "w false", "i32", "2"),
    ("vp.cttz.elts", "w false odd c4", "i32", "3"),
    ("experimental.vector.extract.last.active", "v odd c1", "i32", "40"),
    ("experimental.vector.match", "v two odd", "vector<4xi1>", "[0, 1, 0, 0]"),
    ("experimental.vector.compress", "v odd w", "vector<4xi32>", "[20, 40, 7, 20]"),
    ("vector.partial.reduce.add", "two v", "vector<2xi32>", "[60, 90]"),
    ("vector.reverse", "v", "vector<4xi32>", "[40, 30, 20, 10]"),
    ("vector.splice", "v w back", "vector<4xi32>", "[40, 0, 0, 7]"),
    ("vector.splice.left", "v w c1", "vector<4xi32>", "[20, 30, 40, 0]"),
    ("vector.splice.right", "v w c1", "vector<4xi32>", "[40, 0, 0, 7]"),
    ("vector.interleave3", "two two two", "vector<6xi32>", "[20, 20, 20, 30, 30, 30]"),
    ("vector.extract", "v c0", "vector<2xi32>", "[10, 20]"),
    ("matrix.transpose", "v c2 c2", "vector<4xi32>", "[10, 30, 20, 40]"),
    ("matrix.column.major.load", "p c3 false c2 c2", "vector<4xi32>", "[1, 2, 4, 5]"),
    ("vp.gather", "ps odd c3", "vector<4xi32>", "[poison, 2, poison, poison]"),
    ("vp.ctlz", "w true odd c4", "vector<4xi32>", "[poison, poison, poison, 27]"),
    ("vp.fshl", "v v w odd c3", "vector<4xi32>", "[poison, 20, poison, poison]"),
];

fn program(name: &str, arguments: &str, result: &str) -> String {
    let type_of = |argument| match argument {
        "p" | "q" => "!llvm.ptr",
        "ps" => "vector<4x!llvm.ptr>",
        _ => CONSTANTS.iter().find(|row| row.0 == argument).unwrap().1,
    };
    let arguments: Vec<_> = arguments.split_whitespace().collect();
    let types: Vec<_> = arguments.iter().copied().map(type_of).collect();
    let values: Vec<_> = arguments.iter().map(|name| format!("%{name}")).collect();
    let constants = CONSTANTS
        .map(|(name, ty, literal)| format!("%{name} = llvm.mlir.constant({literal}) : {ty}"));
    format!(
        r#"llvm.mlir.global @data(dense<[1, 2, 3, 4, 5, 6]> : tensor<6xi32>) : !llvm.array<6 x i32>
        llvm.func @main() -> {result} {{
          {}
          %p = llvm.mlir.addressof @data : !llvm.ptr
          %q = llvm.getelementptr %p[2] : (!llvm.ptr) -> !llvm.ptr, i32
          %steps = llvm.intr.stepvector : vector<4xi32>
          %ps = llvm.getelementptr %p[%steps]
            : (!llvm.ptr, vector<4xi32>) -> vector<4x!llvm.ptr>, i32
          %r = llvm.call_intrinsic "llvm.{name}"({}) : ({}) -> {result}
          llvm.return %r : {result}
        }}"#,
        constants.join("\n"),
        values.join(", "),
        types.join(", ")
    )
}

#[test]
fn each_gives_the_result_that_langref_says() {
    for (name, arguments, result, expected) in CALLS {
        println!("llvm.{name}({arguments})");
        assert_returns(&program(name, arguments, result), expected);
    }
}
