//! Small changes to a program that someone else wrote.

use fastrand::Rng;
use mliri_interp::Target;
use mliri_ir::{Block, Op, TypeKind};

use super::builder::edge_literal;
use super::{is_mostly_defined, pick};
use crate::rewriting::{Renames, function_of, load, rename, spelled, splice, written_ops};

const ATTEMPTS: usize = 12;
/// Words that can stand for each other.
const FAMILIES: [&str; 9] = [
    "arith.addi arith.subi arith.muli arith.andi arith.ori arith.xori arith.maxsi arith.minui \
     arith.shli arith.shrsi arith.shrui arith.divsi arith.divui arith.remsi arith.remui \
     arith.ceildivsi arith.floordivsi",
    "arith.addf arith.subf arith.mulf arith.divf arith.maximumf arith.minimumf arith.maxnumf \
     arith.minnumf",
    "arith.extsi arith.extui",
    "math.ceil math.floor math.round math.roundeven math.trunc math.absf arith.negf",
    "index.add index.sub index.mul index.divs index.ceildivs index.floordivs index.remu \
     index.maxs index.minu",
    "llvm.add llvm.sub llvm.mul llvm.and llvm.or llvm.xor llvm.shl llvm.lshr llvm.ashr llvm.sdiv \
     llvm.urem",
    "eq ne slt sle sgt sge ult ule ugt uge",
    "oeq one olt ole ogt oge une uno",
    "mod floordiv ceildiv",
];

/// The program with up to three changes. A change is kept only if the program stays valid and
/// mostly defined.
pub fn mutate(original: &str, seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    // Definedness only steers the choice of mutants, so any reading of the text will do.
    let options = mliri_ir::ParseOptions::default().with_any_release();
    let Some(mut program) = load(original, &options, Target::default()) else {
        return original.into();
    };
    let mut wanted = rng.u32(1..=3);
    for _ in 0..ATTEMPTS {
        let ops: Vec<_> = written_ops(program.module())
            .into_iter()
            .filter(|&op| function_of(op).is_some())
            .collect();
        let changed = rng.choice(ops).and_then(|op| change(op, &mut rng));
        if let Some(mutant) = changed
            .and_then(|text| load(&text, &options, Target::default()))
            .filter(is_mostly_defined)
        {
            program = mutant;
            wanted -= 1;
        }
        if wanted == 0 {
            break;
        }
    }
    program.module().source().into()
}

/// Changes the first line of an op.
fn change(op: Op<'_>, rng: &mut Rng) -> Option<String> {
    let source = op.module().source();
    let start = op.span().start;
    let line = source[op.span()].lines().next()?;
    let is_part = |next: char| next.is_ascii_alphanumeric() || "%_.#@^".contains(next);
    let words = line
        .split_inclusive(|next| !is_part(next))
        .scan(start, |offset, piece| {
            let first = *offset;
            let word = piece.trim_end_matches(|next| !is_part(next));
            *offset += piece.len();
            Some((first..first + word.len(), word))
        });
    let words: Vec<_> = words.collect();
    let change = match rng.u32(..3) {
        _ if op.name() == "arith.constant" && op.result(0).ty().element().is_none() => {
            let ty = op.result(0).ty();
            let width = if *ty.kind() == TypeKind::Index {
                64
            } else {
                ty.bit_width()?
            };
            let suffix = if width == 1 {
                String::new()
            } else {
                format!(" : {ty}")
            };
            let value = edge_literal(rng, width, ty.float_format());
            (
                op.span(),
                format!("{} = arith.constant {value}{suffix}", op.result(0).name()),
            )
        }
        0 => {
            let (range, word) = rng.choice(
                words
                    .iter()
                    .filter(|(_, word)| word.parse::<u16>().is_ok())
                    .collect::<Vec<_>>(),
            )?;
            (
                range.clone(),
                word.parse::<u16>()
                    .ok()?
                    .saturating_add_signed(pick(rng, &[-2, -1, 1, 2, 3]))
                    .to_string(),
            )
        }
        1 => words.iter().find_map(|(range, word)| {
            let family = FAMILIES
                .iter()
                .map(|family| family.split_whitespace().collect::<Vec<_>>())
                .find(|family| family.contains(word))?;
            Some((range.clone(), pick(rng, &family).to_owned()))
        })?,
        _ => {
            let old = rng.choice(op.operands())?;
            let block = op.block()?;
            let outer = function_of(op)?
                .region(0)
                .entry()
                .into_iter()
                .flat_map(Block::arguments);
            let earlier = block
                .ops()
                .take_while(|earlier| earlier.id() != op.id())
                .flat_map(Op::results);
            let others = outer
                .chain(block.arguments())
                .chain(earlier)
                .filter(|candidate| candidate.ty() == old.ty() && candidate.id() != old.id());
            let new = rng.choice(others.collect::<Vec<_>>())?;
            (
                start..start + line.len(),
                rename(line, &Renames::from([(spelled(old), spelled(new))])),
            )
        }
    };
    Some(splice(source, vec![change]))
}
