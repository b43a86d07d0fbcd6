//! Real and complex tensors as complex `f64`, for the ops whose algorithm is left to an
//! implementation. They compute in that type, and round each result once.

use mliri_machine::OpContext;
use mliri_machine::meter;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value};
use mliri_semantics::Number;
use mliri_semantics::float::{self, Format};
use num_complex::Complex64;

use super::boundary::element;
use crate::tensors::Element;

/// Reads the operands of the running op, and makes its result.
pub(super) struct Doubles {
    result: Element,
    format: Format,
    /// The first poison or undef that was read. It counts as a NaN, which reaches just the results
    /// that depend on it.
    indeterminate: Option<Number>,
}

impl Doubles {
    pub fn new(cx: &OpContext<'_>) -> Result<Self> {
        let result = element(cx.result_type(0))?;
        Ok(Self {
            result,
            format: result
                .format()
                .ok_or_else(|| Stop::invalid("the op needs floats"))?,
            indeterminate: None,
        })
    }

    pub fn are_defined(&self) -> bool {
        self.indeterminate.is_none()
    }

    pub fn read(&mut self, tensor: &Tensor) -> Result<Vec<Complex64>> {
        meter::reserve(tensor.len().saturating_mul(size_of::<Complex64>()))?;
        let read_element = |element: Value| match element {
            Value::Number(real) => Ok(self.read_part(&real).into()),
            _ => {
                let z = element.complex()?;
                Ok(Complex64::new(self.read_part(&z.re), self.read_part(&z.im)))
            }
        };
        tensor.iter().map(read_element).collect()
    }

    fn read_part(&mut self, part: &Number) -> f64 {
        float::to_f64(self.format, part).unwrap_or_else(|| {
            self.indeterminate.get_or_insert_with(|| part.clone());
            f64::NAN
        })
    }

    /// The error of each result is in proportion to the largest in its `block` of neighbours.
    pub fn write(
        &self,
        cx: &mut OpContext<'_>,
        shape: &[usize],
        values: &[Complex64],
        block: usize,
    ) -> Result<Tensor> {
        let largest =
            |block: &[Complex64]| block.iter().map(Complex64::l1_norm).fold(0.0, f64::max);
        let scales: Vec<_> = values.chunks(block.max(1)).map(largest).collect();
        Tensor::from_fn(shape, |position| {
            let mut round = |part: f64| match &self.indeterminate {
                Some(origin) if part.is_nan() => {
                    Number::indeterminate(origin.width(), &[origin]).into()
                }
                _ => float::approximation(self.format, part, scales[position / block], &mut cx.env)
                    .into(),
            };
            let Complex64 { re, im } = values[position];
            Ok(match self.result {
                Element::Complex(_) => Value::from_fields(vec![round(re), round(im)]),
                _ => round(re),
            })
        })
    }
}
