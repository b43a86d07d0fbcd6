//! Asserting which of an op's rules a program breaks.

use mliri_interp::Ub;

use crate::support::{assert_twins, run};

/// As [`assert_twins`], where `bad` breaks the precondition whose report has the words `rule`.
#[track_caller]
pub fn assert_breaks(text: &str, (bad, rule): (&str, &str), good: (&str, &str)) {
    assert_twins(text, (bad, Ub::Precondition), good);
    let (_, _, message) = run(&text.replace('$', bad)).ending.unwrap_err();
    assert!(message.contains(rule), "{message}");
}
