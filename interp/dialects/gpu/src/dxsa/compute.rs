//! Arithmetic on registers: which lanes of the sources give which lanes of the result.

use mliri_ir::dxsa::Operand;
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};
use mliri_semantics::Word;
use mliri_semantics::direct3d::{self, Class, Function, Rule, Shortcut};

use super::declarations::Declarations;
use super::registers::{Destination, Source, Target, lanes};
use super::shader::Shader;

/// One destination of an instruction.
pub(super) struct Output {
    pub destination: Destination,
    function: Function,
    /// One for each value to compute.
    pub routes: Vec<Route>,
}

pub(super) struct Route {
    /// The lane of each source that the value comes from, or for doubles the pair of lanes.
    pub from: u8,
    /// The first lane that it goes to.
    to: u8,
}

/// An instruction that computes each lane of its results from one lane of each source.
pub(super) struct Compute {
    pub outputs: Vec<Output>,
    pub sources: Vec<(Source, Class)>,
    /// Computes the same for operands that are defined, or declines.
    shortcut: Option<Shortcut>,
    pub result: Class,
    saturates: bool,
}

/// The values that a destination with this mask gets (§22.14 to §22.17).
fn routes(rule: &Rule, mask: u8) -> Result<Vec<Route>> {
    let lanes = lanes(mask).map(|lane| lane as u8);
    if rule.result == Class::Double {
        if !matches!(mask, 0 | 0b0011 | 0b1100 | 0b1111) {
            return Err(Stop::invalid("the mask of a double must be xy, zw or xyzw"));
        }
        let pairs = lanes.step_by(2);
        return Ok(pairs.map(|to| Route { from: to / 2, to }).collect());
    }
    if !rule.sources.contains(&Class::Double) {
        return Ok(lanes.map(|to| Route { from: to, to }).collect());
    }
    if mask.count_ones() > 2 {
        return Err(Stop::invalid(
            "two doubles give two results, so the mask may have at most two lanes",
        ));
    }
    Ok((0..)
        .zip(lanes)
        .map(|(from, to)| Route { from, to })
        .collect())
}

/// The swizzle must keep together the halves of each double that is read.
fn check_pairs(source: &Source, routes: &[Route]) -> Result<()> {
    let is_pair = |route: &Route| {
        let first = 2 * usize::from(route.from);
        matches!(source.swizzle[first..], [0, 1, ..] | [2, 3, ..])
    };
    if routes.iter().all(is_pair) {
        return Ok(());
    }
    Err(Stop::invalid(
        "the swizzle of a double must be xyzw, xyxy, zwxy or zwzw",
    ))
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
        let (written, read) = operands.split_at(rule.functions.len());
        let mut outputs = Vec::new();
        for (operand, &function) in written.iter().zip(rule.functions) {
            let destination = declarations.destination(operand)?;
            outputs.push(Output {
                routes: routes(&rule, destination.mask)?,
                destination,
                function,
            });
        }
        let mut sources = Vec::new();
        for (operand, &class) in read.iter().zip(rule.sources) {
            let source = declarations.source(operand, class)?;
            if class == Class::Double {
                check_pairs(&source, &outputs[0].routes)?;
            }
            sources.push((source, class));
        }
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
        let word = if let Some(shortcut) = self.shortcut
            && cx.takes_shortcuts()
            && operands.iter().all(|operand| operand.is_defined())
            && let Some(bits) = shortcut(operands.map(|word| word.bits))
        {
            Word::defined(bits)
        } else {
            (output.function)(operands, &mut cx.env)
        };
        self.result.result(word, self.saturates, &mut cx.env)
    }

    /// Computes the lanes of one output into `words`, and gives where they go.
    #[inline(always)]
    fn evaluate(
        &self,
        cx: &mut OpContext<'_>,
        shader: &Shader,
        output: &Output,
        words: &mut [Word; 4],
    ) -> Result<Target> {
        let mut operands = [Word::default(); 4];
        for route in &output.routes {
            for (operand, (source, class)) in operands.iter_mut().zip(&self.sources) {
                *operand = source.read(cx, shader, *class, route.from.into())?;
            }
            let word = self.apply(cx, output, &operands);
            let lane = usize::from(route.to);
            match self.result {
                Class::Double => words[lane..][..2].copy_from_slice(&direct3d::split(word)),
                _ => words[lane] = word,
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
        let sum = direct3d::dot(&pairs[..self.len], &mut cx.env);
        let sum = Class::Float.result(sum, self.saturates, &mut cx.env);
        let target = self.destination.locate(cx, shader)?;
        target.write(cx, &[sum; 4]);
        Ok(())
    }
}
