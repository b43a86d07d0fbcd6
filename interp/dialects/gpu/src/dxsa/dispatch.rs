//! Binding a shader's registers, and launching its groups.

use mliri_ir::Op;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Launch, Start};
use mliri_machine::value::{Pointer, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::declarations::Layout;
use super::shader::{Shader, stage};

/// What is bound to one register. Nothing is a null pointer and no bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Buffer {
    pub pointer: Pointer,
    pub size: u64,
    /// In an element of a typed buffer.
    pub components: u32,
    pub counter: Pointer,
}

/// In the order of `Declarations::views`.
#[derive(Clone, Default)]
pub(super) struct Bound(pub Vec<Buffer>);

pub(super) fn dispatch<'p>(
    cx: &mut OpContext<'p>,
    op: Op<'p>,
    arguments: Values,
    launch: Option<Launch>,
) -> Step {
    let shader = Shader::of(cx.program(), op)?;
    let is_rival = |other: &Op<'_>| {
        other.name() == op.name() && other.id() != op.id() && stage(*other) == stage(op)
    };
    if let Some(other) = cx.program().functions().find(is_rival) {
        return Err(Stop::invalid("the file has more than one compute shader")
            .with_note(other.id(), "another is here"));
    }
    let launch = launch.unwrap_or_default();
    let group = shader.declarations.group.unwrap_or([1; 3]);
    if launch != Launch::new(launch.grid, [1; 3]) && launch != Launch::new(launch.grid, group) {
        return Err(Stop::invalid(
            "a shader takes only --grid: `dxsa.dcl_thread_group` gives the size of a group",
        ));
    }
    let buffers = bind(cx, &shader, &arguments)?;
    let counters: Vec<_> = buffers
        .iter()
        .map(|buffer| buffer.counter)
        .filter(|counter| !counter.is_null())
        .collect();
    cx.state::<Bound>().0 = buffers;
    cx.then(move |cx, _| {
        let mut counts = Values::new();
        for counter in counters {
            let word = cx.memory.load_word(counter, 32, 4)?;
            counts.push(Number::from_word(32, word).into());
        }
        Ok(Flow::Next(counts))
    });
    cx.launch(
        Launch::new(launch.grid, group),
        Start::register_code(op.id()),
    )
}

/// The arguments are those of `Declarations::interface`.
fn bind(cx: &mut OpContext<'_>, shader: &Shader, arguments: &[Value]) -> Result<Vec<Buffer>> {
    let views = shader.declarations.views();
    let wanted = shader.declarations.interface().bindings.len();
    if arguments.len() != wanted {
        return Err(Stop::invalid(format!(
            "the shader has {wanted} bindings, but got {}",
            arguments.len()
        )));
    }
    let (pointers, settings) = arguments.split_at(views.clone().count());
    let mut settings = settings
        .iter()
        .map(|setting| setting.to_u64("a setting of a binding"));
    let mut buffers = Vec::new();
    for ((resource, number), pointer) in views.zip(pointers) {
        let pointer = pointer.pointer()?.defined("a binding")?;
        let end = cx
            .memory
            .extent(pointer)
            .map_or(0, |extent| extent.base + extent.size);
        let mut buffer = Buffer {
            pointer,
            size: end.saturating_sub(pointer.address()),
            ..Buffer::default()
        };
        // Only a UAV can be written. Of constant memory the race detector has nothing to keep.
        if resource.kind != "u"
            && let Some(allocation) = pointer.allocation()
        {
            cx.memory.make_constant(allocation);
        }
        if matches!(resource.layout, Layout::Typed { .. }) {
            buffer.components = settings.next().unwrap_or(Ok(1))? as u32;
            if !(1..=4).contains(&buffer.components) {
                let name = resource.name(number);
                let count = buffer.components;
                return Err(Stop::invalid(format!(
                    "{name}.components must be in [1, 4], but is {count}"
                )));
            }
        } else if resource.counter_step.is_some() {
            let count = settings.next().unwrap_or(Ok(0))? as u32;
            buffer.counter = cx.buffer(&count.to_le_bytes())?;
        }
        buffers.push(buffer);
    }
    Ok(buffers)
}
