//! `gpu.printf`.

use mliri_dialects_llvm::runtime::printf::{self, Destination};
use mliri_dialects_llvm::runtime::varargs::Varargs;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::float::{self, FastMath, Format};

use crate::operands::number;

pub(super) fn register(ops: &mut Ops) {
    ops.define("gpu.printf", Printf::prepare, Printf::run);
}

/// Prints as C's `printf` does.
struct Printf {
    /// The format, up to its first zero byte.
    format: Vec<u8>,
    values: Operands,
}

impl Printf {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let bytes = op.required("format")?.as_bytes().unwrap_or_default();
        Ok(Self {
            format: bytes
                .iter()
                .copied()
                .take_while(|&byte| byte != 0)
                .collect(),
            values: op.variadic("values")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let mut arguments = Arguments {
            values: self.values,
            taken: 0,
        };
        let text = printf::format(cx, &self.format, &mut arguments, Destination::Stream)?.text;
        cx.print(&text);
        Flow::done()
    }
}

/// The values to print. Each is cut, zero-extended or rounded to what its conversion takes.
struct Arguments {
    values: Operands,
    taken: usize,
}

impl Arguments {
    fn next(&mut self) -> Option<Operand> {
        let value = self.values.get(self.taken);
        self.taken += 1;
        value
    }

    /// The value that was taken last is missing, or is not what the format needs.
    fn mismatch(&self, needed: &str) -> Stop {
        let message = format!("the format needs {needed} as value {}", self.taken);
        Stop::ub(Ub::CallMismatch, message)
    }
}

impl Varargs for Arguments {
    fn next_integer(&mut self, cx: &mut OpContext<'_>, width: u32) -> Result<Number> {
        match self.next() {
            Some(value) if cx.type_of(value).float_format().is_none() => {
                Ok(number(cx, value)?.extract(0, width))
            }
            _ => Err(self.mismatch("an integer")),
        }
    }

    fn next_float(&mut self, cx: &mut OpContext<'_>, to: Format) -> Result<Number> {
        let value = self.next();
        let format = value.and_then(|value| cx.type_of(value).float_format());
        let (value, from) = value.zip(format).ok_or_else(|| self.mismatch("a float"))?;
        let value = number(cx, value)?;
        Ok(float::convert(
            from,
            to,
            FastMath::NONE,
            &value,
            &mut cx.env,
        ))
    }

    fn next_pointer(&mut self, cx: &mut OpContext<'_>) -> Result<Pointer> {
        let address = self.next_integer(cx, 64)?.word().unwrap_or_default();
        Ok(cx.memory.pointer_from_bits(address))
    }
}
