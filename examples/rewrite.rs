//! A property test of a rewrite: `(x * k) / k` to `x`, which is right only if the product cannot
//! wrap.

use mliri::strategy::Values;
use mliri::{Error, ErrorKind, Module, Value};
use proptest::prop_assert;
use proptest::test_runner::{TestError, TestRunner};

const REWRITTEN: &str = "func.func @f(%x: vector<2xi8>, %k: vector<2xi8>) -> vector<2xi8> {
  return %x : vector<2xi8>
}";

fn original(flags: &str) -> String {
    format!(
        "func.func @f(%x: vector<2xi8>, %k: vector<2xi8>) -> vector<2xi8> {{
           %product = arith.muli %x, %k {flags} : vector<2xi8>
           %y = arith.divui %product, %k : vector<2xi8>
           return %y : vector<2xi8>
         }}"
    )
}

fn check(flags: &str) -> Result<Result<(), TestError<Vec<Value>>>, Error> {
    let (before, after) = (Module::parse(original(flags))?, Module::parse(REWRITTEN)?);
    let arguments = Values::new().with_poison().arguments(&before, "f")?;
    Ok(TestRunner::deterministic().run(&arguments, |arguments| {
        let expected = match before.call("f").args(arguments.clone()).run() {
            // Where the original is undefined, the rewrite may do anything.
            Err(error) if error.kind() == ErrorKind::Undefined => return Ok(()),
            outcome => outcome?,
        };
        let actual = after.call("f").args(arguments).run()?;
        prop_assert!(actual.results()[0].refines(&expected.results()[0]));
        Ok(())
    }))
}

pub fn main() -> Result<(), Error> {
    assert_eq!(check("overflow<nuw>")?, Ok(()));
    println!("with nuw the rewrite holds");

    let Err(TestError::Fail(_, arguments)) = check("")? else {
        panic!("the wrong rewrite was not caught")
    };
    println!("without nuw it fails on {arguments:?}");
    Ok(())
}
