//! Typed signatures for the functions of the runtime library.
//!
//! ```text
//! library.define("strchr", |cx, (text, byte): (Pointer, i32)| -> Result<Pointer> { … });
//! library.define_with("printf", |cx, arguments| { let format = arguments.take(cx)?; … });
//! ```
//!
//! Programs declare these functions loosely, so a call is held only to what the x86-64 System V ABI
//! needs: integers and pointers of any width share registers, further arguments do no harm, and a
//! result may be dropped. A missing argument, or a float in the place of anything else, is
//! `call-mismatch`.

use mliri_ir::{Op, OpId, Type, TypeKind};
use mliri_machine::program::Signature;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, Pointer, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::Format;
use mliri_semantics::{Number, Word, int};

pub trait Define {
    /// A function that takes its arguments one by one.
    fn define_with<R: Return>(
        &mut self,
        name: &str,
        run: impl Fn(&mut OpContext<'_>, &mut Arguments<'_>) -> Result<R> + Send + Sync + 'static,
    );

    /// A function whose parameters are `P`: one [`Parameter`], or a tuple of them.
    fn define<P: Parameter, R: Return>(
        &mut self,
        name: &str,
        run: impl Fn(&mut OpContext<'_>, P) -> Result<R> + Send + Sync + 'static,
    ) {
        self.define_with(name, move |cx, arguments| {
            let parameters = arguments.take(cx)?;
            run(cx, parameters)
        });
    }
}

impl Define for Library {
    fn define_with<R: Return>(
        &mut self,
        name: &str,
        run: impl Fn(&mut OpContext<'_>, &mut Arguments<'_>) -> Result<R> + Send + Sync + 'static,
    ) {
        self.add_declared(name, move |cx, declaration, values| {
            let Signature {
                parameters,
                results,
            } = signature_of(cx, declaration)?;
            let mut arguments = Arguments {
                call: cx.op(),
                declaration,
                parameters,
                values,
                taken: 0,
            };
            run(cx, &mut arguments)?.give(cx, declaration, results)
        });
    }
}

/// The types with which the program declares a function.
fn signature_of<'p>(cx: &OpContext<'p>, function: Op<'_>) -> Result<&'p Signature> {
    let signature = cx.program().cached(function, || Signature::of(function))?;
    signature
        .as_ref()
        .ok_or_else(|| Stop::invalid("the function has no type"))
}

/// The arguments of a call that are still to be taken.
#[derive(Clone)]
pub struct Arguments<'a> {
    call: Op<'a>,
    declaration: Op<'a>,
    parameters: &'a [Type],
    values: &'a [Value],
    taken: usize,
}

impl<'a> Arguments<'a> {
    #[inline]
    pub fn take<P: Parameter>(&mut self, cx: &mut OpContext<'_>) -> Result<P> {
        P::take(cx, self)
    }

    /// The name of the function.
    pub fn name(&self) -> &'a str {
        self.declaration.symbol_name().unwrap_or_default()
    }

    pub fn declaration(&self) -> Op<'a> {
        self.declaration
    }

    pub fn peek(&self) -> Option<&'a Value> {
        self.values.get(self.taken)
    }

    /// The next argument, whatever it is. `expected` describes it if it is missing.
    #[inline]
    pub fn next(&mut self, expected: &str) -> Result<&'a Value> {
        self.taken += 1;
        self.values
            .get(self.taken - 1)
            .ok_or_else(|| self.mismatch(expected))
    }

    /// An integer or pointer, cut or zero-extended to at most 64 bits. It may be poison or undef.
    #[inline]
    pub fn integer(&mut self, width: u32) -> Result<Number> {
        match self.next("an integer")? {
            Value::Number(number) if self.latest_format().is_none() => Ok(resize(number, width)),
            Value::Pointer(pointer) => Ok(Number::from_word(width, pointer.to_bits())),
            _ => Err(self.mismatch("an integer")),
        }
    }

    /// A signed integer of at most 64 bits, which must be well defined.
    pub fn signed(&mut self, width: u32) -> Result<i64> {
        let word = self.integer(width)?.word().unwrap_or_default();
        Ok(int::sign_extend(width, self.defined(word)?))
    }

    /// A float, which may be poison or undef.
    #[inline]
    pub fn float(&mut self, format: Format) -> Result<&'a Number> {
        match self.next(format.name())? {
            Value::Number(number) if self.latest_format() == Some(format) => Ok(number),
            _ => Err(self.mismatch(format.name())),
        }
    }

    /// The format of the argument that was taken last, if it is a float. Only the call knows a
    /// variadic one's type.
    #[inline]
    fn latest_format(&self) -> Option<Format> {
        if let Some(ty) = self.parameters.get(self.taken - 1) {
            return ty.float_format();
        }
        let passed = self.call.operands_named("callee_operands")?;
        let remaining = self.values.len() - self.taken;
        let position = passed.end.checked_sub(remaining + 1)?;
        self.call.operand(position).ty().float_format()
    }

    fn latest(&self) -> String {
        format!("argument {} of `{}`", self.taken, self.name())
    }

    /// The argument that was taken last is not `expected`.
    #[cold]
    pub fn mismatch(&self, expected: &str) -> Stop {
        let fault = if self.taken > self.values.len() {
            "is missing"
        } else {
            "has another type"
        };
        Stop::ub(
            Ub::CallMismatch,
            format!("{} must be {expected}, but {fault}", self.latest()),
        )
    }

    /// The bits of the argument that was taken last, on which the function acts.
    #[inline]
    fn defined(&self, word: Word) -> Result<u64> {
        if word.is_defined() {
            Ok(word.bits)
        } else {
            Err(Stop::not_defined(&self.latest(), word.as_poison()))
        }
    }
}

#[inline]
fn resize(number: &Number, width: u32) -> Number {
    if number.width() == width {
        number.clone()
    } else {
        number.extract(0, width)
    }
}

/// What a function takes. Integers and [`Pointer`] must be well defined; a [`Value`] may be
/// anything.
pub trait Parameter: Sized {
    fn take(cx: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Result<Self>;
}

impl Parameter for Value {
    fn take(_: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Result<Self> {
        arguments.next("a value").cloned()
    }
}

/// A pointer that the function only passes on, or may not need, so that it may be poison or undef.
#[derive(Clone, Copy)]
pub struct Unchecked(pub Pointer);

impl Parameter for Unchecked {
    #[inline]
    fn take(cx: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Result<Self> {
        match arguments.next("a pointer")? {
            Value::Pointer(pointer) => Ok(Self(*pointer)),
            Value::Number(number)
                if number.width() == cx.layout().pointer_width(0)
                    && arguments.latest_format().is_none() =>
            {
                Ok(Self(
                    cx.memory
                        .pointer_from_bits(number.word().unwrap_or_default()),
                ))
            }
            _ => Err(arguments.mismatch("a pointer")),
        }
    }
}

impl Parameter for Pointer {
    #[inline]
    fn take(cx: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Result<Self> {
        let Unchecked(pointer) = arguments.take(cx)?;
        arguments.defined(pointer.to_bits()).map(|_| pointer)
    }
}

/// The program's declaration of the function, through which a continuation gives the result. It
/// takes no argument.
#[derive(Clone, Copy)]
pub struct Declaration(OpId);

impl Declaration {
    pub fn give(self, cx: &mut OpContext<'_>, result: impl Return) -> Step {
        let declaration = cx.program().module().op(self.0);
        let signature = signature_of(cx, declaration)?;
        result.give(cx, declaration, &signature.results)
    }
}

impl Parameter for Declaration {
    fn take(_: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Result<Self> {
        Ok(Self(arguments.declaration.id()))
    }
}

macro_rules! tuples {
    ($(($($part:ident),*))*) => {$(
        impl<$($part: Parameter),*> Parameter for ($($part,)*) {
            #[inline]
            fn take(_cx: &mut OpContext<'_>, _arguments: &mut Arguments<'_>) -> Result<Self> {
                Ok(($($part::take(_cx, _arguments)?,)*))
            }
        }
    )*};
}
tuples!(()(A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E)(
    A, B, C, D, E, F
));

/// What a function gives, as the results that the program declares. A [`Flow`] is passed on as it
/// is.
pub trait Return {
    fn give(self, cx: &mut OpContext<'_>, declaration: Op<'_>, results: &[Type]) -> Step;
}

#[cold]
fn wrong_result(declaration: Op<'_>, actual: &str) -> Stop {
    let name = declaration.symbol_name().unwrap_or_default();
    Stop::ub(
        Ub::CallMismatch,
        format!("`{name}` returns {actual}, but is declared with another result"),
    )
    .with_note(declaration.id(), "it is declared here")
}

impl Return for Flow {
    fn give(self, _: &mut OpContext<'_>, _: Op<'_>, _: &[Type]) -> Step {
        Ok(self)
    }
}

impl Return for () {
    fn give(self, cx: &mut OpContext<'_>, _: Op<'_>, results: &[Type]) -> Step {
        Ok(Flow::Next(
            results
                .iter()
                .map(|ty| Value::filled(ty, Fill::Undef, cx.layout()))
                .collect::<Result<_>>()?,
        ))
    }
}

/// The number is an integer, which is cut or zero-extended to the declared result.
impl Return for Number {
    #[inline]
    fn give(self, cx: &mut OpContext<'_>, declaration: Op<'_>, results: &[Type]) -> Step {
        match (results, results.first().and_then(Type::bit_width)) {
            ([], _) => Flow::done(),
            ([ty], Some(width)) if ty.float_format().is_none() => {
                Flow::result(resize(&self, width))
            }
            ([ty], _) if ty.is_pointer() => Flow::result(
                cx.memory
                    .pointer_from_bits(resize(&self, 64).word().unwrap_or_default()),
            ),
            _ => Err(wrong_result(declaration, "an integer")),
        }
    }
}

impl Return for Pointer {
    #[inline]
    fn give(self, cx: &mut OpContext<'_>, declaration: Op<'_>, results: &[Type]) -> Step {
        match results {
            [ty] if ty.is_pointer() => Flow::result(self),
            _ => Number::from_word(64, self.to_bits())
                .give(cx, declaration, results)
                .map_err(|_| wrong_result(declaration, "a pointer")),
        }
    }
}

pub struct Float(pub Format, pub Number);

impl Return for Float {
    #[inline]
    fn give(self, _: &mut OpContext<'_>, declaration: Op<'_>, results: &[Type]) -> Step {
        match results {
            [] => Flow::done(),
            [ty] if ty.float_format() == Some(self.0) => Flow::result(self.1),
            _ => Err(wrong_result(declaration, self.0.name())),
        }
    }
}

impl Return for f64 {
    fn give(self, cx: &mut OpContext<'_>, declaration: Op<'_>, results: &[Type]) -> Step {
        Float(Format::F64, Number::from_f64(self)).give(cx, declaration, results)
    }
}

impl Return for bool {
    fn give(self, cx: &mut OpContext<'_>, declaration: Op<'_>, results: &[Type]) -> Step {
        i32::from(self).give(cx, declaration, results)
    }
}

/// A struct of two numbers, or a complex number, in whichever form the front end gave it for the
/// ABI.
impl Return for [Number; 2] {
    fn give(self, cx: &mut OpContext<'_>, declaration: Op<'_>, results: &[Type]) -> Step {
        let is_part = |ty: &Type| ty.bit_width() == Some(self[0].width());
        let has_parts = |ty: &Type| match ty.kind() {
            TypeKind::Complex(part) => is_part(part),
            TypeKind::Struct(_) => matches!(ty.fields(), Some([a, b]) if is_part(a) && is_part(b)),
            _ => false,
        };
        let has_lanes = |ty: &Type| match ty.kind() {
            TypeKind::Vector { shape, element, .. } => shape[..] == [2] && is_part(element),
            _ => false,
        };
        if results.first().is_some_and(has_parts) {
            return Flow::result(Value::from_fields(self.map(Value::from).into()));
        }
        if results.first().is_some_and(has_lanes) {
            return Flow::result(Tensor::from_values(&self.map(Value::from))?);
        }
        let [low, high] = self;
        let packed = low.concat(&high).give(cx, declaration, results);
        packed.map_err(|_| wrong_result(declaration, "two numbers"))
    }
}

macro_rules! integers {
    ($($host:ty),*) => {$(
        impl Parameter for $host {
            #[inline]
            fn take(_: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Result<Self> {
                let word = arguments.integer(Self::BITS)?.word().unwrap_or_default();
                Ok(arguments.defined(word)? as Self)
            }
        }

        impl Return for $host {
            #[inline]
            fn give(self, cx: &mut OpContext<'_>, declaration: Op<'_>, results: &[Type]) -> Step {
                Number::from_u64(Self::BITS, self as u64).give(cx, declaration, results)
            }
        }
    )*};
}
integers!(u8, i32, u32, i64, u64);
