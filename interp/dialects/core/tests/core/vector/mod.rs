//! The vector dialect.

mod accesses;
mod reductions;
mod shapes;

/// A `main` that returns `%r`. It has `%c0` to `%c9`, the `i32` `%pad`, and 1 to 6 in `%m` and
/// `%t`, both 2 by 3.
fn program(body: &str, result: &str) -> String {
    let indices: String = (0..10)
        .map(|index| format!("%c{index} = arith.constant {index} : index\n"))
        .collect();
    format!(
        "memref.global @g : memref<2x3xi32> = dense<[[1, 2, 3], [4, 5, 6]]> {{alignment = 16}}
        func.func @main() -> {result} {{
          {indices}
          %pad = arith.constant -1 : i32
          %m = memref.get_global @g : memref<2x3xi32>
          %t = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
          %v = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : vector<2x3xi32>
          {body}
          return %r : {result}
        }}"
    )
}

#[track_caller]
fn check(body: &str, result: &str, expected: &str) {
    crate::support::assert_returns(&program(body, result), expected);
}
