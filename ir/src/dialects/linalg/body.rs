//! The regions that custom forms leave implicit, built op for op as MLIR builds them.
//!
//! A body is a list of words, each of which takes its operands from a stack and leaves its result
//! there.
//!
//! | word | gives |
//! | --- | --- |
//! | `0`, `1`, …, `out`, `inputs` | that argument; the last; all but the last |
//! | `=12`, `=0.5` | an `i64` or `f64` constant |
//! | `index0`, `index1` | that loop's index |
//! | `cast`, `cast_unsigned` | a conversion to the type of `out`; `cast` is signed unless the op's `cast` says otherwise |
//! | `i32`, `f64` | a signed conversion to that type |
//! | `add`, `exp`, … | that function, as the op that suits its operands' type |
//! | `scale` | a value times its scale, in the type of `out` |
//! | `#kind` | the function that this attribute names |

use std::cmp::Ordering;

use mliri_semantics::Number;
use mliri_semantics::Signedness::{self, Signed, Unsigned};
use mliri_semantics::float::{self, Format};

use crate::builder::{Builder, Built, Draft};
use crate::error::Error;
use crate::module::{BlockId, ValueId};
use crate::uniqued::{Attr, AttrKind, Name, Type, TypeKind};

/// A function, its number of operands, and its op for floats, integers, `i1` and complex numbers.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, usize, [&str; 4])] = &[
    ("abs", 1, ["math.absf", "", "", ""]),
    ("ceil", 1, ["math.ceil", "", "", ""]),
    ("erf", 1, ["math.erf", "", "", ""]),
    ("exp", 1, ["math.exp", "", "", ""]),
    ("floor", 1, ["math.floor", "", "", ""]),
    ("log", 1, ["math.log", "", "", ""]),
    ("negf", 1, ["arith.negf", "", "", ""]),
    ("reciprocal", 1, ["arith.divf", "", "", ""]),
    ("round", 1, ["math.round", "", "", ""]),
    ("rsqrt", 1, ["math.rsqrt", "", "", ""]),
    ("sqrt", 1, ["math.sqrt", "", "", ""]),
    ("square", 1, ["arith.mulf", "", "", ""]),
    ("tanh", 1, ["math.tanh", "", "", ""]),
    ("sin", 1, ["math.sin", "", "", ""]),
    ("cos", 1, ["math.cos", "", "", ""]),
    ("tan", 1, ["math.tan", "", "", ""]),
    ("acos", 1, ["math.acos", "", "", ""]),
    ("acosh", 1, ["math.acosh", "", "", ""]),
    ("asin", 1, ["math.asin", "", "", ""]),
    ("asinh", 1, ["math.asinh", "", "", ""]),
    ("atan", 1, ["math.atan", "", "", ""]),
    ("atanh", 1, ["math.atanh", "", "", ""]),
    ("log10", 1, ["math.log10", "", "", ""]),
    ("log1p", 1, ["math.log1p", "", "", ""]),
    ("log2", 1, ["math.log2", "", "", ""]),
    ("add", 2, ["arith.addf", "arith.addi", "arith.ori", "complex.add"]),
    ("sub", 2, ["arith.subf", "arith.subi", "", "complex.sub"]),
    ("mul", 2, ["arith.mulf", "arith.muli", "arith.andi", "complex.mul"]),
    ("div", 2, ["arith.divf", "arith.divsi", "", "complex.div"]),
    ("div_unsigned", 2, ["", "arith.divui", "", ""]),
    ("max_signed", 2, ["arith.maximumf", "arith.maxsi", "arith.maxsi", ""]),
    ("min_signed", 2, ["arith.minimumf", "arith.minsi", "arith.minsi", ""]),
    ("max_unsigned", 2, ["arith.maximumf", "arith.maxui", "arith.maxui", ""]),
    ("min_unsigned", 2, ["arith.minimumf", "arith.minui", "arith.minui", ""]),
    ("powf", 2, ["math.powf", "", "", ""]),
    ("select", 3, ["arith.select"; 4]),
];

pub(super) struct Body<'a, 's> {
    builder: &'a mut Builder<'s>,
    op: &'a Draft,
    block: BlockId,
    pub arguments: Vec<ValueId>,
    /// The type of the last argument.
    pub output: Type,
}

impl<'a, 's> Body<'a, 's> {
    /// Adds a region to `op`, whose block takes arguments of these types.
    pub fn new(builder: &'a mut Builder<'s>, op: &'a mut Draft, types: &[Type]) -> Built<Self> {
        let Some(output) = types.last().cloned() else {
            return Err(op.error("needs an output"));
        };
        let region = builder.add_region(op);
        let block = builder.add_block(region, types);
        Ok(Self {
            arguments: builder.module.block(block).argument_ids().to_vec(),
            builder,
            op,
            block,
            output,
        })
    }

    fn type_of(&self, value: ValueId) -> Type {
        self.builder.module.value(value).ty().clone()
    }

    fn append(
        &mut self,
        name: &'s str,
        operands: &[ValueId],
        attributes: Vec<(Name, Attr)>,
        result: Option<Type>,
    ) -> Built<&[ValueId]> {
        let mut draft = self.builder.start_implied_op(self.op, name)?;
        self.builder.add_operands(&mut draft, operands);
        draft.attributes = attributes;
        draft.all_results().extend(result);
        let op = self.builder.append_op(self.block, draft)?;
        Ok(self.builder.module.op(op).result_ids())
    }

    /// Adds an op that has one result.
    pub fn op(
        &mut self,
        name: &'s str,
        operands: &[ValueId],
        attributes: Vec<(Name, Attr)>,
        ty: Type,
    ) -> Built<ValueId> {
        Ok(self.append(name, operands, attributes, Some(ty))?[0])
    }

    pub fn finish(mut self, result: ValueId) -> Built<()> {
        self.append("linalg.yield", &[result], Vec::new(), None)
            .map(drop)
    }

    fn constant(&mut self, value: Number, ty: Type) -> Built<ValueId> {
        let make = &mut self.builder.make;
        let value = (
            make.name("value"),
            make.attr(AttrKind::Number {
                value,
                ty: ty.clone(),
            }),
        );
        self.op("arith.constant", &[], vec![value], ty)
    }

    /// A constant of an integer or float type.
    fn number(&mut self, value: f64, ty: Type) -> Built<ValueId> {
        let bits = match ty.float_format() {
            Some(format) => float::from_f64(format, value),
            None => Number::from_i64(ty.bit_width().unwrap_or(0), value as i64),
        };
        self.constant(bits, ty)
    }

    fn cast(&mut self, value: ValueId, to: Type, signedness: Signedness) -> Built<ValueId> {
        use Ordering::{Greater, Less};
        use TypeKind::{Complex, Float, Index, Integer};
        let from = self.type_of(value);
        let change = to.bit_width().cmp(&from.bit_width());
        let [signed, unsigned] = match (from.kind(), to.kind(), change) {
            _ if from == to => return Ok(value),
            (_, Complex(part), _) => {
                return self.cast_to_complex(value, part, to.clone(), signedness);
            }
            (Index, Integer { .. }, _) => ["arith.index_cast"; 2],
            (Integer { .. }, Integer { .. }, Greater) => ["arith.extsi", "arith.extui"],
            (Integer { .. }, Integer { .. }, Less) => ["arith.trunci"; 2],
            (Integer { .. }, Float(_), _) => ["arith.sitofp", "arith.uitofp"],
            (Float(_), Integer { .. }, _) => ["arith.fptosi", "arith.fptoui"],
            (Float(_), Float(_), Greater) => ["arith.extf"; 2],
            (Float(_), Float(_), Less) => ["arith.truncf"; 2],
            _ => return Err(self.op.error(format_args!("cannot convert {from} to {to}"))),
        };
        let name = match signedness {
            Signed => signed,
            Unsigned => unsigned,
        };
        self.op(name, &[value], Vec::new(), to)
    }

    fn cast_to_complex(
        &mut self,
        value: ValueId,
        part: &Type,
        to: Type,
        signedness: Signedness,
    ) -> Built<ValueId> {
        let (re, im) = match self.type_of(value).kind() {
            TypeKind::Complex(old_part) => {
                let re = self.op("complex.re", &[value], Vec::new(), old_part.clone())?;
                let im = self.op("complex.im", &[value], Vec::new(), old_part.clone())?;
                (re, Some(im))
            }
            _ => (value, None),
        };
        let re = self.cast(re, part.clone(), signedness)?;
        let im = match im {
            Some(im) => self.cast(im, part.clone(), signedness)?,
            None => self.number(0.0, part.clone())?,
        };
        self.op("complex.create", &[re, im], Vec::new(), to)
    }

    fn function(&mut self, name: &str, stack: &mut Vec<ValueId>) -> Built<ValueId> {
        let found = FUNCTIONS
            .iter()
            .find(|&&(known, arity, _)| known == name && arity <= stack.len());
        let &(_, arity, [of_floats, of_integers, of_bits, of_complex]) =
            found.ok_or_else(|| self.misfit())?;
        let mut operands = stack.split_off(stack.len() - arity);
        let ty = self.type_of(operands[arity - 1]);
        let op = match ty.kind() {
            TypeKind::Float(_) => of_floats,
            TypeKind::Integer { width: 1, .. } => of_bits,
            TypeKind::Complex(_) => of_complex,
            _ => of_integers,
        };
        match name {
            _ if op.is_empty() => {
                return Err(self
                    .op
                    .error(format_args!("has no '{name}' for the type {ty}")));
            }
            "reciprocal" => operands.insert(0, self.number(1.0, ty.clone())?),
            "square" => operands.push(operands[0]),
            _ => {}
        }
        self.op(op, &operands, Vec::new(), ty)
    }

    fn misfit(&self) -> Box<Error> {
        let count = self.arguments.len();
        self.op.error(format_args!(
            "has no meaning with these attributes and {count} operands"
        ))
    }

    fn inputs(&self) -> &[ValueId] {
        &self.arguments[..self.arguments.len() - 1]
    }

    /// The value of one word, which takes its operands from `stack`.
    fn word(&mut self, word: &str, stack: &mut Vec<ValueId>) -> Built<ValueId> {
        if let Some((to, signedness)) = self.conversion(word) {
            let value = stack.pop().ok_or_else(|| self.misfit())?;
            return self.cast(value, to, signedness);
        }
        let op = self.op;
        let keyword = |name| op.attr(name).and_then(Attr::keyword);
        match word {
            "out" => Ok(self.arguments[self.inputs().len()]),
            "scale" => self.scale(stack),
            "index0" => self.loop_index(0),
            "index1" => self.loop_index(1),
            "#kind" => self.function(keyword("kind").unwrap_or_default(), stack),
            "#fun" => {
                let default = if stack.len() == 1 { "exp" } else { "add" };
                self.function(keyword("fun").unwrap_or(default), stack)
            }
            _ if let Some(Ok(value)) = word.strip_prefix('=').map(str::parse) => {
                let make = &mut self.builder.make;
                let ty = if word.contains('.') {
                    make.ty(TypeKind::Float(Format::F64))
                } else {
                    make.integer_type(64)
                };
                self.number(value, ty)
            }
            _ if let Ok(position) = word.parse::<usize>() => self
                .inputs()
                .get(position)
                .copied()
                .ok_or_else(|| self.misfit()),
            _ => self.function(word, stack),
        }
    }

    /// The type to which `word` converts, and how it reads an integer, if it is a conversion.
    fn conversion(&mut self, word: &str) -> Option<(Type, Signedness)> {
        let make = &mut self.builder.make;
        Some(match word {
            "cast" => match self.op.attr("cast").and_then(Attr::keyword) {
                Some("cast_unsigned") if self.op.schema.declares("cast") => {
                    (self.output.clone(), Unsigned)
                }
                _ => (self.output.clone(), Signed),
            },
            "cast_unsigned" => (self.output.clone(), Unsigned),
            "i32" => (make.integer_type(32), Signed),
            "f64" => (make.ty(TypeKind::Float(Format::F64)), Signed),
            _ => return None,
        })
    }

    /// A narrower float takes one op, and anything else is converted and multiplied.
    fn scale(&mut self, stack: &mut Vec<ValueId>) -> Built<ValueId> {
        let (Some(scale), Some(value)) = (stack.pop(), stack.pop()) else {
            return Err(self.misfit());
        };
        let from = self.type_of(value);
        let to = self.output.clone();
        if from.float_format().is_some() && from.bit_width() < to.bit_width() {
            return self.op("arith.scaling_extf", &[value, scale], Vec::new(), to);
        }
        let value = self.word("cast", &mut vec![value])?;
        let scale = self.word("cast", &mut vec![scale])?;
        self.function("mul", &mut vec![value, scale])
    }

    fn loop_index(&mut self, dimension: i64) -> Built<ValueId> {
        let make = &mut self.builder.make;
        let attribute = (make.name("dim"), make.integer(64, dimension));
        let ty = make.index_type();
        self.op("linalg.index", &[], vec![attribute], ty)
    }

    /// Builds the whole block from its words.
    pub fn build(mut self, words: &str) -> Built<()> {
        let mut stack = Vec::new();
        for word in words.split_ascii_whitespace() {
            if word == "inputs" {
                stack.extend(self.inputs());
            } else {
                let value = self.word(word, &mut stack)?;
                stack.push(value);
            }
        }
        match stack[..] {
            [result] => self.finish(result),
            _ => Err(self.misfit()),
        }
    }
}
