//! A parsed module, and views of its parts.

use std::fmt;
use std::sync::{Arc, OnceLock};

use mliri_interp::{BuiltIn, Extensions, Program, Signature, Stop, Target, Tier};

use crate::error::Error;

/// Verified MLIR that is ready to run. Many threads may call into it at once.
pub struct Module {
    pub(crate) program: Program,
    pub(crate) source: Arc<mliri_ir::Module>,
    /// On the stepping tier, made when it is first stepped through.
    stepped: OnceLock<Result<Program, Stop>>,
}

impl Module {
    pub(crate) fn load(
        source: mliri_ir::Module,
        target: Target,
        extensions: Extensions,
    ) -> Result<Self, Error> {
        let source = Arc::new(source);
        let program = Program::extended(Arc::clone(&source), target, extensions);
        let program = program.map_err(|stop| Error::with_source(stop, &source))?;
        Ok(Self {
            program,
            source,
            stepped: OnceLock::new(),
        })
    }

    pub(crate) fn stepped(&self) -> Result<&Program, Error> {
        let program = self
            .stepped
            .get_or_init(|| self.program.on_tier(Tier::Stepping));
        program.as_ref().map_err(|stop| self.error(stop.clone()))
    }

    pub(crate) fn error(&self, stop: Stop) -> Error {
        Error::with_source(stop, &self.source)
    }

    /// The names of the functions that have a body.
    pub fn functions(&self) -> impl Iterator<Item = &str> {
        self.program
            .functions()
            .filter_map(mliri_ir::Op::symbol_name)
    }

    /// The function that the command runs when none is named: `main`, or else the only candidate.
    ///
    /// # Errors
    /// If there is none, or there are several.
    pub fn default_function(&self) -> Result<&str, Error> {
        let function = self.program.entry(None).map_err(|stop| self.error(stop))?;
        Ok(Program::name(function))
    }

    /// The types of a function's parameters.
    ///
    /// # Errors
    /// If there is no such function.
    pub fn parameters(&self, function: &str) -> Result<Vec<Type>, Error> {
        self.types_of(function, |signature| signature.parameters)
    }

    /// The types of a function's results.
    ///
    /// # Errors
    /// If there is no such function.
    pub fn results(&self, function: &str) -> Result<Vec<Type>, Error> {
        self.types_of(function, |signature| signature.results)
    }

    fn types_of(
        &self,
        function: &str,
        side: fn(Signature) -> Vec<mliri_ir::Type>,
    ) -> Result<Vec<Type>, Error> {
        let function = self
            .program
            .entry(Some(function))
            .map_err(|stop| self.error(stop))?;
        let types = Program::signature(function).map(side).unwrap_or_default();
        Ok(types.into_iter().map(Type).collect())
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("functions", &self.functions().collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}

/// An MLIR type. `Display` gives its syntax.
#[derive(Clone, PartialEq, Eq)]
pub struct Type(pub(crate) mliri_ir::Type);

impl Type {
    /// Reads a type such as `tensor<?x4xf32>`.
    ///
    /// # Errors
    /// If the text is no type.
    pub fn parse(text: &str) -> Result<Self, Error> {
        mliri_ir::parse_type(text)
            .map(Self)
            .map_err(Error::of_parser)
    }

    /// The width in bits of an integer or a float. `index` has 64.
    pub fn width(&self) -> Option<u32> {
        self.0.bit_width()
    }

    /// Whether it is a pointer, of the LLVM dialect or of Triton.
    pub fn is_pointer(&self) -> bool {
        self.0.is_address()
    }

    /// Whether it is a memref.
    pub fn is_memref(&self) -> bool {
        is_memref(&self.0)
    }

    /// Whether it is a float, of any format.
    pub fn is_float(&self) -> bool {
        self.0.float_format().is_some()
    }

    /// The element type of a vector, tensor, memref or array.
    pub fn element(&self) -> Option<Self> {
        self.0.element().cloned().map(Self)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One op of a module.
#[derive(Clone, Copy, PartialEq)]
pub struct Op<'m>(pub(crate) mliri_ir::Op<'m>);

impl<'m> Op<'m> {
    /// Such as `arith.addi`.
    pub fn name(self) -> &'m str {
        self.0.name()
    }

    /// Where it starts, from 1.
    pub fn line(self) -> u32 {
        self.0.position().line
    }

    /// The name of the function that it lies in.
    pub fn function(self) -> Option<&'m str> {
        std::iter::successors(Some(self.0), |op| op.parent()).find_map(mliri_ir::Op::symbol_name)
    }

    /// The types of its results, or for a function, of what it returns.
    pub fn result_types(self) -> Vec<Type> {
        let types = match Program::signature(self.0) {
            Some(signature) => signature.results,
            None => self.0.results().map(|result| result.ty().clone()).collect(),
        };
        types.into_iter().map(Type).collect()
    }

    /// The names of its attributes and properties.
    pub fn attribute_names(self) -> impl Iterator<Item = &'m str> {
        self.0.attributes().iter().map(|(name, _)| &**name)
    }

    /// An attribute or property in MLIR's syntax, whatever its kind.
    pub fn attribute(self, name: &str) -> Option<String> {
        self.0.attr(name).map(ToString::to_string)
    }
}

impl fmt::Debug for Op<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at line {}", self.name(), self.line())
    }
}

pub(crate) fn is_memref(ty: &mliri_ir::Type) -> bool {
    matches!(ty.kind(), mliri_ir::TypeKind::MemRef { .. })
}
