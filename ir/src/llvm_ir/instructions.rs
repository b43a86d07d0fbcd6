//! The instructions that compute a value from their operands, some of which are also constant
//! expressions.

use super::operation::{Operand, OperandKind, Operation};
use super::{Reader, types};
use crate::builder::Built;
use crate::error::Error;
use crate::module::Span;
use crate::uniqued::Type;

const FAST_MATH_FLAGS: [&str; 8] = [
    "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc", "fast",
];

const INTEGER_PREDICATES: [&str; 10] = [
    "eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge",
];
/// In the order of the dialect's numbers, as are the predicates of integers.
const FLOAT_PREDICATES: [&str; 16] = [
    "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule",
    "une", "uno", "true",
];

/// The lane of a shuffle's mask that gives poison.
const POISON_LANE: i64 = -1;
/// How many lanes of masks a file may stand for with words like `zeroinitializer`.
const MAX_IMPLIED_LANES: u64 = 1 << 26;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// `add i32 %a, %b`.
    Instruction,
    /// `add (i32 1, i32 2)`.
    Constant,
}

/// The flags that an opcode can have.
#[derive(Clone, Copy)]
enum Flags {
    None,
    /// `nuw` and `nsw`.
    Overflow,
    FastMath,
    /// A keyword, and the attribute that stands for it.
    One(&'static str, &'static str),
}

const EXACT: Flags = Flags::One("exact", "isExact");
const NON_NEGATIVE: Flags = Flags::One("nneg", "nonNeg");

/// How the operands of an opcode are written.
#[derive(Clone, Copy)]
enum Operands {
    /// `i32 %a, %b`.
    Binary,
    /// `i32 %a to i64`.
    Cast,
    /// `eq i32 %a, %b`, with one of these predicates.
    Comparison(&'static [&'static str]),
    /// So many operands, each with its type.
    Typed(usize),
    /// So many operands, and then the indices of a member.
    Member(usize),
    Shuffle,
}

#[rustfmt::skip]
fn syntax_of(opcode: &str) -> Option<(&'static str, Flags, Operands)> {
    use Operands::{Binary, Cast, Comparison, Member, Shuffle, Typed};
    Some(match opcode {
        "add" => ("llvm.add", Flags::Overflow, Binary),
        "sub" => ("llvm.sub", Flags::Overflow, Binary),
        "mul" => ("llvm.mul", Flags::Overflow, Binary),
        "shl" => ("llvm.shl", Flags::Overflow, Binary),
        "udiv" => ("llvm.udiv", EXACT, Binary),
        "sdiv" => ("llvm.sdiv", EXACT, Binary),
        "lshr" => ("llvm.lshr", EXACT, Binary),
        "ashr" => ("llvm.ashr", EXACT, Binary),
        "urem" => ("llvm.urem", Flags::None, Binary),
        "srem" => ("llvm.srem", Flags::None, Binary),
        "and" => ("llvm.and", Flags::None, Binary),
        "xor" => ("llvm.xor", Flags::None, Binary),
        "or" => ("llvm.or", Flags::One("disjoint", "isDisjoint"), Binary),
        "fadd" => ("llvm.fadd", Flags::FastMath, Binary),
        "fsub" => ("llvm.fsub", Flags::FastMath, Binary),
        "fmul" => ("llvm.fmul", Flags::FastMath, Binary),
        "fdiv" => ("llvm.fdiv", Flags::FastMath, Binary),
        "frem" => ("llvm.frem", Flags::FastMath, Binary),
        "fneg" => ("llvm.fneg", Flags::FastMath, Typed(1)),
        "icmp" => ("llvm.icmp", Flags::One("samesign", "llvm.samesign"), Comparison(&INTEGER_PREDICATES)),
        "fcmp" => ("llvm.fcmp", Flags::FastMath, Comparison(&FLOAT_PREDICATES)),
        "trunc" => ("llvm.trunc", Flags::Overflow, Cast),
        "zext" => ("llvm.zext", NON_NEGATIVE, Cast),
        "sext" => ("llvm.sext", Flags::None, Cast),
        "fptrunc" => ("llvm.fptrunc", Flags::FastMath, Cast),
        "fpext" => ("llvm.fpext", Flags::FastMath, Cast),
        "fptoui" => ("llvm.fptoui", Flags::None, Cast),
        "fptosi" => ("llvm.fptosi", Flags::None, Cast),
        "uitofp" => ("llvm.uitofp", NON_NEGATIVE, Cast),
        "sitofp" => ("llvm.sitofp", Flags::None, Cast),
        "ptrtoint" => ("llvm.ptrtoint", Flags::None, Cast),
        "ptrtoaddr" => ("llvm.ptrtoaddr", Flags::None, Cast),
        "inttoptr" => ("llvm.inttoptr", Flags::None, Cast),
        "bitcast" => ("llvm.bitcast", Flags::None, Cast),
        "addrspacecast" => ("llvm.addrspacecast", Flags::None, Cast),
        "select" => ("llvm.select", Flags::FastMath, Typed(3)),
        "freeze" => ("llvm.freeze", Flags::None, Typed(1)),
        "extractelement" => ("llvm.extractelement", Flags::None, Typed(2)),
        "insertelement" => ("llvm.insertelement", Flags::None, Typed(3)),
        "shufflevector" => ("llvm.shufflevector", Flags::None, Shuffle),
        "extractvalue" => ("llvm.extractvalue", Flags::None, Member(1)),
        "insertvalue" => ("llvm.insertvalue", Flags::None, Member(2)),
        _ => return None,
    })
}

/// The opcodes that [`syntax_of`] lacks, and the words that may precede `call`.
#[rustfmt::skip]
const OTHER_OPCODES: [&str; 27] = [
    "br", "store", "call", "ret", "tail", "unreachable", "switch", "invoke", "load", "alloca",
    "getelementptr", "atomicrmw", "cmpxchg", "fence", "va_arg", "musttail", "notail", "callbr",
    "indirectbr", "resume", "landingpad", "catchswitch", "catchpad", "cleanuppad", "catchret",
    "cleanupret", "phi",
];

pub(super) fn is_opcode(word: &str) -> bool {
    OTHER_OPCODES.contains(&word) || syntax_of(word).is_some()
}

impl Reader<'_> {
    /// Any instruction but a phi, without its result's name and its metadata.
    pub(super) fn instruction(&mut self) -> Built<Operation> {
        let start = self.input;
        let opcode = self.input.word("an instruction")?;
        match opcode {
            "load" => self.load(),
            "store" => self.store(),
            "alloca" => self.alloca(),
            "atomicrmw" => self.atomic_update(),
            "cmpxchg" => self.compare_and_exchange(),
            "fence" => self.fence(),
            "va_arg" => self.variadic_argument(),
            "call" => self.call(None),
            "tail" | "musttail" | "notail" => {
                self.input.expect_word("call")?;
                self.call(Some(opcode))
            }
            "invoke" => self.invoke(),
            "callbr" => self.call_and_branch(),
            "br" => self.branch(),
            "switch" => self.switch(),
            "indirectbr" => self.indirect_branch(),
            "ret" => self.ret(),
            "unreachable" => Ok(Operation::new("llvm.unreachable")),
            "resume" => Ok(Operation::new("llvm.resume").with_operands([self.typed_operand()?])),
            "landingpad" => self.landing_pad(),
            "catchswitch" => self.catch_switch(),
            "catchpad" => self.funclet_pad("llvm.catchpad"),
            "cleanuppad" => self.funclet_pad("llvm.cleanuppad"),
            "catchret" => self.catch_return(),
            "cleanupret" => self.cleanup_return(),
            "phi" => {
                Err(start.refuse("a phi must come before the other instructions of its block"))
            }
            _ if self.input.peek() == b':' => {
                Err(start.expected("a terminator at the end of the block"))
            }
            _ => {
                let operation = self.computation(opcode, Form::Instruction)?;
                operation.ok_or_else(|| start.unknown("instruction"))
            }
        }
    }

    /// What follows the opcode, if that is one of those that only compute.
    pub(super) fn computation(&mut self, opcode: &str, form: Form) -> Built<Option<Operation>> {
        if opcode == "getelementptr" {
            return self.element_pointer(form).map(Some);
        }
        let Some((name, flags, operands)) = syntax_of(opcode) else {
            return Ok(None);
        };
        let mut operation = Operation::new(name);
        self.flags(flags, &mut operation);
        if let Operands::Comparison(predicates) = operands {
            self.predicate(predicates, &mut operation)?;
        }
        self.in_form(form, |reader| {
            reader.operands(operands, form, &mut operation)
        })?;
        Ok(Some(operation))
    }

    /// Reads the operands of an instruction, or those of a constant with their parentheses.
    pub(super) fn in_form(
        &mut self,
        form: Form,
        read: impl FnOnce(&mut Self) -> Built<()>,
    ) -> Built<()> {
        match form {
            Form::Instruction => read(self),
            Form::Constant => self.in_parentheses(read),
        }
    }

    /// An operand with its type. A constant expression cannot use a local value.
    pub(super) fn operand_in(&mut self, form: Form) -> Built<Operand> {
        match form {
            Form::Instruction => self.typed_operand(),
            Form::Constant => self.typed_constant(),
        }
    }

    fn flags(&mut self, flags: Flags, operation: &mut Operation) {
        match flags {
            Flags::None => {}
            Flags::FastMath => self.fast_math_flags(operation),
            Flags::Overflow => {
                let bits = self.flag_bits(&[("nsw", 1), ("nuw", 2)]);
                if bits != 0 {
                    operation.set("overflowFlags", self.make().integer(32, bits));
                }
            }
            Flags::One(keyword, attribute) => self.flag(keyword, attribute, operation),
        }
    }

    /// Sets a unit attribute if its keyword comes next.
    pub(super) fn flag(&mut self, keyword: &str, name: &'static str, operation: &mut Operation) {
        if self.input.eat_word(keyword) {
            operation.set(name, self.make().unit());
        }
    }

    /// Takes any of these keywords in any order, and gives the union of their bits.
    pub(super) fn flag_bits(&mut self, flags: &[(&str, i64)]) -> i64 {
        let mut bits = 0;
        while let Some((_, bit)) = flags.iter().find(|(word, _)| self.input.eat_word(word)) {
            bits |= bit;
        }
        bits
    }

    pub(super) fn fast_math_flags(&mut self, operation: &mut Operation) {
        let mut flags = Vec::new();
        while let Some(flag) = self.input.eat_any(&FAST_MATH_FLAGS) {
            flags.push(self.make().keyword(flag));
        }
        if !flags.is_empty() {
            let flags = self.make().dialect_attr("llvm.fastmath", flags);
            operation.set("fastmathFlags", flags);
        }
    }

    fn predicate(&mut self, predicates: &[&str], operation: &mut Operation) -> Built<()> {
        let word = self.input.peek_word();
        let Some(number) = predicates.iter().position(|&predicate| predicate == word) else {
            return Err(self.input.unknown("predicate"));
        };
        self.input.advance(word.len());
        operation.set("predicate", self.make().integer(64, number as i64));
        Ok(())
    }

    fn operands(&mut self, syntax: Operands, form: Form, operation: &mut Operation) -> Built<()> {
        let first = self.operand_in(form)?;
        let ty = first.ty.clone();
        operation.operands.push(first);
        let typed_count = match syntax {
            Operands::Binary | Operands::Comparison(_) if form == Form::Instruction => {
                self.input.expect(b',')?;
                operation.operands.push(self.operand(ty)?);
                return Ok(());
            }
            Operands::Cast => {
                self.input.expect_word("to")?;
                operation.result = Some(self.value_type()?);
                return Ok(());
            }
            Operands::Binary | Operands::Comparison(_) | Operands::Shuffle => 2,
            Operands::Typed(count) | Operands::Member(count) => count,
        };
        for _ in 1..typed_count {
            self.input.expect(b',')?;
            operation.operands.push(self.operand_in(form)?);
        }
        match syntax {
            Operands::Member(_) => self.member_position(operation),
            Operands::Shuffle => self.shuffle_mask(operation),
            _ => Ok(()),
        }
    }

    /// `, 1, 0`.
    fn member_position(&mut self, operation: &mut Operation) -> Built<()> {
        self.input.expect(b',')?;
        let mut position = vec![self.input.integer()?];
        while self.input.eat_separator() {
            position.push(self.input.integer()?);
        }
        operation.set("position", self.make().dense_array(64, &position));
        Ok(())
    }

    /// `, <2 x i32> <i32 0, i32 poison>`. LLVM takes undef in a mask for poison.
    fn shuffle_mask(&mut self, shuffle: &mut Operation) -> Built<()> {
        self.input.expect(b',')?;
        let start = self.input.offset();
        let mask = self.typed_constant()?;
        let span = self.input.since(start);
        let index = |lane: &Operand| match &lane.kind {
            OperandKind::Zero => Some(0),
            OperandKind::Undef | OperandKind::Poison => Some(POISON_LANE),
            _ => lane.as_number()?.to_u64()?.try_into().ok(),
        };
        let lanes = match &mask.kind {
            OperandKind::Elements(lanes) => lanes.iter().map(index).collect(),
            OperandKind::Splat(lane) => index(lane).map(|lane| vec![lane]),
            _ => index(&mask).map(|lane| vec![lane]),
        };
        let (Some(mut lanes), Some((len, is_scalable))) = (lanes, types::lanes(&mask.ty)) else {
            return Err(Error::invalid("this is no mask of a shuffle").within(span.range()));
        };
        if is_scalable && lanes == [POISON_LANE] {
            // The op can only splat a scalable vector.
            let lane = shuffle.operands[0].ty.lane().clone();
            let ty = self.make().vector_type(len, true, lane);
            *shuffle = Operation::new("llvm.mlir.poison").with_result(ty);
            return Ok(());
        }
        if let [lane] = lanes[..] {
            lanes = self.uniform_mask(&mask.ty, lane, span)?;
        }
        shuffle.set("mask", self.make().dense_array(32, &lanes));
        Ok(())
    }

    /// A mask that has `lane` for each lane of the vector.
    pub(super) fn uniform_mask(&mut self, vector: &Type, lane: i64, span: Span) -> Built<Vec<i64>> {
        let (len, _) = types::lanes(vector).unwrap_or_default();
        self.implied_lanes += len;
        if self.implied_lanes > MAX_IMPLIED_LANES {
            let message =
                format!("the masks have more lanes than the limit of {MAX_IMPLIED_LANES}");
            return Err(Error::limit(message).within(span.range()));
        }
        Ok(vec![lane; len as usize])
    }
}
