//! The three standard streams, which are unbuffered. Standard input is empty, but for what `ungetc`
//! puts back.

use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;

use super::errno::{self, EBADF};
use super::printf::{self, Destination};
use super::varargs::Passing;
use super::{EOF, allocate_static, check_fortified, duplicate_string, write_string};
use crate::runtime::native::{Arguments, Define, Parameter, Unchecked};

/// Of glibc's `FILE`. All zeros is one with no buffer, so that the inline `putc_unlocked` calls
/// `__overflow`.
const FILE_SIZE: u64 = 216;

/// The discriminant is the file descriptor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stream {
    Input,
    Output,
    Error,
}

#[derive(Clone, Default)]
struct Streams {
    files: [Option<Pointer>; 3],
    has_failed: [bool; 3],
    /// The last is read first.
    put_back: Vec<u8>,
    is_at_end: bool,
}

impl Stream {
    const ALL: [Self; 3] = [Self::Input, Self::Output, Self::Error];

    fn set_up(self, cx: &mut OpContext<'_>, global: Pointer) -> Result<()> {
        let file = allocate_static(cx, FILE_SIZE)?;
        cx.state::<Streams>().files[self as usize] = Some(file);
        cx.memory.store_pointer(global, 8, file)
    }

    fn of_file(cx: &mut OpContext<'_>, file: Pointer) -> Result<Self> {
        let files = &cx.state::<Streams>().files;
        let found = Self::ALL.into_iter().find(|&stream| {
            files[stream as usize].is_some_and(|known| known.address() == file.address())
        });
        found.ok_or_else(|| match file.is_null() {
            true => Stop::ub(Ub::Null, "the stream is a null pointer"),
            false => Stop::ub(Ub::Precondition, "the pointer is not a stream"),
        })
    }

    fn of_descriptor(descriptor: i32) -> Result<Self> {
        let stream = Self::ALL.get(descriptor as usize).copied();
        stream.ok_or_else(|| Stop::unsupported(format!("the file descriptor {descriptor}")))
    }

    fn fail(self, cx: &mut OpContext<'_>) -> Result<()> {
        cx.state::<Streams>().has_failed[self as usize] = true;
        errno::set(cx, EBADF)
    }

    /// The number of bytes, or `EOF`.
    fn write(self, cx: &mut OpContext<'_>, bytes: &[u8]) -> Result<i32> {
        match self {
            Self::Input => return self.fail(cx).map(|()| EOF),
            Self::Output => cx.print(bytes),
            Self::Error => cx.print_error(bytes),
        }
        Ok(bytes.len().min(i32::MAX as usize) as i32)
    }

    fn write_from(self, cx: &mut OpContext<'_>, source: Pointer, size: u64) -> Result<bool> {
        let bytes = cx
            .memory
            .read_bytes(source, size, "a byte to write")?
            .to_vec();
        Ok(self.write(cx, &bytes)? != EOF)
    }

    fn put(self, cx: &mut OpContext<'_>, byte: u8) -> Result<i32> {
        Ok(if self.write(cx, &[byte])? == EOF {
            EOF
        } else {
            byte.into()
        })
    }

    /// At most `limit` bytes, and none after `last`.
    pub fn read(self, cx: &mut OpContext<'_>, limit: u64, last: Option<u8>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self != Self::Input {
            return self.fail(cx).map(|()| bytes);
        }
        let streams = cx.state::<Streams>();
        while (bytes.len() as u64) < limit && last.is_none_or(|last| bytes.last() != Some(&last)) {
            let Some(byte) = streams.put_back.pop() else {
                streams.is_at_end = true;
                break;
            };
            bytes.push(byte);
        }
        Ok(bytes)
    }

    /// Makes the byte the next of standard input.
    pub fn put_back(cx: &mut OpContext<'_>, byte: u8) {
        let streams = cx.state::<Streams>();
        streams.put_back.push(byte);
        streams.is_at_end = false;
    }

    fn get(self, cx: &mut OpContext<'_>) -> Result<i32> {
        Ok(self
            .read(cx, 1, None)?
            .first()
            .map_or(EOF, |&byte| byte.into()))
    }
}

impl Parameter for Stream {
    fn take(cx: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Result<Self> {
        let file = arguments.take(cx)?;
        Self::of_file(cx, file)
    }
}

pub(super) fn register(library: &mut Library) {
    library.add_data("stdin", 8, |cx, global| Stream::Input.set_up(cx, global));
    library.add_data("stdout", 8, |cx, global| Stream::Output.set_up(cx, global));
    library.add_data("stderr", 8, |cx, global| Stream::Error.set_up(cx, global));
    register_output(library);
    register_input(library);
    register_control(library);
    for (passing, prefix) in Passing::ALL {
        register_printf(
            library,
            Variant {
                passing,
                is_fortified: false,
            },
            |name| format!("{prefix}{name}"),
        );
        register_printf(
            library,
            Variant {
                passing,
                is_fortified: true,
            },
            |name| format!("__{prefix}{name}_chk"),
        );
    }
}

fn and_unlocked(name: &str) -> [String; 2] {
    [name.into(), format!("{name}_unlocked")]
}

fn register_output(library: &mut Library) {
    library.define("puts", |cx, text| {
        let line = [cx.memory.read_c_string(text)?, b"\n"].concat();
        Stream::Output.write(cx, &line)
    });
    for name in and_unlocked("fputs") {
        library.define(&name, |cx, (text, stream): (Pointer, Stream)| {
            let text = cx.memory.read_c_string(text)?.to_vec();
            Ok(if stream.write(cx, &text)? == EOF {
                EOF
            } else {
                1
            })
        });
    }
    for name in and_unlocked("putchar") {
        library.define(&name, |cx, byte| Stream::Output.put(cx, byte));
    }
    for name in ["putc", "fputc"].into_iter().flat_map(and_unlocked) {
        library.define(&name, |cx, (byte, stream): (u8, Stream)| {
            stream.put(cx, byte)
        });
    }
    library.define("__overflow", |cx, (stream, byte): (Stream, u8)| {
        stream.put(cx, byte)
    });
    for name in and_unlocked("fwrite") {
        library.define(
            &name,
            |cx, (Unchecked(source), size, count, stream): (_, u64, u64, Stream)| {
                Ok(
                    if size > 0 && stream.write_from(cx, source, size.saturating_mul(count))? {
                        count
                    } else {
                        0
                    },
                )
            },
        );
    }
    library.define(
        "write",
        |cx, (descriptor, Unchecked(source), size): (i32, _, u64)| {
            Ok(
                if Stream::of_descriptor(descriptor)?.write_from(cx, source, size)? {
                    size as i64
                } else {
                    -1
                },
            )
        },
    );
    library.define("perror", |cx, label: Pointer| {
        let label = if label.is_null() {
            Vec::new()
        } else {
            cx.memory.read_c_string(label)?.to_vec()
        };
        let separator = if label.is_empty() { "" } else { ": " };
        let rest = format!("{separator}{}\n", errno::current_message(cx)?);
        Stream::Error
            .write(cx, &[&label, rest.as_bytes()].concat())
            .map(drop)
    });
}

fn register_input(library: &mut Library) {
    for name in and_unlocked("getchar") {
        library.define(&name, |cx, ()| Stream::Input.get(cx));
    }
    for name in ["getc", "fgetc"]
        .into_iter()
        .flat_map(and_unlocked)
        .chain(["__uflow".into()])
    {
        library.define(&name, |cx, stream: Stream| stream.get(cx));
    }
    library.define("ungetc", |cx, (character, stream): (i32, Stream)| {
        if character == EOF || stream != Stream::Input {
            return Ok(EOF);
        }
        Stream::put_back(cx, character as u8);
        Ok(character & 0xFF)
    });
    for name in and_unlocked("fgets") {
        library.define(
            &name,
            |cx, (target, size, stream): (Pointer, i32, Stream)| match stream.read(
                cx,
                size.max(1) as u64 - 1,
                Some(b'\n'),
            )? {
                line if line.is_empty() && size != 1 => Ok(Pointer::NULL),
                line => write_string(cx, target, &line).map(|_| target),
            },
        );
    }
    for name in and_unlocked("fread") {
        library.define(
            &name,
            |cx, (target, size, count, stream): (Pointer, u64, u64, Stream)| {
                let bytes = stream.read(cx, size.saturating_mul(count), None)?;
                cx.memory
                    .write_bytes(target, &bytes)
                    .map(|()| bytes.len() as u64 / size.max(1))
            },
        );
    }
    library.define("read", |cx, descriptor: i32| {
        match Stream::of_descriptor(descriptor)? {
            Stream::Input => Ok(0i64),
            _ => errno::set(cx, EBADF).map(|()| -1),
        }
    });
}

fn register_control(library: &mut Library) {
    for name in and_unlocked("fflush") {
        library.define(&name, |cx, file: Pointer| {
            if file.is_null() {
                Ok(0)
            } else {
                Stream::of_file(cx, file).map(|_| 0)
            }
        });
    }
    for name in and_unlocked("feof") {
        library.define(&name, |cx, stream: Stream| {
            Ok(stream == Stream::Input && cx.state::<Streams>().is_at_end)
        });
    }
    for name in and_unlocked("ferror") {
        library.define(&name, |cx, stream: Stream| {
            Ok(cx.state::<Streams>().has_failed[stream as usize])
        });
    }
    for name in and_unlocked("clearerr") {
        library.define(&name, |cx, stream: Stream| {
            let streams = cx.state::<Streams>();
            streams.has_failed[stream as usize] = false;
            streams.is_at_end &= stream != Stream::Input;
            Ok(())
        });
    }
    for name in and_unlocked("fileno") {
        library.define(&name, |_, stream: Stream| Ok(stream as i32));
    }
    library.define("isatty", |_, descriptor| {
        Stream::of_descriptor(descriptor).map(|_| false)
    });
    for name in [
        "setvbuf",
        "setbuf",
        "setlinebuf",
        "flockfile",
        "funlockfile",
    ] {
        library.define(name, |_, _: Stream| Ok(0));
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
            arguments.integer(32).map(drop)
        } else {
            Ok(())
        }
    }

    fn text(
        self,
        cx: &mut OpContext<'_>,
        arguments: &mut Arguments<'_>,
        destination: Destination,
    ) -> Result<Vec<u8>> {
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
        let text = self.text(cx, arguments, Destination::Stream)?;
        stream.write(cx, &text)
    }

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
        let text = self.text(cx, arguments, Destination::Memory)?;
        let size = limit.unwrap_or(text.len() as u64 + 1);
        if size > 0 {
            write_string(cx, target, &text[..text.len().min(size as usize - 1)])?;
        }
        check_fortified(size, capacity).map(|()| text.len() as i32)
    }
}

fn register_printf(library: &mut Library, variant: Variant, name: impl Fn(&str) -> String) {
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
        let text = variant.text(cx, arguments, Destination::Memory)?;
        let copy = duplicate_string(cx, &text)?;
        cx.memory
            .store_pointer(result, 8, copy)
            .map(|()| text.len() as i32)
    });
}
