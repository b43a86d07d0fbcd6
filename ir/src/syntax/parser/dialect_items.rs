//! What starts with `#` or `!`: aliases, and the attributes and types of any dialect.

use super::types::is_scalar_type;
use super::{Parsed, Parser};
use crate::error::ErrorKind;
use crate::uniqued::{Attr, AttrKind, DialectItem, Name, Parameter, Type, TypeKind};

/// Only this many nested items keep a parameter as raw text when it does not parse. Each reads and
/// stores that text again, so with no bound the work would be quadratic.
const RAW_LEVELS: u32 = 8;

impl<'s> Parser<'s> {
    /// Whether `<` touches the previous token, as the body of a dialect's item must.
    fn sees_body(&self) -> bool {
        self.peek() == b'<' && self.at == self.end
    }

    fn is_alias(&self, name: &str) -> bool {
        !self.sees_body() && name.bytes().all(|byte| byte != b'.')
    }

    pub(super) fn dialect_type(&mut self) -> Parsed<Type> {
        let start = self.at;
        let name = &self.sigil_name(b'!', "a type")?[1..];
        if let Some(mnemonic) = name.strip_prefix("llvm.") {
            return self.llvm_type(start, mnemonic);
        }
        if self.is_alias(name) {
            let found = self.type_aliases.get(&name.into()).cloned();
            return found
                .ok_or_else(|| self.error_at(start, format!("undefined type alias '!{name}'")));
        }
        if name == "llvm" {
            return self.between("<", ">", Self::inner_llvm_type);
        }
        if name == "quant.uniform"
            && let Some(ty) = self.uniform_quantized_type()?
        {
            return Ok(ty);
        }
        let item = self.dialect_item(name)?;
        Ok(self.type_of_item(item))
    }

    /// The type that `item` spells, in the form that a module holds.
    pub fn type_of_item(&mut self, mut item: DialectItem) -> Type {
        (self.dialects.upgrades.of_type)(&mut self.builder, &mut item);
        self.builder.make.ty(TypeKind::Dialect(item))
    }

    /// `#alias` or `#dialect.name<parameters>`. A `: type` after it is left.
    pub fn dialect_attribute(&mut self) -> Parsed<Attr> {
        self.dialect_attribute_with(|_, _| Ok(()))
    }

    /// As [`Self::dialect_attribute`], but a `: type` after it is its last parameter.
    pub(super) fn typed_dialect_attribute(&mut self) -> Parsed<Attr> {
        self.dialect_attribute_with(|parser, item| {
            if parser.eat(":") {
                let ty = parser.ty()?;
                item.parameters.push(Parameter {
                    key: Some(parser.make().name(DialectItem::TYPE_KEY)),
                    value: parser.make().type_attr(ty),
                });
            }
            Ok(())
        })
    }

    /// `suffix` reads what follows the attribute, unless that is an alias.
    fn dialect_attribute_with(
        &mut self,
        suffix: impl FnOnce(&mut Self, &mut DialectItem) -> Parsed<()>,
    ) -> Parsed<Attr> {
        let start = self.at;
        let name = &self.sigil_name(b'#', "an attribute")?[1..];
        if self.is_alias(name) {
            let found = self.attribute_aliases.get(&name.into()).cloned();
            return found.ok_or_else(|| {
                self.error_at(start, format!("undefined attribute alias '#{name}'"))
            });
        }
        let mut item = self.dialect_item(name)?;
        suffix(self, &mut item)?;
        Ok(self.make().attr(AttrKind::Dialect(item)))
    }

    /// `<parameters>`, as if `name` stood before it.
    pub fn stripped_item(&mut self, name: &str) -> Parsed<DialectItem> {
        Ok(DialectItem {
            name: self.make().name(name),
            parameters: self.parameters()?,
        })
    }

    /// `<parameters>` as the attribute `#name<parameters>`.
    pub fn stripped_attribute(&mut self, name: &str) -> Parsed<Attr> {
        let item = self.stripped_item(name)?;
        Ok(self.make().attr(AttrKind::Dialect(item)))
    }

    fn dialect_item(&mut self, name: &str) -> Parsed<DialectItem> {
        if !self.sees_body() {
            return Ok(DialectItem {
                name: self.builder.make.name(name),
                parameters: Vec::new(),
            });
        }
        if !name.contains('.') {
            // `#gpu<dim x>` and `#llvm<linkage<weak>>` have the mnemonic inside.
            let open = self.mark();
            self.expect("<")?;
            if !self.peek_word().is_empty() && !b"=,".contains(&self.peek_after_word()) {
                let mnemonic = self.word("a mnemonic")?;
                let parameters = if self.sees_body() {
                    self.parameters()?
                } else {
                    self.parameters_until(">")?
                };
                if self.eat(">") {
                    return Ok(DialectItem {
                        name: self.builder.make.name(&format!("{name}.{mnemonic}")),
                        parameters,
                    });
                }
                if self.open_dialect_items >= RAW_LEVELS {
                    return Err(self.expected("'>'"));
                }
            }
            self.rewind(open);
        }
        self.stripped_item(name)
    }

    pub(super) fn parameters(&mut self) -> Parsed<Vec<Parameter>> {
        self.between("<", ">", |parser| parser.parameters_until(">"))
    }

    fn parameters_until(&mut self, close: &str) -> Parsed<Vec<Parameter>> {
        let mut parameters = Vec::new();
        if self.sees(close) {
            return Ok(parameters);
        }
        self.open_dialect_items += 1;
        let result = self
            .nested(|parser| parser.separated(|parser| parser.parameter(close, &mut parameters)));
        self.open_dialect_items -= 1;
        result.map(|()| parameters)
    }

    fn parameter(&mut self, close: &str, parameters: &mut Vec<Parameter>) -> Parsed<()> {
        let key = self.optional_key();
        let start = self.mark();
        let first = parameters.len();
        if let Err(error) = self.whole_parameter(close, parameters) {
            if error.kind == ErrorKind::Limit || self.open_dialect_items > RAW_LEVELS {
                return Err(error);
            }
            // A dialect may write a parameter in any syntax, so it is kept as text.
            self.rewind(start);
            parameters.truncate(first);
            let text = self.skip_balanced()?;
            let raw = AttrKind::Raw(self.builder.make.name(text));
            let value = self.builder.make.attr(raw);
            parameters.push(Parameter { key: None, value });
        }
        parameters[first].key = key;
        Ok(())
    }

    /// `key =`. A type before `=` is no key, but the start of a DLTI entry.
    fn optional_key(&mut self) -> Option<Name> {
        let word = self.peek_word();
        let is_key = !word.is_empty()
            && self.byte(self.spaces_end(self.at + word.len())) == b'='
            && !is_scalar_type(word);
        if !is_key {
            return None;
        }
        self.advance(word.len());
        self.advance("=".len());
        Some(self.builder.make.name(word))
    }

    /// The values of a parameter, which must reach to the next one or to `close`.
    fn whole_parameter(&mut self, close: &str, parameters: &mut Vec<Parameter>) -> Parsed<()> {
        self.parameter_values(parameters)?;
        if !self.sees(",") && !self.sees(close) {
            return Err(self.expected(format_args!("',' or '{close}'")));
        }
        Ok(())
    }

    /// `value`, flags joined by `|`, or DLTI's `key = value` with a type or string as the key.
    fn parameter_values(&mut self, parameters: &mut Vec<Parameter>) -> Parsed<()> {
        loop {
            let mut value = self.parameter_value()?;
            if matches!(value.kind(), AttrKind::Type(_) | AttrKind::String(_)) && self.eat("=") {
                let entry = [value, self.attribute()?];
                value = self.builder.make.dialect_attr("dlti.dl_entry", entry);
            }
            parameters.push(Parameter { key: None, value });
            if !self.eat("|") {
                return Ok(());
            }
        }
    }

    fn parameter_value(&mut self) -> Parsed<Attr> {
        match (self.peek(), self.peek_word()) {
            (b'<', _) => self.stripped_attribute(DialectItem::ANGLED),
            (b'{', _) if self.byte(self.at + 1) == b'<' => {
                let parameters = self.between("{", "}", |parser| parser.parameters_until("}"))?;
                let item = DialectItem {
                    name: self.builder.make.name(DialectItem::BRACED),
                    parameters,
                };
                Ok(self.builder.make.attr(AttrKind::Dialect(item)))
            }
            (b'[', _) => {
                let items = self.nested(|parser| parser.list("[", "]", Self::parameter_value))?;
                Ok(self.builder.make.array(items))
            }
            (_, word) if word == "none" || !(word.is_empty() || self.sees_attribute()) => {
                self.advance(word.len());
                Ok(self.builder.make.keyword(word))
            }
            _ => self.attribute(),
        }
    }
}
