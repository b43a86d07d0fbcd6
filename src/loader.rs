//! Loading a module together with meanings for its external functions and foreign ops.

use std::fmt;
use std::sync::Arc;

use mliri_interp::{
    self as interp, BuiltIn, Extensions, Machine, Meaning, MemRefs, Program, Stop, Support, Target,
};
use mliri_ir::{Attr, ParseOptions, Type};

use crate::conversion::{self, Maker, is_memref};
use crate::error::Error;
use crate::module::{Module, Op};
use crate::value::{Pointer, Value};

impl Module {
    /// Reads MLIR text, in custom or generic form. [`Loader`] has the options.
    ///
    /// # Errors
    /// If the text does not parse or verify. An op that cannot run is an error only when it is
    /// reached.
    pub fn parse(text: impl Into<String>) -> Result<Self, Error> {
        Loader::new().parse(text)
    }
}

/// The options of [`Module::parse`].
///
/// A supplied function or op must give the same answer whenever it gets the same operands and
/// memory, since a check of refinement runs it again and on several threads.
#[derive(Clone, Default)]
#[must_use]
pub struct Loader {
    target: Target,
    extensions: Extensions,
    parse_options: ParseOptions,
    /// Why the first syntax that could not be added was refused.
    refusal: Option<mliri_ir::Error>,
}

impl Loader {
    /// With nothing supplied, and a vscale of 1.
    pub fn new() -> Self {
        Self::default()
    }

    /// The multiple of its least length that a scalable vector has, from 1 to 1024.
    pub fn vscale(mut self, vscale: u32) -> Self {
        self.target.vscale = vscale;
        self
    }

    /// The major version of the MLIR that printed the text, as `--mlir-version` says it. A text
    /// whose meaning depends on the version is refused unless this or the text itself tells.
    pub fn mlir_version(mut self, version: u32) -> Self {
        self.parse_options = self.parse_options.with_release(version);
        self
    }

    /// Supplies a function that the module declares without a body. It comes before the built-in
    /// runtime library.
    ///
    /// ```
    /// use mliri::{Loader, Value};
    ///
    /// let module = Loader::new().function("count_ones", |call| Ok(vec![call.int(0)?.count_ones().into()])).parse(
    ///     "func.func private @count_ones(i32) -> i32
    ///      func.func @main(%x: i32) -> i32 {
    ///        %n = call @count_ones(%x) : (i32) -> i32
    ///        return %n : i32
    ///      }",
    /// )?;
    /// assert_eq!(module.call("main").arg(0b1011).run()?.results(), [Value::Int(3)]);
    /// # Ok::<(), mliri::Error>(())
    /// ```
    pub fn function(
        mut self,
        name: &str,
        body: impl Fn(&mut Context<'_, '_>) -> Result<Vec<Value>, Error> + Send + Sync + 'static,
    ) -> Self {
        let types = |declaration: mliri_ir::Op<'_>| {
            Program::signature(declaration)
                .map(|signature| (signature.parameters, signature.results))
        };
        self.extensions
            .functions
            .insert(name.into(), meaning(body, types));
        self
    }

    /// Gives a meaning to an op that has none built in. The module writes it in generic form,
    /// unless it has a [`syntax`](Self::syntax). It has no regions or successors.
    ///
    /// ```
    /// use mliri::{Loader, Value};
    ///
    /// let loader = Loader::new().op("toy.scale", |op| {
    ///     let factor = op.attribute("by")?.as_float().unwrap_or(1.0);
    ///     Ok(vec![(op.float(0)? * factor).into()])
    /// });
    /// let module = loader.parse(
    ///     r#"func.func @main(%x: f32) -> f32 {
    ///          %y = "toy.scale"(%x) {by = 2.5 : f32} : (f32) -> f32
    ///          return %y : f32
    ///        }"#,
    /// )?;
    /// assert_eq!(module.call("main").arg(4.0).run()?.results(), [Value::Float(10.0)]);
    /// # Ok::<(), mliri::Error>(())
    /// ```
    pub fn op(
        mut self,
        name: &str,
        body: impl Fn(&mut Context<'_, '_>) -> Result<Vec<Value>, Error> + Send + Sync + 'static,
    ) -> Self {
        let types = |op: mliri_ir::Op<'_>| {
            Some((
                op.operands().map(|operand| operand.ty().clone()).collect(),
                op.results().map(|result| result.ty().clone()).collect(),
            ))
        };
        self.extensions
            .ops
            .insert(name.into(), meaning(body, types));
        self
    }

    /// Declares the operands, attributes, results and regions of an op, and its custom syntax, in
    /// the notation of the built-in dialects. `docs/syntax.md` describes it.
    ///
    /// ```
    /// let loader = mliri::Loader::new()
    ///     .syntax("toy.twice", "(input: int) -> (result = input)", "%input : !input")
    ///     .op("toy.twice", |op| Ok(vec![(op.int(0)? * 2).into()]));
    /// let module = loader.parse(
    ///     "func.func @main(%x: i32) -> i32 {
    ///        %y = toy.twice %x : i32
    ///        return %y : i32
    ///      }",
    /// )?;
    /// assert_eq!(module.call("main").arg(4).run()?.results(), [mliri::Value::Int(8)]);
    /// # Ok::<(), mliri::Error>(())
    /// ```
    pub fn syntax(
        mut self,
        name: &'static str,
        signature: &'static str,
        syntax: &'static str,
    ) -> Self {
        let added = self
            .parse_options
            .dialects()
            .add_op(name, signature, syntax);
        self.refusal = self.refusal.or(added.err());
        self
    }

    /// As [`Module::parse`].
    ///
    /// # Errors
    /// Also if a supplied op has a meaning or a syntax built in, a supplied syntax is faulty, or
    /// the vscale is out of range.
    pub fn parse(&self, text: impl Into<String>) -> Result<Module, Error> {
        if let Some(refusal) = &self.refusal {
            return Err(Error::of_parser(refusal.clone()));
        }
        if let Some(name) = self
            .extensions
            .ops
            .keys()
            .filter(|name| interp::support(name) != Support::Parses)
            .min()
        {
            return Err(Error::invalid(format!("`{name}` has a meaning already")));
        }
        if !(1..=1024).contains(&self.target.vscale) {
            return Err(Error::invalid("vscale must be from 1 to 1024"));
        }
        let source = self
            .parse_options
            .parse(text.into())
            .map_err(Error::of_parser)?;
        Module::load(source, self.target, self.extensions.clone())
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader")
            .field("vscale", &self.target.vscale)
            .finish_non_exhaustive()
    }
}

/// Those of the operands, and of the results.
type Types = (Vec<Type>, Vec<Type>);

fn meaning(
    body: impl Fn(&mut Context<'_, '_>) -> Result<Vec<Value>, Error> + Send + Sync + 'static,
    types: fn(mliri_ir::Op<'_>) -> Option<Types>,
) -> Meaning {
    Arc::new(move |machine, op, operands| {
        let (operand_types, result_types) = types(op).unwrap_or_default();
        let mut context = Context {
            machine,
            op,
            operands,
            types: &operand_types,
            fault: None,
        };
        let results = body(&mut context).map_err(|error| match context.fault {
            // The machine's own error has its history.
            Some(stop) if stop.message() == error.message() => stop,
            _ => error.into_stop(),
        })?;
        if results.len() != result_types.len() {
            let name = op.symbol_name().unwrap_or(op.name());
            let given = results.len();
            let needed = result_types.len();
            return Err(Stop::invalid(format!(
                "the supplied `{name}` gave {given} result(s), and has {needed}"
            )));
        }
        let maker = Maker::of_results(machine.program(), op.id());
        results
            .iter()
            .zip(&result_types)
            .map(|(result, ty)| maker.make(result, ty, machine))
            .collect()
    })
}

/// What a supplied op or function sees. Its accesses to memory are checked like the program's own.
///
/// Every method that can fail gives an error for the caller to return, which ends the run at this
/// op.
pub struct Context<'a, 'm> {
    machine: &'a mut Machine<'m>,
    op: mliri_ir::Op<'m>,
    operands: &'a [interp::Value],
    types: &'a [Type],
    fault: Option<Stop>,
}

impl<'m> Context<'_, 'm> {
    /// The op, or the declaration of the function.
    pub fn op(&self) -> Op<'m> {
        Op(self.op)
    }

    fn attempt<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> interp::Result<T>,
    ) -> Result<T, Error> {
        work(self).map_err(|stop| Error::placed(self.fault.insert(stop).clone(), self.op.module()))
    }

    fn typed(&self, index: usize) -> interp::Result<(interp::Value, Type)> {
        let found = self
            .operands
            .get(index)
            .cloned()
            .zip(self.types.get(index).cloned());
        found
            .ok_or_else(|| Stop::invalid(format!("there is no operand {index} of a declared type")))
    }

    /// How many operands or arguments there are.
    pub fn operand_count(&self) -> usize {
        self.operands.len()
    }

    /// An operand or argument, which may be poison or undef. A memref gives its elements.
    ///
    /// # Errors
    /// If there is no such operand, or it has no [`Value`].
    pub fn operand(&mut self, index: usize) -> Result<Value, Error> {
        self.attempt(|context| {
            context
                .typed(index)
                .and_then(|(value, ty)| conversion::read(&value, &ty, context.machine))
        })
    }

    fn defined<T>(
        &mut self,
        index: usize,
        what: &str,
        pick: fn(&Value) -> Option<T>,
    ) -> Result<T, Error> {
        self.attempt(|context| {
            context
                .typed(index)?
                .0
                .require_defined(&format!("operand {index}"))
        })?;
        pick(&self.operand(index)?)
            .ok_or_else(|| Error::invalid(format!("operand {index} is not {what}")))
    }

    /// An integer operand.
    ///
    /// # Errors
    /// If it is no integer. Poison or undef is undefined behaviour.
    pub fn int(&mut self, index: usize) -> Result<i128, Error> {
        self.defined(index, "an integer", Value::as_int)
    }

    /// A float operand.
    ///
    /// # Errors
    /// As [`Self::int`].
    pub fn float(&mut self, index: usize) -> Result<f64, Error> {
        self.defined(index, "a float", Value::as_float)
    }

    /// A pointer operand.
    ///
    /// # Errors
    /// As [`Self::int`].
    pub fn pointer(&mut self, index: usize) -> Result<Pointer, Error> {
        self.defined(index, "a pointer", |value| {
            if let Value::Pointer(pointer) = *value {
                Some(pointer)
            } else {
                None
            }
        })
    }

    /// A number, an array of integers or dense elements. [`Op::attribute`] gives any other kind.
    ///
    /// # Errors
    /// If the op has no such attribute, or it is of another kind.
    pub fn attribute(&mut self, name: &str) -> Result<Value, Error> {
        let attr = self.op.attr(name).ok_or_else(|| {
            Error::invalid(format!("`{}` needs the attribute `{name}`", self.op.name()))
        })?;
        if let Some(integers) = Attr::as_dense_array(attr) {
            return Ok(integers.to_vec().into());
        }
        let ty = attr.ty().ok_or_else(|| {
            Error::invalid(format!("the attribute `{name}` is no number or tensor"))
        })?;
        let module = self.op.module();
        let layout = self.machine.program().layout();
        self.attempt(|_| {
            conversion::outward(&interp::Value::from_attr(attr, ty, module, layout)?, ty)
        })
    }

    /// Replaces all the elements of a memref operand.
    ///
    /// # Errors
    /// If the elements do not fit the memref, or the write is undefined.
    pub fn store(&mut self, index: usize, elements: impl Into<Value>) -> Result<(), Error> {
        self.attempt(|context| {
            let (memref, ty) = context.typed(index)?;
            let elements = Maker::of_results(context.machine.program(), context.op.id())
                .plain(&elements.into(), &ty)?;
            let has_shape = |sizes: &[usize]| {
                memref.memref().is_ok_and(|memref| {
                    memref
                        .sizes
                        .iter()
                        .map(|&size| size as usize)
                        .eq(sizes.iter().copied())
                })
            };
            if !is_memref(&ty) || !has_shape(elements.tensor()?.shape()) {
                return Err(Stop::invalid(format!(
                    "operand {index} is no memref with the shape of these elements"
                )));
            }
            context
                .machine
                .set_memref_elements(&memref, &ty, elements.tensor()?)
        })
    }

    /// Reads bytes of memory.
    ///
    /// # Errors
    /// If the read is undefined, or a byte is poison or undef.
    pub fn read(&mut self, pointer: Pointer, size: u64) -> Result<Vec<u8>, Error> {
        self.attempt(|context| {
            context
                .machine
                .memory()
                .read_bytes(pointer.0, size, "a byte that is read")
                .map(<[u8]>::to_vec)
        })
    }

    /// Writes bytes of memory.
    ///
    /// # Errors
    /// If the write is undefined.
    pub fn write(&mut self, pointer: Pointer, bytes: &[u8]) -> Result<(), Error> {
        self.attempt(|context| context.machine.memory().write_bytes(pointer.0, bytes))
    }

    /// Adds to the program's standard output.
    pub fn print(&mut self, text: impl AsRef<[u8]>) {
        self.machine.print(text.as_ref());
    }
}

impl fmt::Debug for Context<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("op", &self.op())
            .finish_non_exhaustive()
    }
}
