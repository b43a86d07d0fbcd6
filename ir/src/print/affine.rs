//! Affine expressions, maps and sets.

use super::Text;
use crate::uniqued::{AffineExpr, AffineMap, AffineOperator, IntegerSet};

impl Text {
    pub(super) fn affine_expr(&mut self, expr: &AffineExpr) {
        // Operators associate to the left, so a long sum is deep on that side: walk it without
        // recursion.
        let mut operations = Vec::new();
        let mut first = expr;
        while let AffineExpr::Binary(operator, left, right) = first {
            operations.push((*operator, &**right));
            first = left;
        }
        operations.reverse();
        let ends_a_sum = |index: usize| {
            index > 0
                && operations[index - 1].0 == AffineOperator::Add
                && operations[index].0 != AffineOperator::Add
        };
        self.put(
            "(".repeat(
                (0..operations.len())
                    .filter(|&index| ends_a_sum(index))
                    .count(),
            ),
        );
        match first {
            AffineExpr::Constant(value) => self.put(value),
            AffineExpr::Dim(index) => self.put(format_args!("d{index}")),
            AffineExpr::Symbol(index) => self.put(format_args!("s{index}")),
            AffineExpr::Binary(..) => {}
        }
        self.separated(
            "",
            operations.iter().enumerate(),
            |text, (index, &(operator, right))| {
                if ends_a_sum(index) {
                    text.put(')');
                }
                text.affine_operation(operator, right);
            },
        );
    }

    fn affine_operation(&mut self, operator: AffineOperator, right: &AffineExpr) {
        self.put(match operator {
            AffineOperator::Add => " + ",
            AffineOperator::Mul => " * ",
            AffineOperator::Mod => " mod ",
            AffineOperator::FloorDiv => " floordiv ",
            AffineOperator::CeilDiv => " ceildiv ",
        });
        match right {
            AffineExpr::Binary(inner, ..)
                if operator != AffineOperator::Add || *inner == AffineOperator::Add =>
            {
                self.list("(", [right], ")", Self::affine_expr);
            }
            _ => self.affine_expr(right),
        }
    }

    fn affine_inputs(&mut self, dims: u32, symbols: u32) {
        self.list("(", (0..dims).map(AffineExpr::Dim), ")", |text, dim| {
            text.affine_expr(&dim)
        });
        if symbols > 0 {
            self.list(
                "[",
                (0..symbols).map(AffineExpr::Symbol),
                "]",
                |text, symbol| text.affine_expr(&symbol),
            );
        }
    }

    pub(super) fn affine_map(&mut self, map: &AffineMap) {
        self.affine_inputs(map.dims, map.symbols);
        self.list(" -> (", &map.results, ")", Self::affine_expr);
    }

    pub(super) fn integer_set(&mut self, set: &IntegerSet) {
        self.affine_inputs(set.dims, set.symbols);
        let equalities = set.equalities.iter().map(|expr| (expr, " == 0"));
        let inequalities = set.inequalities.iter().map(|expr| (expr, " >= 0"));
        self.list(
            " : (",
            equalities.chain(inequalities),
            ")",
            |text, (expr, relation)| {
                text.affine_expr(expr);
                text.put(relation);
            },
        );
    }
}
