//! Affine expressions, maps and sets. Expressions stay as written, but for trivial folding.

use rustc_hash::FxHashMap;

use super::{Parsed, Parser};
use crate::builder::Use;
use crate::uniqued::AffineExpr::{self, Constant};
use crate::uniqued::AffineOperator::{self, Add, CeilDiv, FloorDiv, Mod, Mul};
use crate::uniqued::{AffineMap, IntegerSet};

/// The SSA values that expressions like `%i + symbol(%n)` mention, in the order of their first use.
#[derive(Default)]
pub(crate) struct AffineOperands {
    pub dims: Vec<Use>,
    pub symbols: Vec<Use>,
    /// By the key of each name.
    known: FxHashMap<u64, AffineExpr>,
}

impl AffineOperands {
    pub fn map(&self, results: Vec<AffineExpr>) -> AffineMap {
        AffineMap {
            dims: self.dims.len() as u32,
            symbols: self.symbols.len() as u32,
            results,
        }
    }

    /// The operands of the map: dimensions, then symbols.
    pub fn into_uses(self) -> impl Iterator<Item = Use> {
        self.dims.into_iter().chain(self.symbols)
    }
}

/// Reads a dimension or a symbol.
type Variable<'a, 's> = &'a mut dyn FnMut(&mut Parser<'s>) -> Parsed<AffineExpr>;

/// An expression that is being read.
struct Term {
    expr: AffineExpr,
    /// The height of its tree, which is limited so that walking it cannot overflow the stack.
    depth: u32,
    /// Whether it mentions a dimension. A product of two such terms is not affine.
    has_dim: bool,
}

impl From<AffineExpr> for Term {
    fn from(expr: AffineExpr) -> Self {
        Self {
            has_dim: matches!(expr, AffineExpr::Dim(_)),
            expr,
            depth: 1,
        }
    }
}

impl<'s> Parser<'s> {
    /// One expression over SSA values.
    pub fn affine_expr_of_values(&mut self, operands: &mut AffineOperands) -> Parsed<AffineExpr> {
        let term = self.affine_sum(&mut |parser| {
            let (name, list, variable): (_, _, fn(u32) -> AffineExpr) = if parser.eat("symbol") {
                let name = parser.between("(", ")", Self::used_name)?;
                (name, &mut operands.symbols, AffineExpr::Symbol)
            } else {
                (parser.used_name()?, &mut operands.dims, AffineExpr::Dim)
            };
            let key = parser.builder.name_key(name);
            let expr = operands.known.entry(key).or_insert_with(|| {
                list.push(Use::Name(name));
                variable(list.len() as u32 - 1)
            });
            Ok(expr.clone())
        })?;
        Ok(term.expr)
    }

    /// `(d0, d1)[s0] -> (results)`.
    pub fn affine_map(&mut self) -> Parsed<AffineMap> {
        let (dims, symbols, mut variable) = self.affine_variables()?;
        self.expect("->")?;
        let results = self.list("(", ")", |parser| {
            Ok(parser.affine_sum(&mut variable)?.expr)
        })?;
        Ok(AffineMap {
            dims,
            symbols,
            results,
        })
    }

    /// `(d0, d1)[s0] : (constraints)`.
    pub fn integer_set(&mut self) -> Parsed<IntegerSet> {
        let (dims, symbols, mut variable) = self.affine_variables()?;
        let mut set = IntegerSet {
            dims,
            symbols,
            equalities: Vec::new(),
            inequalities: Vec::new(),
        };
        self.expect(":")?;
        self.delimited("(", ")", |parser| {
            let left = parser.affine_sum(&mut variable)?;
            let relation = ["=", ">", "<"]
                .into_iter()
                .find(|relation| parser.eat(relation));
            let relation = relation.ok_or_else(|| parser.expected("'==', '>=' or '<='"))?;
            parser.expect("=")?;
            let right = parser.affine_sum(&mut variable)?;
            match relation {
                "=" => set.equalities.push(parser.subtract(left, right)?.expr),
                ">" => set.inequalities.push(parser.subtract(left, right)?.expr),
                _ => set.inequalities.push(parser.subtract(right, left)?.expr),
            }
            Ok(())
        })?;
        if set.equalities.is_empty() && set.inequalities.is_empty() {
            set.equalities.push(Constant(0));
        }
        Ok(set)
    }

    /// The counts of the declared dimensions and symbols, and a reader of their names.
    fn affine_variables(
        &mut self,
    ) -> Parsed<(
        u32,
        u32,
        impl FnMut(&mut Self) -> Parsed<AffineExpr> + use<'s>,
    )> {
        let mut names = FxHashMap::default();
        let mut declare = |parser: &mut Self, open, close, variable: fn(u32) -> AffineExpr| {
            let mut count = 0;
            parser.delimited(open, close, |parser| {
                let start = parser.at;
                let name = parser.word("an identifier")?;
                count += 1;
                match names.insert(name, variable(count - 1)) {
                    Some(_) => Err(parser.error_at(start, format!("redefinition of '{name}'"))),
                    None => Ok(()),
                }
            })?;
            Parsed::Ok(count)
        };
        let dims = declare(self, "(", ")", AffineExpr::Dim)?;
        let symbols = if self.sees("[") {
            declare(self, "[", "]", AffineExpr::Symbol)?
        } else {
            0
        };
        Ok((dims, symbols, move |parser: &mut Self| {
            let start = parser.at;
            let name = parser.word("an affine expression")?;
            names
                .get(name)
                .cloned()
                .ok_or_else(|| parser.error_at(start, format!("undeclared identifier '{name}'")))
        }))
    }

    fn affine_sum(&mut self, variable: Variable<'_, 's>) -> Parsed<Term> {
        let mut sum = self.affine_product(variable)?;
        loop {
            if self.eat("+") {
                let term = self.affine_product(variable)?;
                sum = self.combine(Add, sum, term)?;
            } else if self.eat("-") {
                let term = self.affine_product(variable)?;
                sum = self.subtract(sum, term)?;
            } else {
                return Ok(sum);
            }
        }
    }

    fn affine_product(&mut self, variable: Variable<'_, 's>) -> Parsed<Term> {
        const OPERATORS: [(&str, AffineOperator); 4] = [
            ("*", Mul),
            ("mod", Mod),
            ("floordiv", FloorDiv),
            ("ceildiv", CeilDiv),
        ];
        let mut product = self.affine_factor(variable)?;
        while let Some((token, operator)) = OPERATORS.into_iter().find(|(token, _)| self.eat(token))
        {
            let start = self.at;
            let factor = self.affine_factor(variable)?;
            if factor.has_dim && (product.has_dim || operator != Mul) {
                return Err(self.error_at(
                    start,
                    format!("not affine: this operand of '{token}' depends on a dimension"),
                ));
            }
            product = self.combine(operator, product, factor)?;
        }
        Ok(product)
    }

    fn affine_factor(&mut self, variable: Variable<'_, 's>) -> Parsed<Term> {
        self.nested(|parser| {
            let first_digit = parser.at + usize::from(parser.sees("-"));
            if parser.sees("(") {
                parser.between("(", ")", |parser| parser.affine_sum(variable))
            } else if parser.byte(first_digit).is_ascii_digit() {
                Ok(Constant(parser.integer()?).into())
            } else if parser.eat("-") {
                let negated = parser.affine_factor(variable)?;
                parser.combine(Mul, negated, Constant(-1).into())
            } else {
                variable(parser).map(Term::from)
            }
        })
    }

    fn subtract(&mut self, left: Term, right: Term) -> Parsed<Term> {
        let negated = self.combine(Mul, right, Constant(-1).into())?;
        self.combine(Add, left, negated)
    }

    fn combine(&mut self, operator: AffineOperator, left: Term, right: Term) -> Parsed<Term> {
        let folded = match (operator, &left.expr, &right.expr) {
            (Add, Constant(a), Constant(b)) => a.checked_add(*b),
            (Mul, Constant(a), Constant(b)) => a.checked_mul(*b),
            (Add | Mul, Constant(_), _) => return self.combine(operator, right, left),
            (Add, _, Constant(0)) | (Mul | FloorDiv | CeilDiv, _, Constant(1)) => return Ok(left),
            _ => None,
        };
        if let Some(value) = folded {
            return Ok(Constant(value).into());
        }
        let depth = left.depth.max(right.depth) + 1;
        let has_dim = left.has_dim || right.has_dim;
        self.reach_depth(depth)?;
        Ok(Term {
            expr: AffineExpr::Binary(operator, left.expr.into(), right.expr.into()),
            depth,
            has_dim,
        })
    }
}
