//! What a general function sees: its op, the op's operands, and the frame that it runs in.

use std::any::Any;

use mliri_ir::{DataLayout, Op, OpId, Type};

use super::OpContext;
use super::thread::{Frame, Owned, Pending};
use crate::allocation::Kind;
use crate::engine::plan::{OpView, Operand, Operands};
use crate::memory::{Request, layout_of};
use crate::stop::{Result, Stop};
use crate::value::{Pointer, Value, Values};

/// An op that is under way in some frame, to which a thread can unwind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResumePoint {
    depth: usize,
    function: OpId,
    serial: u32,
    pc: u32,
    pending: usize,
}

impl ResumePoint {
    /// For keeping it in the program's memory.
    pub fn to_words(self) -> [u32; 5] {
        [
            self.depth as u32,
            self.function.0,
            self.serial,
            self.pc,
            self.pending as u32,
        ]
    }

    pub fn from_words([depth, function, serial, pc, pending]: [u32; 5]) -> Self {
        Self {
            depth: depth as usize,
            function: OpId(function),
            serial,
            pc,
            pending: pending as usize,
        }
    }

    pub fn function(self) -> OpId {
        self.function
    }
}

impl<'p> OpContext<'p> {
    /// The op that is running.
    #[inline]
    pub fn op(&self) -> Op<'p> {
        self.program.module().op(self.site.op)
    }

    pub fn layout(&self) -> &'p DataLayout {
        self.program.layout()
    }

    /// The plan that `prepare` makes of the running op. It runs once for each op and type `P`.
    #[inline]
    pub fn prepared<P: Any + Send + Sync>(
        &self,
        prepare: impl FnOnce(OpView<'p>) -> Result<P>,
    ) -> Result<&'p P> {
        self.site.cache.get_or_try(|| prepare(self.view()))
    }

    /// The plan of the running op, for the part of its work that comes after a region or a call.
    #[inline]
    pub fn plan<P: Any + Send + Sync>(&self) -> Result<&'p P> {
        self.prepared(|op| Err(Stop::invalid(format!("`{}` has no such plan", op.name()))))
    }

    /// The running op, as its `prepare` function sees it.
    #[inline]
    pub fn view(&self) -> OpView<'p> {
        OpView::new(self.op(), self.program)
    }

    #[inline]
    pub fn read(&self, operand: Operand) -> Result<Value> {
        let value = self.value(self.op().operand(operand.position()))?;
        let Some(resolve) = self.options.resolve_undef else {
            return Ok(value);
        };
        let position = operand.position() as u64;
        resolve(value, self.options.seed << 48 ^ self.steps << 8 ^ position)
    }

    pub fn read_each(&self, operands: Operands) -> Result<Values> {
        // A plain loop is much faster than collecting results.
        let mut values = Values::new();
        for operand in operands.iter() {
            values.push(self.read(operand)?);
        }
        Ok(values)
    }

    /// The operand, moved out of the frame if this is its last use, so that it can be changed in
    /// place. It must not be read again.
    pub fn consume(&mut self, operand: Operand) -> Result<Value> {
        let position = operand.position();
        let ids = self.op().operand_ids();
        let is_dying = position < u64::BITS as usize && self.site.dying >> position & 1 != 0;
        if is_dying
            && ids.iter().filter(|&&id| id == ids[position]).count() == 1
            && let Some(value) = self.thread.remove(ids[position])
        {
            return Ok(value);
        }
        self.read(operand)
    }

    pub fn consume_each(&mut self, operands: Operands) -> Result<Values> {
        let mut values = Values::new();
        for operand in operands.iter() {
            values.push(self.consume(operand)?);
        }
        Ok(values)
    }

    pub fn consume_all(&mut self) -> Result<Values> {
        self.consume_each(self.view().all_operands())
    }

    pub fn type_of(&self, operand: Operand) -> &'p Type {
        self.view().type_of(operand)
    }

    /// Any value of the running frame. Only an op's own operands are sure to be there: see
    /// `OpDef::pins_values`.
    #[inline]
    pub fn value(&self, value: mliri_ir::Value<'_>) -> Result<Value> {
        let absent = || Stop::invalid(format!("`{}` has no value here", value.name()));
        self.thread.read(value.id()).ok_or_else(absent)
    }

    pub fn result_type(&self, index: usize) -> &'p Type {
        self.op().result(index).ty()
    }

    /// With no `align`, the type's own.
    pub fn load(&mut self, pointer: Pointer, ty: &Type, align: Option<u64>) -> Result<Value> {
        let align = self.alignment(ty, align)?;
        self.memory.load(pointer, ty, align, self.program.layout())
    }

    pub fn store(
        &mut self,
        pointer: Pointer,
        value: &Value,
        ty: &Type,
        align: Option<u64>,
    ) -> Result<()> {
        let align = self.alignment(ty, align)?;
        self.memory
            .store(pointer, value, ty, align, self.program.layout())
    }

    fn alignment(&self, ty: &Type, given: Option<u64>) -> Result<u64> {
        given
            .filter(|&align| align > 0)
            .map_or_else(|| Ok(layout_of(ty, self.layout())?.align), Ok)
    }

    /// Undef bytes that last until the running function returns.
    pub fn allocate_on_stack(&mut self, size: u64, align: u64, space: u32) -> Result<Pointer> {
        let request = Request::new(Kind::Stack, size, align)
            .pointer_width(self.layout().pointer_width(space));
        let pointer = self.memory.allocate(request)?;
        self.free_on_return(pointer);
        Ok(pointer)
    }

    /// Makes the pointer's allocation end when the running function returns.
    pub fn free_on_return(&mut self, pointer: Pointer) {
        let allocation = pointer.allocation().map(Owned::Allocation);
        self.thread.owned.extend(allocation);
    }

    /// What the running frame owns, oldest first.
    pub fn owned(&self) -> &[Owned] {
        &self.thread.owned[self.thread.frame.owned as usize..]
    }

    /// The running frame ends these when it returns.
    pub fn adopt(&mut self, owned: impl IntoIterator<Item = Owned>) {
        self.thread.owned.extend(owned);
    }

    /// Ends all but the first `kept` of [`Self::owned`].
    pub fn release_owned(&mut self, kept: usize) {
        self.thread
            .release_owned(self.thread.frame.owned as usize + kept, &mut self.memory);
    }

    /// The function whose frame is running.
    pub fn function(&self) -> Op<'p> {
        self.program.module().op(self.thread.frame.code.function)
    }

    /// The running op, then the call that is under way in each caller.
    pub fn resume_points(&self) -> impl Iterator<Item = (Op<'p>, ResumePoint)> {
        let module = self.program.module();
        let depths = (1..=self.thread.callers.len()).rev();
        let ends = std::iter::once(self.thread.pending.len())
            .chain(self.thread.frames().map(|frame| frame.pending as usize));
        self.thread.frames().zip(depths).zip(ends).map(
            move |((frame, depth), end): ((&Frame<'p>, _), _)| {
                let of_frame = &self.thread.pending[frame.pending as usize..end];
                let pending = end
                    - of_frame
                        .iter()
                        .rev()
                        .take_while(|pending| matches!(pending, Pending::Then(_)))
                        .count();
                (
                    module.op(frame.code.site_at(frame.pc).op),
                    ResumePoint {
                        depth,
                        function: frame.code.function,
                        serial: frame.serial,
                        pc: frame.pc,
                        pending,
                    },
                )
            },
        )
    }

    /// Ends the frames above the point and makes its op the running one, with nothing left to do:
    /// the `Flow` that is returned next is that op's. False if the point's frame has ended.
    pub fn unwind_to(&mut self, point: ResumePoint) -> bool {
        let thread = &mut self.thread;
        let frame = thread
            .callers
            .get(point.depth)
            .or((thread.callers.len() == point.depth).then_some(&thread.frame));
        let is_its_own = |frame: &Frame<'_>| {
            (frame.serial, frame.code.function) == (point.serial, point.function)
                && (point.pc as usize) < frame.code.fallbacks.len()
                && point.pending >= frame.pending as usize
        };
        if !frame.is_some_and(is_its_own) {
            return false;
        }
        self.memory.unwinding(|memory| {
            while thread.callers.len() > point.depth {
                thread.pop_frame(memory);
            }
        });
        thread.pending.truncate(point.pending);
        thread.frame.pc = point.pc;
        self.attend();
        true
    }
}
