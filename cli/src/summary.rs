//! A large tensor in a few words: its shape, its range, and how many elements are no ordinary
//! numbers.

use std::cmp::Ordering;

use mliri_interp::{Indeterminate, Tensor, Value};
use mliri_ir::Type;
use mliri_semantics::float::{self, Format};
use serde_json::{Value as Json, json};

/// What an element counts as.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Element {
    /// An address counts as one too.
    Integer(i128),
    Float(f64),
    Poison,
    Undef,
    /// It has no order, as a complex number.
    Other,
}

impl Element {
    fn of(lane: &Value, format: Option<Format>) -> Self {
        let ordered = match (lane.first_indeterminate(), lane, format) {
            (Some(Indeterminate::Poison(_)), ..) => return Self::Poison,
            (Some(Indeterminate::Undef), ..) => return Self::Undef,
            (_, Value::Pointer(pointer), _) => Some(Self::Integer(pointer.address().into())),
            (_, Value::Number(number), Some(format)) => {
                float::to_f64(format, number).map(Self::Float)
            }
            (_, Value::Number(number), _) if number.width() == 1 => {
                number.to_bool().map(|bit| Self::Integer(bit.into()))
            }
            (_, Value::Number(number), _) => {
                let narrow = number.to_i64().map(i128::from);
                let integer = narrow.or_else(|| number.to_bigint()?.try_into().ok());
                integer.map(Self::Integer)
            }
            _ => None,
        };
        ordered.unwrap_or(Self::Other)
    }
}

/// The elements of one kind.
#[derive(Clone, Copy, Default)]
struct Tally {
    count: usize,
    /// The row-major position of the first.
    first: Option<usize>,
}

impl Tally {
    fn add(&mut self, position: usize, times: usize) {
        self.count += times;
        self.first.get_or_insert(position);
    }
}

pub(crate) struct Summary<'t> {
    tensor: &'t Tensor,
    /// The least and the greatest finite element, each with its row-major position.
    extremes: Option<[(Element, usize); 2]>,
    infinite: Tally,
    nan: Tally,
    poison: Tally,
    undef: Tally,
    /// Some element has no order, so there is no range to tell.
    is_unordered: bool,
}

impl<'t> Summary<'t> {
    /// `element` is the type of its lanes.
    pub fn of(tensor: &'t Tensor, element: &Type) -> Self {
        let mut summary = Self {
            tensor,
            extremes: None,
            infinite: Tally::default(),
            nan: Tally::default(),
            poison: Tally::default(),
            undef: Tally::default(),
            is_unordered: false,
        };
        let format = element.float_format();
        if let Some(lane) = tensor.as_splat() {
            summary.count(Element::of(lane, format), 0, tensor.len());
        } else if let (Some(Format::F32), Some(lanes)) = (format, tensor.packed::<u32>()) {
            for (position, &bits) in lanes.iter().enumerate() {
                summary.count(Element::Float(f32::from_bits(bits).into()), position, 1);
            }
        } else {
            for (position, lane) in tensor.iter().enumerate() {
                summary.count(Element::of(&lane, format), position, 1);
            }
        }
        summary
    }

    #[inline]
    fn count(&mut self, element: Element, position: usize, times: usize) {
        match element {
            Element::Poison => self.poison.add(position, times),
            Element::Undef => self.undef.add(position, times),
            Element::Other => self.is_unordered = true,
            Element::Float(real) if real.is_nan() => self.nan.add(position, times),
            Element::Float(real) if real.is_infinite() => self.infinite.add(position, times),
            Element::Float(_) | Element::Integer(_) => {
                let [least, greatest] = self.extremes.get_or_insert([(element, position); 2]);
                for (extreme, order) in [(least, Ordering::Less), (greatest, Ordering::Greater)] {
                    if element.partial_cmp(&extreme.0) == Some(order) {
                        *extreme = (element, position);
                    }
                }
            }
        }
    }

    fn range(&self) -> Option<[Value; 2]> {
        let extremes = self.extremes.filter(|_| !self.is_unordered)?;
        Some(extremes.map(|(_, position)| self.tensor.get(position)))
    }

    fn tallies(&self) -> [(&'static str, Tally); 4] {
        [
            ("infinite", self.infinite),
            ("NaN", self.nan),
            ("poison", self.poison),
            ("undef", self.undef),
        ]
    }

    /// Each kind of element that is no ordinary number, and the position of the first.
    pub fn firsts(&self) -> impl Iterator<Item = (&'static str, usize)> + use<> {
        let tallies = self.tallies().into_iter();
        tallies.filter_map(|(kind, tally)| Some((kind, tally.first?)))
    }

    /// `<16x32: -1.5 to 3.0, 2 NaN>`. `spell` gives the text of an element.
    pub fn text(&self, spell: impl FnMut(Value) -> String) -> String {
        let counts = self.tallies().into_iter().filter(|(_, it)| it.count > 0);
        let tell = |(kind, tally): (&str, Tally)| match tally.count {
            count if count == self.tensor.len() => format!("all {kind}"),
            count => format!("{count} {kind}"),
        };
        let mut facts: Vec<_> = counts.map(tell).collect();
        match self.range().map(|range| range.map(spell)) {
            Some([least, greatest]) if least != greatest => {
                facts.insert(0, format!("{least} to {greatest}"));
            }
            Some([only, _]) if facts.is_empty() => facts.push(format!("all {only}")),
            Some([only, _]) => facts.push(format!("the rest {only}")),
            None if facts.is_empty() => facts.push("all defined".into()),
            None => {}
        }
        let sizes: Vec<_> = self.tensor.shape().iter().map(usize::to_string).collect();
        format!("<{}: {}>", sizes.join("x"), facts.join(", "))
    }

    pub fn to_json(&self, spell: impl FnMut(Value) -> Json) -> Json {
        let [least, greatest] = self.range().map(|it| it.map(spell)).unwrap_or_default();
        let mut json = json!({ "shape": self.tensor.shape(), "min": least, "max": greatest });
        for (kind, tally) in self.tallies() {
            json[kind.to_lowercase()] = tally.count.into();
        }
        json
    }
}
