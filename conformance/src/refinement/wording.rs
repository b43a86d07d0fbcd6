//! A difference in words.

use mliri_interp::{Reason, lane_count};

use super::execution::{End, Observation, Part, Place, Root};
use super::input::Input;
use super::interface::Interface;
use super::ladder::{Difference, Site};
use super::leaves::Leaf;
use super::output::Printed;

/// Two runs on one input.
pub(super) struct Wording<'a> {
    pub interface: &'a Interface<'a>,
    pub input: &'a Input,
    pub runs: [&'a Observation; 2],
}

fn spell_end(end: &End) -> String {
    match end {
        End::Returned => "returns".into(),
        End::Exited(status) => format!("exits with status {status}"),
        End::Stopped(stop) if stop.reason() == Reason::Trap => format!("traps: {stop}"),
        End::Stopped(stop) => stop.to_string(),
    }
}

impl Wording<'_> {
    /// The place of one of `all` the differences, and what each run has there.
    pub fn describe(&self, site: Site, all: &[Difference]) -> (String, [String; 2]) {
        let runs = self.runs;
        let in_output = |positions: [usize; 2], texts: [Printed<'_>; 2]| {
            let [(line, before), (_, after)] =
                [0, 1].map(|side| texts[side].excerpt(positions[side]));
            (format!("line {line} of the output"), [before, after])
        };
        match site {
            Site::Ending => ("the ending".into(), runs.map(|run| spell_end(&run.end))),
            Site::Event { number } => {
                let titles = runs.map(|run| match run.events.get(number) {
                    Some(event) => event.title.to_string(),
                    None => "(no more events)".into(),
                });
                (format!("event {}", number + 1), titles)
            }
            Site::Shape { place } => {
                let shape = |part: &Part| format!("{:?}", &part.shape[..]);
                let shapes = runs.map(|run| run.part(place).map(shape).unwrap_or_default());
                (format!("the shape of {}", self.name_of(place)), shapes)
            }
            Site::Scalar { place, index } => {
                let spell = |part| self.spell(part, index);
                let values = runs.map(|run| run.part(place).map(spell).unwrap_or_default());
                (self.name_of_scalar(place, index, all), values)
            }
            Site::Text => {
                let texts = runs.map(Printed::new);
                let positions = texts[0].first_other_text(&texts[1]);
                in_output(positions.unwrap_or_default(), texts)
            }
            Site::Printed { index } => {
                let texts = runs.map(Printed::new);
                in_output([0, 1].map(|side| texts[side].start_of(index)), texts)
            }
        }
    }

    fn name_of(&self, place: Place) -> String {
        let event = |number: u32| {
            let title = &self.runs[0].events[number as usize].title;
            format!("event {}, {title}", number + 1)
        };
        let root = match place.root {
            Root::Result(position) => format!("result {position}"),
            Root::Buffer(index) => self.input.name_of_buffer(index),
            Root::Global(index) => format!("@{}", self.interface.globals[index].name),
            Root::Operand {
                event: number,
                position,
            } => {
                format!("operand {position} of {}", event(number))
            }
            Root::Reachable { event: number, .. } => {
                return format!("the other memory that can be seen at {}", event(number));
            }
        };
        match place.is_indirect() {
            true => format!("the memory behind {root}"),
            false => root,
        }
    }

    fn name_of_scalar(&self, place: Place, index: usize, all: &[Difference]) -> String {
        let name = self.name_of(place);
        let part = self.runs[0].part(place);
        let Some(part) = part.filter(|part| part.len() > 1 || !part.shape.is_empty()) else {
            return name;
        };
        let count = all.iter().filter(|other| other.site.place() == Some(place));
        let leaves = part.pattern.len();
        let element =
            |axis: usize| index / leaves / lane_count(&part.shape[axis + 1..]) % part.shape[axis];
        let inner = (leaves > 1).then_some(index % leaves);
        let indices: Vec<_> = (0..part.shape.len()).map(element).chain(inner).collect();
        let unit = if place.is_indirect() {
            "bytes"
        } else {
            "elements"
        };
        let (count, length) = (count.count(), part.len());
        format!("{count} of the {length} {unit} of {name}, first {indices:?}")
    }

    fn spell(&self, part: &Part, index: usize) -> String {
        if part.is_freed() {
            return "(freed)".into();
        }
        let name_of_object = |object: u64| match object.checked_sub(Leaf::FIRST_SYMBOL) {
            Some(symbol) => format!("@{}", self.interface.symbols[symbol as usize]),
            None => (self.input).name_of_buffer((object - Leaf::FIRST_BUFFER) as usize),
        };
        part.leaf(index).spell(&part.get(index), name_of_object)
    }
}
