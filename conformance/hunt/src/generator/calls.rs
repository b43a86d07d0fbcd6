//! Calls of functions that only the program can reach, which a pass may inline or specialise.

use super::builder::Builder;
use super::types::{BOOL, Lane, Val, list, types};

const POINTER_PROMISES: [&str; 6] = [
    "",
    " {llvm.noalias}",
    " {llvm.noalias}",
    " {llvm.readonly}",
    " {llvm.nonnull, llvm.noundef}",
    " {llvm.byval = TYPE, llvm.align = 8 : i64}",
];

impl Builder {
    /// One or two calls of a new function. It may also be passed what it does not use.
    pub fn call(&mut self) {
        if self.depth > 1 {
            return self.scalar_op();
        }
        let mut callee = Self::new(self.rng.fork(), self.lanes.clone(), self.statements.clone());
        // So deep, it makes no calls itself.
        callee.depth = 2;
        callee.some_statements();
        if self.chance(30) {
            callee.parameter(&self.lane().scalar());
        }
        let name = format!("@g{}", self.fresh(&BOOL.scalar()).id);
        self.callees += &callee.function(&format!("private {name}"));
        let result_types: Vec<_> = callee.unused_values().into_iter().map(|it| it.ty).collect();
        for _ in 0..self.rng.u32(1..=2) {
            let arguments = callee.parameters.iter().map(|(it, _)| self.value(&it.ty));
            let arguments: Vec<_> = arguments.collect();
            let results = self.fresh_values(&result_types);
            let equals = if results.is_empty() { "" } else { " = " };
            self.line(format_args!(
                "{}{equals}func.call {name}({}) : ({}) -> ({})",
                list(&results),
                list(&arguments),
                types(&arguments),
                types(&results)
            ));
            // What is not in scope is never used, which a pass may see.
            let kept: Vec<_> = results.into_iter().filter(|_| self.chance(80)).collect();
            self.scope.extend(kept);
        }
    }

    /// A call of a function of the LLVM dialect, whose two pointers make promises and may be equal.
    pub fn llvm_call(&mut self) {
        let lane = self.lane();
        let ty = lane.scalar();
        let name = format!("@g{}", self.fresh(&ty).id);
        let [first, second] = [(); 2].map(|()| {
            self.pick(&POINTER_PROMISES)
                .replace("TYPE", &lane.to_string())
        });
        self.callees += &format!(
            "llvm.func internal {name}(%p: !llvm.ptr{first}, %q: !llvm.ptr{second}, %x: {ty}) \
             -> {ty} {{
  %old = llvm.load %q : !llvm.ptr -> {ty}
  llvm.store %x, %p : {ty}, !llvm.ptr
  %new = llvm.load %q : !llvm.ptr -> {ty}
  %sum = llvm.add %old, %new : {ty}
  llvm.return %sum : {ty}
}}
"
        );
        let slots = [(); 2].map(|()| self.filled_slot(lane));
        for _ in 0..self.rng.u32(1..=2) {
            let pointers = list([(); 2].map(|()| self.pick(&slots)));
            let value = self.value(&ty);
            let signature = format!("(!llvm.ptr, !llvm.ptr, {ty}) -> {ty}");
            self.define(
                &ty,
                format_args!("llvm.call {name}({pointers}, {value}) : {signature}"),
            );
        }
        for slot in slots {
            self.define(&ty, format_args!("llvm.load {slot} : !llvm.ptr -> {ty}"));
        }
    }

    /// The name of a pointer to one scalar on the stack.
    fn filled_slot(&mut self, lane: Lane) -> Val {
        let value = self.value(&lane.scalar());
        let [one, slot] = [(); 2].map(|()| self.fresh(&value.ty));
        self.line(format_args!("{one} = llvm.mlir.constant(1 : i32) : i32"));
        self.line(format_args!(
            "{slot} = llvm.alloca {one} x {lane} {{alignment = 8 : i64}} : (i32) -> !llvm.ptr"
        ));
        self.line(format_args!(
            "llvm.store {value}, {slot} : {lane}, !llvm.ptr"
        ));
        slot
    }
}
