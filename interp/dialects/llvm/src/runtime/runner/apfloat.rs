//! `libmlir_apfloat_wrappers`, which code calls after `convert-arith-to-apfloat`. A float is its
//! bits in an `i64`.

use mliri_kit::printing::Scalar;
use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_semantics::float::{
    self, BinaryOp, Classes, FastMath, Format, Predicate, Rounding, UnaryOp,
};
use mliri_semantics::{Number, Signedness};

use crate::runtime::native::{Arguments, Define, Parameter, Return};

const PLAIN: FastMath = FastMath::NONE;

/// `APFloat::Semantics` of LLVM 22. The formats that do not fit 64 bits are left blank.
#[rustfmt::skip]
const SEMANTICS: [&str; 19] = [
    "f16", "bf16", "f32", "f64", "", "", "", "f8E5M2", "f8E5M2FNUZ", "f8E4M3", "f8E4M3FN",
    "f8E4M3FNUZ", "f8E4M3B11FNUZ", "f8E3M4", "tf32", "f8E8M0FNU", "f6E3M2FN", "f6E2M3FN",
    "f4E2M1FN",
];

impl Parameter for Format {
    fn take(cx: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Result<Self> {
        let number: u32 = arguments.take(cx)?;
        let format = SEMANTICS
            .get(number as usize)
            .and_then(|name| Self::from_name(name));
        format.ok_or_else(|| Stop::unsupported(format!("the `APFloat` format number {number}")))
    }
}

/// The width and the signedness of an integer type.
fn take_integer_type(
    cx: &mut OpContext<'_>,
    arguments: &mut Arguments<'_>,
) -> Result<(u32, Signedness)> {
    let width = arguments.take(cx)?;
    let is_unsigned =
        mliri_machine::value::Value::from(arguments.integer(1)?).to_bool("the signedness")?;
    match width {
        1..=64 => Ok((
            width,
            if is_unsigned {
                Signedness::Unsigned
            } else {
                Signedness::Signed
            },
        )),
        _ => Err(Stop::ub(
            Ub::Precondition,
            format!("an integer of {width} bits does not travel in an `i64`"),
        )),
    }
}

/// A function of a format and `N` floats.
fn define<const N: usize, R: Return>(
    library: &mut Library,
    name: &str,
    run: impl Fn(&mut OpContext<'_>, Format, [&Number; N]) -> R + Send + Sync + 'static,
) {
    library.define_with(&format!("_mlir_apfloat_{name}"), move |cx, arguments| {
        let format: Format = arguments.take(cx)?;
        let operands = (0..N)
            .map(|_| arguments.integer(format.width()))
            .collect::<Result<Vec<_>>>()?;
        Ok(run(
            cx,
            format,
            std::array::from_fn(|index| &operands[index]),
        ))
    });
}

pub(super) fn register(library: &mut Library) {
    use BinaryOp::*;
    let arithmetic = [
        ("add", Add),
        ("subtract", Sub),
        ("multiply", Mul),
        ("divide", Div),
        ("remainder", Remainder),
    ];
    let extremes = [
        ("minimum", Minimum),
        ("maximum", Maximum),
        ("minnum", MinNum),
        ("maxnum", MaxNum),
    ];
    for (name, op) in arithmetic.into_iter().chain(extremes) {
        define(library, name, move |cx, format, [a, b]| {
            float::binary(op, format, PLAIN, a, b, &mut cx.env)
        });
    }
    for (name, op) in [("neg", UnaryOp::Neg), ("abs", UnaryOp::Abs)] {
        define(library, name, move |cx, format, [a]| {
            float::unary(op, format, PLAIN, a, &mut cx.env)
        });
    }
    define(library, "fused_multiply_add", |cx, format, [a, b, c]| {
        float::fma(format, PLAIN, a, b, c, &mut cx.env)
    });
    let tests = [
        ("isfinite", Classes::FINITE),
        ("isinfinite", Classes::INFINITE),
        ("isnan", Classes::NAN),
        ("isnormal", Classes::NORMAL),
    ];
    for (name, classes) in tests {
        define(library, name, move |_, format, [a]| {
            float::is_class(format, classes, a)
        });
    }
    // The result counts less, equal, greater and unordered from 0.
    define(library, "compare", |cx, format, [a, b]| {
        let [low, high] = [Predicate::Ueq, Predicate::Ugt]
            .map(|predicate| float::compare(predicate, format, PLAIN, a, b, &mut cx.env));
        low.concat(&high)
    });
    library.define_with("_mlir_apfloat_convert", |cx, arguments| {
        let (from, to): (Format, Format) = arguments.take(cx)?;
        Ok(float::convert(
            from,
            to,
            PLAIN,
            &arguments.integer(from.width())?,
            &mut cx.env,
        ))
    });
    // The real one rounds to nearest, though `arith.fptosi` truncates.
    library.define_with("_mlir_apfloat_convert_to_int", |cx, arguments| {
        let (format, (width, signedness)): (Format, _) =
            (arguments.take(cx)?, take_integer_type(cx, arguments)?);
        Ok(float::to_int_saturating(
            format,
            signedness,
            width,
            Rounding::NearestEven,
            &arguments.integer(format.width())?,
        ))
    });
    library.define_with("_mlir_apfloat_convert_from_int", |cx, arguments| {
        let (format, (width, signedness)): (Format, _) =
            (arguments.take(cx)?, take_integer_type(cx, arguments)?);
        Ok(float::from_int(
            format,
            signedness,
            PLAIN,
            &arguments.integer(width)?,
            &mut cx.env,
        ))
    });
    library.define_with("printApFloat", |cx, arguments| {
        let format: Format = arguments.take(cx)?;
        Scalar::Float(format).print(cx, &arguments.integer(format.width())?)
    });
}
