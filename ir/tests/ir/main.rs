//! The parser and the verifier, through their public interface.

mod buffers;
mod errors;
mod limits;
mod mutations;
mod samples;
mod upgrades;
mod values;

use mliri_ir::{Error, Module, first_difference, parse};

#[track_caller]
fn read(text: &str) -> Module {
    parse(text.into()).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn refusal(text: &str) -> Error {
    parse(text.into()).err().unwrap_or_else(|| panic!("accepted {text:.400}"))
}

#[track_caller]
fn assert_same(a: &str, b: &str) {
    assert_eq!(first_difference(&read(a), &read(b)), None, "{a:.400}");
}

/// `body` on line 2, in a function that has a value of each common type.
fn in_function(body: &str) -> String {
    format!("llvm.func @f(%i: i32, %f: f32, %p: !llvm.ptr, %v: vector<4xi32>) {{\n{body}\nllvm.return\n}}")
}
