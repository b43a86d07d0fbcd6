//! The text of one function so far, and the values that are in scope at its end.

use std::collections::HashSet;
use std::fmt::Display;

use dashu_int::IBig;
use fastrand::Rng;
use mliri_semantics::Number;
use mliri_semantics::float::{self, Format};

use super::types::{Kind, Lane, Shape, Ty, Val, list, typed, types};
use super::{Statement, pick};
use crate::rewriting::{literal, nest};

const MAX_DEPTH: usize = 3;

/// An affine loop's variable, and the least and greatest values that it may take.
#[derive(Clone)]
pub(super) struct Induction {
    pub value: Val,
    pub range: [i64; 2],
}

#[derive(Clone)]
pub(super) struct Builder {
    pub rng: Rng,
    /// The few scalar types and kinds of statement of this program, so that its ops meet each
    /// other.
    pub lanes: Vec<Lane>,
    pub statements: Vec<Statement>,
    /// A second seed, for which ops of a family the program has.
    pub taste: u64,
    pub scope: Vec<Val>,
    pub inductions: Vec<Induction>,
    pub depth: usize,
    /// Each with its attributes.
    pub parameters: Vec<(Val, &'static str)>,
    /// The text of the functions that it calls.
    pub callees: String,
    used: HashSet<u32>,
    body: String,
    next_id: u32,
}

impl Builder {
    pub fn new(mut rng: Rng, lanes: Vec<Lane>, statements: Vec<Statement>) -> Self {
        let taste = rng.u64(..);
        Self {
            rng,
            lanes,
            statements,
            taste,
            scope: Vec::new(),
            inductions: Vec::new(),
            depth: 0,
            parameters: Vec::new(),
            callees: String::new(),
            used: HashSet::new(),
            body: String::new(),
            next_id: 0,
        }
    }

    /// The values that would be lost unless the function returned them.
    pub fn unused_values(&self) -> Vec<Val> {
        let is_result =
            |value: &&Val| !self.used.contains(&value.id) && value.ty.kind != Kind::MemRef;
        self.scope.iter().filter(is_result).cloned().collect()
    }

    pub fn parameters_and_body(&self) -> (String, &str) {
        let parameters = self.parameters.iter();
        let declared =
            parameters.map(|(value, attributes)| format!("{value}: {}{attributes}", value.ty));
        (list(declared), &self.body)
    }

    /// It returns whatever nothing else has used. `name` may have a visibility before it.
    pub fn function(&self, name: &str) -> String {
        let results = self.unused_values();
        let (parameters, body) = self.parameters_and_body();
        format!(
            "func.func {name}({parameters}) -> ({}) {{\n{body}  return {}\n}}\n",
            types(&results),
            typed(&results)
        )
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        pick(&mut self.rng, items)
    }

    /// One of the words, mostly from a few that this program favours.
    pub fn word(&mut self, words: &'static str) -> &'static str {
        let mut words: Vec<_> = words.split_whitespace().collect();
        Rng::with_seed(self.taste ^ words.len() as u64).shuffle(&mut words);
        let count = if self.chance(70) {
            words.len().min(4)
        } else {
            words.len()
        };
        self.pick(&words[..count])
    }

    pub fn line(&mut self, text: impl Display) {
        self.body += &format!("{}{text}\n", "  ".repeat(self.depth + 1));
    }

    /// A name that is not in scope yet.
    pub fn fresh(&mut self, ty: &Ty) -> Val {
        self.next_id += 1;
        Val {
            id: self.next_id,
            ty: ty.clone(),
        }
    }

    /// An op whose result later ops may use, and which the function returns if none does.
    pub fn define(&mut self, ty: &Ty, op: impl Display) -> Val {
        let value = self.fresh(ty);
        self.line(format_args!("{value} = {op}"));
        self.scope.push(value.clone());
        value
    }

    /// An op whose result the caller uses.
    pub fn helper(&mut self, ty: &Ty, op: impl Display) -> Val {
        let value = self.define(ty, op);
        self.consume(value)
    }

    /// As [`Self::helper`], at the start of the function and out of scope.
    pub fn at_entry(&mut self, ty: &Ty, op: impl Display) -> Val {
        let value = self.fresh(ty);
        self.body.insert_str(0, &format!("  {value} = {op}\n"));
        value
    }

    pub fn consume(&mut self, value: Val) -> Val {
        self.used.insert(value.id);
        value
    }

    /// Undoes [`Self::consume`].
    pub fn offer(&mut self, value: &Val) {
        self.used.remove(&value.id);
    }

    /// The inside of a region: `fill` runs with `arguments` in scope.
    pub fn region<T>(&mut self, arguments: &[Val], fill: impl FnOnce(&mut Self) -> T) -> T {
        let values = self.scope.len();
        let inductions = self.inductions.len();
        self.scope.extend_from_slice(arguments);
        self.depth += 1;
        let result = fill(self);
        self.depth -= 1;
        self.scope.truncate(values);
        self.inductions.truncate(inductions);
        result
    }

    pub fn can_nest(&self) -> bool {
        self.depth < MAX_DEPTH
    }

    pub fn statement(&mut self) {
        pick(&mut self.rng, &self.statements)(self);
    }

    pub fn some_statements(&mut self) {
        (0..self.rng.u32(1..=3)).for_each(|_| self.statement());
    }

    pub fn lane(&mut self) -> Lane {
        pick(&mut self.rng, &self.lanes)
    }

    pub fn shape(&mut self, most_rank: usize) -> Shape {
        (0..self.rng.usize(1..=most_rank))
            .map(|_| self.pick(&[1, 2, 2, 3, 4, 4, 5]))
            .collect()
    }

    pub fn permutation(&mut self, rank: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..rank).collect();
        self.rng.shuffle(&mut order);
        order
    }

    /// A value in scope whose type suits; most often the newest.
    pub fn existing(&mut self, suits: impl Fn(&Ty) -> bool) -> Option<Val> {
        let all: Vec<_> = self
            .parameters
            .iter()
            .map(|(parameter, _)| parameter)
            .chain(&self.scope)
            .filter(|value| suits(&value.ty))
            .cloned()
            .collect();
        let unused = all
            .iter()
            .rfind(|value| !self.used.contains(&value.id))
            .or(all.last())?
            .clone();
        let chosen = if self.chance(60) {
            unused
        } else {
            self.pick(&all)
        };
        Some(self.consume(chosen))
    }

    pub fn parameter(&mut self, ty: &Ty) -> Val {
        self.parameter_with(ty, "")
    }

    pub fn parameter_with(&mut self, ty: &Ty, attributes: &'static str) -> Val {
        let value = self.fresh(ty);
        self.parameters.push((value.clone(), attributes));
        self.consume(value)
    }

    pub fn value(&mut self, ty: &Ty) -> Val {
        let existing = if self.chance(75) {
            self.existing(|candidate| candidate == ty)
        } else {
            None
        };
        existing.unwrap_or_else(|| {
            if ty.kind != Kind::MemRef && !ty.is_dynamic() && self.chance(45) {
                self.constant(ty)
            } else {
                self.parameter(ty)
            }
        })
    }

    /// What a region gives back: something that it made, if there is any.
    pub fn outcome(&mut self, ty: &Ty) -> Val {
        let newest = self
            .scope
            .iter()
            .rfind(|value| value.ty == *ty)
            .cloned()
            .filter(|_| self.chance(80));
        newest
            .map(|value| self.consume(value))
            .unwrap_or_else(|| self.value(ty))
    }

    /// A vector, tensor or memref of any static shape.
    pub fn shaped(&mut self, kind: Kind) -> Val {
        let lanes = self.lanes.clone();
        let suits = |candidate: &Ty| {
            let is_static = candidate.rank() > 0 && !candidate.is_dynamic();
            candidate.kind == kind && is_static && lanes.contains(&candidate.lane)
        };
        let existing = if self.chance(80) {
            self.existing(suits)
        } else {
            None
        };
        existing.unwrap_or_else(|| {
            let shape = if kind == Kind::MemRef {
                self.pick(&[&[12][..], &[8], &[6, 6], &[4, 8]]).into()
            } else {
                self.shape(3)
            };
            let ty = self.lane().shaped(kind, &shape);
            if kind == Kind::MemRef || self.chance(75) {
                self.parameter(&ty)
            } else {
                self.constant(&ty)
            }
        })
    }

    pub fn integer(&mut self, lane: Lane, value: i64) -> Val {
        self.helper(
            &lane.scalar(),
            format_args!("arith.constant {value} : {lane}"),
        )
    }

    pub fn constant(&mut self, ty: &Ty) -> Val {
        let count = if self.chance(50) { 1 } else { ty.count() };
        let words: Vec<_> = (0..count).map(|_| self.literal(ty.lane)).collect();
        let shape: Vec<_> = ty
            .shape
            .iter()
            .filter(|_| count > 1)
            .map(|&extent| extent as usize)
            .collect();
        match (ty.kind, ty.lane) {
            (Kind::Scalar, Lane::Int(1)) => {
                self.helper(ty, format_args!("arith.constant {}", words[0]))
            }
            (Kind::Scalar, _) => {
                self.helper(ty, format_args!("arith.constant {} : {ty}", words[0]))
            }
            _ => self.helper(
                ty,
                format_args!("arith.constant dense<{}> : {ty}", nest(&shape, &words)),
            ),
        }
    }

    fn literal(&mut self, lane: Lane) -> String {
        edge_literal(
            &mut self.rng,
            lane.width(),
            Format::from_name(&lane.to_string()),
        )
    }

    /// An index from 0 to below `extent`, which the compiler may or may not know.
    pub fn position(&mut self, extent: i64) -> Val {
        if self.chance(50) {
            let value = self.rng.i64(0..extent);
            return self.integer(Lane::Index, value);
        }
        let any = self.value(&Lane::Index.scalar());
        let bound = self.integer(Lane::Index, extent);
        self.helper(&any.ty, format_args!("arith.remui {any}, {bound} : index"))
    }

    pub fn positions(&mut self, shape: &[i64]) -> String {
        list(
            shape
                .iter()
                .map(|&extent| self.position(extent))
                .collect::<Vec<_>>(),
        )
    }

    /// The offsets, sizes and strides of a slice that lies within `shape`.
    pub fn slice(&mut self, shape: &[i64], most_stride: i64) -> [Shape; 3] {
        let [mut offsets, mut sizes, mut strides] = [(); 3].map(|()| Shape::new());
        for &extent in shape {
            let offset = if self.chance(40) {
                0
            } else {
                self.rng.i64(0..extent)
            };
            let stride = self.rng.i64(1..=most_stride);
            let most = (extent - offset - 1) / stride + 1;
            sizes.push(if self.chance(40) {
                most
            } else {
                self.rng.i64(1..=most)
            });
            offsets.push(offset);
            strides.push(stride);
        }
        [offsets, sizes, strides]
    }
}

/// A number at which arithmetic tends to go wrong: small, or near a power of two or the ends of its
/// type.
pub(super) fn edge_literal(rng: &mut Rng, width: u32, format: Option<Format>) -> String {
    const FLOATS: [f64; 14] = [
        0.0,
        0.0,
        1.0,
        1.0,
        2.0,
        0.5,
        1.5,
        2.5,
        3.0,
        0.1,
        16777216.0,
        1e30,
        f64::INFINITY,
        f64::NAN,
    ];
    let number = match format {
        Some(format) => float::from_f64(format, pick(rng, &FLOATS) * pick(rng, &[1.0, -1.0])),
        None => {
            let power = |exponent: u32| IBig::ONE << exponent as usize;
            let value = match rng.u32(..10) {
                0..=2 => rng.i32(-1..=2).into(),
                3..=5 => rng.i32(-8..=12).into(),
                6 | 7 => power(width.max(1) - 1) + rng.i32(-1..=1),
                8 => power(rng.u32(..width.max(1))) + rng.i32(-1..=0),
                _ => rng.i64(..).into(),
            };
            Number::from_bigint(width, &value)
        }
    };
    literal(&number, format).unwrap_or_default()
}
