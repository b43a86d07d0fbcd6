//! The values whose registers a product has yet to write, or that no fence has followed.

use mliri_ir::{Op, OpId, Value, ValueId};
use mliri_machine::stop::Result;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::roles::{self, Role};
use crate::hardware::broken;

/// A product that no wait has retired.
#[derive(Clone, Copy, PartialEq, Eq)]
struct InFlight {
    product: OpId,
    /// How many groups have been committed since, that of the product included.
    commits: u64,
}

/// What is known of one register.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Mark {
    /// Present if a product has yet to write it.
    in_flight: Option<InFlight>,
    /// Present if an ordinary op has written it since the last fence.
    writer: Option<OpId>,
}

impl Mark {
    fn is_blank(self) -> bool {
        self == Self::default()
    }

    /// It forbids what either does, for as long as either does.
    fn join(self, other: Self) -> Self {
        let products = self.in_flight.into_iter().chain(other.in_flight);
        Self {
            in_flight: products.min_by_key(|product| product.commits),
            writer: self.writer.or(other.writer),
        }
    }
}

/// An entry for each field of a struct, or one for any other value.
type Fields = SmallVec<[Mark; 1]>;

/// Most values have only blank marks, and no entry.
#[derive(Clone, Default)]
pub(super) struct Marks(FxHashMap<ValueId, Fields>);

fn field_count(value: Value<'_>) -> usize {
    value.ty().fields().map_or(1, <[_]>::len)
}

impl Marks {
    /// Adds the marks of another path, and tells whether any was new.
    pub fn join(&mut self, other: Self) -> bool {
        let mut has_news = false;
        for (value, theirs) in other.0 {
            let ours = self.0.entry(value).or_default();
            ours.resize(ours.len().max(theirs.len()), Mark::default());
            for (mark, other) in ours.iter_mut().zip(theirs) {
                let joined = mark.join(other);
                has_news |= joined != *mark;
                *mark = joined;
            }
        }
        has_news
    }

    /// The mark of a register that is made of all these values.
    fn merged(&self, values: &[ValueId]) -> Mark {
        let fields = values.iter().filter_map(|value| self.0.get(value));
        fields.flatten().copied().fold(Mark::default(), Mark::join)
    }

    fn set(&mut self, value: ValueId, fields: Fields) {
        if fields.iter().all(|mark| mark.is_blank()) {
            self.0.remove(&value);
        } else {
            self.0.insert(value, fields);
        }
    }

    fn mark_all<'m>(&mut self, values: impl Iterator<Item = Value<'m>>, mark: Mark) {
        for value in values {
            self.set(value.id(), smallvec![mark; field_count(value)]);
        }
    }

    pub fn note_written<'m>(&mut self, values: impl Iterator<Item = Value<'m>>, writer: Op<'m>) {
        let mark = Mark {
            in_flight: None,
            writer: Some(writer.id()),
        };
        self.mark_all(values, mark);
    }

    /// Each of the last targets gets the marks of one of the last sources. What a loop carries
    /// comes after its bounds and its counter.
    pub fn pass(&mut self, sources: &[ValueId], targets: &[ValueId]) {
        let fields_of = |source| self.0.get(source).cloned().unwrap_or_default();
        let mut passed: Vec<_> = sources.iter().map(fields_of).collect();
        for &target in targets.iter().rev() {
            self.set(target, passed.pop().unwrap_or_default());
        }
    }

    /// Marks the results of an op, unless it breaks a rule.
    pub fn run(&mut self, op: Op<'_>, role: Role) -> Result<()> {
        let operands = op.operand_ids();
        match role {
            Role::Product { has_own_fence, .. } => {
                if !has_own_fence {
                    self.require_fenced(op)?;
                }
                let in_flight = Some(InFlight {
                    product: op.id(),
                    commits: 0,
                });
                let writer = None;
                self.mark_all(op.results(), Mark { in_flight, writer });
            }
            // An op with no operands gives a constant, which is in its register from the start.
            Role::Use if operands.is_empty() => {}
            Role::Use => {
                self.require_retired(op)?;
                self.note_written(op.results(), op);
            }
            Role::Wait(_) | Role::Pass => self.pass_through(op),
            Role::Move | Role::Select => self.mark_all(op.results(), self.merged(operands)),
            Role::Extract(field) => {
                let fields = self.0.get(&operands[0]);
                let mark = fields.and_then(|fields| fields.get(field).copied());
                self.mark_all(op.results(), mark.unwrap_or_default());
            }
            Role::Insert(field) => self.insert(op, field),
            Role::Fence | Role::Commit | Role::Control | Role::Call => {}
        }
        Ok(())
    }

    pub fn require_retired(&self, user: Op<'_>) -> Result<()> {
        let Some(InFlight { product, .. }) = self.merged(user.operand_ids()).in_flight else {
            return Ok(());
        };
        let message = "the result of a wgmma is used before a wait has retired its group";
        Err(broken(message).with_note(product, "the wgmma is here"))
    }

    fn require_fenced(&self, product: Op<'_>) -> Result<()> {
        for (position, &operand) in product.operand_ids().iter().enumerate() {
            if let Some(writer) = self.merged(&[operand]).writer
                && roles::holds_entries(product, position)
            {
                let message =
                    "a wgmma takes registers that were written after the last `wgmma.fence`";
                return Err(broken(message).with_note(writer, "they are written here"));
            }
        }
        Ok(())
    }

    /// The op gives its operands back, as so many results or as the fields of one.
    fn pass_through(&mut self, op: Op<'_>) {
        let operands = op.operand_ids();
        match *op.result_ids() {
            _ if op.results().len() == operands.len() => self.pass(operands, op.result_ids()),
            [result] if field_count(op.result(0)) == operands.len() => {
                let fields = operands.iter().map(|&operand| self.merged(&[operand]));
                self.set(result, fields.collect());
            }
            _ => self.mark_all(op.results(), self.merged(operands)),
        }
    }

    fn insert(&mut self, op: Op<'_>, field: usize) {
        let whole = op.operand(0);
        // A struct is built field by field, and a copy of its marks for each would fill the memory.
        let is_being_built = whole
            .defining_op()
            .is_some_and(|maker| maker.name() == op.name());
        let fields = if is_being_built {
            self.0.remove(&whole.id())
        } else {
            self.0.get(&whole.id()).cloned()
        };
        let mut fields = fields.unwrap_or_default();
        fields.resize(field_count(whole), Mark::default());
        if let Some(entry) = fields.get_mut(field) {
            *entry = self.merged(&op.operand_ids()[1..]);
        }
        self.set(op.result(0).id(), fields);
    }

    fn update(&mut self, change: impl Fn(&mut Mark)) {
        self.0.retain(|_, fields| {
            fields.iter_mut().for_each(&change);
            !fields.iter().all(|mark| mark.is_blank())
        });
    }

    pub fn fence(&mut self) {
        self.update(|mark| mark.writer = None);
    }

    pub fn commit(&mut self) {
        self.update(|mark| {
            if let Some(product) = &mut mark.in_flight {
                product.commits += 1;
            }
        });
    }

    /// All but the latest `pending` groups are complete.
    pub fn wait(&mut self, pending: u64) {
        self.update(|mark| {
            mark.in_flight = mark.in_flight.filter(|product| product.commits <= pending);
        });
    }
}
