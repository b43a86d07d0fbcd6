//! `define` and `declare`.

use super::attributes::{Before, set_dictionaries};
use super::body::Body;
use super::cursor::Identifier;
use super::locals::LocalName;
use super::models::Models;
use super::operation::Operation;
use super::outline::SymbolKind;
use super::{Reader, constants, intrinsics, types};
use crate::builder::Built;
use crate::error::ErrorKind;
use crate::module::{OpId, Span, ValueId};
use crate::uniqued::Type;

type Parameter<'s> = (Type, Option<LocalName<'s>>);

/// The header of a function, up to the end of its parameters.
struct Prototype<'s> {
    is_definition: bool,
    name: Identifier<'s>,
    ty: Type,
    parameters: Vec<Parameter<'s>>,
    operation: Operation,
}

impl<'s> Reader<'s> {
    pub(super) fn function(&mut self, span: Span) -> Built<OpId> {
        let mut prototype = self.prototype()?;
        let header = self.input.since(span.start);
        self.function_options(&mut prototype.operation)?;
        if !prototype.is_definition && intrinsics::is_intrinsic(&prototype.name) {
            // LLVM replaces the attributes that a file gives to an intrinsic with its own.
            prototype.operation = self.bare_function(&prototype.name, prototype.ty);
        }
        self.add_kernel_attributes(&prototype.name, &mut prototype.operation);
        if &*prototype.name == "__nvvm_reflect" {
            self.add_reflected_flags(&mut prototype.operation)?;
        }
        if !self.target.has_layout() {
            prototype
                .operation
                .refuse("target triple with no datalayout");
        }
        let mut draft = self.start(&prototype.operation, span)?;
        let region = self.builder.add_region(&mut draft);
        if prototype.is_definition {
            self.body.start(region, header);
            self.definition(&prototype.name, &prototype.parameters)?;
        }
        self.builder.finish_op(draft)
    }

    /// Reads the body. If that has syntax which we do not know, the function keeps its parameters,
    /// and its body is one op that stands for what could not be read.
    fn definition(&mut self, name: &str, parameters: &[Parameter<'s>]) -> Built<()> {
        let start = self.input;
        let checkpoint = self.builder.checkpoint();
        let declared = self.declare_parameters(parameters)?;
        let error = match self.function_body(name, &declared) {
            Err(error) if error.kind == ErrorKind::Unsupported => error,
            result => return result,
        };
        let Body { region, header, .. } = self.body;
        self.builder.roll_back(&checkpoint);
        self.models = Models::default();
        self.builder.module.regions[region.index()].blocks.clear();
        self.body.start(region, header);
        let entry = self.builder.add_block(region, &[]);
        for parameter in self.declare_parameters(parameters)? {
            self.define_argument(parameter, entry);
        }
        let place = error.span.unwrap_or(header.range());
        let stand_in = self.builder.start_unreadable(&error.message, place)?;
        self.builder.append_op(entry, stand_in)?;
        self.input = start;
        self.input.skip()
    }

    fn declare_parameters(&mut self, parameters: &[Parameter<'s>]) -> Built<Vec<ValueId>> {
        let declare = |(ty, name): &Parameter<'s>| {
            let name = self.body.locals.name_or_number(name.clone());
            self.declare(name, ty)
        };
        parameters.iter().map(declare).collect()
    }

    /// Declares an intrinsic that the file calls without declaring it.
    pub(super) fn declare_intrinsic(&mut self, name: &str, ty: Type) -> Built<OpId> {
        let operation = self.bare_function(name, ty);
        let mut draft = self.start(&operation, Span::default())?;
        self.builder.add_region(&mut draft);
        self.builder.finish_op(draft)
    }

    fn bare_function(&mut self, name: &str, ty: Type) -> Operation {
        let mut operation = Operation::new("llvm.func");
        operation.set("sym_name", self.make().string(name));
        operation.set("function_type", self.make().type_attr(ty));
        operation
    }

    /// The type of the function of this name, if the module has one.
    pub(super) fn type_of_function(&mut self, name: &Identifier<'s>) -> Built<Option<Type>> {
        if let Some(known) = self.function_types.get(name) {
            return Ok(Some(known.clone()));
        }
        let symbol = self.outline.symbols_by_name.get(name);
        let Some(&symbol) = symbol.filter(|symbol| symbol.kind == SymbolKind::Function) else {
            return Ok(None);
        };
        Ok(Some(self.visit(symbol.definition, Self::prototype)?.ty))
    }

    fn prototype(&mut self) -> Built<Prototype<'s>> {
        let mut operation = Operation::new("llvm.func");
        let is_definition = self.input.word("a function")? == "define";
        self.symbol_attachments(&mut operation)?;
        self.linkage(&mut operation);
        self.calling_convention(&mut operation)?;
        let result_attributes = self.parameter_attributes(Before::Type, &mut operation)?;
        let result = self.ty()?;
        let name = self.input.name(b'@')?;

        let mut parameters = Vec::new();
        let mut attributes = Vec::new();
        let mut variadic = false;
        self.input.expect(b'(')?;
        self.list_until(b')', |reader| {
            variadic = reader.ellipsis()?;
            if !variadic {
                let ty = reader.value_type()?;
                attributes.push(reader.parameter_attributes(Before::Name, &mut operation)?);
                let is_named = reader.input.peek() == b'%';
                parameters.push((ty, is_named.then(|| reader.local_name()).transpose()?));
            }
            Ok(())
        })?;

        let make = self.make();
        set_dictionaries(make, &mut operation, "arg_attrs", &attributes);
        if !types::is_void(&result) {
            set_dictionaries(make, &mut operation, "res_attrs", &[result_attributes]);
        }
        let parameter_types = parameters.iter().map(|(ty, _)| ty.clone()).collect();
        let ty = types::function(make, result, parameter_types, variadic);
        operation.set("sym_name", make.string(&*name));
        operation.set("function_type", make.type_attr(ty.clone()));
        self.function_types.insert(name.clone(), ty.clone());
        Ok(Prototype {
            is_definition,
            name,
            ty,
            parameters,
            operation,
        })
    }

    /// What stands between the parameters and the body.
    fn function_options(&mut self, function: &mut Operation) -> Built<()> {
        self.unnamed_address(function);
        // Each use of the function's address repeats its address space.
        self.address_space()?;
        if let Some(attributes) = self.function_attributes()? {
            attributes.give_to(function);
        }
        while self.placement(function)? {}
        if self.input.eat_word("gc") {
            function.set("garbageCollector", self.string_attribute()?);
        }
        while let Some(keyword) = self.input.eat_any(&["prefix", "prologue"]) {
            self.typed_constant()?;
            function.refuse(keyword);
        }
        if self.input.eat_word("personality") {
            let start = self.input.offset();
            let personality = self.typed_constant()?;
            // Tests have constants here that name no function, and the op needs some name.
            let text = &self.text[self.input.since(start).range()];
            let name = personality.as_symbol().map_or(text, |name| name);
            function.set("personality", constants::symbol(self.make(), name));
        }
        self.symbol_attachments(function)
    }
}
