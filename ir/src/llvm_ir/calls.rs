//! `call`, `invoke` and `callbr`.

use std::rc::Rc;

use super::attributes::{Before, set_dictionaries};
use super::cursor::{Cursor, Identifier};
use super::function_attributes::FunctionAttributes;
use super::metadata::Metadata;
use super::operation::{Attributes, Operand, OperandKind, Operation};
use super::{Reader, constants, intrinsics, types};
use crate::builder::Built;
use crate::error::Error;
use crate::schema::SEGMENTS;
use crate::uniqued::{Attr, Type, TypeKind};

enum Callee<'s> {
    /// `@name`, and the place of that token.
    Symbol(Identifier<'s>, Cursor<'s>),
    Pointer(Operand),
    /// The attributes of an `llvm.inline_asm`.
    Assembly(Attributes),
}

/// What all three instructions have, but for the callee.
pub(super) struct Call {
    /// It has the flags, the calling convention and the type of the result so far.
    pub operation: Operation,
    pub function_type: Type,
    /// The arguments that are values.
    pub arguments: Vec<Operand>,
    pub argument_attributes: Vec<Attributes>,
    /// The other arguments, which only an intrinsic can have.
    pub metadata: Vec<Metadata>,
    pub result_attributes: Attributes,
    pub function_attributes: Option<Rc<FunctionAttributes>>,
    pub bundles: Vec<(Attr, Vec<Operand>)>,
    /// Whether the call has metadata that promises something of its result.
    pub has_promising_metadata: bool,
}

impl<'s> Reader<'s> {
    /// `marker` is `tail`, `musttail` or `notail`.
    pub(super) fn call(&mut self, marker: Option<&str>) -> Built<Operation> {
        let mut operation = Operation::new("llvm.call");
        if let Some(marker) = marker {
            let marker = self.make().keyword(marker);
            let kind = self.make().dialect_attr("llvm.tailcallkind", [marker]);
            operation.set("TailCallKind", kind);
        }
        self.fast_math_flags(&mut operation);
        let (callee, mut call) = self.call_parts(operation)?;
        match callee {
            Callee::Assembly(assembly) => Ok(self.inline_assembly(assembly, call)),
            Callee::Symbol(name, _)
                if intrinsics::is_intrinsic(&name) && self.as_intrinsic(&name, &mut call)? =>
            {
                Ok(call.operation)
            }
            callee => self.plain_call(callee, call),
        }
    }

    pub(super) fn invoke(&mut self) -> Built<Operation> {
        let (callee, call) = self.call_parts(Operation::new("llvm.invoke"))?;
        let mut invoke = self.plain_call(callee, call)?;
        self.input.expect_word("to")?;
        self.successor(&mut invoke)?;
        self.input.expect_word("unwind")?;
        self.successor(&mut invoke)?;
        Ok(invoke)
    }

    /// `callbr` becomes an op with no row, which cannot be run.
    pub(super) fn call_and_branch(&mut self) -> Built<Operation> {
        let (callee, call) = self.call_parts(Operation::new("llvm.callbr"))?;
        let mut branch = self.plain_call(callee, call)?;
        self.input.expect_word("to")?;
        self.successor(&mut branch)?;
        self.successor_list(&mut branch)?;
        Ok(branch)
    }

    fn call_parts(&mut self, mut operation: Operation) -> Built<(Callee<'s>, Call)> {
        self.calling_convention(&mut operation)?;
        let result_attributes = self.parameter_attributes(Before::Type, &mut operation)?;
        let space = self.address_space()?;
        let start = self.input.offset();
        let function_type = self.ty()?;
        let callee = self.callee(space)?;
        let mut call = Call {
            operation,
            function_type,
            arguments: Vec::new(),
            argument_attributes: Vec::new(),
            metadata: Vec::new(),
            result_attributes,
            function_attributes: None,
            bundles: Vec::new(),
            has_promising_metadata: false,
        };
        self.input.expect(b'(')?;
        self.list_until(b')', |reader| reader.argument(&mut call))?;
        if !self.complete_type(&mut call) {
            let error = Error::invalid("the arguments do not fit the type of the call");
            return Err(error.within(self.input.since(start).range()));
        }
        call.function_attributes = self.function_attributes()?;
        if self.input.eat(b'[') {
            call.bundles = self.list_until(b']', Self::bundle)?;
        }
        call.has_promising_metadata = self.sees_promise_of_result()?;
        Ok((callee, call))
    }

    /// Most calls state only the type of their result, and leave the rest to their arguments. It
    /// gives false if the call states its parameters, and they differ from the arguments.
    fn complete_type(&mut self, call: &mut Call) -> bool {
        let mut given = call.arguments.iter().map(|argument| &argument.ty);
        if let TypeKind::LlvmFunction {
            parameters,
            result,
            variadic,
        } = call.function_type.kind()
        {
            call.operation.result = result.clone();
            let mut taken = parameters
                .iter()
                .filter(|ty| !ty.is_dialect("llvm.metadata"));
            return taken.all(|ty| given.next() == Some(ty)) && (*variadic || given.len() == 0);
        }
        let result = call.function_type.clone();
        call.operation.result = Some(result.clone()).filter(|ty| !types::is_void(ty));
        call.function_type = types::function(self.make(), result, given.cloned().collect(), false);
        true
    }

    fn callee(&mut self, space: Option<u32>) -> Built<Callee<'s>> {
        if self.input.peek() == b'@' {
            let place = self.input;
            let name = intrinsics::current_name(self.input.name(b'@')?);
            return Ok(Callee::Symbol(name, place));
        }
        if self.input.eat_word("asm") {
            return self.assembly().map(Callee::Assembly);
        }
        let space = space.unwrap_or_else(|| self.target.address_space("P"));
        let ty = self.pointer_to(space);
        self.operand(ty).map(Callee::Pointer)
    }

    /// `sideeffect "code", "constraints"`.
    fn assembly(&mut self) -> Built<Attributes> {
        let mut assembly = Operation::new("llvm.inline_asm");
        self.flag("sideeffect", "has_side_effects", &mut assembly);
        self.flag("alignstack", "is_align_stack", &mut assembly);
        if self.input.eat_word("inteldialect") {
            assembly.set("asm_dialect", self.make().keyword("intel"));
        }
        // This only allows an exception, which no code that we run throws.
        self.input.eat_word("unwind");
        assembly.set("asm_string", self.string_attribute()?);
        self.input.expect(b',')?;
        assembly.set("constraints", self.string_attribute()?);
        Ok(assembly.attributes)
    }

    fn argument(&mut self, call: &mut Call) -> Built<()> {
        if self.ellipsis()? {
            call.operation.refuse("forwarding of variadic arguments");
        } else if self.input.eat_word("metadata") {
            call.metadata.push(self.metadata_argument()?);
        } else {
            let ty = self.value_type()?;
            let attributes = self.parameter_attributes(Before::Value, &mut call.operation)?;
            call.argument_attributes.push(attributes);
            call.arguments.push(self.operand(ty)?);
        }
        Ok(())
    }

    /// `"tag"(i32 %x, …)`.
    fn bundle(&mut self) -> Built<(Attr, Vec<Operand>)> {
        let tag = self.string_attribute()?;
        self.input.expect(b'(')?;
        let operands = self.list_until(b')', |reader| {
            if reader.input.eat_word("metadata") {
                return reader.metadata_argument().map(|_| None);
            }
            reader.typed_operand().map(Some)
        })?;
        Ok((tag, operands.into_iter().flatten().collect()))
    }

    /// The op has no attributes for its arguments, so each that has some goes through a copy that
    /// has them for its result.
    fn inline_assembly(&mut self, assembly: Attributes, mut call: Call) -> Operation {
        if !call.result_attributes.is_empty() {
            call.operation
                .refuse("attribute on the result of inline assembly");
        }
        for (argument, attributes) in call.arguments.iter_mut().zip(&mut call.argument_attributes) {
            attributes.retain(|(name, _)| *name != "llvm.elementtype");
            if attributes.is_empty() {
                continue;
            }
            let mut copy = Operation::new("llvm.call_intrinsic").with_operands([argument.clone()]);
            let make = self.make();
            copy.set(SEGMENTS, make.dense_array(32, &[1, 0]));
            copy.set("intrin", make.string("llvm.ssa.copy"));
            set_dictionaries(
                make,
                &mut copy,
                "res_attrs",
                std::slice::from_ref(attributes),
            );
            *argument = copy.into_constant(&argument.ty);
        }
        call.operation.name = "llvm.inline_asm";
        call.operation.attributes = assembly;
        call.operation.with_operands(call.arguments)
    }

    /// An op that has the callee as a symbol, or as its first operand.
    fn plain_call(&mut self, callee: Callee<'s>, mut call: Call) -> Built<Operation> {
        if !call.metadata.is_empty() {
            call.operation.refuse("metadata as an argument");
        }
        let pointer = match callee {
            Callee::Pointer(pointer) => Some(pointer),
            Callee::Symbol(name, place) => self.direct_callee(name, place, &mut call)?,
            Callee::Assembly(assembly) => {
                call.operation.attributes.extend(assembly);
                call.operation.refuse("inline assembly");
                Some(self.null_pointer())
            }
        };
        call.operation.operands.extend(pointer);
        if let TypeKind::LlvmFunction { variadic: true, .. } = call.function_type.kind()
            && call.metadata.is_empty()
        {
            let ty = self.make().type_attr(call.function_type.clone());
            call.operation.set("var_callee_type", ty);
        }
        if let Some(attributes) = &call.function_attributes {
            attributes.give_to(&mut call.operation);
        }
        self.add_value_attributes(&mut call);
        self.add_arguments_and_bundles(&mut call);
        Ok(call.operation)
    }

    fn null_pointer(&mut self) -> Operand {
        Operand {
            ty: self.pointer_to(0),
            kind: OperandKind::Zero,
        }
    }

    /// Names the callee in the op if it is a function of the call's type. Otherwise it gives the
    /// address through which to call.
    fn direct_callee(
        &mut self,
        name: Identifier<'s>,
        place: Cursor<'s>,
        call: &mut Call,
    ) -> Built<Option<Operand>> {
        let mut declared = self.type_of_function(&name)?;
        let is_intrinsic = intrinsics::is_intrinsic(&name);
        if is_intrinsic && !self.outline.symbols_by_name.contains_key(&name) && declared.is_none() {
            let ty = call.function_type.clone();
            self.function_types.insert(name.clone(), ty.clone());
            self.undeclared_intrinsics.push((name.clone(), ty.clone()));
            declared = Some(ty);
        }
        if declared.as_ref() == Some(&call.function_type) && call.metadata.is_empty() {
            call.operation
                .set("callee", constants::symbol(self.make(), &name));
            return Ok(None);
        }
        if is_intrinsic {
            call.operation.refuse(&name);
            return Ok(Some(self.null_pointer()));
        }
        let space = self.target.address_space("P");
        let ty = self.pointer_to(space);
        self.visit(place.rest(), |reader| reader.constant(ty))
            .map(Some)
    }

    pub(super) fn add_value_attributes(&mut self, call: &mut Call) {
        let make = self.make();
        let operation = &mut call.operation;
        set_dictionaries(make, operation, "arg_attrs", &call.argument_attributes);
        if operation.result.is_some() {
            let attributes = std::slice::from_ref(&call.result_attributes);
            set_dictionaries(make, operation, "res_attrs", attributes);
        }
    }

    /// Moves the arguments, and then the operands of the bundles, into the op.
    pub(super) fn add_arguments_and_bundles(&mut self, call: &mut Call) {
        let operation = &mut call.operation;
        operation.operands.extend(call.arguments.drain(..));
        let own = operation.operands.len();
        if !call.bundles.is_empty() {
            let mut tags = Vec::new();
            let mut sizes = Vec::new();
            for (tag, operands) in call.bundles.drain(..) {
                tags.push(tag);
                sizes.push(operands.len() as i64);
                operation.operands.extend(operands);
            }
            operation.set("op_bundle_tags", self.make().array(tags));
            operation.set("op_bundle_sizes", self.make().dense_array(32, &sizes));
        }
        if matches!(operation.name, "llvm.call" | "llvm.call_intrinsic") {
            let sizes = [own, operation.operands.len() - own].map(|size| size as i64);
            operation.set(SEGMENTS, self.make().dense_array(32, &sizes));
        }
    }
}
