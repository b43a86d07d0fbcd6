//! Names, ops and values as the debugger, traces and the page show them.

pub(crate) use mliri_diagnostics::function_name;
use mliri_interp::{Access, Machine, Pointer, Register, Tensor, Value};
use mliri_ir::{Definition, Op, OpId, Type};

use crate::results;
use crate::summary::Summary;
use crate::words::{clipped, counted};

/// How many elements each value shows in a list of values.
pub(crate) const LISTED_ELEMENTS: usize = 16;
/// In a deeper call, a buffer that was passed to the entry point is named by its address.
const SEARCHED_CALLS: usize = 64;

/// The name as the file writes it. A value that the syntax leaves implicit is `_`.
pub(crate) fn name_of(value: mliri_ir::Value<'_>) -> String {
    if value.name().is_empty() {
        "_".into()
    } else {
        mliri_hunt::spelled(value)
    }
}

/// `%name` also stands for `%name#0`.
pub(crate) fn is_called(value: mliri_ir::Value<'_>, name: &str) -> bool {
    name.split('#').next() == Some(value.name())
        && name_of(value).trim_end_matches("#0") == name.trim_end_matches("#0")
}

/// The op whose result it is, or whose region has it as an argument.
pub(crate) fn holder_of(value: mliri_ir::Value<'_>) -> Op<'_> {
    match value.definition() {
        Definition::Argument { block, .. } => value.module().block(block).region().op(),
        Definition::Result { op, .. } => value.module().op(op),
    }
}

/// The op and all within it, in the order of the file.
pub(crate) fn ops_within(op: Op<'_>) -> impl Iterator<Item = Op<'_>> {
    let mut pending = vec![op];
    std::iter::from_fn(move || {
        let next = pending.pop()?;
        pending.extend(
            next.regions()
                .flat_map(|region| region.blocks())
                .flat_map(|block| block.ops())
                .rev(),
        );
        Some(next)
    })
}

/// Whether the op gives a constant that LLVM IR writes as an operand. It stands at the header of
/// its function, and is no step of the program as the user sees it.
pub(crate) fn is_inline_constant(op: Op<'_>) -> bool {
    let is_home = |parent: Op<'_>| parent.span().start == op.span().start;
    op.parent()
        .is_some_and(|parent| is_home(parent) && parent.name() == "llvm.func")
}

/// The op's first line.
pub(crate) fn text_of(op: Op<'_>) -> String {
    match op.parent().filter(|parent| parent.span() == op.span()) {
        Some(parent) => format!("({}, implied by {})", op.name(), parent.name()),
        None => clipped(
            op.module().source()[op.span()]
                .lines()
                .next()
                .unwrap_or_default(),
        ),
    }
}

/// On one line. A tensor of more than `limit` elements is summarised. A memref shows where it
/// points, and not what it holds.
pub(crate) fn brief(value: &Value, ty: &Type, machine: &mut Machine<'_>, limit: usize) -> String {
    match value {
        Value::Pointer(pointer) if pointer.is_defined() => pointer_name(*pointer, machine),
        Value::MemRef(memref) if memref.base.is_defined() => {
            let offset = if memref.offset == 0 {
                String::new()
            } else {
                format!(", offset {}", memref.offset)
            };
            format!("memref({}{offset})", pointer_name(memref.base, machine))
        }
        Value::Number(number) if number.as_poison().is_none() && !number.is_defined() => {
            match number.to_masked() {
                (_, undef) if undef.count_ones() == number.width() as usize => "undef".into(),
                (bits, undef) => format!("{bits:#X} with undef bits {undef:#X}"),
            }
        }
        Value::Tensor(tensor) if tensor.len() > limit => summary(tensor, ty, machine),
        // The lists that hold the elements count as entries too.
        _ => results::flatten(&results::spell(value, ty, None, 4 * limit)),
    }
}

/// `<16x32: -1.5 to 3.0, 2 NaN>`, for the elements of a value of the type `ty`.
pub(crate) fn summary(tensor: &Tensor, ty: &Type, machine: &mut Machine<'_>) -> String {
    let element = ty.element().unwrap_or(ty);
    Summary::of(tensor, element).text(|lane| brief(&lane, element, machine, 1))
}

/// `&%buffer+4`: the value or symbol that names the allocation, and an offset in bytes.
fn pointer_name(pointer: Pointer, machine: &mut Machine<'_>) -> String {
    let pointer = machine.memory().resolve(pointer);
    match machine.memory().past_extent(pointer) {
        Some(extent) => place_name(
            machine,
            extent.origin,
            extent.base,
            pointer.address().wrapping_sub(extent.base),
        ),
        None if pointer.is_null() => "null".into(),
        None => format!("{:#X}", pointer.address()),
    }
}

/// The op that made an allocation, unless the caller of the entry point did.
pub(crate) fn allocating_op<'p>(origin: Option<OpId>, machine: &Machine<'p>) -> Option<Op<'p>> {
    let op = machine.program().module().op(origin?);
    op.parent().is_some().then_some(op)
}

/// The parameter of the running thread's first function that points to this address.
fn parameter_at<'p>(machine: &Machine<'p>, address: u64) -> Option<mliri_ir::Value<'p>> {
    let calls = machine.calls(machine.running_thread());
    let first = calls.take(SEARCHED_CALLS).find(|call| call.depth == 1)?;
    let function = machine.program().module().op(first.function);
    let mut parameters = function.regions().next()?.entry()?.arguments();
    parameters.find(|parameter| match machine.value_in(first, parameter.id()) {
        Some(Value::Pointer(pointer)) => pointer.address() == address,
        Some(Value::MemRef(memref)) => memref.base.address() == address,
        _ => false,
    })
}

/// `offset` bytes into the allocation at the address `base`, which the op `origin` made.
fn place_name(machine: &Machine<'_>, origin: Option<OpId>, base: u64, offset: u64) -> String {
    let op = allocating_op(origin, machine);
    let result = op.and_then(|op| op.results().next());
    // A kernel has several attributions, so its name would not tell which is meant.
    let symbol = op
        .filter(|op| op.name() != "gpu.func")
        .and_then(Op::symbol_name);
    let start = match (result, symbol) {
        (Some(result), _) => format!("&{}", name_of(result)),
        (None, Some(symbol)) => format!("&@{symbol}"),
        (None, None) => match parameter_at(machine, base) {
            Some(parameter) => format!("&{}", name_of(parameter)),
            None => format!("{base:#X}"),
        },
    };
    match offset as i64 {
        0 => start,
        offset => format!("{start}{offset:+}"),
    }
}

/// `write of 4 bytes at &%buffer+8`.
pub(crate) fn access_text(access: &Access, machine: &Machine<'_>) -> String {
    let place = place_name(
        machine,
        access.extent.origin,
        access.extent.base,
        access.offset,
    );
    format!(
        "{} of {} at {place}",
        access.action.noun(),
        counted(access.size, "byte")
    )
}

/// `%a = 1, %b = 2`.
pub(crate) fn assignments<'v>(
    values: impl IntoIterator<Item = (mliri_ir::Value<'v>, &'v Value)>,
    machine: &mut Machine<'_>,
) -> String {
    let spell = |(name, value): (mliri_ir::Value<'_>, _)| {
        format!(
            "{} = {}",
            name_of(name),
            brief(value, name.ty(), machine, LISTED_ELEMENTS)
        )
    };
    values.into_iter().map(spell).collect::<Vec<_>>().join(", ")
}

/// `r0 = [1, 2, undef, undef], …`.
pub(crate) fn registers(registers: &[Register], machine: &mut Machine<'_>) -> String {
    let spell = |register: &Register| {
        format!(
            "{} = {}",
            register.name,
            brief(&register.value, &register.ty, machine, LISTED_ELEMENTS)
        )
    };
    registers.iter().map(spell).collect::<Vec<_>>().join(", ")
}
