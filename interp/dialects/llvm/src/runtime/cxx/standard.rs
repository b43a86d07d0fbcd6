//! The exception classes of `<exception>`, `<stdexcept>` and their kin, laid out as in libstdc++: a
//! virtual table, and in some a pointer to the message.

use std::sync::Arc;

use mliri_machine::memory::{Kind, Request};
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value, Values};
use mliri_machine::{OpContext, Step};
use smallvec::smallvec;

use super::allocation::operator_delete;
use super::exceptions::{self, Destructor};
use super::types::{self, Type};
use crate::dialect::calls::add_library_method;
use crate::runtime::c::{constant, constant_string, write_string};
use crate::runtime::native::Define;
use crate::runtime::printf::{self, Destination};

/// Before the methods come the offset to the top and the type info.
const TABLE_SIZE: u64 = 40;
const TYPE_INFO: i64 = 8;
const FIRST_METHOD: i64 = 16;
/// The offset of the pointer to the message in an object.
const MESSAGE: i64 = 8;

struct Class {
    /// The name is mangled.
    name: &'static str,
    base: Option<&'static str>,
    /// What `what()` gives, or `None` if each object has a message of its own.
    what: Option<&'static str>,
}

const fn fixed(name: &'static str, base: &'static str, what: &'static str) -> Class {
    Class {
        name,
        base: Some(base),
        what: Some(what),
    }
}

const fn with_message(name: &'static str, base: &'static str) -> Class {
    Class {
        name,
        base: Some(base),
        what: None,
    }
}

const EXCEPTION: &str = "St9exception";
const LOGIC_ERROR: &str = "St11logic_error";
const RUNTIME_ERROR: &str = "St13runtime_error";

#[rustfmt::skip]
const CLASSES: &[Class] = &[
    Class { name: EXCEPTION, base: None, what: Some("std::exception") },
    fixed("St13bad_exception", EXCEPTION, "std::bad_exception"),
    fixed("St9bad_alloc", EXCEPTION, "std::bad_alloc"),
    fixed("St20bad_array_new_length", "St9bad_alloc", "std::bad_array_new_length"),
    fixed("St8bad_cast", EXCEPTION, "std::bad_cast"),
    fixed("St10bad_typeid", EXCEPTION, "std::bad_typeid"),
    fixed("St17bad_function_call", EXCEPTION, "bad_function_call"),
    fixed("St12bad_weak_ptr", EXCEPTION, "bad_weak_ptr"),
    with_message(LOGIC_ERROR, EXCEPTION),
    with_message("St12domain_error", LOGIC_ERROR),
    with_message("St16invalid_argument", LOGIC_ERROR),
    with_message("St12length_error", LOGIC_ERROR),
    with_message("St12out_of_range", LOGIC_ERROR),
    with_message(RUNTIME_ERROR, EXCEPTION),
    with_message("St11range_error", RUNTIME_ERROR),
    with_message("St14overflow_error", RUNTIME_ERROR),
    with_message("St15underflow_error", RUNTIME_ERROR),
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    CLASSES.iter().map(|class| class.name)
}

pub(super) fn base_of(name: &str) -> Option<&'static str> {
    Class::named(name).ok()?.base
}

pub(super) fn register(library: &mut Library) {
    for class in CLASSES {
        class.register_methods(library);
        class.register_thrower(library);
        if class.has_message() {
            class.register_constructors(library);
        }
    }
    for (function, class) in [
        ("__cxa_bad_cast", "St8bad_cast"),
        ("__cxa_bad_typeid", "St10bad_typeid"),
        (
            "__cxa_throw_bad_array_new_length",
            "St20bad_array_new_length",
        ),
    ] {
        library.define(function, move |cx, ()| throw(cx, class, b""));
    }
    library.define_with("_ZSt24__throw_out_of_range_fmtPKcz", |cx, arguments| {
        let format = arguments.take(cx)?;
        let format = cx.memory.read_c_string(format)?.to_vec();
        let message = printf::format(cx, &format, arguments, Destination::Memory)?.text;
        throw(cx, "St12out_of_range", &message)
    });
}

pub(super) fn throw(cx: &mut OpContext<'_>, name: &str, message: &[u8]) -> Step {
    let class = Class::named(name)?;
    let object = exceptions::allocate(cx, 16)?;
    class.construct(cx, object, message)?;
    let destructor = if class.has_message() {
        Destructor::Message
    } else {
        Destructor::Trivial
    };
    exceptions::adopt(cx, object, Ok(Type::of_library(name)), destructor);
    exceptions::throw(cx, object)
}

/// The string that the pointer in a field points to.
fn text_at(cx: &mut OpContext<'_>, field: Pointer) -> Result<Vec<u8>> {
    let text = cx.memory.load_pointer(field, 8)?;
    from_c_string(cx, text)
}

fn from_c_string(cx: &mut OpContext<'_>, text: Pointer) -> Result<Vec<u8>> {
    Ok(cx.memory.read_c_string(text)?.to_vec())
}

fn message_of(cx: &mut OpContext<'_>, object: Pointer) -> Result<Vec<u8>> {
    text_at(cx, object.offset(MESSAGE))
}

/// The copy assignment operator.
fn assign(cx: &mut OpContext<'_>, (object, other): (Pointer, Pointer)) -> Result<Pointer> {
    let message = message_of(cx, other)?;
    free_message(cx, object)?;
    set_message(cx, object, &message)?;
    Ok(object)
}

/// The running op is the program's declaration of a virtual table.
fn set_up_declared_table(cx: &mut OpContext<'_>, table: Pointer) -> Result<()> {
    let symbol = cx.op().symbol_name().unwrap_or_default();
    Class::named(symbol.trim_start_matches("_ZTV"))?.fill_table(cx, table)
}

fn set_message(cx: &mut OpContext<'_>, object: Pointer, message: &[u8]) -> Result<()> {
    let copy = cx
        .memory
        .allocate(Request::new(Kind::New, message.len() as u64 + 1, 1))?;
    write_string(cx, copy, message)?;
    cx.memory.store_pointer(object.offset(MESSAGE), 8, copy)
}

pub(super) fn free_message(cx: &mut OpContext<'_>, object: Pointer) -> Result<()> {
    let message = cx.memory.load_pointer(object.offset(MESSAGE), 8)?;
    cx.memory.free(message, Kind::New)
}

impl Class {
    fn named(name: &str) -> Result<&'static Self> {
        CLASSES
            .iter()
            .find(|class| class.name == name)
            .ok_or_else(|| Stop::unsupported(format!("the class `{name}`")))
    }

    fn has_message(&self) -> bool {
        self.what.is_none()
    }

    /// Defines the virtual table, `what()` and the destructors. `D0` also frees the object.
    fn register_methods(&'static self, library: &mut Library) {
        let name = self.name;
        library.add_data(&format!("_ZTV{name}"), TABLE_SIZE, set_up_declared_table);
        library.define(&format!("_ZNK{name}4whatEv"), |cx, object| {
            self.what(cx, object)
        });
        library.define(&format!("_ZN{name}D0Ev"), |cx, object| {
            self.delete(cx, object)
        });
        for variant in ["D1", "D2"] {
            library.define(&format!("_ZN{name}{variant}Ev"), |cx, object| {
                self.destroy(cx, object)
            });
        }
    }

    /// Defines `std::__throw_NAME`, which takes the message if the class has one.
    fn register_thrower(&'static self, library: &mut Library) {
        let name = self.name;
        let sized_name = name.trim_start_matches("St");
        let plain_name = sized_name.trim_start_matches(|c: char| c.is_ascii_digit());
        let function = format!("__throw_{plain_name}");
        let mangled = format!("_ZSt{}{function}", function.len());
        if self.has_message() {
            library.define(&format!("{mangled}PKc"), move |cx, text| {
                let message = from_c_string(cx, text)?;
                throw(cx, name, &message)
            });
        } else {
            library.define(&format!("{mangled}v"), move |cx, ()| throw(cx, name, b""));
        }
    }

    /// The message comes from a C string, a `std::string`, or an object that is copied or moved.
    fn register_constructors(&'static self, library: &mut Library) {
        const STRING: &str = "RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
        type ReadMessage = fn(&mut OpContext<'_>, Pointer) -> Result<Vec<u8>>;
        let sources: [(&str, ReadMessage); 4] = [
            ("PKc", from_c_string),
            (STRING, text_at),
            ("RKS_", message_of),
            ("OS_", message_of),
        ];
        let name = self.name;
        for (parameter, read_message) in sources {
            for variant in ["C1", "C2"] {
                let constructor = format!("_ZN{name}{variant}E{parameter}");
                library.define(&constructor, move |cx, (object, source)| {
                    let message = read_message(cx, source)?;
                    self.construct(cx, object, &message)
                });
            }
        }
        library.define(&format!("_ZN{name}aSERKS_"), assign);
    }

    fn fill_table(&'static self, cx: &mut OpContext<'_>, table: Pointer) -> Result<()> {
        let type_info = types::library_info(cx, self.name)?;
        cx.memory
            .store_pointer(table.offset(TYPE_INFO), 8, type_info)?;
        let mut entry = table.offset(FIRST_METHOD);
        for slot in [Slot::Destroy, Slot::Delete, Slot::What] {
            let code = cx.memory.allocate(Request::new(Kind::Code, 0, 16))?;
            let method = Method { class: self, slot };
            add_library_method(cx, code, Arc::new(move |cx, given| method.call(cx, given)));
            cx.memory.store_pointer(entry, 8, code)?;
            entry = entry.offset(8);
        }
        Ok(())
    }

    fn construct(
        &'static self,
        cx: &mut OpContext<'_>,
        object: Pointer,
        message: &[u8],
    ) -> Result<()> {
        let table = constant(cx, self.name.as_bytes(), TABLE_SIZE, |cx, table| {
            self.fill_table(cx, table)
        })?;
        cx.memory
            .store_pointer(object, 8, table.offset(FIRST_METHOD))?;
        if self.has_message() {
            set_message(cx, object, message)?;
        }
        Ok(())
    }

    fn what(&self, cx: &mut OpContext<'_>, object: Pointer) -> Result<Pointer> {
        match self.what {
            Some(text) => constant_string(cx, text.as_bytes()),
            None => cx.memory.load_pointer(object.offset(MESSAGE), 8),
        }
    }

    fn destroy(&self, cx: &mut OpContext<'_>, object: Pointer) -> Result<()> {
        if self.has_message() {
            free_message(cx, object)?;
        }
        Ok(())
    }

    fn delete(&self, cx: &mut OpContext<'_>, object: Pointer) -> Result<()> {
        self.destroy(cx, object)?;
        operator_delete(cx, object, None)
    }
}

#[derive(Clone, Copy)]
enum Slot {
    Destroy,
    Delete,
    What,
}

/// An entry of one of the library's virtual tables, which a program calls without having declared
/// it.
#[derive(Clone, Copy)]
struct Method {
    class: &'static Class,
    slot: Slot,
}

impl Method {
    /// Gives the results of the running call.
    pub fn call(self, cx: &mut OpContext<'_>, arguments: &[Value]) -> Result<Values> {
        match (self.slot, arguments, cx.op().results().len()) {
            (Slot::Destroy, &[Value::Pointer(object)], 0) => {
                self.class.destroy(cx, object).map(|()| smallvec![])
            }
            (Slot::Delete, &[Value::Pointer(object)], 0) => {
                self.class.delete(cx, object).map(|()| smallvec![])
            }
            (Slot::What, &[Value::Pointer(object)], 1) if cx.result_type(0).is_pointer() => {
                Ok(smallvec![self.class.what(cx, object)?.into()])
            }
            _ => Err(Stop::ub(
                Ub::CallMismatch,
                "the call does not have the type of the virtual function",
            )),
        }
    }
}
