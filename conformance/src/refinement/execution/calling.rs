//! Making the call: the caller's memory, the arguments, and the start of the run.

use mliri_interp::invocation::types::memref_at;
use mliri_interp::invocation::{Bound, Invocation, Launcher, PlacedBuffer};
use mliri_interp::{Environment, Machine, MemRefs, Pointer, Result, Stop, Value, start_mosaic};
use mliri_ir::{Type, TypeKind};

use super::Subject;
use super::threads::LaneParameter;
use crate::refinement::events::Log;
use crate::refinement::input::{Input, Object, Passed, Quirk};
use crate::refinement::leaves;

/// The steps that constructors may take, when they must run before the caller changes a global.
const STARTUP_STEPS: u64 = 1 << 24;

impl Subject<'_> {
    /// Puts the buffers of an input that is [laid out](Input::laid_out) into memory, and works out
    /// the value of each parameter.
    pub fn bind(&self, machine: &mut Machine<'_>, input: &Input) -> Result<Bound> {
        let layout = self.program.layout();
        let mut invocation = Invocation::new(self.function, self.launcher.clone());
        let buffers = input.buffers.iter().chain(&self.extras.buffers);
        for contents in buffers {
            invocation.add_buffer(self.convention.buffer(self.interface, contents, layout)?);
        }
        self.convention
            .add_arguments(&mut invocation, &input.arguments, self.interface, layout)?;
        for extra in &self.extras.arguments {
            invocation.add_argument(extra.clone());
        }
        let mut bound = invocation.bind(machine)?;
        for (contents, placed) in input.buffers.iter().zip(&mut bound.buffers) {
            if let Some(storage) = &contents.storage {
                let width = contents.ty.element().and_then(Type::bit_width).unwrap_or(8);
                let length = storage.bytes.len() / (width as usize / 8);
                placed.memref = memref_at(placed.start()?, &[length]);
                placed.ty = contents.ty.clone();
            }
        }
        for quirk in &input.quirks {
            self.move_pointer(quirk, &mut bound.values)?;
        }
        bound.values = self.convention.lower(bound.values, layout)?;
        Ok(bound)
    }

    /// Does what no view of a buffer can.
    fn move_pointer(&self, quirk: &Quirk, values: &mut [Value]) -> Result<()> {
        match quirk {
            &Quirk::Shifted { parameter, bytes } => {
                values[parameter] = values[parameter].pointer()?.offset(bytes as i64).into();
            }
            &Quirk::Strayed { parameter, host } => {
                let pointer = values[parameter].pointer()?;
                let address = values[host].pointer()?.address();
                let distance = address.wrapping_sub(pointer.address());
                values[parameter] = pointer.offset(distance as i64).into();
            }
            Quirk::AtGlobal { parameter, global } => {
                values[*parameter] = self.global_named(global)?.start()?.into();
            }
            Quirk::AtFunction {
                parameter,
                function,
            } => {
                let module = self.program.module();
                let mut symbols = self.program.symbols.iter();
                let found = symbols.find(|it| module.op(it.op).symbol_name() == Some(function));
                let gone = || Stop::unsupported(format!("passing the address of @{function}"));
                values[*parameter] = found.ok_or_else(gone)?.pointer.into();
            }
            _ => {}
        }
        Ok(())
    }

    /// Makes the call, on a machine of this subject's module. Gives its buffers.
    pub fn start(&self, machine: &mut Machine<'_>, input: &Input) -> Result<Vec<PlacedBuffer>> {
        self.start_laid_out(machine, &*input.laid_out()?)
    }

    pub(super) fn start_laid_out(
        &self,
        machine: &mut Machine<'_>,
        input: &Input,
    ) -> Result<Vec<PlacedBuffer>> {
        self.set_globals(machine, input)?;
        set_environment(machine, input);
        let Bound { values, buffers } = match self.plain_values(input) {
            Some(values) => Bound {
                values,
                buffers: Vec::new(),
            },
            None => self.bind(machine, input)?,
        };
        self.store_links(machine, input, &buffers)?;
        self.protect_constants(machine, input, &buffers)?;
        if self.interface.may_free {
            for buffer in &buffers {
                let allocation = buffer.start()?.allocation();
                allocation
                    .into_iter()
                    .for_each(|id| machine.memory().hand_over(id));
            }
        }
        if self.interface.surroundings.is_some() {
            *machine.state() = Log::new(self, input, self.objects(input, &buffers), &buffers);
        }
        if let Some(parameter) = self.interface.lane_parameter {
            if values.len() != self.interface.parameters.len() {
                return Err(Stop::unsupported("a lane's id among lowered parameters"));
            }
            *machine.state() = LaneParameter(Some(parameter));
        }
        let function = machine.program().module().op(self.function.id());
        match self.launcher {
            Launcher::Kernel(launch) => machine.start_kernel(function, values, launch),
            Launcher::Mosaic => start_mosaic(machine, function, &values)?,
            _ => machine.start(function, values),
        }
        Ok(buffers)
    }

    /// The arguments, if they are passed as they are and no buffer is needed.
    pub(super) fn plain_values(&self, input: &Input) -> Option<Vec<Value>> {
        if !self.takes_plain_values || !input.buffers.is_empty() {
            return None;
        }
        let value = |passed: &Passed| match passed {
            Passed::Value(value) => Some(value.clone()),
            _ => None,
        };
        input.arguments.iter().map(value).collect()
    }

    fn global_position(&self, name: &str) -> Result<usize> {
        let mut globals = self.interface.globals.iter();
        let position = globals.position(|global| global.name == name);
        position.ok_or_else(|| Stop::unsupported(format!("setting the global @{name}")))
    }

    fn global_named(&self, name: &str) -> Result<&PlacedBuffer> {
        Ok(&self.globals[self.global_position(name)?])
    }

    fn set_globals(&self, machine: &mut Machine<'_>, input: &Input) -> Result<()> {
        if input.globals.is_empty() {
            return Ok(());
        }
        if machine.run(STARTUP_STEPS)?.is_none() {
            return Err(Stop::unsupported("constructors that take so long"));
        }
        for contents in &input.globals {
            let position = self.global_position(&contents.name)?;
            let memory = &self.globals[position];
            let start = memory.start()?;
            if contents.is_external || !self.interface.globals[position].is_variable {
                machine.memory().define_external(start)?;
            }
            let elements = match memory.ty.element() == contents.ty.element() {
                true => contents.elements.clone(),
                false => leaves::regroup(&contents.elements, &memory.ty, self.program.layout())?,
            };
            machine.set_memref_elements(&memory.memref, &memory.ty, elements.tensor()?)?;
        }
        Ok(())
    }

    fn store_links(
        &self,
        machine: &mut Machine<'_>,
        input: &Input,
        buffers: &[PlacedBuffer],
    ) -> Result<()> {
        for (position, link) in input.links.iter().enumerate() {
            let holder = match &link.holder {
                Object::Buffer(index) => &buffers[*index],
                Object::Global(name) if input.globals.iter().any(|set| set.name == *name) => {
                    self.global_named(name)?
                }
                Object::Global(_) => continue,
            };
            let relinked = input.quirks.iter().find_map(|quirk| match quirk {
                Quirk::Relinked { link, target } if *link == position => Some(target),
                _ => None,
            });
            let target = match relinked.unwrap_or(&link.target) {
                Some(Object::Buffer(index)) => buffers[*index].start()?,
                Some(Object::Global(name)) => self.global_named(name)?.start()?,
                None => Pointer::NULL,
            };
            let address = holder.start()?.offset(link.offset as i64);
            // A buffer that has been cut short may have no room for the pointer.
            _ = machine.store(
                address,
                &target.into(),
                &Type::new(TypeKind::Pointer { space: 0 }),
                Some(1),
            );
        }
        Ok(())
    }

    fn protect_constants(
        &self,
        machine: &mut Machine<'_>,
        input: &Input,
        buffers: &[PlacedBuffer],
    ) -> Result<()> {
        for quirk in &input.quirks {
            if let Quirk::ReadOnly { parameter } = *quirk
                && let Some(index) = input.buffer_of(parameter)
                && let Some(id) = buffers[index].start()?.allocation()
            {
                machine.memory().make_constant(id);
            }
        }
        for contents in &input.globals {
            let position = self.global_position(&contents.name)?;
            if !self.interface.globals[position].is_variable {
                let constant = self.globals[position].start()?.allocation();
                constant
                    .into_iter()
                    .for_each(|id| machine.memory().make_constant(id));
            }
        }
        Ok(())
    }
}

fn set_environment(machine: &mut Machine<'_>, input: &Input) {
    for quirk in &input.quirks {
        match *quirk {
            Quirk::Rounding(mode) => machine.state::<Environment>().rounding = mode,
            Quirk::OutOfMemory => machine.memory().is_heap_exhausted = true,
            _ => {}
        }
    }
}
