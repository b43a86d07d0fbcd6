//! The two tiers give the same ending on random programs, down to the origin of each poison and
//! each undef bit.

use std::fmt::Write;

use mliri_interp::{Ending, Machine, Reason, Stop, Value};
use proptest::prelude::*;

use crate::inputs::Random;
use crate::kernel::{TIERS, list, load, options, parse_type};
use crate::seeded;

const INTEGERS: [&str; 7] = ["i1", "i8", "i13", "i16", "i32", "i64", "i128"];
const FLOATS: [&str; 3] = ["f16", "f32", "f64"];
const BUFFER_BYTES: usize = 256;

#[rustfmt::skip]
const INTEGER_OPS: [(&str, &[&str]); 22] = {
    const WRAPPING: &[&str] = &["overflowFlags = 1 : i32", "overflowFlags = 2 : i32", "overflowFlags = 3 : i32"];
    [
        ("add", WRAPPING), ("add", WRAPPING), ("sub", WRAPPING), ("mul", WRAPPING), ("shl", WRAPPING),
        ("lshr", &["isExact"]), ("ashr", &["isExact"]), ("udiv", &["isExact"]), ("sdiv", &["isExact"]), ("urem", &[]),
        ("srem", &[]), ("and", &[]), ("and", &[]), ("or", &["isDisjoint"]), ("xor", &[]), ("xor", &[]), ("intr.smax", &[]),
        ("intr.smin", &[]), ("intr.umax", &[]), ("intr.umin", &[]), ("intr.sadd.sat", &[]), ("intr.usub.sat", &[]),
    ]
};

#[derive(Clone, Copy, PartialEq)]
struct Ty {
    lane: &'static str,
    /// 0 for a scalar.
    lanes: usize,
}

impl Ty {
    const fn scalar(lane: &'static str) -> Self {
        Self { lane, lanes: 0 }
    }

    fn of(self, lane: &'static str) -> Self {
        Self { lane, ..self }
    }

    fn is_float(self) -> bool {
        self.lane.starts_with('f')
    }

    fn width(self) -> u32 {
        self.lane[1..].parse().unwrap()
    }
}

impl std::fmt::Display for Ty {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.lanes == 0 {
            f.write_str(self.lane)
        } else {
            write!(f, "vector<{}x{}>", self.lanes, self.lane)
        }
    }
}

type Name = String;

/// Writes a function whose parameters are the values that it turns out to need, and which returns
/// all that it has.
struct Writer {
    random: Random,
    body: String,
    callees: String,
    parameters: Vec<(Name, Ty)>,
    /// What dominates the end of the body.
    values: Vec<(Name, Ty)>,
    names: usize,
}

impl Writer {
    fn name(&mut self, sigil: char) -> Name {
        self.names += 1;
        format!("{sigil}n{}", self.names)
    }

    fn line(&mut self, text: String) {
        writeln!(self.body, "{text}").unwrap();
    }

    fn define(&mut self, text: String) -> Name {
        let name = self.name('%');
        self.line(format!("{name} = {text}"));
        name
    }

    fn keep(&mut self, text: String, ty: Ty) -> Name {
        let name = self.define(text);
        self.values.push((name.clone(), ty));
        name
    }

    fn any_type(&mut self, lanes: &[&'static str]) -> Ty {
        let known: Vec<_> = self
            .values
            .iter()
            .map(|value| value.1)
            .filter(|ty| lanes.contains(&ty.lane))
            .collect();
        if !known.is_empty() && self.random.below(4) > 0 {
            return self.random.pick(&known);
        }
        Ty {
            lane: self.random.pick(lanes),
            lanes: self.random.pick(&[0, 0, 0, 0, 2, 4]),
        }
    }

    fn any_value(&mut self) -> (Name, Ty) {
        let ty = self.any_type(&[&INTEGERS[..], &FLOATS].concat());
        (self.operand(ty), ty)
    }

    fn constant(&mut self, value: usize, ty: Ty) -> Name {
        let value = if ty.is_float() {
            format!("{value}.5")
        } else {
            (value % (1 << ty.width().min(16))).to_string()
        };
        let value = if ty.lanes == 0 {
            value
        } else {
            format!("dense<{value}>")
        };
        self.define(format!("llvm.mlir.constant({value} : {ty}) : {ty}"))
    }

    fn operand(&mut self, ty: Ty) -> Name {
        let known: Vec<_> = self
            .values
            .iter()
            .rev()
            .filter(|value| value.1 == ty)
            .take(4)
            .cloned()
            .collect();
        match self.random.below(40) {
            0 => self.define(format!("llvm.mlir.poison : {ty}")),
            1 => self.define(format!("llvm.mlir.undef : {ty}")),
            small @ 2..=9 => self.constant(small - 2, ty),
            14.. if !known.is_empty() => self.random.pick(&known).0,
            _ => {
                let name = self.name('%');
                self.parameters.push((name.clone(), ty));
                name
            }
        }
    }

    /// An operand that is mostly frozen, so that few programs end at their first branch or address.
    fn cautious(&mut self, name: Name, ty: Ty) -> Name {
        if self.random.below(6) == 0 {
            name
        } else {
            self.define(format!("llvm.freeze {name} : {ty}"))
        }
    }

    fn apply(&mut self, op: &str, properties: &str, from: &[Ty], to: Ty) -> Name {
        let mut operands: Vec<_> = from.iter().map(|&ty| self.operand(ty)).collect();
        if ["udiv", "sdiv", "urem", "srem"].contains(&op) && self.random.below(4) > 0 {
            let divisor = self.random.below(8) * 2 + 1;
            operands[1] = self.constant(divisor, to);
        }
        self.keep(
            format!(
                r#""llvm.{op}"({}) <{{{properties}}}> : ({}) -> {to}"#,
                list(operands),
                list(from)
            ),
            to,
        )
    }

    fn sometimes(&mut self, properties: &[&'static str]) -> &'static str {
        if properties.is_empty() || self.random.below(3) > 0 {
            ""
        } else {
            self.random.pick(properties)
        }
    }

    fn compare(&mut self, ty: Ty) -> Name {
        let (op, predicates) = if ty.is_float() {
            ("fcmp", 16)
        } else {
            ("icmp", 10)
        };
        let predicate = format!("predicate = {} : i64", self.random.below(predicates));
        self.apply(op, &predicate, &[ty, ty], ty.of("i1"))
    }

    fn integer_op(&mut self) {
        let ty = self.any_type(&INTEGERS);
        let (op, arity, properties) = match self.random.below(12) {
            0 => (self.random.pick(&["intr.ctpop", "intr.bitreverse"]), 1, ""),
            1 => self.random.pick(&[
                ("intr.abs", 1, "is_int_min_poison = true"),
                ("intr.ctlz", 1, "is_zero_poison = true"),
                ("intr.cttz", 1, "is_zero_poison = false"),
            ]),
            2 => (self.random.pick(&["intr.fshl", "intr.fshr"]), 3, ""),
            _ => {
                let (op, flags) = self.random.pick(&INTEGER_OPS);
                (op, 2, self.sometimes(flags))
            }
        };
        self.apply(op, properties, &vec![ty; arity], ty);
    }

    fn float_op(&mut self) {
        let ty = self.any_type(&FLOATS);
        let unary = [
            ("fneg", 1),
            ("intr.fabs", 1),
            ("intr.sqrt", 1),
            ("intr.floor", 1),
            ("intr.exp", 1),
        ];
        let binary = [
            "fadd",
            "fadd",
            "fsub",
            "fmul",
            "fmul",
            "fdiv",
            "intr.maxnum",
            "intr.minimum",
        ]
        .map(|op| (op, 2));
        let (op, arity) = self
            .random
            .pick(&[&unary[..], &binary, &[("intr.fma", 3), ("intr.fmuladd", 3)]].concat());
        let flags = self.sometimes(&["nnan", "ninf", "nsz", "contract", "fast"]);
        let properties = format!(
            "fastmathFlags = #llvm.fastmath<{}>",
            if flags.is_empty() { "none" } else { flags }
        );
        self.apply(op, &properties, &vec![ty; arity], ty);
    }

    fn cast(&mut self) {
        let all = [&INTEGERS[..], &FLOATS].concat();
        let from = self.any_type(&all);
        let to = from.of(self.random.pick(&all));
        let choices: &[(&str, &str)] = match (
            from.is_float(),
            to.is_float(),
            from.width().cmp(&to.width()),
        ) {
            (_, _, std::cmp::Ordering::Equal) if self.random.below(2) == 0 => &[("bitcast", "")],
            (false, true, _) => &[("sitofp", ""), ("uitofp", ""), ("uitofp", "nonNeg")],
            (true, false, _) => &[("fptosi", ""), ("fptoui", "")],
            (_, _, std::cmp::Ordering::Equal) => &[("freeze", "")],
            (true, true, std::cmp::Ordering::Less) => &[("fpext", "")],
            (true, true, _) => &[("fptrunc", "")],
            (_, _, std::cmp::Ordering::Less) => &[("sext", ""), ("zext", ""), ("zext", "nonNeg")],
            _ => &[
                ("trunc", ""),
                ("trunc", "overflowFlags = 1 : i32"),
                ("trunc", "overflowFlags = 2 : i32"),
            ],
        };
        let (op, properties) = self.random.pick(choices);
        self.apply(op, properties, &[from], to);
    }

    fn lane_op(&mut self) {
        let ty = Ty {
            lanes: 4,
            ..self.any_value().1
        };
        let lane = Ty::scalar(ty.lane);
        let position = self.random.below(5);
        let vector = self.operand(ty);
        let index = self.constant(position, Ty::scalar("i32"));
        match self.random.below(3) {
            0 => self.keep(
                format!("llvm.extractelement {vector}[{index} : i32] : {ty}"),
                lane,
            ),
            1 => {
                let value = self.operand(lane);
                self.keep(
                    format!("llvm.insertelement {value}, {vector}[{index} : i32] : {ty}"),
                    ty,
                )
            }
            _ => {
                let other = self.operand(ty);
                let mask = list((0..4).map(|_| self.random.below(9) as i64 - 1));
                self.keep(
                    format!("llvm.shufflevector {vector}, {other} [{mask}] : {ty}"),
                    ty,
                )
            }
        };
    }

    /// Accesses of different types overlap near the start of the buffer. A few fall outside it or
    /// are misaligned.
    fn access(&mut self) {
        let (value, ty) = self.any_value();
        let index = Ty::scalar("i64");
        let greatest = self
            .random
            .pick(&[0, 1, 1, 3, 3, 3, 7, 7, 7, 7, 7, 7, 7, 127]);
        let any = self.operand(index);
        let mask = self.constant(greatest, index);
        let any = self.cautious(any, index);
        let offset = self.define(format!("llvm.and {any}, {mask} : i64"));
        let flag = self.sometimes(&["inbounds", "nuw"]);
        let pointer = self.define(format!(
            "llvm.getelementptr {flag} %buffer[{offset}] : (!llvm.ptr, i64) -> !llvm.ptr, i32"
        ));
        let align = format!(
            "{{alignment = {} : i64}}",
            self.random.pick(&[1, 1, 1, 4, 4, 4, 4, 4, 4, 8])
        );
        if self.random.below(2) == 0 {
            self.line(format!(
                "llvm.store {value}, {pointer} {align} : {ty}, !llvm.ptr"
            ));
        } else {
            self.keep(
                format!("llvm.load {pointer} {align} : !llvm.ptr -> {ty}"),
                ty,
            );
        }
    }

    fn call(&mut self) {
        let (first, ty) = self.any_value();
        let callee = self.name('@');
        let second = self.operand(ty);
        let op = if ty.is_float() { "fsub" } else { "sub" };
        let body = format!("%r = llvm.{op} %a, %b : {ty}\nllvm.return %r : {ty}");
        writeln!(
            self.callees,
            "llvm.func {callee}(%a: {ty}, %b: {ty}) -> {ty} {{\n{body}\n}}"
        )
        .unwrap();
        self.keep(
            format!("llvm.call {callee}({first}, {second}) : ({ty}, {ty}) -> {ty}"),
            ty,
        );
    }

    fn diamond(&mut self, depth: usize) {
        let ty = self.any_value().1;
        let compared = Ty::scalar(self.random.pick(&["i8", "i32", "i64", "f32"]));
        let condition = self.compare(compared);
        let condition = self.cautious(condition, Ty::scalar("i1"));
        let [left, right, join] = [(); 3].map(|()| self.name('^'));
        let visible = self.values.len();
        self.line(format!("llvm.cond_br {condition}, {left}, {right}"));
        for arm in [left, right] {
            self.line(format!("{arm}:"));
            self.statements(3, depth + 1);
            let value = self.operand(ty);
            self.line(format!("llvm.br {join}({value} : {ty})"));
            self.values.truncate(visible);
        }
        let merged = self.name('%');
        self.line(format!("{join}({merged}: {ty}):"));
        self.values.push((merged, ty));
    }

    /// Its two carried values may change places, which a careless copy of block arguments gets
    /// wrong.
    fn counted_loop(&mut self, depth: usize) {
        let (first, ty) = self.any_value();
        let counter = Ty::scalar("i32");
        let second = self.operand(ty);
        let [zero, one, end] = [0, 1, 3].map(|value| self.constant(value, counter));
        let [head, exit] = [(); 2].map(|()| self.name('^'));
        let [index, a, b] = [(); 3].map(|()| self.name('%'));
        self.line(format!(
            "llvm.br {head}({zero}, {first}, {second} : i32, {ty}, {ty})"
        ));
        self.line(format!("{head}({index}: i32, {a}: {ty}, {b}: {ty}):"));
        self.values
            .extend([(index.clone(), counter), (a, ty), (b, ty)]);
        self.statements(4, depth + 1);
        let first = self.operand(ty);
        let second = self.operand(ty);
        let next = self.define(format!("llvm.add {index}, {one} : i32"));
        let more = self.define(format!(r#"llvm.icmp "slt" {next}, {end} : i32"#));
        self.line(format!("llvm.cond_br {more}, {head}({next}, {first}, {second} : i32, {ty}, {ty}), {exit}\n{exit}:"));
    }

    fn statements(&mut self, count: usize, depth: usize) {
        for _ in 0..count {
            match self.random.below(if depth < 2 { 20 } else { 18 }) {
                0..=4 => self.integer_op(),
                5..=7 => self.float_op(),
                8..=9 => self.cast(),
                10..=11 => {
                    let ty = self.any_value().1;
                    self.compare(ty);
                    self.apply("select", "", &[ty.of("i1"), ty, ty], ty);
                }
                12 => self.lane_op(),
                13..=16 => self.access(),
                17 => self.call(),
                18 => self.diamond(depth),
                _ => self.counted_loop(depth),
            }
        }
    }

    /// Only some values are returned, so that others die early and can share a slot or be fused
    /// away.
    fn finish(mut self) -> (String, Vec<Value>) {
        let mut kept = std::mem::take(&mut self.values);
        kept.retain(|_| self.random.below(3) > 0);
        let whole = format!("!llvm.struct<({})>", list(kept.iter().map(|value| value.1)));
        let mut result = self.define(format!("llvm.mlir.zero : {whole}"));
        for (position, (name, _)) in kept.iter().enumerate() {
            result = self.define(format!(
                "llvm.insertvalue {name}, {result}[{position}] : {whole}"
            ));
        }
        let parameters = list(
            self.parameters
                .iter()
                .map(|(name, ty)| format!("{name}: {ty}")),
        );
        let text = format!(
            "{}llvm.func @main({parameters}) -> {whole} {{
             %size = llvm.mlir.constant({BUFFER_BYTES} : i32) : i32
             %buffer = llvm.alloca %size x i8 {{alignment = 16 : i64}} : (i32) -> !llvm.ptr
             {}llvm.return {result} : {whole}\n}}",
            self.callees, self.body
        );
        let arguments = self.parameters.iter().map(|(_, ty)| {
            let lane = parse_type(ty.lane);
            let lanes: Vec<Value> = (0..ty.lanes.max(1))
                .map(|_| self.random.flawed_number(&lane).into())
                .collect();
            if ty.lanes == 0 {
                lanes[0].clone()
            } else {
                mliri_interp::Tensor::from_values(&lanes).unwrap().into()
            }
        });
        (text, arguments.collect())
    }
}

fn random_program(seed: u64, statements: usize) -> (String, Vec<Value>) {
    let body = String::new();
    let callees = String::new();
    let random = Random::new(seed);
    let mut writer = Writer {
        random,
        body,
        callees,
        parameters: Vec::new(),
        values: Vec::new(),
        names: 0,
    };
    writer.statements(statements, 0);
    writer.finish()
}

fn endings(text: &str, arguments: &[Value], seed: u64) -> [Result<Ending, Stop>; 2] {
    TIERS.map(|tier| {
        let program = load(text, tier);
        let mut machine = Machine::new(&program, options(seed));
        machine.start(program.entry(None).unwrap(), arguments.to_vec());
        machine.run_to_end()
    })
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn the_tiers_agree(statements in 1..24usize, seed: u64, choices in 0..3u64) {
        let (text, arguments) = random_program(seed, statements);
        let [reference, block] = endings(&text, &arguments, choices);
        prop_assert_eq!(&reference, &block, "\n{}\n{:?}", text, arguments);
        prop_assert!(block.as_ref().err().is_none_or(|stop| matches!(stop.reason(), Reason::Undefined(_))), "{:?}", block);
    }
}

#[test]
fn the_random_programs_reach_every_kind_of_ending() {
    let mut counts = [0; 3];
    for seed in 1..=200 {
        let (text, arguments) = random_program(seed, 1 + seed as usize % 23);
        counts[match &endings(&text, &arguments, 0)[0] {
            Ok(Ending::Returned(values)) if values[0].is_defined() => 0,
            Ok(_) => 1,
            Err(_) => 2,
        }] += 1;
    }
    assert!(
        counts.iter().all(|&count| count >= 15),
        "defined, poison or undef, undefined behaviour: {counts:?}"
    );
}
