//! Global variables, aliases and ifuncs.

use super::instructions::Form;
use super::operation::{Operand, OperandKind, Operation};
use super::outline::SymbolKind;
use super::{Reader, constants, emit};
use crate::builder::Built;
use crate::module::{OpId, Span};
use crate::uniqued::{Attr, Name, Type};

/// The globals that list what runs before and after `main`, each with its op and the attribute that
/// names the functions.
const STRUCTOR_LISTS: [(&str, &str, &str); 2] = [
    ("llvm.global_ctors", "llvm.mlir.global_ctors", "ctors"),
    ("llvm.global_dtors", "llvm.mlir.global_dtors", "dtors"),
];

/// The options of a variable that concern only the code generator or a sanitiser.
const HINTS: [&str; 4] = [
    "no_sanitize_address",
    "no_sanitize_hwaddress",
    "sanitize_address_dyninit",
    "sanitize_memtag",
];

impl Reader<'_> {
    /// `@name = …`.
    pub(super) fn global(&mut self, span: Span) -> Built<OpId> {
        let name = self.input.name(b'@')?;
        self.input.expect(b'=')?;
        let mut symbol = Operation::new("llvm.mlir.global");
        symbol.set("sym_name", self.make().string(&*name));
        let is_declaration = matches!(self.linkage(&mut symbol), Some("external" | "extern_weak"));
        self.flag("thread_local", "thread_local_", &mut symbol);
        if self.input.peek() == b'(' {
            // The model says only how code finds the variable.
            self.input.skip()?;
        }
        self.unnamed_address(&mut symbol);
        let value = match self.input.eat_any(&["alias", "ifunc"]) {
            Some("alias") => Some(self.alias(&mut symbol)?),
            Some(_) => self.ifunc(&mut symbol)?,
            None => self.variable(is_declaration, &mut symbol)?,
        };
        self.global_options(&mut symbol)?;

        let mut lists = STRUCTOR_LISTS.iter();
        if let Some(&(_, op, attribute)) = lists.find(|&&(list, ..)| list == name) {
            let list = self.structor_list(op, attribute, value.as_ref());
            return self.build(&list, span);
        }
        if symbol.name == "llvm.mlir.ifunc" {
            return self.build(&symbol, span);
        }
        if symbol.name == "llvm.mlir.global" && symbol.get("alignment").is_none() {
            self.align_by_default(&mut symbol, value.as_ref());
        }
        self.with_initialiser(symbol, value, span)
    }

    /// LLVM gives a definition its preferred alignment, and at least 16 if it is larger than that.
    fn align_by_default(&mut self, global: &mut Operation, value: Option<&Operand>) {
        if let Some((size, align)) = value.and_then(|it| self.target.size_and_alignment(&it.ty)) {
            let align = if size > 16 { align.max(16) } else { align };
            global.set("alignment", self.make().integer(64, align as i64));
        }
    }

    /// Gives the value as an attribute if it is a literal, and otherwise as a region.
    fn with_initialiser(
        &mut self,
        mut symbol: Operation,
        mut value: Option<Operand>,
        span: Span,
    ) -> Built<OpId> {
        if symbol.name == "llvm.mlir.global"
            && let Some(literal) = value.as_ref().and_then(|it| emit::literal(self.make(), it))
        {
            symbol.set("value", literal);
            value = None;
        }
        let mut draft = self.start(&symbol, span)?;
        let region = self.builder.add_region(&mut draft);
        if let Some(value) = value {
            self.initialiser(region, value, span)?;
        }
        self.builder.finish_op(draft)
    }

    /// `global i32 0`. It gives the initial value.
    fn variable(&mut self, is_declaration: bool, global: &mut Operation) -> Built<Option<Operand>> {
        if let Some(space) = self.address_space()? {
            global.set("addr_space", self.make().integer(32, space.into()));
        }
        self.flag("externally_initialized", "externally_initialized", global);
        match self.input.eat_any(&["global", "constant"]) {
            Some("constant") => global.set("constant", self.make().unit()),
            Some(_) => {}
            None => return Err(self.input.unknown("kind of global")),
        }
        let ty = self.value_type()?;
        global.set("global_type", self.make().type_attr(ty.clone()));
        (!is_declaration).then(|| self.constant(ty)).transpose()
    }

    /// `i32, ptr @other`. It gives the address.
    fn alias(&mut self, alias: &mut Operation) -> Built<Operand> {
        alias.name = "llvm.mlir.alias";
        alias.set("alias_type", self.type_attribute()?);
        self.input.expect(b',')?;
        self.aliasee()
    }

    /// An address, which may leave out its type if it is an expression.
    fn aliasee(&mut self) -> Built<Operand> {
        let mut ahead = self.input;
        let opcodes = ["getelementptr", "bitcast", "inttoptr", "addrspacecast"];
        let Some(opcode) = ahead.eat_any(&opcodes) else {
            return self.typed_constant();
        };
        self.input = ahead;
        let expression = self.computation(opcode, Form::Constant)?;
        let ty = expression.as_ref().and_then(|it| it.result.clone());
        let typed = expression.zip(ty).map(|(it, ty)| it.into_constant(&ty));
        typed.ok_or_else(|| ahead.expected("an address"))
    }

    /// `void (), ptr @resolver`. It gives a value only for a resolver that the op cannot name.
    fn ifunc(&mut self, ifunc: &mut Operation) -> Built<Option<Operand>> {
        let ty = self.type_attribute()?;
        self.input.expect(b',')?;
        let resolver = self.aliasee()?;
        let Some(name) = self.function_named_by(&resolver) else {
            ifunc.name = "llvm.mlir.alias";
            ifunc.set("alias_type", ty);
            ifunc.refuse("ifunc whose resolver is no function");
            return Ok(Some(resolver));
        };
        ifunc.name = "llvm.mlir.ifunc";
        ifunc.set("i_func_type", ty);
        ifunc.set("resolver", constants::symbol(self.make(), name));
        ifunc.set("resolver_type", self.make().type_attr(resolver.ty.clone()));
        Ok(None)
    }

    fn function_named_by<'o>(&self, address: &'o Operand) -> Option<&'o Name> {
        let name = address.as_symbol()?;
        let symbol = self.outline.symbols_by_name.get(&**name)?;
        (symbol.kind == SymbolKind::Function).then_some(name)
    }

    fn global_options(&mut self, symbol: &mut Operation) -> Built<()> {
        while self.input.eat(b',') {
            if self.input.peek() == b'!' {
                self.symbol_attachments(symbol)?;
            } else if self.input.eat_word("code_model") {
                self.input.quoted()?;
            } else if !self.placement(symbol)? && self.input.eat_any(&HINTS).is_none() {
                return Err(self.input.unknown("option of a global"));
            }
        }
        // The attributes of a variable name sections and the like.
        self.function_attributes().map(drop)
    }

    /// From `[{ i32 priority, ptr @function, ptr data }, …]`. The data says only when a linker may
    /// drop the entry.
    fn structor_list(
        &mut self,
        op: &'static str,
        attribute: &'static str,
        value: Option<&Operand>,
    ) -> Operation {
        let mut list = Operation::new(op);
        let mut functions = Vec::new();
        let mut priorities = Vec::new();
        for entry in value.map_or(&[][..], elements) {
            let [priority, function, ..] = elements(entry) else {
                continue;
            };
            match (self.priority(priority), self.function_named_by(function)) {
                (Some(priority), Some(name)) => {
                    priorities.push(priority);
                    functions.push(constants::symbol(self.make(), name));
                }
                _ if matches!(function.kind, OperandKind::Zero) => {}
                _ => list.refuse("entry that is no function"),
            }
        }
        list.set(attribute, self.make().array(functions));
        list.set("priorities", self.make().array(priorities));
        list
    }

    fn priority(&mut self, priority: &Operand) -> Option<Attr> {
        let is_i32 = priority.ty == Type::integer(32);
        emit::literal(self.make(), priority).filter(|it| is_i32 && it.as_number().is_some())
    }
}

/// The elements that a constant spells out.
fn elements(aggregate: &Operand) -> &[Operand] {
    match &aggregate.kind {
        OperandKind::Elements(elements) => elements,
        _ => &[],
    }
}
