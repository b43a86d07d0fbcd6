//! Branches, loops and calls.

use super::{BOOL, Function, I64, Operand, Scalar, Type};
use crate::generator::types::list;
use crate::generator::{Draft, pick};

const MAX_DEPTH: u32 = 2;

impl Function {
    fn start_block(&mut self, label: &str) {
        self.body += &format!("{label}:\n");
        self.block = label.into();
    }

    /// Some statements that may not run, and so define nothing for what follows. It gives the value
    /// that they end with.
    fn arm(&mut self, ty: Type) -> Operand {
        let outer = self.scope.len();
        self.depth += 1;
        (0..self.rng.u32(0..=2)).for_each(|_| self.grow());
        let outcome = self.operand(ty);
        self.depth -= 1;
        self.scope.truncate(outer);
        outcome
    }

    /// A conditional branch or a switch, whose arms meet in a `phi`.
    pub(super) fn branch(&mut self) {
        if self.depth >= MAX_DEPTH {
            return self.binary();
        }
        let ty = self.any_type();
        let key_type = Type::of(self.any_type().scalar);
        let is_switch = !key_type.is_float() && key_type.width() >= 8 && self.chance(35);
        let arm_count = if is_switch { 4 } else { 2 };
        let labels: Vec<_> = (0..arm_count).map(|_| self.fresh_name("b")).collect();
        if is_switch {
            let key = self.register(key_type);
            let first = self.rng.i32(-2..=1);
            let keys = (first..).step_by(self.rng.usize(1..=2));
            let cases = keys.zip(&labels[1..]);
            let cases: String = cases
                .map(|(it, to)| format!("{key_type} {it}, label %{to} "))
                .collect();
            self.line(format_args!(
                "switch {key}, label %{} [ {cases}]",
                labels[0]
            ));
        } else {
            let condition = self.scalar_condition();
            self.line(format_args!(
                "br {condition}, label %{}, label %{}",
                labels[0], labels[1]
            ));
        }
        let join = self.fresh_name("b");
        let mut incoming = Vec::new();
        for label in &labels {
            self.start_block(label);
            let outcome = self.arm(ty);
            self.line(format_args!("br label %{join}"));
            incoming.push(format!("[ {}, %{} ]", outcome.name, self.block));
        }
        self.start_block(&join);
        self.define(ty, format_args!("phi {ty} {}", list(incoming)));
    }

    /// It tests its counter at the end, and carries one value.
    pub(super) fn counted_loop(&mut self) {
        if self.depth >= MAX_DEPTH {
            return self.binary();
        }
        let counter_type = pick(&mut self.rng, &[I64, I64, Type::of(Scalar::Int(8))]);
        let end = self.loop_end(counter_type);
        let ty = self.any_type();
        let initial = self.operand(ty).name;
        let preheader = self.block.clone();
        let [header, latch, exit] = [(); 3].map(|()| self.fresh_name("b"));
        let [next_count, next_value] = [(); 2].map(|()| self.fresh_name("%v"));
        self.line(format_args!("br label %{header}"));

        self.start_block(&header);
        let start = pick(&mut self.rng, &[0, 0, 1, -2]);
        let phi = |ty: Type, first: &str, next: &str| {
            format!("phi {ty} [ {first}, %{preheader} ], [ {next}, %{latch} ]")
        };
        let counter = self.helper(
            counter_type,
            phi(counter_type, &start.to_string(), &next_count),
        );
        let carried = self.helper(ty, phi(ty, &initial, &next_value));
        if ty.lanes.is_none() && ty != counter_type && self.chance(60) {
            self.convert(&counter, ty.scalar);
        }
        self.depth += 1;
        (0..self.rng.u32(0..=3)).for_each(|_| self.grow());
        self.depth -= 1;
        let outcome = self.combine(carried);
        self.line(format_args!("br label %{latch}"));

        self.start_block(&latch);
        // The header has named this value before it was known which instruction makes it.
        self.line(format_args!("{next_value} = bitcast {outcome} to {ty}"));
        let flags = self.flags("nuw nsw");
        let step = pick(&mut self.rng, &[1, 1, 1, 2, 3]);
        self.line(format_args!("{next_count} = add {flags}{counter}, {step}"));
        let predicate = self.word("slt slt sle ult ule");
        let test = format!("icmp {predicate} {counter_type} {next_count}, {end}");
        let goes_on = self.helper(BOOL, test);
        self.line(format_args!("br {goes_on}, label %{header}, label %{exit}"));
        self.start_block(&exit);
    }

    /// It is small, and perhaps unknown to the compiler.
    fn loop_end(&mut self, ty: Type) -> String {
        if self.chance(40) {
            return self.rng.u32(..20).to_string();
        }
        let any = self.register(ty);
        self.helper(ty, format_args!("and {any}, 15")).name
    }

    /// One or two calls of a new function, whose parameters and result may make promises.
    pub(super) fn call(&mut self) {
        if self.depth > 0 {
            return self.binary();
        }
        let mut callee = Self::empty(self.rng.fork(), self.types.clone(), self.statements.clone());
        callee.depth = 1;
        (0..self.rng.u32(1..=3)).for_each(|_| callee.grow());
        let ty = self.any_type();
        let result = callee.register(ty);
        let prefix = format!("internal {}", self.promises(ty));
        let name = self.fresh_name("g");
        let definition = callee.definition(&prefix, &name, &[result]);
        for text in callee.others.into_iter().chain([definition]) {
            self.add_to_module(text);
        }
        for _ in 0..self.rng.u32(1..=2) {
            let arguments = list(callee.parameters.iter().map(|(it, _)| self.operand(it.ty)));
            self.define(ty, format_args!("call {ty} @{name}({arguments})"));
        }
    }
}
