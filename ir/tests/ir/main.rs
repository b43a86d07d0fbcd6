//! The parser and the verifier, through their public interface.

mod atomic_kinds;
mod buffers;
mod builder;
mod dxsa;
mod errors;
mod limits;
mod linalg;
mod llvm_ir;
mod mutations;
mod newer;
mod samples;
mod scalar;
mod source;
mod unreadable;
mod upgrades;
mod values;

use mliri_ir::{Attr, Error, Module, first_difference, parse};

#[track_caller]
fn read(text: &str) -> Module {
    parse(text.into()).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn refusal(text: &str) -> Error {
    parse(text.into())
        .err()
        .unwrap_or_else(|| panic!("accepted {text:.400}"))
}

#[track_caller]
fn assert_same(a: &str, b: &str) {
    assert_eq!(first_difference(&read(a), &read(b)), None, "{a:.400}");
}

fn with_attribute(value: &str) -> String {
    format!(r#""a.b"() {{x = {value}}} : () -> ()"#)
}

#[track_caller]
fn attribute(text: &str) -> Attr {
    read(&with_attribute(text))
        .ops()
        .find_map(|op| op.attr("x"))
        .unwrap()
        .clone()
}

/// `body` on line 2, in a function that has a value of each common type.
fn in_function(body: &str) -> String {
    format!(
        "llvm.func @f(%i: i32, %f: f32, %p: !llvm.ptr, %v: vector<4xi32>) {{\n{body}\nllvm.return\n}}"
    )
}

/// `sample` is valid. With the first text of a row replaced once by the second, it is refused with
/// the third.
#[track_caller]
fn assert_near_misses(sample: &str, rows: &[(&str, &str, &str)]) {
    read(sample);
    for (good, bad, cause) in rows {
        assert!(sample.contains(good), "{good}");
        let error = refusal(&sample.replacen(good, bad, 1)).to_string();
        assert!(error.contains(cause), "{bad}: {error}");
    }
}
