//! `errno`, and the messages for its values.

use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Pointer;

use super::{allocate_static, constant_string, load_integer, store_integer};
use crate::runtime::native::Define;

pub(crate) const EPERM: i32 = 1;
pub(crate) const EBADF: i32 = 9;
pub(crate) const EAGAIN: i32 = 11;
pub(crate) const ENOMEM: i32 = 12;
pub(crate) const EBUSY: i32 = 16;
pub(crate) const EINVAL: i32 = 22;
pub(crate) const EDOM: i32 = 33;
pub(crate) const ERANGE: i32 = 34;
pub(crate) const EDEADLK: i32 = 35;
pub(crate) const ETIMEDOUT: i32 = 110;

/// From 0 to `ERANGE`.
const MESSAGES: [&str; 35] = [
    "Success",
    "Operation not permitted",
    "No such file or directory",
    "No such process",
    "Interrupted system call",
    "Input/output error",
    "No such device or address",
    "Argument list too long",
    "Exec format error",
    "Bad file descriptor",
    "No child processes",
    "Resource temporarily unavailable",
    "Cannot allocate memory",
    "Permission denied",
    "Bad address",
    "Block device required",
    "Device or resource busy",
    "File exists",
    "Invalid cross-device link",
    "No such device",
    "Not a directory",
    "Is a directory",
    "Invalid argument",
    "Too many open files in system",
    "Too many open files",
    "Inappropriate ioctl for device",
    "Text file busy",
    "File too large",
    "No space left on device",
    "Illegal seek",
    "Read-only file system",
    "Too many links",
    "Broken pipe",
    "Numerical argument out of domain",
    "Numerical result out of range",
];

/// It gets memory when the program first asks for its address.
#[derive(Clone, Copy)]
enum Errno {
    Value(i32),
    At(Pointer),
}

impl Default for Errno {
    fn default() -> Self {
        Self::Value(0)
    }
}

pub(super) fn register(library: &mut Library) {
    library.define("__errno_location", |cx, ()| location(cx));
    library.define("strerror", |cx, code| {
        constant_string(cx, message(code)?.as_bytes())
    });
}

fn location(cx: &mut OpContext<'_>) -> Result<Pointer> {
    match *cx.thread_state() {
        Errno::At(pointer) => Ok(pointer),
        Errno::Value(code) => {
            let pointer = allocate_static(cx, 4)?;
            *cx.thread_state() = Errno::At(pointer);
            set(cx, code).map(|()| pointer)
        }
    }
}

pub fn set(cx: &mut OpContext<'_>, code: i32) -> Result<()> {
    match cx.thread_state() {
        Errno::Value(value) => *value = code,
        &mut Errno::At(pointer) => store_integer(cx, pointer, 32, code as u64)?,
    }
    Ok(())
}

fn message(code: i32) -> Result<String> {
    /// `EHWPOISON`.
    const LAST: i32 = 133;
    match MESSAGES.get(code as usize) {
        Some(&message) => Ok(message.into()),
        None if (0..=LAST).contains(&code) => Err(Stop::unsupported(format!(
            "the message for the error number {code}"
        ))),
        None => Ok(format!("Unknown error {code}")),
    }
}

pub(super) fn current_message(cx: &mut OpContext<'_>) -> Result<String> {
    match *cx.thread_state() {
        Errno::Value(code) => message(code),
        Errno::At(pointer) => message(load_integer(cx, pointer, 32, "`errno`")? as i32),
    }
}
