//! What IREE's runtime passes to a dispatch on a CPU, once that is in the LLVM dialect: version 0
//! of the structs in its header `executable_library.h`.

use mliri_ir::{StructType, Type, TypeKind};
use mliri_machine::OpContext;
use mliri_machine::memory::{Kind, Request, layout_of};
use mliri_machine::stop::Result;
use mliri_machine::value::{Pointer, Value, Values};

use super::kernel::Kernel;

/// The function may assume this of each of its three pointers.
const ALIGNMENT: u64 = 16;
/// More than the environment has. It describes the processor and the imports, and is all zeros.
const ENVIRONMENT_SIZE: u64 = 256;
const LOCAL_MEMORY_SIZE: u32 = 1 << 20;

/// A field of a struct, or an element of an array.
#[derive(Clone, Copy)]
enum Field {
    Integer { width: u32, value: u64 },
    Pointer(Pointer),
}

fn integer(width: u32, value: impl Into<u64>) -> Field {
    let value = value.into();
    Field::Integer { width, value }
}

#[derive(Clone)]
pub(super) struct Arguments {
    environment: Pointer,
    dispatch_state: Pointer,
    local_memory: Pointer,
}

impl Arguments {
    pub fn new(cx: &mut OpContext<'_>, kernel: &Kernel) -> Result<Self> {
        let count = kernel.bindings.keys().last().map_or(0, |last| last + 1);
        let binding = |number| {
            kernel
                .bindings
                .get(&number)
                .copied()
                .unwrap_or((Pointer::NULL, 0))
        };
        let pointers = (0..count).map(|number| Field::Pointer(binding(number).0));
        let size_width = cx.layout().pointer_width(0);
        let lengths = (0..count).map(|number| integer(size_width, binding(number).1));
        let constants = kernel.constants.iter().map(|&bits| integer(32, bits));
        let [x, y, z] = kernel.workgroups;
        let workgroup_size = [integer(32, 1u8), integer(32, 1u8), integer(16, 1u8)];
        let max_concurrency = integer(8, 1u8);
        let rest = [
            integer(16, kernel.constants.len() as u64),
            integer(32, x),
            integer(32, y),
            integer(16, z),
            max_concurrency,
            integer(8, count as u64),
            Field::Pointer(record(cx, constants)?),
            Field::Pointer(record(cx, pointers)?),
            Field::Pointer(record(cx, lengths)?),
        ];
        Ok(Self {
            dispatch_state: record(cx, workgroup_size.into_iter().chain(rest))?,
            environment: zeros(cx, ENVIRONMENT_SIZE)?,
            local_memory: cx.allocate_on_stack(LOCAL_MEMORY_SIZE.into(), 64, 0)?,
        })
    }

    pub fn for_workgroup(&self, cx: &mut OpContext<'_>, [x, y, z]: [u32; 3]) -> Result<Values> {
        let reserved = integer(16, 0u8);
        let processor = integer(32, 0u8);
        let fields = [
            integer(32, x),
            integer(32, y),
            integer(16, z),
            reserved,
            processor,
            Field::Pointer(self.local_memory),
            integer(32, LOCAL_MEMORY_SIZE),
        ];
        let pointers = [self.environment, self.dispatch_state, record(cx, fields)?];
        Ok(pointers.into_iter().map(Value::from).collect())
    }
}

/// Memory that lasts until the function that makes the dispatch returns.
fn zeros(cx: &mut OpContext<'_>, size: u64) -> Result<Pointer> {
    let request = Request::new(Kind::Heap, size, ALIGNMENT).zeroed();
    let memory = cx.memory.allocate(request)?;
    cx.free_on_return(memory);
    Ok(memory)
}

/// The fields in new memory, laid out as in C.
fn record(cx: &mut OpContext<'_>, fields: impl IntoIterator<Item = Field>) -> Result<Pointer> {
    let typed = |field| match field {
        Field::Integer { width, value } => (Type::integer(width), Value::int(width, value as i64)),
        Field::Pointer(pointer) => (Type::new(TypeKind::Pointer { space: 0 }), pointer.into()),
    };
    let (types, values) = fields.into_iter().map(typed).unzip();
    let ty = Type::new(TypeKind::Struct(StructType {
        name: None,
        fields: Some(types),
        packed: false,
    }));
    let memory = zeros(cx, layout_of(&ty, cx.layout())?.size)?;
    cx.store(memory, &Value::from_fields(values), &ty, None)?;
    Ok(memory)
}
