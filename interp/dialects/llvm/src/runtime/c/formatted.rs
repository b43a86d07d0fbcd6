//! The functions of the `printf` family: where each takes its arguments from, and where its text
//! goes.

use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::Result;
use mliri_machine::value::Pointer;

use super::printf::{self, Destination, Formatted};
use super::stdio::Stream;
use super::strings::require_apart;
use super::varargs::Passing;
use super::{check_fortified, duplicate_string, write_string};
use crate::runtime::native::{Arguments, Define, Unchecked};

pub(super) fn register(library: &mut Library) {
    for (passing, prefix) in Passing::ALL {
        let plain = Variant {
            passing,
            is_fortified: false,
        };
        register_variant(library, plain, |name| format!("{prefix}{name}"));
        let fortified = Variant {
            passing,
            is_fortified: true,
        };
        register_variant(library, fortified, |name| format!("__{prefix}{name}_chk"));
    }
}

/// One of the four spellings of each `printf` function.
#[derive(Clone, Copy)]
struct Variant {
    passing: Passing,
    /// A `__*_chk` function, which has a flag before its format, and the target's size between
    /// them.
    is_fortified: bool,
}

impl Variant {
    fn skip_flag(self, arguments: &mut Arguments<'_>) -> Result<()> {
        if self.is_fortified {
            arguments.integer(32)?;
        }
        Ok(())
    }

    /// Takes the format and the rest of the arguments.
    fn format(
        self,
        cx: &mut OpContext<'_>,
        arguments: &mut Arguments<'_>,
        destination: Destination,
    ) -> Result<Formatted> {
        let format = arguments.take(cx)?;
        let format = cx.memory.read_c_string(format)?.to_vec();
        self.passing.with_rest(cx, arguments, |cx, rest| {
            printf::format(cx, &format, rest, destination)
        })
    }

    fn print(
        self,
        cx: &mut OpContext<'_>,
        arguments: &mut Arguments<'_>,
        stream: Stream,
    ) -> Result<i32> {
        self.skip_flag(arguments)?;
        let text = self.format(cx, arguments, Destination::Stream)?.text;
        stream.write(cx, &text)
    }

    /// Writes at most `limit` bytes, with the terminator, and gives the length of the whole text.
    fn store(
        self,
        cx: &mut OpContext<'_>,
        arguments: &mut Arguments<'_>,
        target: Pointer,
        limit: Option<u64>,
    ) -> Result<i32> {
        self.skip_flag(arguments)?;
        let capacity = if self.is_fortified {
            arguments.take(cx)?
        } else {
            u64::MAX
        };
        let Formatted { text, strings } = self.format(cx, arguments, Destination::Memory)?;
        let size = limit.unwrap_or(text.len() as u64 + 1);
        if size > 0 {
            let kept = &text[..text.len().min(size as usize - 1)];
            // C17 7.21.6.5 and 7.21.6.6: copying between objects that overlap is undefined.
            for string in strings {
                require_apart((target, kept.len() as u64 + 1), string)?;
            }
            write_string(cx, target, kept)?;
        }
        check_fortified(size, capacity)?;
        Ok(text.len() as i32)
    }
}

fn register_variant(library: &mut Library, variant: Variant, name: impl Fn(&str) -> String) {
    library.define_with(&name("printf"), move |cx, arguments| {
        variant.print(cx, arguments, Stream::Output)
    });
    library.define_with(&name("fprintf"), move |cx, arguments| {
        let stream = arguments.take(cx)?;
        variant.print(cx, arguments, stream)
    });
    library.define_with(&name("dprintf"), move |cx, arguments| {
        let stream = Stream::of_descriptor(arguments.take(cx)?)?;
        variant.print(cx, arguments, stream)
    });
    library.define_with(&name("sprintf"), move |cx, arguments| {
        let target = arguments.take(cx)?;
        variant.store(cx, arguments, target, None)
    });
    library.define_with(&name("snprintf"), move |cx, arguments| {
        let (Unchecked(target), limit) = arguments.take(cx)?;
        variant.store(cx, arguments, target, Some(limit))
    });
    library.define_with(&name("asprintf"), move |cx, arguments| {
        let result = arguments.take(cx)?;
        variant.skip_flag(arguments)?;
        let text = variant.format(cx, arguments, Destination::Memory)?.text;
        let copy = duplicate_string(cx, &text)?;
        cx.memory.store_pointer(result, 8, copy)?;
        Ok(text.len() as i32)
    });
}
