//! `gpu.printf`.

use mliri_dialects_llvm::runtime::printf::{self, Destination};
use mliri_dialects_llvm::runtime::varargs::Varargs;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext};
use mliri_semantics::Number;
use mliri_semantics::float::{self, FastMath, Format};

pub(super) fn register(ops: &mut Ops) {
    ops.add("gpu.printf", |cx| {
        let format = cx.attr("format")?.as_bytes().unwrap_or_default();
        let format = format.split(|&byte| byte == 0).next().unwrap_or_default();
        let text = printf::format(cx, format, &mut Operands(0), Destination::Stream)?;
        cx.print(&text);
        Flow::done()
    });
}

/// How many have been printed. Each is cut or zero-extended to what its conversion takes.
struct Operands(usize);

impl Operands {
    fn next(&mut self, cx: &OpContext<'_>, is_float: bool) -> Result<(Number, Option<Format>)> {
        let format = cx
            .op()
            .operands()
            .nth(self.0)
            .map(|operand| operand.ty().float_format());
        self.0 += 1;
        let kind = if is_float { "a float" } else { "an integer" };
        let mismatch = || {
            Stop::ub(
                Ub::CallMismatch,
                format!("the format needs {kind} as value {}", self.0),
            )
        };
        let format = format
            .filter(|format| format.is_some() == is_float)
            .ok_or_else(mismatch)?;
        Ok((cx.operand(self.0 - 1)?.number()?.clone(), format))
    }
}

impl Varargs for Operands {
    fn next_integer(&mut self, cx: &mut OpContext<'_>, width: u32) -> Result<Number> {
        Ok(self.next(cx, false)?.0.extract(0, width))
    }

    fn next_float(&mut self, cx: &mut OpContext<'_>, to: Format) -> Result<Number> {
        let (value, from) = self.next(cx, true)?;
        Ok(float::convert(
            from.unwrap_or(to),
            to,
            FastMath::NONE,
            &value,
            &mut cx.env,
        ))
    }

    fn next_pointer(&mut self, cx: &mut OpContext<'_>) -> Result<Pointer> {
        let address = self.next_integer(cx, 64)?;
        Ok(cx
            .memory
            .pointer_from_bits(address.word().unwrap_or_default()))
    }
}
