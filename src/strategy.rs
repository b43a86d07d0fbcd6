//! Strategies of [`proptest`] 1 for the values of an MLIR type, and for whole programs.

use mliri_hunt::{Theme, generate_program};
use mliri_interp::invocation::types::field_types;
use mliri_ir::{IntegerSign, TypeKind};
use mliri_semantics::Number;
use mliri_semantics::float::{self, Format};
use proptest::prelude::{BoxedStrategy, Just, Strategy, any};
use proptest::sample::select;
use proptest::{collection, prop_oneof};

use crate::conversion::check_nesting;
use crate::error::Error;
use crate::module::{Module, Type};
use crate::value::{Tensor, Value};

const MAX_ELEMENTS: usize = 1 << 20;

/// How values are generated. Small numbers and the edges of a type come often, and failures shrink
/// towards zero.
///
/// ```
/// use mliri::Type;
/// use mliri::strategy::Values;
/// use proptest::test_runner::TestRunner;
///
/// let rows = Values::new().max_size(3).of_type(&Type::parse("tensor<?x2xi8>")?)?;
/// TestRunner::deterministic().run(&rows, |value| {
///     assert!(matches!(value.as_tensor().unwrap().shape(), [0..=3, 2]));
///     Ok(())
/// })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Values {
    has_poison: bool,
    max_size: usize,
}

impl Default for Values {
    fn default() -> Self {
        Self {
            has_poison: false,
            max_size: 4,
        }
    }
}

impl Values {
    /// Defined values, with dynamic sizes up to 4.
    pub fn new() -> Self {
        Self::default()
    }

    /// One scalar in 16 is poison.
    pub fn with_poison(self) -> Self {
        Self {
            has_poison: true,
            ..self
        }
    }

    /// The largest that a `?` in a shape gets.
    pub fn max_size(self, max_size: usize) -> Self {
        Self { max_size, ..self }
    }

    /// Values of one type.
    ///
    /// # Errors
    /// For a type whose values depend on more than the type, such as a pointer, an unranked tensor
    /// or a scalable vector; and past 2²⁰ elements.
    pub fn of_type(self, ty: &Type) -> Result<BoxedStrategy<Value>, Error> {
        check_nesting(&ty.0).map_err(Error::unplaced)?;
        self.build(&ty.0, MAX_ELEMENTS)
    }

    /// Arguments for a function.
    ///
    /// # Errors
    /// As [`Self::of_type`], or if there is no such function.
    pub fn arguments(
        self,
        module: &Module,
        function: &str,
    ) -> Result<BoxedStrategy<Vec<Value>>, Error> {
        let each = module
            .parameters(function)?
            .into_iter()
            .map(|ty| self.of_type(&ty));
        Ok(each.collect::<Result<Vec<_>, _>>()?.boxed())
    }

    /// With at most `room` scalars.
    fn build(self, ty: &mliri_ir::Type, room: usize) -> Result<BoxedStrategy<Value>, Error> {
        let unsupported = || Error::unsupported(format!("generating values of type {ty}"));
        let too_many = || {
            Error::unplaced(mliri_interp::Stop::limit(format!(
                "generating more than {MAX_ELEMENTS} elements"
            )))
        };
        let fixed = |size: u64| size as usize..=size as usize;
        let (sizes, element): (Vec<_>, _) = match ty.kind() {
            _ if room == 0 => return Err(too_many()),
            TypeKind::Integer { width: 1, .. } => {
                return Ok(self.scalar(any::<bool>().prop_map(Value::Bool)));
            }
            TypeKind::Integer { width, sign } => {
                return Ok(self.scalar(integers(*width, *sign == IntegerSign::Unsigned)));
            }
            TypeKind::Index => return Ok(self.scalar(integers(64, false))),
            TypeKind::Float(format) if format.width() <= 64 => {
                return Ok(self.scalar(floats(*format)));
            }
            TypeKind::Vector {
                shape,
                scalable,
                element,
            } if !scalable.contains(&true) => (shape.iter().copied().map(fixed).collect(), element),
            TypeKind::Array { len, element } => (vec![fixed(*len)], element),
            TypeKind::Tensor {
                shape: Some(shape),
                element,
                ..
            }
            | TypeKind::MemRef {
                shape: Some(shape),
                element,
                ..
            } => (
                shape
                    .iter()
                    .map(|size| size.map_or(0..=self.max_size, |size| fixed(size as u64)))
                    .collect(),
                element,
            ),
            _ => {
                let types = field_types(ty).ok_or_else(unsupported)?;
                let fields = types
                    .iter()
                    .map(|field| self.build(field, room / types.len()));
                return Ok(fields
                    .collect::<Result<Vec<_>, _>>()?
                    .prop_map(Value::Fields)
                    .boxed());
            }
        };
        let most = sizes
            .iter()
            .fold(1usize, |count, size| count.saturating_mul(*size.end()));
        let element = self.build(element, room / most.max(1))?;
        let tensors = sizes.prop_flat_map(move |shape| {
            let elements = collection::vec(element.clone(), shape.iter().product::<usize>());
            elements.prop_map(move |elements| {
                Value::Tensor(Tensor {
                    shape: shape.clone(),
                    elements,
                })
            })
        });
        Ok(tensors.boxed())
    }

    fn scalar(self, defined: impl Strategy<Value = Value> + 'static) -> BoxedStrategy<Value> {
        if self.has_poison {
            prop_oneof![15 => defined, 1 => Just(Value::Poison)].boxed()
        } else {
            defined.boxed()
        }
    }
}

/// Of a wider type, those that an `i128` holds.
fn integers(width: u32, is_unsigned: bool) -> impl Strategy<Value = Value> {
    let (least, greatest) = match (width, is_unsigned) {
        (0, _) => (0, 0),
        (_, true) => (0, i128::MAX >> 127u32.saturating_sub(width)),
        (_, false) => (
            i128::MIN >> 128u32.saturating_sub(width),
            i128::MAX >> 128u32.saturating_sub(width),
        ),
    };
    let edges = vec![
        greatest,
        least,
        least.max(greatest - 1),
        greatest.min(least + 1),
    ];
    prop_oneof![2 => least.max(-8)..=greatest.min(8), 3 => least..=greatest, 1 => select(edges)]
        .prop_map(Value::Int)
}

fn floats(format: Format) -> impl Strategy<Value = Value> {
    let exact = move |number: Number| float::to_f64(format, &number).unwrap_or(0.0);
    let edges = vec![-0.0, 0.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let rounded = prop_oneof![3 => (-8..=8).prop_map(f64::from), 1 => select(edges)];
    let rounded = rounded.prop_map(move |real| exact(float::from_f64(format, real)));
    let any_bits = any::<u64>().prop_map(move |bits| exact(Number::from_u64(format.width(), bits)));
    prop_oneof![rounded, any_bits].prop_map(Value::Float)
}

/// The text of valid, terminating programs, as `mliri fuzz` makes them. Each has one function,
/// `@f`, which is defined on many of its inputs. They do not shrink: `mliri reduce` does that. A
/// release may change which programs come.
///
/// ```
/// use mliri::Module;
/// use proptest::test_runner::{Config, TestRng, TestRunner};
///
/// let rng = TestRng::deterministic_rng(Default::default());
/// TestRunner::new_with_rng(Config::with_cases(4), rng).run(&mliri::strategy::programs(), |text| {
///     assert_eq!(Module::parse(text).unwrap().functions().collect::<Vec<_>>(), ["f"]);
///     Ok(())
/// })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn programs() -> BoxedStrategy<String> {
    let drawn = (select(Theme::UPSTREAM.to_vec()), any::<u64>()).no_shrink();
    drawn
        .prop_map(|(theme, seed)| generate_program(theme, seed))
        .boxed()
}
