//! Loading a module together with meanings for its external functions and foreign ops.

use std::fmt;
use std::sync::Arc;

use mliri_interp::{self as interp, Extensions, Support, Target};
use mliri_ir::ParseOptions;

use crate::context::Context;
use crate::error::Error;
use crate::module::Module;
use crate::supplied::{self, Next, Yielded};
use crate::value::Value;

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
    /// let loader = Loader::new().function("count_ones", |call| {
    ///     Ok(vec![call.int(0)?.count_ones().into()])
    /// });
    /// let module = loader.parse(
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
        let meaning = supplied::function(body);
        self.extensions.functions.insert(name.into(), meaning);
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
        let meaning = supplied::op_without_regions(body);
        self.extensions.ops.insert(name.into(), meaning);
        self
    }

    /// As [`Self::op`], for an op whose regions are one block each. `body` is called with `None`
    /// when the op is reached, and again each time a region that it entered has yielded.
    ///
    /// ```
    /// use mliri::{Loader, Next, Value};
    ///
    /// let loader = Loader::new()
    ///     .terminator("toy.yield")
    ///     .op_with_regions("toy.twice", |op, yielded| {
    ///         Ok(match yielded {
    ///             None => Next::Enter { region: 0, arguments: vec![op.operand(0)?] },
    ///             Some(y) if y.count < 2 => Next::Enter { region: 0, arguments: y.values },
    ///             Some(y) => Next::Results(y.values),
    ///         })
    ///     });
    /// let module = loader.parse(
    ///     r#"func.func @main(%x: i32) -> i32 {
    ///          %y = "toy.twice"(%x) ({
    ///          ^body(%old: i32):
    ///            %new = arith.muli %old, %old : i32
    ///            "toy.yield"(%new) : (i32) -> ()
    ///          }) : (i32) -> i32
    ///          return %y : i32
    ///        }"#,
    /// )?;
    /// assert_eq!(module.call("main").arg(3).run()?.results(), [Value::Int(81)]);
    /// # Ok::<(), mliri::Error>(())
    /// ```
    pub fn op_with_regions(
        mut self,
        name: &str,
        body: impl Fn(&mut Context<'_, '_>, Option<Yielded>) -> Result<Next, Error>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let meaning = supplied::op(Arc::new(body));
        self.extensions.ops.insert(name.into(), meaning);
        self
    }

    /// Declares an op that ends a region, and yields its operands to the op that entered it.
    pub fn terminator(mut self, name: &str) -> Self {
        let meaning = supplied::terminator();
        self.extensions.ops.insert(name.into(), meaning);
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
