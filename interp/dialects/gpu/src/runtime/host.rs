//! The host side of MLIR's GPU runners: the `mgpu…` wrappers that `gpu-to-llvm` calls, and the
//! helpers of their tests.

use mliri_dialects_llvm::runtime::native::{Arguments, Define, Unchecked};
use mliri_dialects_llvm::runtime::runner;
use mliri_dialects_llvm::runtime::runner::view::View;
use mliri_ir::Type;
use mliri_kit::memref::descriptor::unflatten;
use mliri_machine::memory::{Action, Kind, Request};
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext};
use mliri_semantics::float::Format;
use mliri_semantics::{Number, Word};

use crate::gpu::{DEVICE_ALIGNMENT, device};
use crate::hardware::tensor_map::{self, Element, Swizzle, TensorMap};

/// How many streams and events have been made. Each is known by its number.
#[derive(Clone, Default)]
struct Handles(i64);

#[rustfmt::skip]
const NO_EFFECT: &[&str] = &[
    "mgpuStreamDestroy", "mgpuEventDestroy", "mgpuMemHostRegister", "mgpuMemHostUnregister", "mgpuMemHostRegisterMemRef",
    "mgpuMemHostUnregisterMemRef", "mgpuSetDefaultDevice", "mgpuCreateSparseEnv", "mgpuDestroySparseEnv",
    "mgpuCreateSparseLtEnv", "mgpuDestroySparseLtEnv",
];

pub(super) fn register(library: &mut Library) {
    for name in NO_EFFECT {
        library.define(name, |_, ()| Ok(()));
    }
    for name in ["mgpuStreamCreate", "mgpuEventCreate"] {
        library.define(name, |cx, ()| {
            let Handles(count) = cx.state();
            *count += 1;
            Ok(Pointer::NULL.offset(*count))
        });
    }
    register_streams(library);
    register_memory(library);
    for element in ["Float", "Int32"] {
        library.add(
            &format!("mgpuMemGetDeviceMemRef1d{element}"),
            |_, arguments| match arguments {
                [memref] => Flow::result(memref.clone()),
                scalars => Flow::result(unflatten(scalars)?),
            },
        );
    }
    library.define_with("mgpuTensorMapEncodeTiledMemref", encode_tensor_map);
    define_fill(library, "fillI32Buffer", 1, Some(32));
    for rank in 1..=3 {
        define_fill(library, &format!("fillF32Buffer{rank}D"), rank, None);
        for (element, width) in [("Float", None), ("Int", Some(32)), ("Int8", Some(8))] {
            define_fill(
                library,
                &format!("fillResource{rank}D{element}"),
                rank,
                width,
            );
        }
    }
}

fn register_streams(library: &mut Library) {
    for name in ["mgpuStreamSynchronize", "mgpuEventSynchronize"] {
        library.define(name, |cx, handle: Pointer| {
            let done = device::stream(cx, handle).clone();
            cx.await_queued(&done);
            Ok(())
        });
    }
    // A stream follows an event that it waits for, and an event the stream that records it.
    for name in ["mgpuStreamWaitEvent", "mgpuEventRecord"] {
        library.define(name, |cx, (later, earlier): (Pointer, Pointer)| {
            let done = device::stream(cx, earlier).clone();
            device::stream(cx, later).join(&done);
            Ok(())
        });
    }
}

fn register_memory(library: &mut Library) {
    library.define_with("mgpuMemAlloc", |cx, arguments| {
        let (size, _stream): (u64, Pointer) = arguments.take(cx)?;
        let is_host_shared = arguments.integer(8)? != Number::zero(8);
        let request = Request::new(Kind::Heap, size, DEVICE_ALIGNMENT);
        let memory = cx.memory.allocate(request)?;
        if !is_host_shared {
            device::keep_from_host(cx, memory);
        }
        Ok(memory)
    });
    // `cuMemFree` waits for the device.
    library.define("mgpuMemFree", |cx, pointer: Pointer| {
        if pointer.is_null() {
            return Ok(());
        }
        cx.await_all_queued();
        device::forget(cx, pointer);
        cx.memory.free(pointer, Kind::Heap)
    });
    library.define(
        "mgpuMemcpy",
        |cx, (Unchecked(target), Unchecked(source), size, stream): (_, _, u64, Pointer)| {
            device::on_stream(cx, stream, |cx| {
                cx.memory.copy_disjoint(target, source, size)
            })
        },
    );
    for width in [16, 32] {
        library.define(
            &format!("mgpuMemset{width}"),
            move |cx, (target, value, count, stream): (Pointer, u32, u64, Pointer)| {
                let value = Number::from_u64(width, value.into());
                device::on_stream(cx, stream, |cx| set(cx, target, value, count))
            },
        );
    }
}

/// Gives a new tensor map in device memory. The settings are CUDA's enums.
fn encode_tensor_map(cx: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Result<Pointer> {
    let (rank, descriptor): (u64, Pointer) = arguments.take(cx)?;
    let (element, interleave, swizzle, _promotion, fill, window): (
        u32,
        u32,
        u32,
        u32,
        u32,
        Pointer,
    ) = arguments.take(cx)?;
    let element = Element::ALL.get(element as usize);
    let swizzle = Swizzle::ALL.get(swizzle as usize);
    let (Some(&element), Some(&swizzle), 0) = (element, swizzle, interleave) else {
        return Err(Stop::unsupported(
            "a tensor map with this element type, swizzle or interleaving",
        ));
    };
    let tensor = View::at(cx, descriptor, rank)?.memref;
    let extent = |axis| {
        cx.load(window.offset(8 * axis), &Type::integer(64), None)?
            .to_i64("an extent of the box")
    };
    let window = (0..tensor.sizes.len() as i64)
        .map(extent)
        .collect::<Result<Vec<_>>>()?;
    let map = TensorMap::of_memref(&tensor, element, &window, swizzle)?.with_fill(fill != 0)?;
    let at = cx.memory.allocate(Request::new(
        Kind::External,
        tensor_map::SIZE,
        DEVICE_ALIGNMENT,
    ))?;
    map.write(cx, at).map(|()| at)
}

fn word(value: &Number) -> Word {
    value.word().unwrap_or_default()
}

fn set(cx: &mut OpContext<'_>, target: Pointer, value: Number, count: u64) -> Result<()> {
    let size = u64::from(value.width() / 8);
    if count > 0 {
        cx.memory
            .probe(target, count.saturating_mul(size), size, Action::Write)?;
    }
    (0..count).try_for_each(|index| {
        cx.memory.store_word(
            target.offset((index * size) as i64),
            value.width(),
            size,
            word(&value),
        )
    })
}

/// Sets every element of a memref to an integer of this width, or else to an `f32`.
fn define_fill(library: &mut Library, name: &str, rank: u64, width: Option<u32>) {
    runner::define(library, name, move |cx, arguments| {
        let view = View::take(cx, arguments, Some(rank))?;
        let value = match width {
            Some(width) => arguments.integer(width)?,
            None => arguments.float(Format::F32)?.clone(),
        };
        for (position, _) in view.positions()?.take_while(|_| !view.is_empty()) {
            cx.memory.store_word(
                view.address(position, (value.width() / 8).into())?,
                value.width(),
                1,
                word(&value),
            )?;
        }
        Ok(())
    });
}
