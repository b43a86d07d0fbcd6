//! `qsort` and `bsearch`, which call back into the program. Both compare in the order that glibc
//! does.

use std::cmp::Ordering;
use std::ops::Range;

use mliri_ir::OpId;
use mliri_machine::memory::{Action, Kind, Request};
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value, Values};
use mliri_machine::{OpContext, Step};
use smallvec::smallvec;

use crate::runtime::native::{Declaration, Define, Unchecked};

#[derive(Clone, Copy)]
struct Array {
    start: Pointer,
    count: usize,
    size: u64,
}

impl Array {
    fn element(self, index: usize) -> Pointer {
        self.start
            .offset((index as u64).wrapping_mul(self.size) as i64)
    }
}

#[derive(Clone, Copy)]
struct Comparator {
    function: OpId,
    /// The third argument, for `qsort_r`.
    context: Option<Pointer>,
}

impl Comparator {
    fn call(
        self,
        cx: &mut OpContext<'_>,
        [a, b]: [Pointer; 2],
        rest: impl FnOnce(&mut OpContext<'_>, Ordering) -> Step + Clone + Send + Sync + 'static,
    ) -> Step {
        cx.then(|cx, results| match &results[..] {
            [Value::Number(order)] => {
                let order = Value::from(order.extract(0, 32))
                    .to_i64("the result of the comparison function")?;
                rest(cx, order.cmp(&0))
            }
            _ => Err(Stop::ub(
                Ub::CallMismatch,
                "the comparison function does not return an integer",
            )),
        });
        let mut arguments: Values = smallvec![a.into(), b.into()];
        arguments.extend(self.context.map(Value::from));
        cx.call(cx.program().module().op(self.function), arguments)
    }
}

pub(super) fn register(library: &mut Library) {
    for (name, has_context) in [("qsort", false), ("qsort_r", true)] {
        library.define_with(name, move |cx, arguments| {
            let (declaration, start, count, size, function): (Declaration, _, u64, u64, _) =
                arguments.take(cx)?;
            let context = if has_context {
                Some(arguments.take::<Unchecked>(cx)?.0)
            } else {
                None
            };
            if count < 2 || size == 0 {
                return declaration.give(cx, ());
            }
            cx.memory
                .probe(start, count.saturating_mul(size), 1, Action::Write)?;
            let comparator = Comparator {
                function: cx.function_at(function)?.id(),
                context,
            };
            MergeSort::new(
                Array {
                    start,
                    count: count as usize,
                    size,
                },
                comparator,
                declaration,
            )?
            .advance(cx)
        });
    }
    library.define(
        "bsearch",
        |cx, (declaration, Unchecked(key), start, count, size, function): (_, _, _, u64, _, _)| {
            let comparator = Comparator {
                function: cx.function_at(function)?.id(),
                context: None,
            };
            let array = Array {
                start,
                count: count as usize,
                size,
            };
            BinarySearch {
                array,
                key,
                comparator,
                declaration,
            }
            .within(cx, 0..array.count)
        },
    );
}

#[derive(Clone, Copy)]
struct BinarySearch {
    array: Array,
    key: Pointer,
    comparator: Comparator,
    declaration: Declaration,
}

impl BinarySearch {
    fn within(self, cx: &mut OpContext<'_>, range: Range<usize>) -> Step {
        if range.is_empty() {
            return self.declaration.give(cx, Pointer::NULL);
        }
        let middle = range.start.midpoint(range.end);
        self.comparator.call(
            cx,
            [self.key, self.array.element(middle)],
            move |cx, order| match order {
                Ordering::Less => self.within(cx, range.start..middle),
                Ordering::Greater => self.within(cx, middle + 1..range.end),
                Ordering::Equal => self.declaration.give(cx, self.array.element(middle)),
            },
        )
    }
}

/// It sorts the indices of the elements, which move once, at the end.
#[derive(Clone)]
struct MergeSort {
    array: Array,
    comparator: Comparator,
    declaration: Declaration,
    order: Vec<usize>,
    /// Ranges of `order` to sort, the next one last, and whether their halves are sorted by then.
    agenda: Vec<(Range<usize>, bool)>,
    /// The merge that is under way: what is left of its halves, and its output.
    halves: [Range<usize>; 2],
    merged: Vec<usize>,
}

impl MergeSort {
    fn new(array: Array, comparator: Comparator, declaration: Declaration) -> Result<Box<Self>> {
        let mut order = mliri_machine::host::zeroed(array.count)?;
        order
            .iter_mut()
            .enumerate()
            .for_each(|(index, slot)| *slot = index);
        let agenda = vec![(0..array.count, false)];
        Ok(Box::new(Self {
            array,
            comparator,
            declaration,
            order,
            agenda,
            halves: [0..0, 0..0],
            merged: Vec::new(),
        }))
    }

    fn advance(mut self: Box<Self>, cx: &mut OpContext<'_>) -> Step {
        while self.halves.iter().any(Range::is_empty) {
            // What is left of the second half is in its place already.
            let [first, second] = std::mem::take(&mut self.halves);
            self.merged.extend_from_slice(&self.order[first]);
            self.order[second.start - self.merged.len()..second.start]
                .copy_from_slice(&self.merged);
            self.merged.clear();
            let Some((range, is_ready)) = self.agenda.pop() else {
                return self.finish(cx);
            };
            let middle = range.start.midpoint(range.end);
            let [first, second] = [range.start..middle, middle..range.end];
            if is_ready {
                self.halves = [first, second];
            } else if range.len() > 1 {
                self.agenda
                    .extend([(range, true), (second, false), (first, false)]);
            }
        }
        let heads = self
            .halves
            .each_ref()
            .map(|half| self.array.element(self.order[half.start]));
        self.comparator.call(cx, heads, move |cx, order| {
            let half = &mut self.halves[usize::from(order.is_gt())];
            self.merged.push(self.order[half.start]);
            half.start += 1;
            self.advance(cx)
        })
    }

    fn finish(&self, cx: &mut OpContext<'_>) -> Step {
        let total = self.array.count as u64 * self.array.size;
        let copy = Array {
            start: cx
                .memory
                .allocate(Request::new(Kind::External, total, 16))?,
            ..self.array
        };
        cx.memory.copy(copy.start, self.array.start, total)?;
        for (to, &from) in self.order.iter().enumerate() {
            cx.memory
                .copy(self.array.element(to), copy.element(from), self.array.size)?;
        }
        cx.memory.free(copy.start, Kind::External)?;
        self.declaration.give(cx, ())
    }
}
