//! `vector.print`, which writes what its lowering to the runner's functions does.

use mliri_ir::{Attr, IntegerSign, Type, TypeKind};
use mliri_kit::printing::Scalar;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, Step, meter};

const OPEN: &[u8] = b"( ";
const CLOSE: &[u8] = b" )";
const COMMA: &[u8] = b", ";

pub(super) fn register(ops: &mut Ops) {
    ops.define("vector.print", Print::prepare, Print::run);
}

/// Writes the source, if there is one, and then some fixed text.
struct Print {
    source: Option<Operand>,
    text_after: Vec<u8>,
}

impl Print {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        if let Some(literal) = op.attr("stringLiteral").and_then(Attr::as_bytes) {
            // The runner takes it as a C string, and adds no newline.
            let c_string = literal.split(|&byte| byte == 0).next().unwrap_or_default();
            return Ok(Self {
                source: None,
                text_after: c_string.to_vec(),
            });
        }
        let punctuation = match op.required("punctuation")?.keyword() {
            Some("newline") => b"\n",
            Some("comma") => COMMA,
            Some("open") => OPEN,
            Some("close") => CLOSE,
            _ => b"",
        };
        Ok(Self {
            source: op.optional("source")?,
            text_after: punctuation.to_vec(),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let mut text = Vec::new();
        if let Some(source) = self.source {
            let style = style_of(cx.type_of(source).lane());
            match cx.read(source)? {
                Value::Tensor(vector) => {
                    write_vector(cx, &*vector.spread_out()?, style, &mut text)?
                }
                scalar => style.write(cx, scalar.number()?, &mut text)?,
            }
        }
        text.extend(&self.text_after);
        cx.print(&text);
        Flow::done()
    }
}

fn style_of(ty: &Type) -> Scalar {
    match ty.kind() {
        TypeKind::Float(format) => Scalar::Float(*format),
        TypeKind::Integer {
            width: 2..,
            sign: IntegerSign::Signless | IntegerSign::Signed,
        } => Scalar::Signed,
        _ => Scalar::Unsigned,
    }
}

/// A vector of rank 0 looks like one of rank 1.
fn write_vector(
    cx: &mut OpContext<'_>,
    vector: &Tensor,
    style: Scalar,
    text: &mut Vec<u8>,
) -> Result<()> {
    let shape = if vector.shape().is_empty() {
        &[1]
    } else {
        vector.shape()
    };
    // This many dimensions begin at a lane, and as many end just before it.
    let brackets_at = |lane: usize| {
        let spans = shape.iter().rev().scan(1, |span, &extent| {
            *span *= extent;
            Some(*span)
        });
        spans.take_while(|&span| lane.is_multiple_of(span)).count()
    };
    for (index, lane) in vector.iter().enumerate() {
        meter::tick(index)?;
        if index > 0 {
            text.extend(COMMA);
        }
        text.extend(OPEN.repeat(brackets_at(index)));
        style.write(cx, lane.number()?, text)?;
        text.extend(CLOSE.repeat(brackets_at(index + 1)));
    }
    Ok(())
}
