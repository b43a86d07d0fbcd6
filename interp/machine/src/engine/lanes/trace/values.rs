//! Values of any type, as the `trace` hook of an op sees them.
//!
//! A small vector or tensor is a [`Tile`], with a scalar for each lane. A tensor that a loop
//! carries is a buffer, which the nest updates in place. That is right as long as nothing reads an
//! older version of it, so each version has a number, and the use of a stale one declines.

use std::any::Any;
use std::sync::Arc;

use mliri_ir::{BlockId, ValueId};
use smallvec::{SmallVec, smallvec};

use super::{Scalar, Tracer};
use crate::engine::code::Place;
use crate::engine::lanes::nest::{Buffer, BufferId, LoopId};
use crate::engine::plan::{OpView, Operand, Operands};
use crate::instruction::Form;
use crate::stop::{Attempt, Declined, Result, decline_unless};
use crate::value::{Shape, Tensor, Value, with_lane_type};

/// The most lanes of a tile. An op on a larger value is better off with its general function.
pub const MAX_TILE: usize = 1 << 12;
/// The most lanes of a tensor that the nest loads from or stores to.
const MAX_BUFFER_LANES: usize = 1 << 26;

pub type TracedValues = SmallVec<[Traced; 2]>;

/// The scalars of a value, in row-major order. Those of an array, a struct or a memref are its
/// slots, and have one dimension.
#[derive(Clone)]
pub struct Tile {
    pub shape: Shape,
    pub lanes: Arc<[Scalar]>,
}

impl Tile {
    pub fn new(shape: &[usize], lanes: impl Into<Arc<[Scalar]>>) -> Self {
        Self {
            shape: shape.into(),
            lanes: lanes.into(),
        }
    }
}

#[derive(Clone)]
pub enum Traced {
    /// A number or a pointer.
    Scalar(Scalar),
    Tile(Tile),
    /// A vector or tensor that is the same in every iteration.
    Given(Arc<Tensor>),
    /// A tensor that the nest updates in place.
    Updated(Updated),
}

#[derive(Clone, Copy)]
pub struct Updated {
    pub(in crate::engine::lanes) buffer: BufferId,
    version: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Version {
    number: u64,
    /// The loop in whose iteration it was made. A loop within that must not update it, since its
    /// next iteration would expect the same version again.
    made_in: Option<LoopId>,
}

/// Where a hook's loop keeps a value from one iteration to the next.
pub(super) enum Carrier {
    Scalar { slot: usize },
    Tile { first_slot: usize, shape: Shape },
    Buffer(BufferId),
}

impl From<Scalar> for Traced {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl From<Tile> for Traced {
    fn from(tile: Tile) -> Self {
        Self::Tile(tile)
    }
}

impl Traced {
    /// The results of an op that has only this one.
    pub fn result(value: impl Into<Self>) -> Attempt<TracedValues> {
        Ok(smallvec![value.into()])
    }

    pub fn scalar(&self) -> Attempt<Scalar> {
        match *self {
            Self::Scalar(scalar) => Ok(scalar),
            _ => Err(Declined),
        }
    }

    /// Those of a scalar or a tile.
    pub(in crate::engine::lanes) fn scalars(&self) -> &[Scalar] {
        match self {
            Self::Scalar(scalar) => std::slice::from_ref(scalar),
            Self::Tile(tile) => &tile.lanes,
            Self::Given(_) | Self::Updated(_) => &[],
        }
    }
}

impl<'p> Tracer<'_, 'p> {
    /// The op whose hook is running.
    pub fn op(&self) -> OpView<'p> {
        let program = self.cx.program();
        OpView::new(program.module().op(self.site.op), program)
    }

    /// The op's plan, which its general function shares.
    pub fn prepared<P: Any + Send + Sync>(
        &self,
        prepare: impl FnOnce(OpView<'p>) -> Result<P>,
    ) -> Attempt<&'p P> {
        Ok(self.site.cache.get_or_try(|| prepare(self.op()))?)
    }

    /// Traces an op that has no instruction, and gives its results.
    pub(in crate::engine::lanes) fn general(&mut self) -> Attempt<TracedValues> {
        let def = self.site.def.ok_or(Declined)?;
        if let Some(trace) = &def.trace {
            return trace(self);
        }
        let op = self.op();
        let operation = op.program().operation(*op).ok_or(Declined)?;
        let (operands, _) = op.all_operands().split_at(operation.arity());
        decline_unless(operands.len() == operation.arity())?;
        decline_unless(
            op.result_type()?
                .lane()
                .bit_width()
                .is_some_and(|width| width <= 64),
        )?;
        let tiles = operands.iter().map(|operand| self.tile(operand));
        let tiles = tiles.collect::<Attempt<SmallVec<[Tile; 3]>>>()?;
        let shape = &tiles[0].shape;
        decline_unless(tiles.iter().all(|tile| tile.shape == *shape))?;
        let lanes = (0..tiles[0].lanes.len()).map(|lane| {
            let row: SmallVec<[Scalar; 3]> = tiles.iter().map(|tile| tile.lanes[lane]).collect();
            self.compute(operation.clone(), &row)
        });
        Traced::result(Tile::new(shape, lanes.collect::<Attempt<Vec<_>>>()?))
    }

    pub(super) fn define_results(&mut self, results: TracedValues) -> Attempt {
        let targets = self.op().result_ids();
        decline_unless(targets.len() == results.len())?;
        for (&target, result) in targets.iter().zip(results) {
            // A shared value keeps the counters of the loops that it was made in, so it must not
            // leave them.
            if let Place::Shared(index) = *self.code.place(target) {
                let users = self.code.locality.other_users(index);
                let may_leave_block = matches!(result, Traced::Tile(_));
                let is_near = |&user| may_leave_block && self.is_in_loop_of_op(user);
                decline_unless(users.iter().all(is_near))?;
            }
            self.assign(target, result)?;
        }
        Ok(())
    }

    /// Whether a block lies in the innermost loop around the op that is being traced.
    fn is_in_loop_of_op(&self, block: BlockId) -> bool {
        let loops = &self.code.loops;
        let home = self.op().block().map(|it| self.code.start_of(it.id()));
        let innermost = home.and_then(|pc| loops.around(pc).next());
        innermost.is_some_and(|index| loops.contains(index, self.code.start_of(block)))
    }

    /// Any value of the frame.
    pub fn value(&mut self, id: ValueId) -> Attempt<Traced> {
        match self.code.place(id) {
            Place::Slots(first, form) => {
                let first = *first as usize;
                let shape = match &**form {
                    Form::Number { .. } | Form::Pointer => {
                        return Ok(self.frame.read(first).into());
                    }
                    Form::Wide => return Err(Declined),
                    Form::Lanes { shape, lane, .. } if lane.slots() == 1 => shape.clone(),
                    _ => smallvec![form.slots()],
                };
                Ok(Tile::new(&shape, &self.read_slots(first, form.slots())[..]).into())
            }
            Place::Shared(index) => match self.shared.get(index) {
                Some(value) => Ok(value.clone()),
                None => {
                    let Some(Value::Tensor(tensor)) = self.cx.thread.read(id) else {
                        return Err(Declined);
                    };
                    if self.seen.tensors.iter().all(|&(seen, _)| seen != id) {
                        self.seen.tensors.push((id, tensor.clone()));
                    }
                    Ok(Traced::Given(tensor))
                }
            },
            Place::Constant(value) => match &**value {
                Value::Tensor(tensor) => {
                    // A value of the frame may be this very tensor now, and another next time.
                    self.seen.inspect(tensor);
                    Ok(Traced::Given(tensor.clone()))
                }
                number => self.known(number).map(Traced::Scalar),
            },
            Place::Nowhere => Err(Declined),
        }
    }

    /// A number that comes from no slot.
    fn known(&mut self, number: &Value) -> Attempt<Scalar> {
        let word = number.number()?.word().ok_or(Declined)?;
        if !word.is_defined() {
            self.seen.fixed.insert(word.meta);
        }
        Ok(word.into())
    }

    /// Adds the scalars of a tensor, and of any arrays or vectors in it.
    fn flatten(&mut self, tensor: &Tensor, lanes: &mut Vec<Scalar>) -> Attempt {
        decline_unless(tensor.len() <= MAX_TILE.saturating_sub(lanes.len()))?;
        tensor.iter().try_for_each(|lane| match &lane {
            Value::Tensor(inner) => self.flatten(inner, lanes),
            _ => self.known(&lane).map(|scalar| lanes.push(scalar)),
        })
    }

    /// Replaces a value of the frame.
    pub fn assign(&mut self, id: ValueId, value: Traced) -> Attempt {
        match (self.code.place(id), value) {
            (Place::Slots(first, form), Traced::Scalar(scalar)) if form.slots() == 1 => {
                self.frame.write(*first as usize, scalar)
            }
            (Place::Slots(first, form), value) => {
                let tile = self.tile_of(&value)?;
                decline_unless(tile.lanes.len() == form.slots())?;
                self.write_slots(*first as usize, &tile.lanes);
            }
            (Place::Shared(index), value) => _ = self.shared.insert(*index, value),
            (Place::Constant(_) | Place::Nowhere, _) => return Err(Declined),
        }
        Ok(())
    }

    /// Nothing will read this value again, so the nest need not compute it.
    pub(super) fn forget(&mut self, id: ValueId) {
        if let Place::Slots(first, form) = self.code.place(id) {
            for slot in *first as usize..*first as usize + form.slots() {
                self.frame.write(slot, Scalar::DEAD);
            }
        }
    }

    pub fn read(&mut self, operand: Operand) -> Attempt<Traced> {
        self.value(self.op().value_of(operand).id())
    }

    pub fn read_each(&mut self, operands: Operands) -> Attempt<TracedValues> {
        operands.iter().map(|operand| self.read(operand)).collect()
    }

    pub fn scalar(&mut self, operand: Operand) -> Attempt<Scalar> {
        self.read(operand)?.scalar()
    }

    pub fn scalars(&mut self, operands: Operands) -> Attempt<Vec<Scalar>> {
        operands
            .iter()
            .map(|operand| self.scalar(operand))
            .collect()
    }

    /// A scalar is a tile with no dimensions.
    pub fn tile(&mut self, operand: Operand) -> Attempt<Tile> {
        let value = self.read(operand)?;
        self.tile_of(&value)
    }

    pub fn tile_of(&mut self, value: &Traced) -> Attempt<Tile> {
        let mut lanes = Vec::new();
        let mut shape = self.shape_of(value);
        match value {
            Traced::Tile(tile) => return Ok(tile.clone()),
            Traced::Scalar(scalar) => lanes.push(*scalar),
            Traced::Given(tensor) => {
                self.seen.inspect(tensor);
                self.flatten(tensor, &mut lanes)?;
                if lanes.len() != tensor.len() {
                    shape = smallvec![lanes.len()];
                }
            }
            Traced::Updated(_) => {
                let len: usize = shape.iter().product();
                decline_unless(len <= MAX_TILE)?;
                for position in 0..len {
                    lanes.push(self.lane(value, Scalar::known(position as u64))?);
                }
            }
        }
        self.spend(lanes.len() / 4)?;
        Ok(Tile::new(&shape, lanes))
    }

    pub fn shape_of(&self, value: &Traced) -> Shape {
        match value {
            Traced::Scalar(_) => Shape::new(),
            Traced::Tile(tile) => tile.shape.clone(),
            Traced::Given(tensor) => tensor.shape().into(),
            Traced::Updated(updated) => self.tensor_in(updated.buffer).0.shape().into(),
        }
    }

    /// The tensor that a buffer starts as, and the bytes of each lane.
    fn tensor_in(&self, buffer: BufferId) -> (&Tensor, u8) {
        match &self.nest.buffers[buffer.0] {
            Buffer::Tensor { tensor, width } => {
                (tensor, with_lane_type!(*width, L => size_of::<L>() as u8))
            }
            Buffer::Memory { .. } => unreachable!("only tensors have versions"),
        }
    }

    fn add_buffer(&mut self, tensor: &Arc<Tensor>) -> Attempt<BufferId> {
        // A buffer holds the bytes of a tensor as memory would.
        decline_unless(cfg!(target_endian = "little"))?;
        decline_unless((1..=MAX_BUFFER_LANES).contains(&tensor.len()))?;
        let width = tensor.get(0).number()?.width();
        decline_unless((1..=64).contains(&width))?;
        let tensor = tensor.clone();
        self.nest.buffers.push(Buffer::Tensor { tensor, width });
        Ok(BufferId(self.nest.buffers.len() - 1))
    }

    /// The buffer from which a tensor that never changes is loaded.
    fn buffer_of_given(&mut self, given: &Arc<Tensor>) -> Attempt<BufferId> {
        let holds_it = |id: &BufferId| match &self.nest.buffers[id.0] {
            Buffer::Tensor { tensor, .. } => {
                Arc::ptr_eq(tensor, given) && !self.versions.contains_key(id)
            }
            _ => false,
        };
        match (0..self.nest.buffers.len()).map(BufferId).find(holds_it) {
            Some(id) => Ok(id),
            None => self.add_buffer(given),
        }
    }

    /// The address of a tensor's lane in its buffer, and its size.
    fn address_in(&mut self, buffer: BufferId, position: Scalar) -> Attempt<(Scalar, u8)> {
        let (tensor, size) = self.tensor_in(buffer);
        self.require_within(position, 0..=tensor.len() as i64 - 1)?;
        Ok((
            self.add_multiple(Scalar::known(0), size.into(), position)?,
            size,
        ))
    }

    /// The lane at a row-major position.
    pub fn lane(&mut self, value: &Traced, position: Scalar) -> Attempt<Scalar> {
        let known = position.literal().map(|position| position as usize);
        let buffer = match (value, known) {
            (Traced::Scalar(scalar), _) => return Ok(*scalar),
            (Traced::Tile(tile), _) => return tile.lanes.get(known?).copied().ok_or(Declined),
            (Traced::Given(tensor), _) if let Some(lane) = tensor.as_splat() => {
                self.seen.inspect(tensor);
                return self.known(lane);
            }
            (Traced::Given(tensor), _) => self.buffer_of_given(tensor)?,
            (Traced::Updated(updated), _) => {
                decline_unless(self.versions[&updated.buffer].number == updated.version)?;
                updated.buffer
            }
        };
        let (address, size) = self.address_in(buffer, position)?;
        self.load_from(buffer, address, size)
    }

    /// The value, with other lanes at some row-major positions.
    pub fn with_lanes(
        &mut self,
        value: &Traced,
        lanes: impl IntoIterator<Item = (Scalar, Scalar)>,
    ) -> Attempt<Traced> {
        if let Some(buffer) = self.updatable(value) {
            for (position, lane) in lanes {
                let (address, size) = self.address_in(buffer, position)?;
                self.store_to(buffer, address, size, lane)?;
            }
            return Ok(self.next_version(buffer));
        }
        let tile = self.tile_of(value)?;
        let mut changed = tile.lanes.to_vec();
        for (position, lane) in lanes {
            *changed
                .get_mut(position.literal()? as usize)
                .ok_or(Declined)? = lane;
        }
        Ok(Tile::new(&tile.shape, changed).into())
    }

    /// The buffer of a tensor that may be updated in place here.
    fn updatable(&self, value: &Traced) -> Option<BufferId> {
        let Traced::Updated(Updated { buffer, version }) = *value else {
            return None;
        };
        let latest = self.versions[&buffer];
        (latest.number == version && latest.made_in == self.innermost_loop()).then_some(buffer)
    }

    /// Makes every other version of the buffer's tensor stale.
    fn next_version(&mut self, buffer: BufferId) -> Traced {
        self.versions_issued += 1;
        let version = Version {
            number: self.versions_issued,
            made_in: self.innermost_loop(),
        };
        self.versions.insert(buffer, version);
        Traced::Updated(Updated {
            buffer,
            version: version.number,
        })
    }

    /// Finds a place for a value that a loop carries, and puts its initial value there.
    pub(super) fn carry(&mut self, init: Traced) -> Attempt<Carrier> {
        if let Some(buffer) = self.updatable(&init) {
            return Ok(Carrier::Buffer(buffer));
        }
        let carrier = match &init {
            Traced::Scalar(_) => Carrier::Scalar {
                slot: self.frame.add_slots(1),
            },
            // Within another loop, the buffer would have to start afresh in each iteration.
            Traced::Given(tensor) if self.open_loops.is_empty() => {
                let buffer = self.add_buffer(tensor)?;
                self.next_version(buffer);
                return Ok(Carrier::Buffer(buffer));
            }
            _ => {
                let Tile { shape, lanes } = self.tile_of(&init)?;
                let first_slot = self.frame.add_slots(lanes.len());
                self.write_slots(first_slot, &lanes);
                return Ok(Carrier::Tile { first_slot, shape });
            }
        };
        self.give_to(&carrier, init)?;
        Ok(carrier)
    }

    pub(super) fn take_from(&mut self, carrier: &Carrier) -> Traced {
        match *carrier {
            Carrier::Scalar { slot } => self.frame.read(slot).into(),
            Carrier::Tile {
                first_slot,
                ref shape,
            } => {
                let lanes = self.read_slots(first_slot, shape.iter().product());
                Tile::new(shape, &lanes[..]).into()
            }
            Carrier::Buffer(buffer) => self.next_version(buffer),
        }
    }

    pub(super) fn give_to(&mut self, carrier: &Carrier, value: Traced) -> Attempt {
        match *carrier {
            Carrier::Scalar { slot } => self.frame.write(slot, value.scalar()?),
            Carrier::Tile {
                first_slot,
                ref shape,
            } => {
                let tile = self.tile_of(&value)?;
                decline_unless(tile.shape == *shape)?;
                self.write_slots(first_slot, &tile.lanes);
            }
            Carrier::Buffer(buffer) if self.updatable(&value) == Some(buffer) => {}
            Carrier::Buffer(buffer) => {
                let tile = self.tile_of(&value)?;
                decline_unless(&tile.shape[..] == self.tensor_in(buffer).0.shape())?;
                let whole = self.next_version(buffer);
                let positions = (0..).map(Scalar::known);
                self.with_lanes(&whole, positions.zip(tile.lanes.iter().copied()))?;
            }
        }
        Ok(())
    }
}
