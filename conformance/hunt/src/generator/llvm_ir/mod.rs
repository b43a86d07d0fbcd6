//! LLVM IR, for `opt`: instructions with every flag, parameters with promises, memory, branches,
//! loops and calls.

mod control;
mod instructions;
mod memory;

use std::collections::HashSet;
use std::fmt::{self, Display};

use fastrand::Rng;
use mliri_semantics::float::Format;

use super::builder::edge_literal;
use super::types::list;
use super::{Draft, pick};

type Statement = fn(&mut Function);

/// A program has a few of these, so that its instructions meet each other.
const STATEMENTS: [Statement; 12] = [
    Function::comparison_and_select,
    Function::cast,
    Function::intrinsic,
    Function::shuffle,
    Function::assumption,
    Function::load,
    Function::store,
    Function::stack_slot,
    Function::block_transfer,
    Function::branch,
    Function::counted_loop,
    Function::call,
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scalar {
    Int(u32),
    Float,
    Double,
    Pointer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Type {
    scalar: Scalar,
    /// Present for a vector.
    lanes: Option<u32>,
}

const BOOL: Type = Type::of(Scalar::Int(1));
const I64: Type = Type::of(Scalar::Int(64));
const POINTER: Type = Type::of(Scalar::Pointer);

impl Type {
    const fn of(scalar: Scalar) -> Self {
        Self {
            scalar,
            lanes: None,
        }
    }

    fn with_scalar(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    /// Of one lane.
    fn width(self) -> u32 {
        match self.scalar {
            Scalar::Int(width) => width,
            Scalar::Float => 32,
            Scalar::Double | Scalar::Pointer => 64,
        }
    }

    fn is_float(self) -> bool {
        matches!(self.scalar, Scalar::Float | Scalar::Double)
    }

    /// As the name of an intrinsic has it, such as `v4i32`.
    fn mangled(self) -> String {
        let lanes = self
            .lanes
            .map(|count| format!("v{count}"))
            .unwrap_or_default();
        let letter = if self.is_float() { 'f' } else { 'i' };
        format!("{lanes}{letter}{}", self.width())
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.scalar) {
            (Some(count), scalar) => write!(f, "<{count} x {}>", Self::of(scalar)),
            (None, Scalar::Int(width)) => write!(f, "i{width}"),
            (None, Scalar::Float) => f.write_str("float"),
            (None, Scalar::Double) => f.write_str("double"),
            (None, Scalar::Pointer) => f.write_str("ptr"),
        }
    }
}

/// A register or a constant. It displays with its type, as most operands are written.
#[derive(Clone)]
struct Operand {
    ty: Type,
    name: String,
}

impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

/// The text of one function so far, and the registers that dominate its end.
#[derive(Clone)]
pub(super) struct Function {
    rng: Rng,
    /// The few types and kinds of statement of this program.
    types: Vec<Type>,
    statements: Vec<Statement>,
    /// Each with its attributes.
    parameters: Vec<(Operand, String)>,
    scope: Vec<Operand>,
    used: HashSet<String>,
    /// The label of the block that is being written.
    block: String,
    /// How many branches, loops and calls lie around it.
    depth: u32,
    body: String,
    /// The other functions of the module, and the declarations of intrinsics.
    others: Vec<String>,
    next_id: u32,
}

impl Draft for Function {
    fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    fn grow(&mut self) {
        pick(&mut self.rng, &self.statements)(self);
    }

    /// The function returns whatever nothing else has used.
    fn text(&self) -> String {
        let is_result = |it: &&Operand| !self.used.contains(&it.name) && it.ty != POINTER;
        let results: Vec<_> = self.scope.iter().filter(is_result).cloned().collect();
        self.others.concat() + &self.definition("", "f", &results)
    }
}

impl Function {
    pub fn new(mut rng: Rng) -> Self {
        let odd = Scalar::Int(rng.u32(2..=70));
        let mut scalars = Vec::from([1, 8, 8, 8, 16, 32, 32, 64].map(Scalar::Int));
        scalars.extend([odd, Scalar::Float, Scalar::Float, Scalar::Double]);
        let lanes = pick(&mut rng, &[None, None, None, Some(2), Some(4)]);
        let types = (0..rng.u32(1..=2)).map(|_| Type {
            scalar: pick(&mut rng, &scalars),
            lanes,
        });
        let types = types.collect();
        let mut statements = rng.choose_multiple(STATEMENTS, 4);
        statements.extend([Self::binary as Statement; 3]);
        Self::empty(rng, types, statements)
    }

    fn empty(rng: Rng, types: Vec<Type>, statements: Vec<Statement>) -> Self {
        Self {
            rng,
            types,
            statements,
            parameters: Vec::new(),
            scope: Vec::new(),
            used: HashSet::new(),
            block: "entry".into(),
            depth: 0,
            body: String::new(),
            others: Vec::new(),
            next_id: 0,
        }
    }

    /// Several results are returned as a struct. `prefix` has the linkage and the attributes of the
    /// result.
    fn definition(&self, prefix: &str, name: &str, results: &[Operand]) -> String {
        let (ty, ending) = match results {
            [] => ("void".to_owned(), "  ret void\n".to_owned()),
            [only] => (only.ty.to_string(), format!("  ret {only}\n")),
            _ => {
                let ty = format!("{{ {} }}", list(results.iter().map(|it| it.ty)));
                let mut ending = String::new();
                let mut so_far = "poison".to_owned();
                for (position, result) in results.iter().enumerate() {
                    ending += &format!(
                        "  %r{position} = insertvalue {ty} {so_far}, {result}, {position}\n"
                    );
                    so_far = format!("%r{position}");
                }
                ending += &format!("  ret {ty} {so_far}\n");
                (ty, ending)
            }
        };
        let parameters = self.parameters.iter();
        let parameters =
            list(parameters.map(|(it, promises)| format!("{} {promises}{}", it.ty, it.name)));
        format!(
            "define {prefix}{ty} @{name}({parameters}) {{\nentry:\n{}{ending}}}\n",
            self.body
        )
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        pick(&mut self.rng, &Vec::from_iter(words.split_whitespace()))
    }

    /// A few of the words, or none, each with a space after it.
    fn flags(&mut self, words: &'static str) -> String {
        let chosen = words.split_whitespace().filter(|_| self.chance(22));
        chosen.map(|word| format!("{word} ")).collect()
    }

    fn any_type(&mut self) -> Type {
        pick(&mut self.rng, &self.types)
    }

    fn line(&mut self, text: impl Display) {
        self.body += &format!("  {text}\n");
    }

    fn fresh_name(&mut self, prefix: &str) -> String {
        self.next_id += 1;
        format!("{prefix}{}", self.next_id)
    }

    /// An instruction whose result later ones may use, and which is returned if none does.
    fn define(&mut self, ty: Type, instruction: impl Display) -> Operand {
        let name = self.fresh_name("%v");
        self.line(format_args!("{name} = {instruction}"));
        let result = Operand { ty, name };
        self.scope.push(result.clone());
        result
    }

    /// An instruction whose result the caller uses.
    fn helper(&mut self, ty: Type, instruction: impl Display) -> Operand {
        let result = self.define(ty, instruction);
        self.used.insert(result.name.clone());
        result
    }

    /// Most often the newest.
    fn existing(&mut self, ty: Type) -> Option<Operand> {
        let parameters = self.parameters.iter().map(|(parameter, _)| parameter);
        let all = parameters.chain(&self.scope).filter(|it| it.ty == ty);
        let all: Vec<_> = all.cloned().collect();
        let newest = all.last()?.clone();
        let chosen = if self.chance(50) {
            newest
        } else {
            pick(&mut self.rng, &all)
        };
        self.used.insert(chosen.name.clone());
        Some(chosen)
    }

    fn register(&mut self, ty: Type) -> Operand {
        let existing = if self.chance(85) {
            self.existing(ty)
        } else {
            None
        };
        existing.unwrap_or_else(|| self.parameter(ty))
    }

    fn operand(&mut self, ty: Type) -> Operand {
        if ty != POINTER && self.chance(45) {
            self.constant(ty)
        } else {
            self.register(ty)
        }
    }

    fn parameter(&mut self, ty: Type) -> Operand {
        let promises = self.promises(ty);
        let name = self.fresh_name("%a");
        let parameter = Operand { ty, name };
        self.parameters.push((parameter.clone(), promises));
        parameter
    }

    /// The attributes of a parameter or a result, each with a space after it.
    fn promises(&mut self, ty: Type) -> String {
        let promises = match ty.scalar {
            Scalar::Pointer => self.flags("noalias nonnull readonly dereferenceable(64)"),
            Scalar::Int(width @ 6..) if self.chance(20) => {
                let least = pick(&mut self.rng, &[0, 0, 1, -8]);
                format!("range(i{width} {least}, {}) ", self.rng.i32(2..32))
            }
            Scalar::Float | Scalar::Double if self.chance(20) => {
                format!(
                    "nofpclass({}) ",
                    self.word("nan inf zero nzero ninf sub nnorm")
                )
            }
            _ => String::new(),
        };
        promises + &self.flags("noundef")
    }

    fn constant(&mut self, ty: Type) -> Operand {
        self.constant_with(ty, |rng| match ty.scalar {
            Scalar::Int(width) => edge_literal(rng, width, None),
            // The digits of a `float` must be exact.
            Scalar::Float => {
                let exact = "0.0 -0.0 1.0 -1.0 0.5 2.0 -2.5 3.0 16777216.0 0x7FF0000000000000 \
                             0xFFF0000000000000 0x7FF8000000000000";
                pick(rng, &Vec::from_iter(exact.split_whitespace())).into()
            }
            _ => edge_literal(rng, 64, Format::from_name("f64")),
        })
    }

    /// A vector is mostly a splat.
    fn constant_with(&mut self, ty: Type, mut lane: impl FnMut(&mut Rng) -> String) -> Operand {
        let scalar = Type::of(ty.scalar);
        let name = match ty.lanes {
            None => lane(&mut self.rng),
            Some(_) if self.chance(60) => format!("splat ({scalar} {})", lane(&mut self.rng)),
            Some(count) => {
                let lanes = (0..count).map(|_| format!("{scalar} {}", lane(&mut self.rng)));
                format!("<{}>", list(lanes))
            }
        };
        Operand { ty, name }
    }

    fn add_to_module(&mut self, text: String) {
        if !self.others.contains(&text) {
            self.others.push(text);
        }
    }

    /// Declares an intrinsic, and gives the text of its call after the word `call` and any flags.
    fn call_of(&mut self, result: impl Display, name: &str, arguments: &[Operand]) -> String {
        let types = list(arguments.iter().map(|argument| argument.ty));
        self.add_to_module(format!("declare {result} @llvm.{name}({types})\n"));
        format!("{result} @llvm.{name}({})", list(arguments))
    }
}
