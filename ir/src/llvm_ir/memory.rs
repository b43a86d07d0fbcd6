//! LangRef, "Memory Access and Addressing Operations".

use smallvec::SmallVec;

use super::instructions::Form;
use super::operation::{Operand, OperandKind, Operation};
use super::{Reader, types};
use crate::builder::Built;
use crate::uniqued::Type;

/// In `rawConstantIndices`, marks the place of an operand.
const DYNAMIC_INDEX: i64 = i32::MIN as i64;

const ORDERINGS: [&str; 6] = [
    "unordered",
    "monotonic",
    "acquire",
    "release",
    "acq_rel",
    "seq_cst",
];

#[rustfmt::skip]
const ATOMIC_OPERATIONS: [&str; 23] = [
    "xchg", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin", "fadd", "fsub",
    "fmax", "fmin", "uinc_wrap", "udec_wrap", "usub_cond", "usub_sat", "fmaximum", "fminimum",
    "fmaximumnum", "fminimumnum",
];

impl Reader<'_> {
    pub(super) fn alloca(&mut self) -> Built<Operation> {
        let mut alloca = Operation::new("llvm.alloca");
        self.flag("inalloca", "inalloca", &mut alloca);
        // This only asks that the object be kept in a register.
        self.input.eat_word("swifterror");
        let ty = self.ty()?;
        alloca.set("elem_type", self.make().type_attr(ty.clone()));
        let mut count = None;
        let mut space = 0;
        while self.input.eat_separator() {
            if self.input.eat_word("align") {
                alloca.set("alignment", self.integer_attribute()?);
            } else if let Some(stated) = self.address_space()? {
                space = stated;
            } else {
                count = Some(self.typed_operand()?);
            }
        }
        if alloca.get("alignment").is_none()
            && let Some((_, align)) = self.target.size_and_alignment(&ty)
        {
            alloca.set("alignment", self.make().integer(64, align as i64));
        }
        let count = count.unwrap_or_else(|| self.integer_constant(32, 1));
        Ok(alloca
            .with_operands([count])
            .with_result(self.pointer_to(space)))
    }

    pub(super) fn load(&mut self) -> Built<Operation> {
        let mut load = Operation::new("llvm.load");
        let is_atomic = self.input.eat_word("atomic");
        self.flag("volatile", "volatile_", &mut load);
        load.result = Some(self.value_type()?);
        load.operands.push(self.next_operand()?);
        self.access_options(is_atomic, &mut load)?;
        Ok(load)
    }

    pub(super) fn store(&mut self) -> Built<Operation> {
        let mut store = Operation::new("llvm.store");
        let is_atomic = self.input.eat_word("atomic");
        self.flag("volatile", "volatile_", &mut store);
        store.operands.push(self.typed_operand()?);
        store.operands.push(self.next_operand()?);
        self.access_options(is_atomic, &mut store)?;
        Ok(store)
    }

    pub(super) fn atomic_update(&mut self) -> Built<Operation> {
        let mut update = Operation::new("llvm.atomicrmw");
        self.flag("volatile", "volatile_", &mut update);
        let keyword = match self.input.eat_any(&ATOMIC_OPERATIONS) {
            Some("and") => "_and",
            Some("or") => "_or",
            Some("xor") => "_xor",
            Some(keyword) => keyword,
            None => return Err(self.input.unknown("atomic operation")),
        };
        update.set("bin_op", self.make().keyword(keyword));
        update.operands.push(self.typed_operand()?);
        update.operands.push(self.next_operand()?);
        self.access_options(true, &mut update)?;
        Ok(update)
    }

    pub(super) fn compare_and_exchange(&mut self) -> Built<Operation> {
        let mut exchange = Operation::new("llvm.cmpxchg");
        self.flag("weak", "weak", &mut exchange);
        self.flag("volatile", "volatile_", &mut exchange);
        exchange.operands.push(self.typed_operand()?);
        exchange.operands.push(self.next_operand()?);
        exchange.operands.push(self.next_operand()?);
        self.scope(&mut exchange)?;
        self.ordering("success_ordering", &mut exchange)?;
        self.ordering("failure_ordering", &mut exchange)?;
        self.alignment(&mut exchange)?;
        Ok(exchange)
    }

    pub(super) fn fence(&mut self) -> Built<Operation> {
        let mut fence = Operation::new("llvm.fence");
        self.scope(&mut fence)?;
        self.ordering("ordering", &mut fence)?;
        Ok(fence)
    }

    pub(super) fn variadic_argument(&mut self) -> Built<Operation> {
        let list = self.typed_operand()?;
        self.input.expect(b',')?;
        let ty = self.value_type()?;
        Ok(Operation::new("llvm.va_arg")
            .with_operands([list])
            .with_result(ty))
    }

    fn access_options(&mut self, is_atomic: bool, access: &mut Operation) -> Built<()> {
        if is_atomic {
            self.scope(access)?;
            self.ordering("ordering", access)?;
        }
        self.alignment(access)
    }

    fn alignment(&mut self, access: &mut Operation) -> Built<()> {
        if self.input.eat_option("align") {
            access.set("alignment", self.integer_attribute()?);
        }
        Ok(())
    }

    /// An optional `syncscope("name")`. The empty name is that of the whole system.
    fn scope(&mut self, access: &mut Operation) -> Built<()> {
        if self.input.eat_word("syncscope") {
            let name = self.in_parentheses(Self::string_attribute)?;
            if name.as_str() != Some("") {
                access.set("syncscope", name);
            }
        }
        Ok(())
    }

    fn ordering(&mut self, name: &'static str, access: &mut Operation) -> Built<()> {
        let Some(ordering) = self.input.eat_any(&ORDERINGS) else {
            return Err(self.input.expected("an atomic ordering"));
        };
        access.set(name, self.make().keyword(ordering));
        Ok(())
    }

    /// What follows `getelementptr`.
    pub(super) fn element_pointer(&mut self, form: Form) -> Built<Operation> {
        let mut gep = Operation::new("llvm.getelementptr");
        let flags = self.flag_bits(&[("inbounds", 3), ("nusw", 2), ("nuw", 4)]);
        if flags != 0 {
            gep.set("noWrapFlags", self.make().integer(32, flags));
        }
        if self.input.eat_word("inrange") {
            let bounds = self.pair_of_integers()?;
            gep.set("llvm.inrange", self.make().dense_array(64, &bounds));
        }
        self.in_form(form, |reader| reader.base_and_indices(form, &mut gep))?;
        Ok(gep)
    }

    /// `(-16, 8)`.
    pub(super) fn pair_of_integers(&mut self) -> Built<[i64; 2]> {
        self.in_parentheses(|reader| {
            let first = reader.input.integer()?;
            reader.input.expect(b',')?;
            Ok([first, reader.input.integer()?])
        })
    }

    fn base_and_indices(&mut self, form: Form, gep: &mut Operation) -> Built<()> {
        let source = self.ty()?;
        self.input.expect(b',')?;
        let base = self.operand_in(form)?;
        let mut result = base.ty.clone();
        gep.operands.push(base);
        let mut raw_indices = SmallVec::<[i64; 4]>::new();
        // The type that the next index goes into. The first one counts whole objects.
        let mut container: Option<&Type> = None;
        while self.input.eat_separator() {
            let index = self.operand_in(form)?;
            if let Some((len, is_scalable)) = types::lanes(&index.ty) {
                result = self
                    .make()
                    .vector_type(len, is_scalable, result.lane().clone());
            }
            let fields = container.and_then(Type::fields);
            let literal = match fields {
                Some(_) => uniform_index(&index),
                None => scalar_index(&index),
            };
            container = match (fields, container) {
                _ if raw_indices.is_empty() => Some(&source),
                (Some(fields), _) => literal.and_then(|field| fields.get(field as usize)),
                (None, container) => container.and_then(Type::element),
            };
            raw_indices.push(literal.unwrap_or(DYNAMIC_INDEX));
            if literal.is_none() {
                gep.operands.push(index);
            }
        }
        let is_vector = |ty: &Type| types::lanes(ty).is_some();
        if is_vector(&result) && !gep.operands.iter().any(|operand| is_vector(&operand.ty)) {
            gep.refuse("a struct index as its only vector");
        }
        gep.set(
            "rawConstantIndices",
            self.make().dense_array(32, &raw_indices),
        );
        gep.set("elem_type", self.make().type_attr(source));
        gep.result = Some(result);
        Ok(())
    }
}

/// A constant index that the op can hold in its attribute.
fn scalar_index(index: &Operand) -> Option<i64> {
    let number = index
        .as_number()
        .filter(|_| index.ty.float_format().is_none())?;
    let small = i32::try_from(number.to_i64()?).ok()?;
    Some(small.into()).filter(|&small| small != DYNAMIC_INDEX)
}

/// The index of a field, which may be written as a vector of equal lanes.
fn uniform_index(index: &Operand) -> Option<i64> {
    match &index.kind {
        OperandKind::Zero => Some(0),
        OperandKind::Splat(lane) => scalar_index(lane),
        OperandKind::Elements(lanes) => {
            let first = scalar_index(lanes.first()?);
            first.filter(|_| lanes.iter().all(|lane| scalar_index(lane) == first))
        }
        _ => scalar_index(index),
    }
}
