//! Attributes that an op's custom form writes by name, in any order.

use std::rc::Rc;

use crate::builder::Draft;
use crate::schema::Kind;
use crate::syntax::{Parsed, Parser};

impl Parser<'_> {
    /// Any number of `name(value)` and `name<case>`, as MLIR 24 writes the attributes that the row
    /// declares, and then an optional dictionary. In that, as in MLIR 22, the case of an enum may
    /// be a bare word.
    pub fn named_attributes(&mut self, op: &mut Draft) -> Parsed<()> {
        let schema = Rc::clone(&op.schema);
        let declared = |name: &str| schema.attributes.iter().find(|known| *known.name == *name);
        while let Some(attribute) = declared(self.peek_word()) {
            self.word("the name of an attribute")?;
            let read =
                |parser: &mut Self| parser.attribute_of_kind(&attribute.kind, &attribute.name);
            let value = if self.sees("(") {
                self.between("(", ")", read)?
            } else {
                read(self)?
            };
            op.attributes.push((attribute.name.clone(), value));
        }
        self.optional_properties(op)?;
        if !self.sees("{") {
            return Ok(());
        }
        self.delimited("{", "}", |parser| {
            let name = parser.name("the name of an attribute")?;
            let value = match declared(&name).map(|attribute| &attribute.kind) {
                _ if !parser.eat("=") => parser.make().unit(),
                Some(kind @ Kind::Enum(_)) => parser.attribute_of_kind(kind, &name)?,
                _ => parser.attribute()?,
            };
            op.attributes.push((name, value));
            Ok(())
        })
    }
}
