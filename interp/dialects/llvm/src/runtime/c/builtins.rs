//! The helpers of compiler-rt and libgcc for arithmetic that a processor lacks.

use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Value;
use mliri_machine::{OpContext, Step};
use mliri_semantics::float::{self, FastMath, Format};
use mliri_semantics::int::{self, Flags};
use mliri_semantics::{Number, Signedness};

use crate::runtime::native::{Arguments, Declaration, Define, Float};

const PLAIN: FastMath = FastMath::NONE;

/// The formats in ascending width, with GCC's names for their machine modes.
const FLOATS: [(&str, Format); 6] = [
    ("bf", Format::BF16),
    ("hf", Format::F16),
    ("sf", Format::F32),
    ("df", Format::F64),
    ("xf", Format::F80),
    ("tf", Format::F128),
];
const INTEGERS: [(&str, u32); 3] = [("si", 32), ("di", 64), ("ti", 128)];

/// An integer of 128 bits may come as two halves.
fn take_integer(arguments: &mut Arguments<'_>, width: u32) -> Result<Number> {
    match arguments.peek() {
        _ if width <= 64 => arguments.integer(width),
        Some(Value::Number(whole)) if whole.width() == width => {
            arguments.next("an integer").map(|_| whole.clone())
        }
        _ => Ok(arguments.integer(64)?.concat(&arguments.integer(64)?)),
    }
}

fn give_integer(cx: &mut OpContext<'_>, declaration: Declaration, number: Number) -> Step {
    match number.width() {
        128 => declaration.give(cx, [number.extract(0, 64), number.extract(64, 64)]),
        _ => declaration.give(cx, number),
    }
}

/// A 16-bit float may come as an integer.
fn take_float(arguments: &mut Arguments<'_>, format: Format) -> Result<Number> {
    let is_integer = format.width() == 16 && arguments.clone().float(format).is_err();
    if is_integer {
        return arguments.integer(16);
    }
    arguments.float(format).cloned()
}

/// A 16-bit float may be declared as an integer.
fn give_float(
    cx: &mut OpContext<'_>,
    declaration: Declaration,
    format: Format,
    number: Number,
) -> Step {
    match declaration.give(cx, Float(format, number.clone())) {
        Err(_) if format.width() == 16 => declaration.give(cx, number),
        given => given,
    }
}

pub(super) fn register(library: &mut Library) {
    for (mode, width) in INTEGERS {
        register_integer(library, mode, width);
    }
    for (position, (mode, format)) in FLOATS.into_iter().enumerate() {
        register_float(library, mode, format);
        for (wider_mode, wider) in FLOATS.into_iter().skip(position + 1) {
            let extend = format!("__extend{mode}{wider_mode}2");
            define_conversion(library, &extend, format, wider);
            let truncate = format!("__trunc{wider_mode}{mode}2");
            define_conversion(library, &truncate, wider, format);
        }
    }
    define_conversion(library, "__gnu_h2f_ieee", Format::F16, Format::F32);
    define_conversion(library, "__gnu_f2h_ieee", Format::F32, Format::F16);
}

fn register_integer(library: &mut Library, mode: &str, width: u32) {
    use int::BinaryOp::*;
    let binary = [
        ("mul", Mul),
        ("div", SDiv),
        ("udiv", UDiv),
        ("mod", SRem),
        ("umod", URem),
        ("ashl", Shl),
        ("ashr", AShr),
        ("lshr", LShr),
    ];
    for (name, op) in binary {
        // The amount of a shift is an `int`.
        let rhs_width = if matches!(op, Shl | AShr | LShr) {
            32
        } else {
            width
        };
        library.define_with(&format!("__{name}{mode}3"), move |cx, arguments| {
            let declaration = arguments.take(cx)?;
            let lhs = take_integer(arguments, width)?;
            let rhs = take_integer(arguments, rhs_width)?.extract(0, width);
            let result = int::binary(op, Flags::NONE, &lhs, &rhs, &mut cx.env)
                .map_err(|fault| Stop::ub(Ub::Division, fault.to_string()))?;
            give_integer(cx, declaration, result)
        });
    }
    let counts = [
        ("clz", int::UnaryOp::CtlzZeroPoison),
        ("ctz", int::UnaryOp::CttzZeroPoison),
        ("popcount", int::UnaryOp::Ctpop),
    ];
    for (name, op) in counts {
        library.define_with(&format!("__{name}{mode}2"), move |cx, arguments| {
            let number = take_integer(arguments, width)?;
            Ok(int::unary(op, &number, &mut cx.env).extract(0, 32))
        });
    }
}

fn register_float(library: &mut Library, mode: &str, format: Format) {
    use float::BinaryOp::*;
    for (name, op) in [("add", Add), ("sub", Sub), ("mul", Mul), ("div", Div)] {
        library.define_with(&format!("__{name}{mode}3"), move |cx, arguments| {
            let lhs = arguments.float(format)?;
            let rhs = arguments.float(format)?;
            let result = float::binary(op, format, PLAIN, lhs, rhs, &mut cx.env);
            Ok(Float(format, result))
        });
    }
    library.define_with(&format!("__powi{mode}2"), move |cx, arguments| {
        let base = arguments.float(format)?;
        let exponent = arguments.integer(32)?;
        let result = float::powi(format, PLAIN, base, &exponent, &mut cx.env);
        Ok(Float(format, result))
    });
    for (integer, width) in INTEGERS {
        for (signedness, to, from) in [
            (Signedness::Signed, "fix", "float"),
            (Signedness::Unsigned, "fixuns", "floatun"),
        ] {
            library.define_with(&format!("__{to}{mode}{integer}"), move |cx, arguments| {
                let declaration = arguments.take(cx)?;
                let number = take_float(arguments, format)?;
                let result = float::to_int(format, signedness, width, &number, &mut cx.env);
                give_integer(cx, declaration, result)
            });
            library.define_with(&format!("__{from}{integer}{mode}"), move |cx, arguments| {
                let declaration = arguments.take(cx)?;
                let number = take_integer(arguments, width)?;
                let result = float::from_int(format, signedness, PLAIN, &number, &mut cx.env);
                give_float(cx, declaration, format, result)
            });
        }
    }
}

fn define_conversion(library: &mut Library, name: &str, from: Format, to: Format) {
    library.define_with(name, move |cx, arguments| {
        let declaration = arguments.take(cx)?;
        let number = take_float(arguments, from)?;
        let result = float::convert(from, to, PLAIN, &number, &mut cx.env);
        give_float(cx, declaration, to, result)
    });
}
