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
    /// The size of one element, in bytes.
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
    /// Calls the program's function on two elements, and goes on with their order.
    fn call(
        self,
        cx: &mut OpContext<'_>,
        [first, second]: [Pointer; 2],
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
        let mut arguments: Values = smallvec![first.into(), second.into()];
        arguments.extend(self.context.map(Value::from));
        cx.call(cx.program().module().op(self.function), arguments)
    }
}

pub(super) fn register(library: &mut Library) {
    library.define("qsort", |cx, parameters| sort(cx, parameters, None));
    library.define("qsort_r", |cx, (parameters, Unchecked(context))| {
        sort(cx, parameters, Some(context))
    });
    library.define("bsearch", search);
}

fn sort(
    cx: &mut OpContext<'_>,
    (declaration, start, count, size, function): (Declaration, Pointer, u64, u64, Pointer),
    context: Option<Pointer>,
) -> Step {
    if count < 2 || size == 0 {
        return declaration.give(cx, ());
    }
    let bytes = count.saturating_mul(size);
    cx.memory.probe(start, bytes, 1, Action::Write)?;
    let comparator = Comparator {
        function: cx.function_at(function)?.id(),
        context,
    };
    let array = Array {
        start,
        count: count as usize,
        size,
    };
    MergeSort::new(array, comparator, declaration)?.advance(cx)
}

fn search(
    cx: &mut OpContext<'_>,
    parameters: (Declaration, Unchecked, Pointer, u64, u64, Pointer),
) -> Step {
    let (declaration, Unchecked(key), start, count, size, function) = parameters;
    let comparator = Comparator {
        function: cx.function_at(function)?.id(),
        context: None,
    };
    let array = Array {
        start,
        count: count as usize,
        size,
    };
    let search = BinarySearch {
        array,
        key,
        comparator,
        declaration,
    };
    search.within(cx, 0..array.count)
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
        let compared = [self.key, self.array.element(middle)];
        self.comparator
            .call(cx, compared, move |cx, order| match order {
                Ordering::Less => self.within(cx, range.start..middle),
                Ordering::Greater => self.within(cx, middle + 1..range.end),
                Ordering::Equal => self.declaration.give(cx, self.array.element(middle)),
            })
    }
}

/// What is still to be done to a range of the indices.
#[derive(Clone, Copy)]
enum Task {
    Sort,
    /// Its two halves are sorted by then.
    Merge,
}

/// A sort that can stop at each comparison. It sorts the indices of the elements, which move once,
/// at the end.
#[derive(Clone)]
struct MergeSort {
    array: Array,
    comparator: Comparator,
    declaration: Declaration,
    order: Vec<usize>,
    /// The tasks for ranges of `order`, with the next one last.
    agenda: Vec<(Task, Range<usize>)>,
    /// The merge that is under way: what is left of its halves, and its output.
    halves: [Range<usize>; 2],
    merged: Vec<usize>,
}

impl MergeSort {
    fn new(array: Array, comparator: Comparator, declaration: Declaration) -> Result<Box<Self>> {
        let mut order = mliri_machine::host::zeroed(array.count)?;
        for (index, slot) in order.iter_mut().enumerate() {
            *slot = index;
        }
        let agenda = vec![(Task::Sort, 0..array.count)];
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

    /// Works until two elements must be compared, or all are in order.
    fn advance(mut self: Box<Self>, cx: &mut OpContext<'_>) -> Step {
        while self.halves.iter().any(Range::is_empty) {
            // What is left of the second half is in its place already.
            let [first, second] = std::mem::take(&mut self.halves);
            self.merged.extend_from_slice(&self.order[first]);
            self.order[second.start - self.merged.len()..second.start]
                .copy_from_slice(&self.merged);
            self.merged.clear();
            let Some((task, range)) = self.agenda.pop() else {
                return self.finish(cx);
            };
            let middle = range.start.midpoint(range.end);
            let [first, second] = [range.start..middle, middle..range.end];
            match task {
                Task::Merge => self.halves = [first, second],
                Task::Sort if range.len() > 1 => {
                    self.agenda.push((Task::Merge, range));
                    self.agenda.push((Task::Sort, second));
                    self.agenda.push((Task::Sort, first));
                }
                Task::Sort => {}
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

    /// Moves the elements into their order, through a copy of the array.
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
