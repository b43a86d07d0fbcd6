//! Each op asks its row only for operands and attributes that the row has.

use std::path::Path;

use mliri_interp::{BuiltIn, Program, Reason, Target};
use mliri_machine::plan::OpView;

#[test]
fn every_op_of_the_syntax_samples_can_be_prepared() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../ir/tests/ir/samples");
    let mut prepared_count = 0;
    for entry in std::fs::read_dir(samples).unwrap() {
        let text = std::fs::read_to_string(entry.unwrap().path()).unwrap();
        let program = Program::new(mliri_ir::parse(text).unwrap(), Target::default()).unwrap();
        for op in program.module().ops() {
            let Some(check) = program.def(op).and_then(|def| def.check_plan.as_ref()) else {
                continue;
            };
            prepared_count += 1;
            if let Err(stop) = check(OpView::new(op, &program)) {
                assert_ne!(stop.reason(), Reason::Invalid, "{}: {stop}", op.name());
            }
        }
    }
    assert!(prepared_count > 0);
}
