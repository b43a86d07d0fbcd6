//! Testing a lowering: does the LLVM dialect that it makes still mean what the input meant?

use mliri::{Error, Module, Refinement, Verdict};

const INPUT: &str = "func.func @floor_half(%x: i16) -> i16 {
  %two = arith.constant 2 : i16
  %y = arith.floordivsi %x, %two : i16
  return %y : i16
}";

/// Stands for your compiler, which picks an instruction and its constant.
fn lower(instruction: &str, constant: i16) -> String {
    format!(
        "llvm.func @floor_half(%x: i16) -> i16 {{
           %c = llvm.mlir.constant({constant} : i16) : i16
           %y = {instruction} %x, %c : i16
           llvm.return %y : i16
         }}"
    )
}

pub fn main() -> Result<(), Error> {
    let input = Module::parse(INPUT)?;

    let verdict = Refinement::new(&input, &Module::parse(lower("llvm.ashr", 1))?).check()?;
    println!("as a shift: {verdict:?}");
    assert!(verdict.holds());

    // A division rounds towards zero, and not down.
    let Verdict::Fails(counterexample) =
        Refinement::new(&input, &Module::parse(lower("llvm.sdiv", 2))?).check()?
    else {
        panic!("the wrong lowering was not caught");
    };
    println!("as a division: {counterexample}");
    assert_eq!(
        (counterexample.kind(), counterexample.line()),
        ("other-value", Some(3))
    );
    Ok(())
}
