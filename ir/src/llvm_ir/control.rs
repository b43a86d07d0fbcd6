//! Terminators, and the instructions that handle exceptions.
//!
//! The dialect has nothing for the funclets of Windows. They become ops with no row, which keep
//! their operands and successors and cannot be run.

use smallvec::SmallVec;

use super::operation::{Operand, Operation};
use super::{Reader, emit, types};
use crate::builder::Built;
use crate::schema::SEGMENTS;
use crate::uniqued::{Attr, Type};

pub(super) fn is_terminator(operation: &Operation) -> bool {
    !operation.successors.is_empty()
        || matches!(
            operation.name,
            "llvm.return"
                | "llvm.unreachable"
                | "llvm.resume"
                | "llvm.indirectbr"
                | "llvm.cleanupret"
        )
}

impl Reader<'_> {
    /// `label %name`.
    pub(super) fn successor(&mut self, terminator: &mut Operation) -> Built<()> {
        self.input.expect_word("label")?;
        terminator.successors.push(self.use_block()?);
        Ok(())
    }

    /// `[label %a, label %b]`.
    pub(super) fn successor_list(&mut self, terminator: &mut Operation) -> Built<()> {
        self.input.expect(b'[')?;
        self.list_until(b']', |reader| reader.successor(terminator))?;
        Ok(())
    }

    pub(super) fn branch(&mut self) -> Built<Operation> {
        if self.input.sees_word("label") {
            let mut branch = Operation::new("llvm.br");
            self.successor(&mut branch)?;
            return Ok(branch);
        }
        let mut branch = Operation::new("llvm.cond_br").with_operands([self.typed_operand()?]);
        for _ in 0..2 {
            self.input.expect(b',')?;
            self.successor(&mut branch)?;
        }
        Ok(branch)
    }

    pub(super) fn switch(&mut self) -> Built<Operation> {
        let value = self.typed_operand()?;
        let ty = value.ty.clone();
        let mut switch = Operation::new("llvm.switch").with_operands([value]);
        self.input.expect(b',')?;
        self.successor(&mut switch)?;
        self.input.expect(b'[')?;
        let mut cases = Vec::new();
        while !self.input.eat(b']') {
            let start = self.input;
            let case = self.typed_constant()?;
            if case.ty != ty || case.as_number().is_none() {
                return Err(start.expected(format_args!("a number of type {ty}")));
            }
            cases.push(case);
            self.input.expect(b',')?;
            self.successor(&mut switch)?;
        }
        if !cases.is_empty() {
            let vector = self.make().vector_type(cases.len() as u64, false, ty);
            switch.set("case_values", emit::dense(self.make(), &cases, &vector));
        }
        Ok(switch)
    }

    pub(super) fn indirect_branch(&mut self) -> Built<Operation> {
        let mut branch = Operation::new("llvm.indirectbr").with_operands([self.typed_operand()?]);
        self.input.expect(b',')?;
        self.successor_list(&mut branch)?;
        Ok(branch)
    }

    pub(super) fn ret(&mut self) -> Built<Operation> {
        let ty = self.ty()?;
        let value = (!types::is_void(&ty))
            .then(|| self.operand(ty))
            .transpose()?;
        Ok(Operation::new("llvm.return").with_operands(value))
    }

    pub(super) fn landing_pad(&mut self) -> Built<Operation> {
        let mut pad = Operation::new("llvm.landingpad").with_result(self.value_type()?);
        self.flag("cleanup", "cleanup", &mut pad);
        while self.input.eat_any(&["catch", "filter"]).is_some() {
            pad.operands.push(self.typed_constant()?);
        }
        Ok(pad)
    }

    fn token_type(&mut self) -> Type {
        types::opaque(self.make(), "token", Vec::new())
    }

    /// Starts the op `name` with the token that follows `keyword`.
    fn funclet_op(&mut self, name: &'static str, keyword: &str) -> Built<Operation> {
        self.input.expect_word(keyword)?;
        let token = self.token_type();
        Ok(Operation::new(name).with_operands([self.operand(token)?]))
    }

    /// `unwind to caller`, or `unwind label %name`.
    fn unwind_target(&mut self, terminator: &mut Operation) -> Built<()> {
        self.input.expect_word("unwind")?;
        if self.input.eat_word("to") {
            return self.input.expect_word("caller");
        }
        self.successor(terminator)
    }

    pub(super) fn catch_switch(&mut self) -> Built<Operation> {
        let mut switch = self.funclet_op("llvm.catchswitch", "within")?;
        self.successor_list(&mut switch)?;
        self.unwind_target(&mut switch)?;
        Ok(switch.with_result(self.token_type()))
    }

    pub(super) fn funclet_pad(&mut self, name: &'static str) -> Built<Operation> {
        let pad = self.funclet_op(name, "within")?;
        self.input.expect(b'[')?;
        let arguments = self.list_until(b']', Self::typed_operand)?;
        Ok(pad.with_operands(arguments).with_result(self.token_type()))
    }

    pub(super) fn catch_return(&mut self) -> Built<Operation> {
        let mut ret = self.funclet_op("llvm.catchret", "from")?;
        self.input.expect_word("to")?;
        self.successor(&mut ret)?;
        Ok(ret)
    }

    pub(super) fn cleanup_return(&mut self) -> Built<Operation> {
        let mut ret = self.funclet_op("llvm.cleanupret", "from")?;
        self.unwind_target(&mut ret)?;
        Ok(ret)
    }

    /// Adds to a terminator the values that each of its successors takes, and the attributes that
    /// say which go where.
    pub(super) fn pass_to_successors(
        &mut self,
        terminator: &mut Operation,
        passed: SmallVec<[Vec<Operand>; 2]>,
    ) {
        let counts: SmallVec<[i64; 2]> = passed.iter().map(|values| values.len() as i64).collect();
        // The operands of an invoke's bundles stay last.
        let bundle_sizes = terminator
            .get("op_bundle_sizes")
            .and_then(Attr::as_dense_array);
        let bundled: i64 = bundle_sizes.unwrap_or_default().iter().sum();
        let own = terminator.operands.len() as i64 - bundled;
        let values = passed.into_iter().flatten();
        terminator.operands.insert_many(own as usize, values);
        let terminator_name = terminator.name;
        let mut set =
            |name, sizes: &[i64]| terminator.set(name, self.make().dense_array(32, sizes));
        match (terminator_name, &counts[..]) {
            ("llvm.cond_br", &[if_true, if_false]) => set(SEGMENTS, &[own, if_true, if_false]),
            ("llvm.invoke", &[normal, unwind]) => set(SEGMENTS, &[own, normal, unwind, bundled]),
            ("llvm.switch", &[default, ref cases @ ..]) => {
                set(SEGMENTS, &[own, default, cases.iter().sum()]);
                set("case_operand_segments", cases);
            }
            ("llvm.indirectbr", targets) => set("indbr_operand_segments", targets),
            _ => {}
        }
    }
}
