//! A whole shader, checked and decoded.

use std::sync::Arc;

use mliri_ir::{Attr, Op, Type};
use mliri_machine::program::Program;
use mliri_machine::stop::{Result, Stop};

use super::declarations::Declarations;
use super::instruction::{Instruction, is_declaration};
use super::structure;

pub(super) struct Shader {
    pub declarations: Declarations,
    /// One for each op.
    pub instructions: Vec<Instruction>,
    /// `i32`, the type of every atomic access.
    pub word: Type,
}

pub(super) fn stage(shader: Op<'_>) -> &str {
    shader
        .attr("stage")
        .and_then(Attr::keyword)
        .unwrap_or("compute_shader")
}

impl Shader {
    pub fn new(shader: Op<'_>) -> Result<Self> {
        if stage(shader) != "compute_shader" {
            let message = format!(
                "a {}: only compute shaders run",
                stage(shader).replace('_', " ")
            );
            return Err(Stop::unsupported(message).at(shader.id()));
        }
        let ops: Vec<_> = shader
            .region(0)
            .blocks()
            .flat_map(|block| block.ops())
            .collect();
        let is_foreign = |op: &&Op<'_>| !op.name().starts_with("dxsa.") || op.regions().len() > 0;
        if let Some(foreign) = ops.iter().find(is_foreign) {
            let message = format!("the op `{}` within a shader", foreign.name());
            return Err(Stop::unsupported(message).at(foreign.id()));
        }
        let mut declarations = Declarations::new(shader, &ops)?;
        let mut instructions = Vec::new();
        for &op in &ops {
            let instruction = Instruction::new(op, &mut declarations);
            instructions.push(instruction.map_err(|stop| stop.at(op.id()))?);
        }
        structure::link(&ops, &mut instructions)?;
        let leading_declarations = ops.iter().take_while(|&&op| is_declaration(op)).count();
        let Some(last) = leading_declarations.checked_sub(1) else {
            let stop = Stop::unsupported("a shader that does not start with a declaration");
            return Err(stop.at(ops[0].id()));
        };
        instructions[0] = Instruction::Begin { after: last as u32 };
        Ok(Self {
            declarations,
            instructions,
            word: Type::integer(32),
        })
    }

    /// It is decoded once for a program.
    pub fn of(program: &Program, shader: Op<'_>) -> Result<Arc<Self>> {
        program
            .cached(shader, || Self::new(shader).map(Arc::new))?
            .clone()
    }
}
