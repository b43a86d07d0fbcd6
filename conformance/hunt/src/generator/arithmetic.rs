//! `arith`, `index` and `math`, on scalars and lane by lane.
//!
//! Of `math` only the exactly specified ops are here, since nothing says how far the others may be
//! off.

use super::builder::Builder;
use super::types::{BOOL, Kind, Lane, Ty, Val};

const PREDICATES: &str = "eq ne slt sle sgt sge ult ule ugt uge";

impl Builder {
    pub fn scalar_op(&mut self) {
        let ty = self.lane().scalar();
        self.lanewise(&ty);
    }

    /// An op that gives a value of this type.
    pub fn lanewise(&mut self, ty: &Ty) -> Val {
        match self.rng.u32(..10) {
            0 => self.selection(ty),
            1 | 2 if self.lanes.iter().any(|&lane| lane != ty.lane) => {
                let source = self.lane();
                let source = self.value(&ty.with_lane(source));
                self.convert(&source, ty.lane)
            }
            _ if ty.lane.is_float() => self.float_op(ty),
            _ => self.integer_op(ty),
        }
    }

    /// A value that is fit to shift or divide by more often than any would be.
    pub fn second_operand(&mut self, name: &str, ty: &Ty) -> Val {
        if name.contains("sh") && ty.lane.width() > 2 && self.chance(70) {
            let amount = self.rng.u32(..ty.lane.width());
            let amount = if ty.kind == Kind::Scalar {
                amount.to_string()
            } else {
                format!("dense<{amount}>")
            };
            return self.helper(ty, format_args!("arith.constant {amount} : {ty}"));
        }
        if self.chance(30) {
            self.constant(ty)
        } else {
            self.value(ty)
        }
    }

    pub fn overflow(&mut self) -> &'static str {
        if self.chance(75) {
            ""
        } else {
            self.pick(&[" overflow<nsw>", " overflow<nuw>", " overflow<nsw, nuw>"])
        }
    }

    fn integer_op(&mut self, ty: &Ty) -> Val {
        let left = self.value(ty);
        if ty.lane == Lane::Index && ty.kind == Kind::Scalar && self.chance(50) {
            let name = self.word("add sub mul divs divu ceildivs ceildivu floordivs rems remu maxs maxu mins minu shl shrs shru and or xor");
            let right = self.second_operand(name, ty);
            return self.define(ty, format_args!("index.{name} {left}, {right}"));
        }
        if ty.lane != Lane::Index && self.chance(8) {
            let name = self.word("absi ctlz cttz ctpop");
            return self.define(ty, format_args!("math.{name} {left} : {ty}"));
        }
        let name = self.word(
            "addi addi subi subi muli muli shli divsi divui ceildivsi ceildivui floordivsi remsi \
             remui andi ori xori shrsi shrui maxsi maxui minsi minui addui_extended \
             mulsi_extended mului_extended",
        );
        let right = self.second_operand(name, ty);
        if name.ends_with("extended") && ty.lane != Lane::Index {
            let is_sum = name.starts_with("add");
            let low = self.fresh(ty);
            let high = self.fresh(&ty.with_lane(if is_sum { BOOL } else { ty.lane }));
            let carry = if is_sum {
                format!(", {}", high.ty)
            } else {
                String::new()
            };
            self.line(format_args!(
                "{low}, {high} = arith.{name} {left}, {right} : {ty}{carry}"
            ));
            self.scope.extend([low.clone(), high]);
            return low;
        }
        let name = if name.ends_with("extended") {
            "muli"
        } else {
            name
        };
        let flags = if ["addi", "subi", "muli", "shli"].contains(&name) {
            self.overflow()
        } else {
            ""
        };
        self.define(
            ty,
            format_args!("arith.{name} {left}, {right}{flags} : {ty}"),
        )
    }

    fn float_op(&mut self, ty: &Ty) -> Val {
        let name = self.word(
            "arith.addf arith.subf arith.mulf arith.divf arith.remf arith.maximumf \
             arith.minimumf arith.maxnumf arith.minnumf math.copysign arith.negf math.absf \
             math.ceil math.floor math.round math.roundeven math.trunc math.sqrt math.fma",
        );
        let is_binary =
            name.starts_with("arith") && name != "arith.negf" || name == "math.copysign";
        let count = if name == "math.fma" {
            3
        } else {
            1 + usize::from(is_binary)
        };
        let operands: Vec<_> = (0..count).map(|_| self.value(ty)).collect();
        let flag = self.pick(&["nnan", "ninf", "nsz", "contract"]);
        let flags = if self.chance(12) {
            format!(" fastmath<{flag}>")
        } else {
            String::new()
        };
        self.define(
            ty,
            format_args!("{name} {}{flags} : {ty}", super::types::list(operands)),
        )
    }

    /// A new comparison, or else any value of `i1`s in the shape of `ty`.
    pub fn condition(&mut self, ty: &Ty) -> Val {
        let bits = ty.with_lane(BOOL);
        let lane = self.lane();
        if self.chance(25) {
            return self.value(&bits);
        }
        let compared = ty.with_lane(lane);
        let left = self.value(&compared);
        let right = self.second_operand("", &compared);
        let op = if lane.is_float() {
            let predicate = self.word("oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno");
            format!("arith.cmpf {predicate}, {left}, {right} : {compared}")
        } else if compared == Lane::Index.scalar() && self.chance(50) {
            format!("index.cmp {}({left}, {right})", self.word(PREDICATES))
        } else {
            format!(
                "arith.cmpi {}, {left}, {right} : {compared}",
                self.word(PREDICATES)
            )
        };
        self.helper(&bits, op)
    }

    fn selection(&mut self, ty: &Ty) -> Val {
        let condition = self.condition(ty);
        let yes = self.value(ty);
        let no = self.value(ty);
        self.define(
            ty,
            format_args!(
                "arith.select {condition}, {yes}, {no} : {}, {ty}",
                condition.ty
            ),
        )
    }

    pub fn convert(&mut self, source: &Val, lane: Lane) -> Val {
        let from = source.ty.lane;
        let ty = source.ty.with_lane(lane);
        let is_widening = from.width() < lane.width();
        let name = match (from, lane) {
            _ if from == lane => return source.clone(),
            (Lane::Index, Lane::Int(_)) | (Lane::Int(_), Lane::Index)
                if ty.kind == Kind::Scalar =>
            {
                self.word("arith.index_cast arith.index_castui index.casts index.castu")
            }
            (Lane::Index, Lane::Int(_)) | (Lane::Int(_), Lane::Index) => {
                self.word("arith.index_cast arith.index_castui")
            }
            (Lane::Index, _) | (_, Lane::Index) => {
                let between = self.convert(source, Lane::Int(32));
                let between = self.consume(between);
                return self.convert(&between, lane);
            }
            _ if from.width() == lane.width()
                && (from.is_float() == lane.is_float() || self.chance(30)) =>
            {
                "arith.bitcast"
            }
            (Lane::Int(_), Lane::Int(_)) if is_widening => self.word("arith.extsi arith.extui"),
            (Lane::Int(_), Lane::Int(_)) => "arith.trunci",
            (Lane::Int(_), _) => self.word("arith.sitofp arith.uitofp"),
            (_, Lane::Int(_)) => self.word("arith.fptosi arith.fptoui"),
            _ if is_widening => "arith.extf",
            _ => "arith.truncf",
        };
        self.define(&ty, format_args!("{name} {source} : {} to {ty}", source.ty))
    }

    /// An op that a reduction may apply in any order, apart from rounding.
    pub fn combiner(&mut self, lane: Lane) -> &'static str {
        self.word(if lane.is_float() {
            "addf addf mulf maximumf minimumf"
        } else {
            "addi addi muli andi ori xori maxsi minui"
        })
    }
}
