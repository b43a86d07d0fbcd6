//! DXSA compute shaders, after the Direct3D 11.3 Functional Specification, which comments cite by
//! section.
//!
//! A `dxsa.module` is a [`RegisterCode`] symbol: its registers lie in its frame, and each op runs
//! the instruction that `shader` decoded for its position. `docs/dxsa.md` lists the choices that
//! are made here.

mod compute;
mod declarations;
mod dispatch;
mod execute;
mod instruction;
mod memory;
mod naming;
mod registers;
mod shader;
mod structure;
mod together;

use mliri_machine::RegisterCode;
use mliri_machine::memory::{Kind, Request};
use mliri_machine::registry::Ops;

use self::shader::Shader;

const SHADER: RegisterCode = RegisterCode {
    interface: |op| Ok(Shader::new(op)?.declarations.interface()),
    registers: |op| Shader::new(op).map_or(0, |shader| shader.declarations.words),
    dispatch: dispatch::dispatch,
    places: naming::places,
    role: together::role,
    run_together: together::run,
};

pub fn register(ops: &mut Ops) {
    ops.inert("dxsa.module")
        .symbol(|_, _| Request::new(Kind::Code, 0, 16))
        .register_code = Some(&SHADER);
    for name in mliri_ir::known_ops_of("dxsa") {
        let Some(mnemonic) = name.strip_prefix("dxsa.") else {
            continue;
        };
        let is_typed =
            matches!(mnemonic, "ld" | "dcl_resource") || mnemonic.ends_with("_uav_typed");
        let runs = is_token(mnemonic)
            || declarations::NAMES.contains(&mnemonic)
            || instruction::runs(mnemonic);
        if mnemonic == "instruction" {
            ops.add(name, execute::step)
                .partial("what has no op that runs, and conditions that have lost their test");
        } else if is_typed {
            ops.add(name, execute::step)
                .partial("textures, and formats whose components do not have 32 bits");
        } else if runs {
            ops.add(name, execute::step);
        }
    }
}

/// Whether the op only describes an operand.
fn is_token(mnemonic: &str) -> bool {
    mnemonic.starts_with("operand") || mnemonic.starts_with("index.")
}
