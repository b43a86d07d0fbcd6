//! `string.h` and `strings.h`. A function reads no byte after the one that decides its result.

use memchr::memmem;
use mliri_machine::OpContext;
use mliri_machine::memory::{Action, Memory};
use mliri_machine::registry::Library;
use mliri_machine::stop::{Reason, Result, Stop, Ub};
use mliri_machine::value::Pointer;
use mliri_semantics::{Choice, Number};

use super::{
    CHARACTER, check_fortified, duplicate_string, load_integer, read_string, write_string,
};
use crate::runtime::native::{Arguments, Define, Parameter, Unchecked};

pub(super) const BYTE: &str = "a byte to search";
pub(super) const UNLIMITED: u64 = u64::MAX;

pub(super) fn register(library: &mut Library) {
    register_writing(library);
    register_comparing(library);
    register_searching(library);
    register_splitting(library);
    library.define("strlen", |cx, text| length(cx, text, UNLIMITED));
    library.define("strnlen", |cx, (text, limit): (Pointer, u64)| {
        length(cx, text, limit)
    });
    library.define("wcslen", |cx, text: Pointer| {
        let mut count = 0;
        while load_integer(cx, text.offset(4 * count), 32, CHARACTER)? != 0 {
            count += 1;
        }
        Ok(count)
    });
    library.define("strdup", |cx, text| duplicate(cx, (text, UNLIMITED)));
    library.define("strndup", duplicate);
}

fn length(cx: &mut OpContext<'_>, text: Pointer, limit: u64) -> Result<u64> {
    Ok(read_string(cx, text, limit)?.len() as u64)
}

fn duplicate(cx: &mut OpContext<'_>, (text, limit): (Pointer, u64)) -> Result<Pointer> {
    let text = read_string(cx, text, limit)?.to_vec();
    duplicate_string(cx, &text)
}

/// Defines a function and its fortified twin. `run` gives the result, and how large the target had
/// to be.
fn define_writer<P: Parameter + 'static>(
    library: &mut Library,
    name: &str,
    run: fn(&mut OpContext<'_>, P) -> Result<(Pointer, u64)>,
) {
    library.define(name, move |cx, parameters| Ok(run(cx, parameters)?.0));
    library.define(
        &format!("__{name}_chk"),
        move |cx, (parameters, capacity): (P, u64)| {
            let (result, size) = run(cx, parameters)?;
            check_fortified(size, capacity).map(|()| result)
        },
    );
}

fn register_writing(library: &mut Library) {
    type Transfer = (Unchecked, Unchecked, u64);
    define_writer(
        library,
        "memcpy",
        |cx, (Unchecked(target), Unchecked(source), size): Transfer| {
            cx.memory
                .copy_disjoint(target, source, size)
                .map(|()| (target, size))
        },
    );
    define_writer(
        library,
        "mempcpy",
        |cx, (Unchecked(target), Unchecked(source), size): Transfer| {
            cx.memory
                .copy_disjoint(target, source, size)
                .map(|()| (target.offset(size as i64), size))
        },
    );
    define_writer(
        library,
        "memmove",
        |cx, (Unchecked(target), Unchecked(source), size): Transfer| {
            cx.memory
                .copy(target, source, size)
                .map(|()| (target, size))
        },
    );
    library.define(
        "bcopy",
        |cx, (Unchecked(source), Unchecked(target), size): Transfer| {
            cx.memory.copy(target, source, size)
        },
    );
    define_writer(
        library,
        "memset",
        |cx, (Unchecked(target), Byte(byte), size): (_, _, u64)| {
            cx.memory.fill(target, size, &byte).map(|()| (target, size))
        },
    );
    for name in ["bzero", "explicit_bzero"] {
        define_writer(library, name, |cx, (Unchecked(target), size): (_, u64)| {
            cx.memory
                .fill(target, size, &Number::from_u64(8, 0))
                .map(|()| (target, size))
        });
    }
    library.define(
        "memccpy",
        |cx, (target, source, last, limit): (Pointer, Pointer, u8, u64)| {
            let (before, is_found) = cx
                .memory
                .read_until(source, limit, BYTE, |byte| byte == last)?;
            let size = before.len() as u64 + u64::from(is_found);
            cx.memory.copy_disjoint(target, source, size)?;
            Ok(if is_found {
                target.offset(size as i64)
            } else {
                Pointer::NULL
            })
        },
    );
    define_writer(
        library,
        "strcpy",
        |cx, (target, source): (Pointer, Pointer)| {
            Ok((target, append(cx, (target, 0), source, UNLIMITED)? + 1))
        },
    );
    define_writer(
        library,
        "stpcpy",
        |cx, (target, source): (Pointer, Pointer)| {
            append(cx, (target, 0), source, UNLIMITED)
                .map(|length| (target.offset(length as i64), length + 1))
        },
    );
    define_writer(
        library,
        "strcat",
        |cx, (target, source): (Pointer, Pointer)| concatenate(cx, (target, source, UNLIMITED)),
    );
    define_writer(library, "strncat", concatenate);
    define_writer(
        library,
        "strncpy",
        |cx, (target, source, size): (Pointer, Pointer, u64)| {
            copy_padded(cx, target, source, size).map(|_| (target, size))
        },
    );
    define_writer(
        library,
        "stpncpy",
        |cx, (target, source, size): (Pointer, Pointer, u64)| {
            copy_padded(cx, target, source, size).map(|length| (target.offset(length as i64), size))
        },
    );
    library.define(
        "strxfrm",
        |cx, (target, source, size): (Pointer, Pointer, u64)| {
            let length = length(cx, source, UNLIMITED)?;
            cx.memory
                .copy_disjoint(target, source, size.min(length + 1))
                .map(|()| length)
        },
    );
}

/// The low byte of an integer, which may be poison or undef.
struct Byte(Number);

impl Parameter for Byte {
    fn take(_: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Result<Self> {
        arguments.integer(8).map(Self)
    }
}

/// C17 7.24.2 and 7.24.3: copying between objects that overlap is undefined. Each is a start and a
/// size.
pub(super) fn require_apart(
    (target, written): (Pointer, u64),
    (source, read): (Pointer, u64),
) -> Result<()> {
    let to = target.address();
    let from = source.address();
    if read > 0 && to < from.saturating_add(read) && from < to.saturating_add(written) {
        return Err(Stop::ub(
            Ub::Overlap,
            "the source and target of a string copy overlap",
        ));
    }
    Ok(())
}

/// Writes at most `limit` characters and a terminator after the `kept` of the target. Gives the new
/// length.
fn append(
    cx: &mut OpContext<'_>,
    (target, kept): (Pointer, u64),
    source: Pointer,
    limit: u64,
) -> Result<u64> {
    let text = read_string(cx, source, limit)?.to_vec();
    let added = text.len() as u64;
    cx.memory
        .probe(target, kept + added + 1, 1, Action::Write)?;
    require_apart((target, kept + added + 1), (source, limit.min(added + 1)))?;
    write_string(cx, target.offset(kept as i64), &text).map(|_| kept + added)
}

fn concatenate(
    cx: &mut OpContext<'_>,
    (target, source, limit): (Pointer, Pointer, u64),
) -> Result<(Pointer, u64)> {
    let kept = length(cx, target, UNLIMITED)?;
    Ok((target, append(cx, (target, kept), source, limit)? + 1))
}

/// Gives the number of characters before the padding.
fn copy_padded(cx: &mut OpContext<'_>, target: Pointer, source: Pointer, size: u64) -> Result<u64> {
    let text = read_string(cx, source, size)?.to_vec();
    let length = text.len() as u64;
    cx.memory.fill(target, size, &Number::from_u64(8, 0))?;
    require_apart((target, size), (source, size.min(length + 1)))?;
    cx.memory.write_bytes(target, &text).map(|()| length)
}

fn register_comparing(library: &mut Library) {
    for name in ["memcmp", "bcmp"] {
        library.define(
            name,
            |cx, (Unchecked(a), Unchecked(b), size): (_, _, u64)| compare_bytes(cx, [a, b], size),
        );
    }
    for name in ["strcmp", "strcoll"] {
        library.define(name, |cx, (a, b): (Pointer, Pointer)| {
            compare(cx, [a, b], UNLIMITED, |byte| byte)
        });
    }
    library.define("strncmp", |cx, (a, b, limit): (Pointer, Pointer, u64)| {
        compare(cx, [a, b], limit, |byte| byte)
    });
    let lower = |byte: u8| byte.to_ascii_lowercase();
    library.define("strcasecmp", move |cx, (a, b): (Pointer, Pointer)| {
        compare(cx, [a, b], UNLIMITED, lower)
    });
    library.define(
        "strncasecmp",
        move |cx, (a, b, limit): (Pointer, Pointer, u64)| compare(cx, [a, b], limit, lower),
    );
}

fn compare(
    cx: &mut OpContext<'_>,
    strings: [Pointer; 2],
    limit: u64,
    fold: impl Fn(u8) -> u8,
) -> Result<i32> {
    let last = first_difference(&mut cx.memory, strings, limit, &fold)?;
    Ok(last.map_or(0, |bytes| difference(cx, bytes.map(&fold))))
}

/// The first two characters that differ once they are folded, or else the terminators.
pub(super) fn first_difference(
    memory: &mut Memory,
    strings: [Pointer; 2],
    limit: u64,
    fold: impl Fn(u8) -> u8,
) -> Result<Option<[u8; 2]>> {
    let is_end = |a, b| a == 0 || fold(a) != fold(b);
    memory.read_pair_until(strings, limit, CHARACTER, is_end)
}

pub(super) fn plain_difference([a, b]: [u8; 2]) -> i32 {
    i32::from(a) - i32::from(b)
}

/// C specifies only the sign of a comparison. glibc's difference of the bytes is the plain choice.
/// LLVM folds a comparison to its sign, and expands one to the difference of two bytes at a time.
fn difference(cx: &mut OpContext<'_>, bytes: [u8; 2]) -> i32 {
    let difference = plain_difference(bytes);
    if difference == 0 {
        return 0;
    }
    match cx.env.chooser.choose(Choice::Unspecified, 3) {
        0 => difference,
        1 => difference.signum(),
        _ => difference * 256,
    }
}

/// LLVM turns loads and comparisons into `memcmp` and back, so all bytes must be there, and one
/// that is not defined only makes the result poison or undef.
fn compare_bytes(cx: &mut OpContext<'_>, ranges: [Pointer; 2], size: u64) -> Result<Number> {
    for start in ranges.into_iter().filter(|_| size > 0) {
        cx.memory.probe(start, size, 1, Action::Read)?;
    }
    match cx.memory.read_pair_until(ranges, size, BYTE, |a, b| a != b) {
        Ok(last) => {
            let order = last.map_or(0, |bytes| difference(cx, bytes));
            Ok(Number::from_i64(32, order.into()))
        }
        Err(stop) if stop.reason() == Reason::Undefined(Ub::PoisonUse) => {
            indeterminate_order(cx, ranges, size)
        }
        Err(stop) => Err(stop),
    }
}

/// The result is poison if a poison byte comes before the first two that surely differ, and
/// otherwise undef.
fn indeterminate_order(cx: &mut OpContext<'_>, ranges: [Pointer; 2], size: u64) -> Result<Number> {
    for index in 0..size as i64 {
        let a = cx.memory.load_word(ranges[0].offset(index), 8, 1)?;
        let b = cx.memory.load_word(ranges[1].offset(index), 8, 1)?;
        if let Some(poison) = a.as_poison().or(b.as_poison()) {
            return Ok(Number::poison(32, poison));
        }
        if a.is_defined() && b.is_defined() && a.bits != b.bits {
            break;
        }
    }
    Ok(Number::undef(32))
}

fn at(start: Pointer, position: Option<usize>) -> Pointer {
    position.map_or(Pointer::NULL, |position| start.offset(position as i64))
}

fn find_byte(
    cx: &mut OpContext<'_>,
    (start, wanted, limit): (Pointer, u8, u64),
) -> Result<Pointer> {
    let (before, is_found) = cx
        .memory
        .read_until(start, limit, BYTE, |byte| byte == wanted)?;
    Ok(at(start, is_found.then_some(before.len())))
}

/// The position of the first character for which `is_wanted` holds or else of the terminator, and
/// that byte.
fn find_character(
    cx: &mut OpContext<'_>,
    text: Pointer,
    is_wanted: impl Fn(u8) -> bool,
) -> Result<(usize, u8)> {
    let position = cx
        .memory
        .read_until(text, UNLIMITED, CHARACTER, |byte| {
            byte == 0 || is_wanted(byte)
        })?
        .0
        .len();
    Ok((position, cx.memory.peek(text)?[position]))
}

/// Which bytes a string holds.
fn read_set(cx: &mut OpContext<'_>, text: Pointer) -> Result<[bool; 256]> {
    let mut set = [false; 256];
    cx.memory
        .read_c_string(text)?
        .iter()
        .for_each(|&byte| set[usize::from(byte)] = true);
    Ok(set)
}

fn find_in_set(
    cx: &mut OpContext<'_>,
    (text, set): (Pointer, Pointer),
    is_member: bool,
) -> Result<(usize, u8)> {
    let set = read_set(cx, set)?;
    find_character(cx, text, |byte| set[usize::from(byte)] == is_member)
}

fn register_searching(library: &mut Library) {
    library.define("memchr", find_byte);
    library.define("rawmemchr", |cx, (start, wanted): (Pointer, u8)| {
        find_byte(cx, (start, wanted, UNLIMITED))
    });
    library.define(
        "memrchr",
        |cx, (start, wanted, size): (Pointer, u8, u64)| {
            if size == 0 {
                return Ok(Pointer::NULL);
            }
            cx.memory.probe(start, size, 1, Action::Read)?;
            let found = memchr::memrchr(wanted, &cx.memory.peek(start)?[..size as usize]);
            let skipped = found.unwrap_or(0);
            cx.memory
                .read_bytes(start.offset(skipped as i64), size - skipped as u64, BYTE)
                .map(|_| at(start, found))
        },
    );
    for name in ["strchr", "index"] {
        library.define(name, |cx, (text, wanted): (Pointer, u8)| {
            let (position, byte) = find_character(cx, text, |byte| byte == wanted)?;
            Ok(at(text, (byte == wanted).then_some(position)))
        });
    }
    library.define("strchrnul", |cx, (text, wanted): (Pointer, u8)| {
        Ok(at(
            text,
            Some(find_character(cx, text, |byte| byte == wanted)?.0),
        ))
    });
    for name in ["strrchr", "rindex"] {
        library.define(name, |cx, (text, wanted): (Pointer, u8)| {
            let bytes = cx.memory.read_c_string(text)?;
            Ok(at(
                text,
                if wanted == 0 {
                    Some(bytes.len())
                } else {
                    memchr::memrchr(wanted, bytes)
                },
            ))
        });
    }
    library.define("strspn", |cx, strings| {
        Ok(find_in_set(cx, strings, false)?.0 as u64)
    });
    library.define("strcspn", |cx, strings| {
        Ok(find_in_set(cx, strings, true)?.0 as u64)
    });
    library.define("strpbrk", |cx, (text, set): (Pointer, Pointer)| {
        let (position, byte) = find_in_set(cx, (text, set), true)?;
        Ok(at(text, (byte != 0).then_some(position)))
    });
    library.define("strstr", |cx, (text, needle): (Pointer, Pointer)| {
        let needle = cx.memory.read_c_string(needle)?.to_vec();
        Ok(at(
            text,
            memmem::find(cx.memory.read_c_string(text)?, &needle),
        ))
    });
    library.define("strcasestr", |cx, (text, needle): (Pointer, Pointer)| {
        let needle = cx.memory.read_c_string(needle)?.to_ascii_lowercase();
        Ok(at(
            text,
            memmem::find(
                &cx.memory.read_c_string(text)?.to_ascii_lowercase(),
                &needle,
            ),
        ))
    });
    library.define(
        "memmem",
        |cx, (start, size, needle, needle_size): (Pointer, u64, Pointer, u64)| {
            let needle = cx.memory.read_bytes(needle, needle_size, BYTE)?.to_vec();
            Ok(at(
                start,
                memmem::find(cx.memory.read_bytes(start, size, BYTE)?, &needle),
            ))
        },
    );
}

/// Where `strtok` goes on.
#[derive(Clone, Default)]
struct Tokens(Pointer);

/// Ends the string at its first delimiter. Gives what follows that, or else the terminator's
/// address as an error.
fn split(
    cx: &mut OpContext<'_>,
    text: Pointer,
    delimiters: Pointer,
) -> Result<Result<Pointer, Pointer>> {
    let (position, byte) = find_in_set(cx, (text, delimiters), true)?;
    let end = text.offset(position as i64);
    if byte == 0 {
        Ok(Err(end))
    } else {
        cx.memory.write_bytes(end, &[0]).map(|()| Ok(end.offset(1)))
    }
}

/// The first token or null, and where the next search starts.
fn next_token(
    cx: &mut OpContext<'_>,
    text: Pointer,
    delimiters: Pointer,
) -> Result<(Pointer, Pointer)> {
    let (skipped, first) = find_in_set(cx, (text, delimiters), false)?;
    let token = text.offset(skipped as i64);
    let (Ok(rest) | Err(rest)) = split(cx, token, delimiters)?;
    Ok((if first == 0 { Pointer::NULL } else { token }, rest))
}

fn register_splitting(library: &mut Library) {
    library.define("strtok", |cx, (text, delimiters): (Pointer, Pointer)| {
        let text = if text.is_null() {
            cx.state::<Tokens>().0
        } else {
            text
        };
        let (token, rest) = next_token(cx, text, delimiters)?;
        *cx.state() = Tokens(rest.untraced());
        Ok(token)
    });
    library.define(
        "strtok_r",
        |cx, (text, delimiters, saved): (Pointer, Pointer, Pointer)| {
            let text = if text.is_null() {
                cx.memory.load_pointer(saved, 8)?
            } else {
                text
            };
            let (token, rest) = next_token(cx, text, delimiters)?;
            cx.memory.store_pointer(saved, 8, rest).map(|()| token)
        },
    );
    library.define("strsep", |cx, (saved, delimiters): (Pointer, Pointer)| {
        let text = cx.memory.load_pointer(saved, 8)?;
        if !text.is_null() {
            let rest = split(cx, text, delimiters)?.unwrap_or(Pointer::NULL);
            cx.memory.store_pointer(saved, 8, rest)?;
        }
        Ok(text)
    });
}
