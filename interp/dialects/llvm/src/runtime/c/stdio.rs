//! The three standard streams, which are unbuffered. Standard input is empty, but for what `ungetc`
//! puts back.

use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;

use super::errno::{self, EBADF};
use super::{EOF, allocate_static, write_string};
use crate::runtime::native::{Arguments, Define, Parameter, Unchecked};

/// The size of glibc's `FILE`. All zeros is one with no buffer, so that the inline `putc_unlocked`
/// calls `__overflow`.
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
    /// The `FILE` of each stream that the program has declared.
    files: [Option<Pointer>; 3],
    /// The error indicator of each stream.
    has_failed: [bool; 3],
    /// The bytes of standard input, of which the last is read first.
    put_back: Vec<u8>,
    /// The end-of-file indicator of standard input.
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
        let has_file = |&stream: &Self| {
            files[stream as usize].is_some_and(|known| known.address() == file.address())
        };
        match Self::ALL.into_iter().find(has_file) {
            Some(stream) => Ok(stream),
            // A caller may as well have passed `stdout`.
            None if cx.is_foreign(file) => Ok(Self::Output),
            None if file.is_null() => Err(Stop::ub(Ub::Null, "the stream is a null pointer")),
            None => Err(Stop::ub(Ub::Precondition, "the pointer is not a stream")),
        }
    }

    pub fn of_descriptor(descriptor: i32) -> Result<Self> {
        let stream = Self::ALL.get(descriptor as usize).copied();
        stream.ok_or_else(|| Stop::unsupported(format!("the file descriptor {descriptor}")))
    }

    fn fail(self, cx: &mut OpContext<'_>) -> Result<()> {
        cx.state::<Streams>().has_failed[self as usize] = true;
        errno::set(cx, EBADF)
    }

    /// Gives the number of bytes, or `EOF` if the stream is not for writing.
    pub fn write(self, cx: &mut OpContext<'_>, bytes: &[u8]) -> Result<i32> {
        match self {
            Self::Input => return self.fail(cx).map(|()| EOF),
            Self::Output => cx.print(bytes),
            Self::Error => cx.print_error(bytes),
        }
        Ok(bytes.len().min(i32::MAX as usize) as i32)
    }

    /// Writes bytes of the program's memory, and says whether the stream took them.
    fn write_from(self, cx: &mut OpContext<'_>, source: Pointer, size: u64) -> Result<bool> {
        let what = "a byte to write";
        let bytes = cx.memory.read_bytes(source, size, what)?.to_vec();
        Ok(self.write(cx, &bytes)? != EOF)
    }

    /// `fputc`: gives the byte, or `EOF`.
    fn put(self, cx: &mut OpContext<'_>, byte: u8) -> Result<i32> {
        let written = self.write(cx, &[byte])?;
        Ok(if written == EOF { EOF } else { byte.into() })
    }

    /// Reads at most `limit` bytes, and none after `last`.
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

    /// `fgetc`: gives the next byte, or `EOF`.
    fn get(self, cx: &mut OpContext<'_>) -> Result<i32> {
        let bytes = self.read(cx, 1, None)?;
        Ok(bytes.first().map_or(EOF, |&byte| byte.into()))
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
}

/// The name, and that of the variant which takes no lock. No stream has one here.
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
            let written = stream.write(cx, &text)?;
            Ok(if written == EOF { EOF } else { 1 })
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
        library.define(&name, fwrite);
    }
    library.define("write", write);
    library.define("perror", perror);
}

/// Gives the number of elements that were written.
fn fwrite(
    cx: &mut OpContext<'_>,
    (Unchecked(source), size, count, stream): (Unchecked, u64, u64, Stream),
) -> Result<u64> {
    let is_written = size > 0 && stream.write_from(cx, source, size.saturating_mul(count))?;
    Ok(if is_written { count } else { 0 })
}

/// Gives the number of bytes that were written, or -1.
fn write(
    cx: &mut OpContext<'_>,
    (descriptor, Unchecked(source), size): (i32, Unchecked, u64),
) -> Result<i64> {
    let is_written = Stream::of_descriptor(descriptor)?.write_from(cx, source, size)?;
    Ok(if is_written { size as i64 } else { -1 })
}

/// Prints the label, unless it is null or empty, and the message for `errno`.
fn perror(cx: &mut OpContext<'_>, label: Pointer) -> Result<()> {
    let mut line = Vec::new();
    if !label.is_null() {
        line.extend(cx.memory.read_c_string(label)?);
    }
    if !line.is_empty() {
        line.extend(b": ");
    }
    line.extend(errno::current_message(cx)?.bytes());
    line.push(b'\n');
    Stream::Error.write(cx, &line)?;
    Ok(())
}

fn register_input(library: &mut Library) {
    for name in and_unlocked("getchar") {
        library.define(&name, |cx, ()| Stream::Input.get(cx));
    }
    for name in ["getc", "fgetc"].into_iter().flat_map(and_unlocked) {
        library.define(&name, |cx, stream: Stream| stream.get(cx));
    }
    library.define("__uflow", |cx, stream: Stream| stream.get(cx));
    library.define("ungetc", |cx, (character, stream): (i32, Stream)| {
        if character == EOF || stream != Stream::Input {
            return Ok(EOF);
        }
        Stream::put_back(cx, character as u8);
        Ok(character & 0xFF)
    });
    for name in and_unlocked("fgets") {
        library.define(&name, fgets);
    }
    for name in and_unlocked("fread") {
        library.define(&name, fread);
    }
    library.define("read", |cx, descriptor: i32| {
        match Stream::of_descriptor(descriptor)? {
            Stream::Input => Ok(0i64),
            _ => errno::set(cx, EBADF).map(|()| -1),
        }
    });
}

/// Reads a line of at most `size - 1` bytes, and gives null if the stream is at its end.
fn fgets(
    cx: &mut OpContext<'_>,
    (target, size, stream): (Pointer, i32, Stream),
) -> Result<Pointer> {
    let line = stream.read(cx, size.max(1) as u64 - 1, Some(b'\n'))?;
    if line.is_empty() && size != 1 {
        return Ok(Pointer::NULL);
    }
    write_string(cx, target, &line)?;
    Ok(target)
}

/// Gives the number of whole elements that were read.
fn fread(
    cx: &mut OpContext<'_>,
    (target, size, count, stream): (Pointer, u64, u64, Stream),
) -> Result<u64> {
    let bytes = stream.read(cx, size.saturating_mul(count), None)?;
    cx.memory.write_bytes(target, &bytes)?;
    Ok(bytes.len() as u64 / size.max(1))
}

fn register_control(library: &mut Library) {
    for name in and_unlocked("fflush") {
        library.define(&name, |cx, file: Pointer| {
            // Null stands for all streams.
            if !file.is_null() {
                Stream::of_file(cx, file)?;
            }
            Ok(0)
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
