//! Printing, comparing and copying memrefs.

use std::iter::repeat_n;

use mliri_ir::{Type, TypeKind};
use mliri_kit::printing::{Scalar, undefined_text};
use mliri_machine::OpContext;
use mliri_machine::memory::Action;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{MemRef, Pointer, Value};
use mliri_semantics::Number;
use mliri_semantics::float::{self, Format};

use super::define;
use super::view::{View, check_count, positions};
use crate::runtime::native::Arguments;

/// The most that one call may print.
const MAX_TEXT: usize = 1 << 28;
/// How many differences `verifyMemRef*` prints.
const SHOWN_DIFFERENCES: i64 = 10;

/// The element type that a function's name gives.
#[derive(Clone, Copy)]
enum Element {
    Integer(u32, Scalar),
    Real(Format),
    Complex(Format),
    Vector4x4,
}

const ELEMENTS: [(&str, Element); 11] = [
    ("I8", Element::Integer(8, Scalar::Character)),
    ("I16", Element::Integer(16, Scalar::Signed)),
    ("I32", Element::Integer(32, Scalar::Signed)),
    ("I64", Element::Integer(64, Scalar::Signed)),
    ("Ind", Element::Integer(64, Scalar::Unsigned)),
    ("F16", Element::Real(Format::F16)),
    ("BF16", Element::Real(Format::BF16)),
    ("F32", Element::Real(Format::F32)),
    ("F64", Element::Real(Format::F64)),
    ("C32", Element::Complex(Format::F32)),
    ("C64", Element::Complex(Format::F64)),
];

impl Element {
    fn ty(self) -> Type {
        let float = |format| Type::new(TypeKind::Float(format));
        match self {
            Self::Integer(width, _) => Type::integer(width),
            Self::Real(format) => float(format),
            Self::Complex(format) => Type::new(TypeKind::Complex(float(format))),
            Self::Vector4x4 => Type::new(TypeKind::Vector {
                shape: vec![4, 4],
                scalable: vec![false; 2],
                element: float(Format::F32),
            }),
        }
    }

    fn width(self) -> u32 {
        match self {
            Self::Integer(width, _) => width,
            Self::Real(format) | Self::Complex(format) => format.width(),
            Self::Vector4x4 => 32,
        }
    }

    /// The numbers in an element. Only a tensor can hold one of another type.
    fn numbers(self, value: &Value) -> Result<Vec<Number>> {
        let parts = match (self, value) {
            (Self::Complex(_), Value::Fields(parts)) if parts.len() == 2 => parts.to_vec(),
            (Self::Vector4x4, Value::Tensor(lanes)) if lanes.len() == 16 => lanes.iter().collect(),
            (Self::Integer(..) | Self::Real(_), _) => vec![value.clone()],
            _ => return Err(self.mismatch()),
        };
        let number = |part| match part {
            Value::Number(number) if number.width().div_ceil(8) * 8 == self.width() => {
                Ok(number.extract(0, self.width()))
            }
            _ => Err(self.mismatch()),
        };
        parts.into_iter().map(number).collect()
    }

    fn mismatch(self) -> Stop {
        Stop::ub(
            Ub::CallMismatch,
            format!(
                "the elements of the argument must have the type {}",
                self.ty()
            ),
        )
    }

    fn write(self, cx: &mut OpContext<'_>, numbers: &[Number], text: &mut Vec<u8>) -> Result<()> {
        let (scalar, open, close) = match self {
            Self::Integer(_, scalar) => (scalar, "", ""),
            Self::Real(format) => (Scalar::Float(format), "", ""),
            Self::Complex(format) => (Scalar::Float(format), "(", ")"),
            Self::Vector4x4 => (Scalar::Float(Format::F32), "((", "))"),
        };
        for (index, number) in numbers.iter().enumerate() {
            // The uneven spaces between the rows of a vector are the real library's.
            let before = match (self, index) {
                (_, 0) => open,
                (Self::Complex(_), _) => ",",
                (_, 4 | 8) => "),   (",
                (_, 12) => "),  (",
                _ => ", ",
            };
            text.extend(before.bytes());
            scalar.write(cx, number, text)?;
        }
        text.extend(close.bytes());
        Ok(())
    }

    /// Whether a defined number passes for the one expected. 16-bit floats compare by their bits.
    fn accepts(self, actual: &Number, expected: &Number) -> bool {
        let values = |format| float::to_f64(format, actual).zip(float::to_f64(format, expected));
        let finite = |format| values(format).filter(|(a, b)| a.is_finite() && b.is_finite());
        match self {
            Self::Real(Format::F32) => finite(Format::F32).is_some_and(|(actual, expected)| {
                (actual as f32 - expected as f32).abs() <= 1e-6 * expected.abs() as f32
            }),
            Self::Real(Format::F64) => finite(Format::F64).is_some_and(|(actual, expected)| {
                (actual - expected).abs() <= 1e-12 * expected.abs()
            }),
            Self::Complex(format) => values(format).is_some_and(|(a, b)| a == b),
            _ => actual == expected,
        }
    }
}

pub(super) fn register(library: &mut Library) {
    for (suffix, element) in ELEMENTS {
        define_printer(library, suffix, element, None);
        define_printer(library, &format!("1d{suffix}"), element, Some(1));
        define(library, &format!("printMemrefShape{suffix}"), print_shape);
        let name = format!("verifyMemRef{suffix}");
        define(library, &name, move |cx, arguments| {
            let [actual, expected] = take_pair(cx, arguments)?;
            verify(cx, &actual, &expected, element)
        });
    }
    for rank in [0, 2, 3, 4] {
        let suffix = format!("{rank}dF32");
        define_printer(library, &suffix, Element::Real(Format::F32), Some(rank));
    }
    define_printer(library, "Vector4x4xf32", Element::Vector4x4, Some(2));
    define(library, "memrefCopy", |cx, arguments| {
        let element_size = arguments.take(cx)?;
        let source = View::take(cx, arguments, None)?;
        let target = View::take(cx, arguments, None)?;
        copy(cx, element_size, &source, &target)
    });
}

/// Defines `printMemrefSUFFIX`. With no rank, it takes an unranked memref.
fn define_printer(library: &mut Library, suffix: &str, element: Element, rank: Option<u64>) {
    let name = format!("printMemref{suffix}");
    let title = match rank {
        Some(_) => "Memref",
        None => "Unranked Memref",
    };
    define(library, &name, move |cx, arguments| {
        let view = View::take(cx, arguments, rank)?;
        print(cx, &view, element, title)
    });
}

fn print_shape(cx: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Result<()> {
    let view = View::take(cx, arguments, None)?;
    cx.print(format!("Unranked Memref {}\n", describe(&view.memref)).as_bytes());
    Ok(())
}

/// Takes two unranked memrefs. The functions with no C interface take one rank, then both
/// descriptors.
fn take_pair(cx: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Result<[View; 2]> {
    if let Ok((rank, Value::Pointer(first), Value::Pointer(second))) = arguments.clone().take(cx) {
        return Ok([View::at(cx, first, rank)?, View::at(cx, second, rank)?]);
    }
    let first = View::take(cx, arguments, None)?;
    let second = View::take(cx, arguments, None)?;
    Ok([first, second])
}

fn describe(memref: &MemRef) -> String {
    let MemRef {
        base,
        offset,
        sizes,
        strides,
        ..
    } = memref;
    let address = base.address();
    let rank = sizes.len();
    format!(
        "base@ = {address:#x} rank = {rank} offset = {offset} \
         sizes = {sizes:?} strides = {strides:?}"
    )
}

fn print(cx: &mut OpContext<'_>, view: &View, element: Element, title: &str) -> Result<()> {
    let ty = element.ty();
    let rank = view.memref.sizes.len();
    let depth = rank.max(1);
    let mut text = format!("{title} {} data = \n", describe(&view.memref)).into_bytes();
    text.extend(repeat_n(b'[', depth));
    for (position, advanced) in view.positions()? {
        if let Some(axis) = advanced {
            // The axes within the one that advances are closed, and opened again on a new line.
            let inner = rank - 1 - axis;
            text.extend(repeat_n(b']', inner));
            text.extend(if inner > 0 { ", \n" } else { ", " }.bytes());
            text.extend(repeat_n(b' ', axis + 1));
            text.extend(repeat_n(b'[', inner));
        }
        match view.load(cx, position, &ty) {
            Ok(value) => element.write(cx, &element.numbers(&value)?, &mut text)?,
            // The real library prints one element along an empty axis too, whatever is there. That
            // is not the program's fault.
            Err(_) if view.is_empty() => {
                text.extend(undefined_text(cx, &Number::undef(1).into())?.bytes())
            }
            Err(stop) => return Err(stop),
        }
        if text.len() > MAX_TEXT {
            return Err(Stop::limit(format!(
                "the printed memref is longer than the limit of {MAX_TEXT} bytes"
            )));
        }
    }
    text.extend(repeat_n(b']', depth));
    text.push(b'\n');
    cx.print(&text);
    Ok(())
}

/// The offset of a memref of rank 0 is not compared.
fn have_same_layout(one: &MemRef, other: &MemRef) -> bool {
    one.sizes.is_empty()
        || (one.offset == other.offset && one.sizes == other.sizes && one.strides == other.strides)
}

/// The number of elements that differ, or -1 if the layouts do.
fn verify(cx: &mut OpContext<'_>, actual: &View, expected: &View, element: Element) -> Result<i64> {
    if !have_same_layout(&actual.memref, &expected.memref) {
        let layouts = describe(&actual.memref) + &describe(&expected.memref);
        cx.print_error(layouts.as_bytes());
        return Ok(-1);
    }
    let ty = element.ty();
    let mut differences = 0;
    for (position, _) in actual.positions()?.take_while(|_| !actual.is_empty()) {
        let mut numbers = |view: &View| {
            let value = view.load(cx, position, &ty)?;
            value.require_defined("the element to compare")?;
            element.numbers(&value)
        };
        let found = numbers(actual)?;
        let wanted = numbers(expected)?;
        let mut pairs = found.iter().zip(&wanted);
        if pairs.all(|(found, wanted)| element.accepts(found, wanted)) {
            continue;
        }
        differences += 1;
        if differences <= SHOWN_DIFFERENCES {
            let mut text = Vec::new();
            element.write(cx, &found, &mut text)?;
            text.extend(b" != ");
            element.write(cx, &wanted, &mut text)?;
            text.extend(format!(" offset = {position}\n").bytes());
            cx.print_error(&text);
        }
    }
    Ok(differences)
}

/// Copies element by element, with the source's sizes.
fn copy(cx: &mut OpContext<'_>, element_size: u64, source: &View, target: &View) -> Result<()> {
    let from = &source.memref;
    let to = &target.memref;
    if source.is_empty() {
        return Ok(());
    }
    if from.sizes.len() != to.sizes.len() {
        return Err(Stop::ub(
            Ub::Precondition,
            "the source and target of a copy differ in rank",
        ));
    }
    check_count(&from.sizes)?;
    let (outer_sizes, length) = rows(from, to);
    let row_size = element_size.saturating_mul(length as u64);
    let read_rows = positions(outer_sizes, &from.strides, from.offset)?;
    let written_rows = positions(outer_sizes, &to.strides, to.offset)?;
    for ((read, _), (written, _)) in read_rows.zip(written_rows) {
        let addresses = |index: i64| -> Result<[Pointer; 2]> {
            Ok([
                target.address(written.saturating_add(index), element_size)?,
                source.address(read.saturating_add(index), element_size)?,
            ])
        };
        let [written, read] = addresses(0)?;
        // A row that would fault goes by elements, so that the report names the one at fault.
        let is_plain = length > 1
            && written.address().abs_diff(read.address()) >= row_size
            && cx.memory.probe(read, row_size, 1, Action::Read).is_ok()
            && cx.memory.probe(written, row_size, 1, Action::Write).is_ok();
        let (count, size) = match is_plain {
            true => (1, row_size),
            false => (length, element_size),
        };
        for index in 0..count {
            let [written, read] = addresses(index)?;
            cx.memory.copy(written, read, size)?;
        }
    }
    Ok(())
}

/// Splits a copy into rows whose elements are adjacent on both sides. Gives the sizes of the
/// dimensions outside a row, and its length.
fn rows<'a>(from: &'a MemRef, to: &MemRef) -> (&'a [i64], i64) {
    let mut outer_sizes = &from.sizes[..];
    let mut length = 1;
    while let [rest @ .., size] = outer_sizes
        && [from.strides[rest.len()], to.strides[rest.len()]] == [length; 2]
    {
        length *= size;
        outer_sizes = rest;
    }
    (outer_sizes, length)
}
