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
        // A sum that is the left operand of another operator needs parentheses.
        let is_add = |index: usize| operations[index].0 == AffineOperator::Add;
        let ends_a_sum = |index: usize| index > 0 && is_add(index - 1) && !is_add(index);
        let open_sums = (0..operations.len()).filter(|&index| ends_a_sum(index));
        self.put("(".repeat(open_sums.count()));
        match first {
            AffineExpr::Constant(value) => self.put(value),
            AffineExpr::Dim(index) => self.put(format_args!("d{index}")),
            AffineExpr::Symbol(index) => self.put(format_args!("s{index}")),
            AffineExpr::Binary(..) => {}
        }
        for (index, &(operator, right)) in operations.iter().enumerate() {
            if self.is_full() {
                return;
            }
            if ends_a_sum(index) {
                self.put(')');
            }
            self.affine_operation(operator, right);
        }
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
                self.between("(", right, ")", Self::affine_expr);
            }
            _ => self.affine_expr(right),
        }
    }

    fn affine_inputs(&mut self, dims: u32, symbols: u32) {
        let variable = |text: &mut Self, variable| text.affine_expr(&variable);
        self.list("(", (0..dims).map(AffineExpr::Dim), ")", variable);
        if symbols > 0 {
            self.list("[", (0..symbols).map(AffineExpr::Symbol), "]", variable);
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
