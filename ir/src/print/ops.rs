//! Ops, blocks and regions.

use super::{Aliases, Text};
use crate::dialects::atomic_kinds::version_line;
use crate::module::{Block, Module, Op, Region, Value};
use crate::stack::with_stack_for;

/// Deeper regions are not indented further, so that the text stays in proportion to the module.
const MAX_INDENT: usize = 32;

/// Changes to make to a module while it is printed. By default there are none.
pub trait Edit: Sync {
    /// Whether to print `op`, with all that is inside it.
    fn keeps(&self, _op: Op<'_>) -> bool {
        true
    }

    /// The value to use in place of `value`.
    fn replacement<'m>(&self, value: Value<'m>) -> Value<'m> {
        value
    }
}

impl Edit for () {}

/// The module in generic form, which MLIR 22 reads too.
pub fn print(module: &Module) -> String {
    print_edited(module, &())
}

pub fn print_edited(module: &Module, edit: &dyn Edit) -> String {
    with_stack_for(module.depth(), || {
        let mut text = Text {
            out: String::new(),
            limit: usize::MAX,
            aliases: Some(Aliases::default()),
        };
        text.op(module.root(), edit, 0);
        text.resources(module);
        version_line(module) + &text.aliases.unwrap_or_default().definitions + &text.out
    })
}

impl Text {
    fn op(&mut self, op: Op<'_>, edit: &dyn Edit, depth: usize) {
        let operands = op.operands().map(|value| edit.replacement(value));
        self.indent(depth);
        if op.results().len() > 0 {
            self.list("", op.results(), " = ", Self::value);
        }
        self.quoted(op.name().as_bytes());
        self.list("(", operands.clone(), ")", Self::value);
        if op.successors().len() > 0 {
            self.list("[", op.successors(), "]", Self::label);
        }
        let (properties, discardable): (Vec<_>, Vec<_>) =
            op.attributes().iter().partition(|(name, _)| {
                op.schema().declares(name) || op.unknown_property() == Some(name)
            });
        if !properties.is_empty() {
            self.between(" <", properties, ">", Self::dictionary);
        }
        if op.regions().len() > 0 {
            self.list(" (", op.regions(), ")", |text, region| {
                text.region(region, edit, depth)
            });
        }
        if !discardable.is_empty() {
            self.put(" ");
            self.dictionary(discardable);
        }
        self.put(" : ");
        self.signature(operands.map(Value::ty), op.results().map(Value::ty));
        if let Some(location) = op.location() {
            self.between(" loc(", location, ")", Self::inner_location);
        }
        self.put('\n');
    }

    fn region(&mut self, region: Region<'_>, edit: &dyn Edit, depth: usize) {
        self.put("{\n");
        for block in region.blocks() {
            self.indent(depth);
            self.label(block);
            if block.arguments().len() > 0 {
                self.list("(", block.arguments(), ")", |text, argument| {
                    text.value(argument);
                    text.put(": ");
                    text.ty(argument.ty());
                });
            }
            self.put(":\n");
            block
                .ops()
                .filter(|&op| edit.keeps(op))
                .for_each(|op| self.op(op, edit, depth + 1));
        }
        self.indent(depth);
        self.put('}');
    }

    fn indent(&mut self, depth: usize) {
        self.out
            .extend(std::iter::repeat_n("  ", depth.min(MAX_INDENT)));
    }

    fn value(&mut self, value: Value<'_>) {
        self.put(format_args!("%{}", value.id().0));
    }

    fn label(&mut self, block: Block<'_>) {
        self.put(format_args!("^bb{}", block.id().0));
    }

    fn resources(&mut self, module: &Module) {
        /// The module does not keep the alignment that a blob had; this one suits every element
        /// type.
        const ALIGNMENT: [u8; 4] = 16u32.to_le_bytes();
        let mut resources: Vec<_> = module.resources.iter().collect();
        resources.sort_unstable_by_key(|&(name, _)| name);
        if !resources.is_empty() {
            self.list(
                "{-# dialect_resources: { builtin: {",
                resources,
                "\n} } #-}\n",
                |text, (name, bytes)| {
                    text.between("\n  ", &**name, ": ", Self::name);
                    text.hex_string(&[&ALIGNMENT, bytes]);
                },
            );
        }
    }
}
