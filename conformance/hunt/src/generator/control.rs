//! `scf`: loops with empty, negative and uneven ranges, and branches.

use super::builder::Builder;
use super::types::{BOOL, Kind, Lane, Ty, Val, list, typed, types};

impl Builder {
    /// Small, of either sign, and perhaps unknown to the compiler.
    fn bound(&mut self, lane: Lane, least: i64, most: i64) -> Val {
        if self.chance(65) {
            let value = self.rng.i64(least..=most);
            return self.integer(lane, value);
        }
        let any = self.value(&lane.scalar());
        let limit = self.integer(lane, most);
        self.helper(&any.ty, format_args!("arith.remsi {any}, {limit} : {lane}"))
    }

    /// The start, the end and a positive step.
    fn range(&mut self, lane: Lane) -> [Val; 3] {
        let start = if self.chance(40) {
            self.integer(lane, 0)
        } else {
            self.bound(lane, -4, 4)
        };
        let end = self.bound(lane, -1, 9);
        let step = self.pick(&[1, 1, 1, 2, 3, 4]);
        [start, end, self.integer(lane, step)]
    }

    /// The types of the values that a loop carries or a branch gives.
    pub fn carried_types(&mut self) -> Vec<Ty> {
        let draw = |builder: &mut Self| {
            let shaped = builder
                .scope
                .iter()
                .rfind(|value| matches!(value.ty.kind, Kind::Vector | Kind::Tensor));
            shaped
                .map(|value| value.ty.clone())
                .filter(|_| builder.chance(60))
                .unwrap_or_else(|| builder.lane().scalar())
        };
        (0..self.pick(&[1, 1, 2])).map(|_| draw(self)).collect()
    }

    pub fn fresh_values(&mut self, types: &[Ty]) -> Vec<Val> {
        types.iter().map(|ty| self.fresh(ty)).collect()
    }

    fn yielding(&mut self, terminator: &str, carried: &[Ty]) {
        let values: Vec<_> = carried.iter().map(|ty| self.outcome(ty)).collect();
        self.line(format_args!("{terminator} {}", typed(&values)));
    }

    /// A loop that carries values, between `head` and `tail`. `enter` runs first in its body.
    pub fn carrying_loop(
        &mut self,
        [head, tail]: [&str; 2],
        variable: &Val,
        carried: &[Ty],
        enter: impl FnOnce(&mut Self),
    ) {
        let starts: Vec<_> = carried.iter().map(|ty| self.value(ty)).collect();
        let results = self.fresh_values(carried);
        let arguments = self.fresh_values(carried);
        let pairs = list(
            arguments
                .iter()
                .zip(&starts)
                .map(|(argument, start)| format!("{argument} = {start}")),
        );
        match carried {
            [] => self.line(format_args!("{head}{tail} {{")),
            _ => self.line(format_args!(
                "{} = {head} iter_args({pairs}) -> ({}){tail} {{",
                list(&results),
                types(&results)
            )),
        }
        self.region(
            &[std::slice::from_ref(variable), &arguments].concat(),
            |body| {
                enter(body);
                // Each result should depend on the iterations before.
                let fold = |argument: &Val| {
                    let ty = &argument.ty;
                    let other = body.outcome(&argument.ty);
                    let name = if body.chance(60) || ty.lane.is_float() {
                        body.combiner(ty.lane)
                    } else {
                        "subi"
                    };
                    if body.chance(25) {
                        other
                    } else {
                        body.helper(ty, format_args!("arith.{name} {argument}, {other} : {ty}"))
                    }
                };
                let values: Vec<_> = arguments.iter().map(fold).collect();
                body.line(format_args!(
                    "{}.yield {}",
                    head.split('.').next().unwrap_or_default(),
                    typed(&values)
                ));
            },
        );
        self.line("}");
        self.scope.extend(results);
    }

    pub fn for_loop(&mut self) {
        if !self.can_nest() {
            return self.scalar_op();
        }
        let lane = self.pick(&[
            Lane::Index,
            Lane::Index,
            Lane::Index,
            Lane::Int(32),
            Lane::Int(8),
        ]);
        let [start, end, step] = self.range(lane);
        let variable = self.fresh(&lane.scalar());
        let tail = if lane == Lane::Index {
            String::new()
        } else {
            format!(" : {lane}")
        };
        let head = format!("scf.for {variable} = {start} to {end} step {step}");
        let carried = self.carried_types();
        self.carrying_loop([&head, &tail], &variable, &carried, |body| {
            let mut seen = variable.clone();
            let lane = body.lane();
            if body.chance(40) {
                seen = body.lanewise(&variable.ty);
            }
            if body.chance(70) {
                body.convert(&seen, lane);
            }
            body.some_statements();
        });
    }

    pub fn while_loop(&mut self) {
        if !self.can_nest() {
            return self.scalar_op();
        }
        let [start, end, step] = self.range(Lane::Index);
        let carried = self.carried_types();
        let starts: Vec<_> = [start]
            .into_iter()
            .chain(carried.iter().map(|ty| self.value(ty)))
            .collect();
        let all: Vec<_> = starts.iter().map(|value| value.ty.clone()).collect();
        let [results, before, after] = [(); 3].map(|()| self.fresh_values(&all));
        let pairs = list(
            before
                .iter()
                .zip(&starts)
                .map(|(argument, start)| format!("{argument} = {start}")),
        );
        self.line(format_args!(
            "{} = scf.while ({pairs}) : ({all}) -> ({all}) {{",
            list(&results),
            all = types(&results)
        ));
        self.region(&before, |body| {
            let goes_on = body.helper(
                &BOOL.scalar(),
                format_args!("arith.cmpi slt, {}, {end} : index", before[0]),
            );
            if body.chance(50) {
                body.statement();
            }
            let passed: Vec<_> = [before[0].clone()]
                .into_iter()
                .chain(carried.iter().map(|ty| body.outcome(ty)))
                .collect();
            body.line(format_args!("scf.condition({goes_on}) {}", typed(&passed)));
        });
        self.line("} do {");
        self.line(format_args!(
            "^bb0({}):",
            list(
                after
                    .iter()
                    .map(|argument| format!("{argument}: {}", argument.ty))
            )
        ));
        self.region(&after, |body| {
            body.some_statements();
            let next = body.helper(
                &step.ty,
                format_args!("arith.addi {}, {step} : index", after[0]),
            );
            let passed: Vec<_> = [next]
                .into_iter()
                .chain(carried.iter().map(|ty| body.outcome(ty)))
                .collect();
            body.line(format_args!("scf.yield {}", typed(&passed)));
        });
        self.line("}");
        self.scope.extend(results);
    }

    /// Two or more regions, each after its opening line.
    pub fn alternatives(&mut self, head: &str, openings: &[&str], terminator: &str) {
        let carried = self.carried_types();
        let results = self.fresh_values(&carried);
        let wanted = if head.contains("switch") {
            types(&results)
        } else {
            format!("({})", types(&results))
        };
        self.line(format_args!("{} = {head} -> {wanted}", list(&results)));
        for opening in openings {
            self.line(opening);
            self.region(&[], |body| {
                (0..body.rng.u32(0..=2)).for_each(|_| body.statement());
                body.yielding(terminator, &carried);
            });
        }
        self.line("}");
        self.scope.extend(results);
    }

    pub fn branch(&mut self) {
        if !self.can_nest() {
            self.scalar_op();
        } else if self.chance(80) {
            let condition = self.condition(&BOOL.scalar());
            self.alternatives(
                &format!("scf.if {condition}"),
                &["{", "} else {"],
                "scf.yield",
            );
        } else {
            let key = self.value(&Lane::Index.scalar());
            self.alternatives(
                &format!("scf.index_switch {key}"),
                &["case 0 {", "} case 2 {", "} default {"],
                "scf.yield",
            );
        }
    }

    /// Its iterations are independent: they reduce, or each writes an element of its own.
    pub fn parallel_loop(&mut self) {
        let lane = self.lane();
        let index = Lane::Index.scalar();
        let variable = self.fresh(&index);
        if self.chance(50) {
            let buffer = self.shaped(Kind::MemRef);
            let source = self.shaped(Kind::MemRef);
            let start = self.rng.i64(0..2);
            let end = self.rng.i64(0..=buffer.ty.shape[0]);
            let step = self.pick(&[1, 1, 2, 3]);
            let [from, to, by] = [start, end, step].map(|bound| self.integer(Lane::Index, bound));
            let is_forall = self.chance(30);
            let name = if is_forall { "forall" } else { "parallel" };
            self.line(format_args!(
                "scf.{name} ({variable}) = ({from}) to ({to}) step ({by}) {{"
            ));
            self.region(std::slice::from_ref(&variable), |body| {
                let inner = body.positions(&buffer.ty.shape[1..]);
                let place = format!(
                    "[{variable}{}{inner}] : {}",
                    if inner.is_empty() { "" } else { ", " },
                    buffer.ty
                );
                let source = if source.ty == buffer.ty {
                    &source
                } else {
                    &buffer
                };
                let scalar = buffer.ty.lane.scalar();
                body.define(&scalar, format_args!("memref.load {source}{place}"));
                let value = body.lanewise(&scalar);
                body.line(format_args!("memref.store {value}, {buffer}{place}"));
            });
            return self.line("}");
        }
        let ty = if lane.is_float() { Lane::Int(32) } else { lane }.scalar();
        let [start, end, step] = self.range(Lane::Index);
        let first = self.value(&ty);
        let [result, left, right, both] = [(); 4].map(|()| self.fresh(&ty));
        self.line(format_args!(
            "{result} = scf.parallel ({variable}) = ({start}) to ({end}) step ({step}) init \
             ({first}) -> {ty} {{"
        ));
        self.region(std::slice::from_ref(&variable), |body| {
            body.convert(&variable, ty.lane);
            let term = body.lanewise(&ty);
            let name = body.combiner(ty.lane);
            body.line(format_args!(
                "scf.reduce({term} : {ty}) {{ ^bb0({left}: {ty}, {right}: {ty}):"
            ));
            body.line(format_args!(
                "  {both} = arith.{name} {left}, {right} : {ty}"
            ));
            body.line(format_args!("  scf.reduce.return {both} : {ty} }}"));
        });
        self.line("}");
        self.scope.push(result);
    }
}
