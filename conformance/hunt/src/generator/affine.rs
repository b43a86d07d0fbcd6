//! Affine maps, and loop nests whose accesses depend on each other and stay in bounds.

use super::builder::{Builder, Induction};
use super::types::{Kind, Lane, Val, list};

impl Builder {
    fn expression(&mut self, leaves: &[&str], depth: u32) -> String {
        if depth == 0 {
            return self.pick(leaves).into();
        }
        let left = self.expression(leaves, depth - 1);
        let number = self.pick(&[2, 2, 3, 4, 4, 6, 8]);
        match self.rng.u32(..8) {
            0 | 1 => format!(
                "({left} {} {})",
                self.pick(&["+", "-"]),
                self.expression(leaves, depth / 2)
            ),
            2 => format!("({left} + {})", self.rng.i32(-8..=8)),
            3 => format!("({left} * {})", number * self.pick(&[1, 1, -1])),
            _ => format!(
                "({left} {} {number})",
                self.pick(&["mod", "floordiv", "ceildiv"])
            ),
        }
    }

    /// A symbol must be defined at the top of the function. It is small, so that no map overflows:
    /// the specification leaves that open.
    fn symbol(&mut self) -> Val {
        let narrow = self.parameter(&Lane::Int(8).scalar());
        self.at_entry(
            &Lane::Index.scalar(),
            format_args!("arith.index_cast {narrow} : i8 to index"),
        )
    }

    pub fn affine_map(&mut self) {
        let dimension = match self.rng.choice(&self.inductions) {
            Some(induction) => induction.value.clone(),
            None => self.symbol(),
        };
        let symbol = self.symbol();
        let name = self.pick(&["apply", "apply", "min", "max"]);
        let draw = |_| {
            let depth = self.rng.u32(1..=4);
            self.expression(&["d0", "d0", "s0"], depth)
        };
        let results = list(
            (0..if name == "apply" { 1 } else { 2 })
                .map(draw)
                .collect::<Vec<_>>(),
        );
        let op =
            format!("affine.{name} affine_map<(d0)[s0] -> ({results})>({dimension})[{symbol}]");
        let value = self.define(&dimension.ty, op);
        let lane = self.lane();
        self.convert(&value, lane);
    }

    fn subscript(&mut self, extent: i64, preferred: Option<&Induction>) -> String {
        let any = self.rng.choice(&self.inductions).cloned();
        let Some(Induction {
            value,
            range: [least, most],
        }) = preferred.cloned().filter(|_| self.chance(75)).or(any)
        else {
            return self.rng.i64(0..extent).to_string();
        };
        let (term, [low, high]) = match self.rng.u32(..12) {
            0 => return self.rng.i64(0..extent).to_string(),
            1 => (format!("{value} * 2"), [least * 2, most * 2]),
            2 => (format!("-{value}"), [-most, -least]),
            3 => (
                format!("{value} floordiv 2"),
                [least.div_euclid(2), most.div_euclid(2)],
            ),
            _ => (value.to_string(), [least, most]),
        };
        if high - low >= extent {
            return format!("({term}) mod {extent}");
        }
        format!(
            "{term} + {}",
            self.pick(&[0, 0, 0, 1, -1, 2])
                .clamp(-low, extent - 1 - high)
        )
    }

    /// `%m[%i + 1, %j] : memref<…>`.
    fn element(&mut self) -> (String, Lane) {
        let buffer = self.shaped(Kind::MemRef);
        let nest =
            self.inductions[self.inductions.len().saturating_sub(buffer.ty.rank())..].to_vec();
        let subscripts = buffer
            .ty
            .shape
            .iter()
            .enumerate()
            .map(|(axis, &extent)| self.subscript(extent, nest.get(axis)));
        (
            format!(
                "{buffer}[{}] : {}",
                list(subscripts.collect::<Vec<_>>()),
                buffer.ty
            ),
            buffer.ty.lane,
        )
    }

    /// Loads, a computation and a store.
    pub fn affine_update(&mut self) {
        for _ in 0..self.rng.u32(0..=2) {
            let (element, lane) = self.element();
            self.define(&lane.scalar(), format_args!("affine.load {element}"));
        }
        let (element, lane) = self.element();
        let value = if self.chance(70) {
            self.lanewise(&lane.scalar())
        } else {
            self.outcome(&lane.scalar())
        };
        let value = self.consume(value);
        self.line(format_args!("affine.store {value}, {element}"));
    }

    pub fn affine_loop(&mut self) {
        if !self.can_nest() {
            return self.affine_update();
        }
        let variable = self.fresh(&Lane::Index.scalar());
        let step = self.pick(&[1, 1, 1, 1, 2, 3]);
        let start = self.pick(&[0, 0, 0, 0, 1, 2, -2]);
        let end = start + self.pick(&[4, 4, 4, 5, 5, 6, 3, 2, 1, 0, -1]);
        let upper = match self.inductions.last().cloned() {
            Some(outer) if self.chance(12) => {
                format!("min affine_map<(d0) -> (d0 + 1, {end})>({})", outer.value)
            }
            _ if self.chance(12) => {
                format!("min affine_map<()[s0] -> (s0, {end})>()[{}]", self.symbol())
            }
            _ => end.to_string(),
        };
        let carried = if self.chance(25) {
            self.carried_types()
        } else {
            Vec::new()
        };
        let head = format!("affine.for {variable} = {start} to {upper} step {step}");
        self.carrying_loop([&head, ""], &variable, &carried, |body| {
            body.inductions.push(Induction {
                value: variable.clone(),
                range: [start, start.max(end - 1)],
            });
            if body.inductions.len() == 1 && body.chance(40) {
                return body.affine_loop();
            }
            if body.chance(30) {
                body.statement();
            }
            body.affine_update();
        });
    }

    pub fn affine_branch(&mut self) {
        let Some(Induction { value, .. }) = self.rng.choice(&self.inductions).cloned() else {
            return self.affine_loop();
        };
        let depth = self.rng.u32(0..=2);
        let relation = self.pick(&[">=", ">=", "=="]);
        let term = self.expression(&["d0"], depth);
        let offset = self.rng.u32(0..4);
        self.line(format_args!(
            "affine.if affine_set<(d0) : ({term} - {offset} {relation} 0)>({value}) {{"
        ));
        self.region(&[], Self::affine_update);
        if self.chance(40) {
            self.line("} else {");
            self.region(&[], Self::affine_update);
        }
        self.line("}");
    }
}
