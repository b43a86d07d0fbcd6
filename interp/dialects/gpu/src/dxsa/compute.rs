//! Arithmetic on registers: which lanes of the sources give which lanes of the result.

use mliri_ir::dxsa::Operand;
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};
use mliri_semantics::Word;
use mliri_semantics::direct3d::{self, Class, Function, Rule, Shortcut};

use super::declarations::Declarations;
use super::registers::{Destination, Source, Target, lanes};
use super::shader::Shader;

pub(super) struct Output {
    pub destination: Destination,
    function: Function,
    /// For each value to compute, the lane or pair of the sources that it comes from, and the first
    /// lane that it goes to.
    pub routes: Vec<(u8, u8)>,
}

pub(super) struct Compute {
    pub outputs: Vec<Output>,
    pub sources: Vec<(Source, Class)>,
    shortcut: Option<Shortcut>,
    pub result: Class,
    saturates: bool,
}

/// §22.14 to §22.17.
fn routes(rule: &Rule, mask: u8) -> Result<Vec<(u8, u8)>> {
    let lanes = lanes(mask).map(|lane| lane as u8);
    if rule.result == Class::Double {
        if !matches!(mask, 0 | 0b0011 | 0b1100 | 0b1111) {
            return Err(Stop::invalid("the mask of a double must be xy, zw or xyzw"));
        }
        Ok(lanes.step_by(2).map(|lane| (lane / 2, lane)).collect())
    } else if !rule.sources.contains(&Class::Double) {
        Ok(lanes.map(|lane| (lane, lane)).collect())
    } else if mask.count_ones() <= 2 {
        Ok((0..).zip(lanes).collect())
    } else {
        Err(Stop::invalid(
            "two doubles give two results, so the mask may have at most two lanes",
        ))
    }
}

impl Compute {
    /// There is an operand for each destination and source of the rule.
    pub fn new(
        rule: Rule,
        shortcut: Option<Shortcut>,
        saturates: bool,
        operands: &[Operand],
        declarations: &Declarations,
    ) -> Result<Self> {
        let (destinations, sources) = operands.split_at(rule.functions.len());
        let output = |(operand, &function)| {
            let destination = declarations.destination(operand)?;
            Ok(Output {
                routes: routes(&rule, destination.mask)?,
                destination,
                function,
            })
        };
        let outputs: Vec<_> = destinations
            .iter()
            .zip(rule.functions)
            .map(output)
            .collect::<Result<_>>()?;
        let source = |(operand, &class)| {
            let source = declarations.source(operand, class)?;
            let is_pair = |&(unit, _): &(u8, u8)| {
                matches!(source.swizzle[2 * unit as usize..], [0, 1, ..] | [2, 3, ..])
            };
            if class == Class::Double && !outputs[0].routes.iter().all(is_pair) {
                return Err(Stop::invalid(
                    "the swizzle of a double must be xyzw, xyxy, zwxy or zwzw",
                ));
            }
            Ok((source, class))
        };
        let sources = sources
            .iter()
            .zip(rule.sources)
            .map(source)
            .collect::<Result<_>>()?;
        Ok(Self {
            outputs,
            sources,
            shortcut,
            result: rule.result,
            saturates,
        })
    }

    /// One value of an output, as it is written.
    #[inline(always)]
    pub fn apply(&self, cx: &mut OpContext<'_>, output: &Output, operands: &[Word; 4]) -> Word {
        let is_plain = |_: &Shortcut| {
            cx.takes_shortcuts() && operands.iter().all(|operand| operand.is_defined())
        };
        let word = match self
            .shortcut
            .filter(is_plain)
            .and_then(|quick| quick(operands.map(|word| word.bits)))
        {
            Some(bits) => Word::defined(bits),
            None => (output.function)(operands, &mut cx.env),
        };
        self.result.result(word, self.saturates, &mut cx.env)
    }

    #[inline(always)]
    fn evaluate(
        &self,
        cx: &mut OpContext<'_>,
        shader: &Shader,
        output: &Output,
        words: &mut [Word; 4],
    ) -> Result<Target> {
        let mut operands = [Word::default(); 4];
        for &(unit, lane) in &output.routes {
            for (operand, (source, class)) in operands.iter_mut().zip(&self.sources) {
                *operand = source.read(cx, shader, *class, unit.into())?;
            }
            let word = self.apply(cx, output, &operands);
            match self.result {
                Class::Double => {
                    words[usize::from(lane)..][..2].copy_from_slice(&direct3d::split(word))
                }
                _ => words[usize::from(lane)] = word,
            }
        }
        output.destination.locate(cx, shader)
    }

    /// Reads all sources before it writes.
    pub fn run(&self, cx: &mut OpContext<'_>, shader: &Shader) -> Result<()> {
        let mut words = [Word::default(); 4];
        let first = self.evaluate(cx, shader, &self.outputs[0], &mut words)?;
        let Some(other) = self.outputs.get(1) else {
            first.write(cx, &words);
            return Ok(());
        };
        let mut other_words = words;
        let second = self.evaluate(cx, shader, other, &mut other_words)?;
        first.write(cx, &words);
        second.write(cx, &other_words);
        Ok(())
    }
}

/// `dp2`, `dp3` or `dp4`.
pub(super) struct Dot {
    pub destination: Destination,
    pub sources: [Source; 2],
    pub len: usize,
    pub saturates: bool,
}

impl Dot {
    pub fn run(&self, cx: &mut OpContext<'_>, shader: &Shader) -> Result<()> {
        let mut pairs = [[Word::default(); 2]; 4];
        for (lane, pair) in pairs.iter_mut().enumerate().take(self.len) {
            for (factor, source) in pair.iter_mut().zip(&self.sources) {
                *factor = source.read(cx, shader, Class::Float, lane)?;
            }
        }
        let sum = Class::Float.result(
            direct3d::dot(&pairs[..self.len], &mut cx.env),
            self.saturates,
            &mut cx.env,
        );
        self.destination
            .locate(cx, shader)
            .map(|target| target.write(cx, &[sum; 4]))
    }
}
