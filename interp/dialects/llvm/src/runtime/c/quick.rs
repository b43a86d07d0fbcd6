//! The plain cases of the functions that programs call in their inner loops, for the block tier.
//!
//! Each gets defined arguments of exactly the types that it has on a 64-bit target. It declines at
//! any fault, and wherever the function would set `errno`.

use mliri_ir::{Type, TypeKind};
use mliri_machine::memory::{Action, Memory};
use mliri_machine::registry::PlainCase;
use mliri_machine::stop::{Attempt, decline_unless};
use mliri_machine::value::Pointer;
use mliri_semantics::Word;

use super::strings::{BYTE, UNLIMITED, first_difference, plain_difference};
use super::{heap, math};

pub(super) fn plain_case_of(name: &str) -> Option<PlainCase> {
    let pointer = || Type::new(TypeKind::Pointer { space: 0 });
    let size = || Type::integer(64);
    let int = || Type::integer(32);
    let (parameters, result, run): (_, _, OnMemory) = match name {
        "strlen" => (vec![pointer()], Some(size()), length),
        "strcmp" => (vec![pointer(); 2], Some(int()), |memory, [a, b, _]| {
            compare_strings(memory, [a, b, Word::defined(UNLIMITED)])
        }),
        "strncmp" => (
            vec![pointer(), pointer(), size()],
            Some(int()),
            compare_strings,
        ),
        "memcmp" | "bcmp" => (
            vec![pointer(), pointer(), size()],
            Some(int()),
            compare_bytes,
        ),
        "malloc" => (vec![size()], Some(pointer()), allocate),
        "free" => (vec![pointer()], None, free),
        _ => return math::plain_case_of(name),
    };
    Some(PlainCase {
        parameters,
        result,
        run: Box::new(move |memory, _, arguments| run(memory, arguments)),
    })
}

type OnMemory = fn(&mut Memory, [Word; 3]) -> Attempt<Word>;

fn length(memory: &mut Memory, [text, ..]: [Word; 3]) -> Attempt<Word> {
    let text = memory.read_c_string(Pointer(text))?;
    Ok(Word::defined(text.len() as u64))
}

fn order(last: Option<[u8; 2]>) -> Word {
    Word::defined(u64::from(last.map_or(0, plain_difference) as u32))
}

fn compare_strings(memory: &mut Memory, [a, b, limit]: [Word; 3]) -> Attempt<Word> {
    let strings = [a, b].map(Pointer);
    Ok(order(first_difference(
        memory,
        strings,
        limit.bits,
        |byte| byte,
    )?))
}

fn compare_bytes(memory: &mut Memory, [a, b, size]: [Word; 3]) -> Attempt<Word> {
    let ranges = [a, b].map(Pointer);
    for start in ranges {
        memory.probe(start, size.bits, 1, Action::Read)?;
    }
    Ok(order(memory.read_pair_until(
        ranges,
        size.bits,
        BYTE,
        |a, b| a != b,
    )?))
}

fn allocate(memory: &mut Memory, [size, ..]: [Word; 3]) -> Attempt<Word> {
    decline_unless(i64::try_from(size.bits).is_ok() && !memory.is_heap_exhausted)?;
    Ok(memory.allocate(heap::plain_request(size.bits))?.0)
}

fn free(memory: &mut Memory, [pointer, ..]: [Word; 3]) -> Attempt<Word> {
    heap::free_in(memory, Pointer(pointer))?;
    Ok(Word::default())
}
