//! The arguments of C's `main`.

use mliri_ir::{Op, Type};

use crate::{BuiltIn, Machine, Program, Result, Value};

/// Whether the function is `main(argc, argv)` or `main(argc, argv, envp)`.
pub fn is_c_main(function: Op<'_>) -> bool {
    let parameters = Program::signature(function)
        .map(|signature| signature.parameters)
        .unwrap_or_default();
    let [count, lists @ ..] = &parameters[..] else {
        return false;
    };
    function.symbol_name() == Some("main")
        && *count == Type::integer(32)
        && matches!(lists.len(), 1 | 2)
        && lists.iter().all(Type::is_pointer)
}

/// For a function that [`is_c_main`]. The environment is empty.
pub(super) fn arguments(
    machine: &mut Machine<'_>,
    function: Op<'_>,
    words: &[Vec<u8>],
) -> Result<Vec<Value>> {
    let parameters = Program::signature(function)
        .map(|signature| signature.parameters)
        .unwrap_or_default();
    let layout = machine.program().layout();
    let mut values = vec![Value::int(32, words.len() as i64)];
    for (pointer_type, words) in parameters.iter().skip(1).zip([words, &[]]) {
        let stride = layout
            .layout(pointer_type)
            .map_or(0, |pointer| pointer.stride);
        let list = machine.zeroed_buffer(stride * (words.len() as u64 + 1))?;
        for (index, word) in words.iter().enumerate() {
            let string = machine.buffer(&[&word[..], &[0]].concat())?;
            let place = list.offset(index as i64 * stride as i64);
            machine
                .memory()
                .store(place, &string.into(), pointer_type, 1, layout)?;
        }
        values.push(list.into());
    }
    Ok(values)
}
