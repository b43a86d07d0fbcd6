//! Instructions and intrinsics that compute a value.

use super::{BOOL, Function, Operand, Scalar, Type};
use crate::generator::types::list;

/// The other flags allow results that no reference can list.
const FAST_MATH: &str = "nnan ninf nsz";

impl Function {
    pub(super) fn binary(&mut self) {
        let ty = self.any_type();
        let left = self.register(ty);
        self.combine(left);
    }

    /// A binary instruction of which `first` is an operand.
    pub(super) fn combine(&mut self, first: Operand) -> Operand {
        let ty = first.ty;
        let name = self.word(match ty.is_float() {
            true => "fadd fadd fsub fsub fmul fmul fdiv frem",
            false => {
                "add add sub sub mul shl shl lshr ashr and and or or xor xor udiv sdiv urem srem"
            }
        });
        let flags = self.flags(match name {
            _ if ty.is_float() => FAST_MATH,
            "add" | "sub" | "mul" | "shl" => "nuw nsw",
            "lshr" | "ashr" | "udiv" | "sdiv" => "exact",
            "or" => "disjoint",
            _ => "",
        });
        let second = match name.contains("sh") && self.chance(70) {
            true => self.constant_with(ty, |rng| rng.u32(..ty.width()).to_string()),
            false => self.operand(ty),
        };
        let [left, right] = if self.chance(80) {
            [first, second]
        } else {
            [second, first]
        };
        self.define(ty, format_args!("{name} {flags}{left}, {}", right.name))
    }

    /// It has the shape of `ty`.
    pub(super) fn comparison(&mut self, ty: Type) -> Operand {
        let left = self.register(ty);
        let right = self.operand(ty).name;
        let (name, flags, predicates) = match ty.is_float() {
            true => (
                "fcmp",
                FAST_MATH,
                "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno",
            ),
            false => (
                "icmp",
                "samesign",
                "eq eq ne ne slt sle sgt sge ult ule ugt uge",
            ),
        };
        let flags = self.flags(flags);
        let predicate = self.word(predicates);
        let result = ty.with_scalar(BOOL.scalar);
        self.helper(
            result,
            format_args!("{name} {flags}{predicate} {left}, {right}"),
        )
    }

    /// One comparison, or two that are joined in one of the ways that C's operators give.
    pub(super) fn condition(&mut self, ty: Type) -> Operand {
        let first = self.comparison(ty);
        if self.chance(65) {
            return first;
        }
        let second = self.comparison(ty);
        let joined = match self.rng.u32(..4) {
            0 => format!("select {first}, {second}, {} zeroinitializer", first.ty),
            1 => {
                let always = self.constant_with(first.ty, |_| "true".into());
                format!("select {first}, {always}, {second}")
            }
            _ => format!("{} {first}, {}", self.word("and or xor"), second.name),
        };
        self.helper(first.ty, joined)
    }

    pub(super) fn scalar_condition(&mut self) -> Operand {
        let ty = Type::of(self.any_type().scalar);
        self.condition(ty)
    }

    pub(super) fn comparison_and_select(&mut self) {
        let compared = self.any_type();
        let condition = self.condition(compared);
        if self.chance(25) {
            self.used.remove(&condition.name);
            return;
        }
        let ty = self.any_type();
        let flags = self.flags(if ty.is_float() { FAST_MATH } else { "" });
        let yes = self.operand(ty);
        let no = self.operand(ty);
        self.define(ty, format_args!("select {flags}{condition}, {yes}, {no}"));
    }

    pub(super) fn assumption(&mut self) {
        let condition = self.scalar_condition();
        let call = self.call_of("void", "assume", &[condition]);
        self.line(format_args!("call {call}"));
    }

    pub(super) fn cast(&mut self) {
        let from = self.any_type();
        let source = if self.chance(20) {
            self.comparison(from)
        } else {
            self.register(from)
        };
        let to = self.any_type();
        self.convert(&source, to.scalar);
    }

    /// A value that has the type already is frozen instead.
    pub(super) fn convert(&mut self, source: &Operand, scalar: Scalar) -> Operand {
        let from = source.ty;
        let to = from.with_scalar(scalar);
        if from == to {
            return self.define(to, format_args!("freeze {source}"));
        }
        let is_widening = from.width() < to.width();
        let names = match (from.is_float(), to.is_float()) {
            _ if from.width() == to.width() && self.chance(50) => "bitcast",
            (false, false) if is_widening => "zext sext",
            (false, false) => "trunc",
            (false, true) => "sitofp uitofp",
            (true, false) => "fptosi fptoui",
            (true, true) if is_widening => "fpext",
            (true, true) => "fptrunc",
        };
        let name = self.word(names);
        let flags = self.flags(match name {
            "zext" | "uitofp" => "nneg",
            "trunc" => "nuw nsw",
            _ => "",
        });
        self.define(to, format_args!("{name} {flags}{source} to {to}"))
    }

    pub(super) fn intrinsic(&mut self) {
        let ty = self.any_type();
        let name = self.word(match ty.is_float() {
            true => "fabs copysign minimum maximum floor ceil trunc round roundeven sqrt fma",
            false => {
                "smax smin umax umin abs ctlz cttz ctpop bitreverse fshl fshr sadd.sat \
                      uadd.sat ssub.sat usub.sat sadd.with.overflow usub.with.overflow \
                      umul.with.overflow smul.with.overflow"
            }
        });
        let mut arguments = vec![self.register(ty)];
        match name {
            "abs" | "ctlz" | "cttz" => arguments.push(self.constant(BOOL)),
            "fshl" | "fshr" | "fma" => arguments.extend([self.operand(ty), self.operand(ty)]),
            "fabs" | "floor" | "ceil" | "trunc" | "round" | "roundeven" | "sqrt" | "ctpop"
            | "bitreverse" => {}
            _ => arguments.push(self.operand(ty)),
        }
        let name = format!("{name}.{}", ty.mangled());
        if !name.contains("overflow") {
            let flags = self.flags(if ty.is_float() { FAST_MATH } else { "" });
            let call = self.call_of(ty, &name, &arguments);
            self.define(ty, format_args!("call {flags}{call}"));
            return;
        }
        let overflow = ty.with_scalar(BOOL.scalar);
        let pair_type = format!("{{ {ty}, {overflow} }}");
        let call = self.call_of(&pair_type, &name, &arguments);
        let pair = self.fresh_name("%v");
        self.line(format_args!("{pair} = call {call}"));
        for (position, field) in [ty, overflow].into_iter().enumerate() {
            self.define(
                field,
                format_args!("extractvalue {pair_type} {pair}, {position}"),
            );
        }
    }

    /// An instruction that moves lanes, if the program has vectors.
    pub(super) fn shuffle(&mut self) {
        let ty = self.any_type();
        let Some(count) = ty.lanes else {
            return self.binary();
        };
        let scalar = Type::of(ty.scalar);
        let source = self.register(ty);
        let lane = self.rng.u32(..count);
        match self.rng.u32(..5) {
            0 => self.define(scalar, format_args!("extractelement {source}, i32 {lane}")),
            1 => {
                let element = self.operand(scalar);
                self.define(
                    ty,
                    format_args!("insertelement {source}, {element}, i32 {lane}"),
                )
            }
            2 if !ty.is_float() => {
                let kind = self.word("add mul and or xor smax umin");
                let name = format!("vector.reduce.{kind}.{}", ty.mangled());
                let call = self.call_of(scalar, &name, &[source]);
                self.define(scalar, format_args!("call {call}"))
            }
            _ => {
                let other = self.operand(ty);
                let mask = list((0..count).map(|_| format!("i32 {}", self.rng.u32(..2 * count))));
                let shuffle = format!("shufflevector {source}, {other}, <{count} x i32> <{mask}>");
                self.define(ty, shuffle)
            }
        };
    }
}
