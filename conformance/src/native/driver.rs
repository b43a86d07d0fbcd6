//! The function, in the LLVM dialect, that calls the compiled code once for each record of a file.

use mliri_interp::invocation::PlacedBuffer;
use mliri_interp::{BuiltIn, Program, Result, Stop};
use mliri_ir::{Attr, Module, Type, TypeKind, is_llvm_ir};

use super::records::{ALIGNMENT, HEADER, Layout, Returned};
use crate::refinement::convention::{Handle, Passing};
use crate::refinement::execution::Subject;
use crate::refinement::globals::Global;

pub(super) const ENTRY: &str = "__mliri_driver";
pub(super) const INPUT_FILE: &str = "calls";
pub(super) const OUTPUT_FILE: &str = "answers";

/// The C functions that the driver calls: name, parameters and result.
const LIBRARY: [(&str, &str, &str); 12] = [
    ("setbuf", "!llvm.ptr, !llvm.ptr", ""),
    ("fopen", "!llvm.ptr, !llvm.ptr", "!llvm.ptr"),
    ("fread", "!llvm.ptr, i64, i64, !llvm.ptr", "i64"),
    ("fwrite", "!llvm.ptr, i64, i64, !llvm.ptr", "i64"),
    ("fflush", "!llvm.ptr", "i32"),
    ("lseek", "i32, i64, i32", "i64"),
    ("aligned_alloc", "i64, i64", "!llvm.ptr"),
    ("free", "!llvm.ptr", ""),
    ("fork", "", "i32"),
    ("wait", "!llvm.ptr", "i32"),
    ("raise", "i32", "i32"),
    ("_exit", "i32", ""),
];

/// Whether one call could leave something behind for the next.
pub(super) fn has_state(module: &Module) -> bool {
    module.ops().any(|op| match op.name() {
        "llvm.mlir.global" | "memref.global" => !op.has_attr("constant"),
        "llvm.func" | "func.func" => op.symbol_name().is_some_and(|name| name.contains("rand")),
        _ => false,
    })
}

/// A call by address, since the module may declare the function with another type.
fn call(result: &str, name: &str, arguments: &str) -> String {
    let &(_, parameters, ty) = LIBRARY
        .iter()
        .find(|(known, ..)| *known == name)
        .expect("the function is listed");
    let (target, ty) = if ty.is_empty() {
        (String::new(), "()")
    } else {
        (format!("%{result} = "), ty)
    };
    format!("  {target}llvm.call %{name}({arguments}) : !llvm.ptr, ({parameters}) -> {ty}\n")
}

fn at(name: &str, offset: u64) -> String {
    format!("  %{name} = llvm.getelementptr %record[{offset}] : (!llvm.ptr) -> !llvm.ptr, i8\n")
}

fn lay_out(compiled: &Subject<'_>) -> Result<Layout> {
    let layout = compiled.program.layout();
    let interface = compiled.interface;
    let signature =
        Program::signature(compiled.function).filter(|_| compiled.function.name() == "llvm.func");
    let signature = signature.ok_or_else(|| {
        Stop::unsupported("the lowering left the function outside the LLVM dialect")
    })?;
    if interface.observes_pointer() {
        return Err(Stop::unsupported(
            "comparing a pointer that native code gives",
        ));
    }
    let stride = |ty: &Type| {
        layout
            .layout(ty)
            .map(|placement| placement.stride)
            .ok_or_else(|| Stop::unsupported(format!("the size of {ty}")))
    };
    let mut size = HEADER;
    let mut place = |ty: &Type| {
        let offset = size;
        size += stride(ty)?.max(8);
        Ok::<_, Stop>((ty.clone(), offset))
    };
    let parameters = signature
        .parameters
        .iter()
        .map(&mut place)
        .collect::<Result<_>>()?;
    let result = signature.results.first().map(&mut place).transpose()?;
    let mut memrefs = Vec::new();
    let returned = compiled
        .convention
        .results
        .iter()
        .filter(|result| !result.is_passed_in);
    for (position, result) in returned.enumerate() {
        let Passing::Buffer(ty, handle) = &result.passing else {
            continue;
        };
        let (
            TypeKind::MemRef {
                shape: Some(shape),
                element,
                ..
            },
            Handle::Descriptor(64),
        ) = (ty.kind(), handle)
        else {
            return Err(Stop::unsupported(format!(
                "a native result of type {ty} that has no usual descriptor"
            )));
        };
        let field = compiled.convention.is_packed.then_some(position);
        memrefs.push(Returned {
            field,
            rank: shape.len(),
            element_size: stride(element)?,
        });
    }
    let global_size = |(global, memory): (&Global<'_>, &PlacedBuffer)| {
        let element = memory.ty.element().unwrap_or(&memory.ty);
        Ok(stride(element)? * global.element_count() as u64)
    };
    let global_sizes = interface
        .globals
        .iter()
        .zip(&compiled.globals)
        .map(global_size)
        .collect::<Result<_>>()?;
    Ok(Layout {
        parameters,
        result,
        memrefs,
        global_sizes,
        size,
    })
}

/// A symbol's name as it may stand between quotes.
fn escaped(name: &str) -> String {
    name.bytes().map(|byte| format!("\\{byte:02X}")).collect()
}

fn write_global(index: usize, name: &str, size: u64) -> String {
    let name = escaped(name);
    let address = format!("  %g{index} = llvm.mlir.addressof @\"{name}\" : !llvm.ptr\n");
    let size = format!("  %g{index}.size = llvm.mlir.constant({size} : i64) : i64\n");
    let arguments = format!("%g{index}, %c1, %g{index}.size, %out");
    address + &size + &call(&format!("g{index}.written"), "fwrite", &arguments)
}

/// Loads the arguments, calls, and stores the result.
fn make_call(compiled: &Subject<'_>, layout: &Layout) -> String {
    let mut text = String::new();
    for (index, (ty, offset)) in layout.parameters.iter().enumerate() {
        text += &at(&format!("at{index}"), *offset);
        let load = format!("llvm.load %at{index} {{alignment = 1 : i64}} : !llvm.ptr ->");
        text += &match ty.is_pointer() {
            true if compiled.interface.is_c_main => {
                let list = if index == 1 { "words" } else { "no_words" };
                format!(
                    "  %a{index} = llvm.getelementptr %{list}[0] : (!llvm.ptr) -> !llvm.ptr, i8\n"
                )
            }
            true => format!(
                "  %offset{index} = {load} i64
  %is_null{index} = llvm.icmp \"eq\" %offset{index}, %c0 : i64
  %inside{index} = llvm.getelementptr %record[%offset{index}] : (!llvm.ptr, i64) -> !llvm.ptr, i8
  %a{index} = llvm.select %is_null{index}, %null, %inside{index} : i1, !llvm.ptr\n"
            ),
            false => format!("  %a{index} = {load} {ty}\n"),
        };
    }
    let list = |item: &dyn Fn(usize) -> String| {
        (0..layout.parameters.len())
            .map(item)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let arguments = list(&|index| format!("%a{index}"));
    let types = list(&|index| layout.parameters[index].0.to_string());
    let convention = convention(compiled);
    let name = escaped(compiled.interface.name);
    let callee = format!("llvm.call {convention} @\"{name}\"({arguments}) : ({types})");
    text + &match &layout.result {
        Some((ty, offset)) => format!(
            "  %result = {callee} -> {ty}\n{}  llvm.store %result, %at_result {{alignment = 1 : \
             i64}} : {ty}, !llvm.ptr\n",
            at("at_result", *offset)
        ),
        None => format!("  {callee} -> ()\n"),
    }
}

/// Writes the bytes up to the last element of a returned memref.
fn write_memref(
    index: usize,
    Returned {
        field,
        rank,
        element_size,
    }: &Returned,
    ty: &Type,
) -> String {
    let prefix = field.map(|field| format!("{field}, ")).unwrap_or_default();
    let get = |name: String, path: String| {
        format!("  %{name} = llvm.extractvalue %result[{prefix}{path}] : {ty}\n")
    };
    let name = |stem: &str, axis: usize| format!("m{index}.{stem}{axis}");
    let mut text = get(name("base", 0), "1".into()) + &get(name("last", 0), "2".into());
    text += &format!("  %{} = llvm.add %c1, %c0 : i64\n", name("count", 0));
    for axis in 0..*rank {
        let [size, stride, steps, reach, last, count] =
            ["size", "stride", "steps", "reach", "last", "count"].map(|stem| name(stem, axis));
        text +=
            &(get(size.clone(), format!("3, {axis}")) + &get(stride.clone(), format!("4, {axis}")));
        text += &format!(
            "  %{steps} = llvm.sub %{size}, %c1 : i64
  %{reach} = llvm.mul %{steps}, %{stride} : i64
  %{} = llvm.add %{last}, %{reach} : i64
  %{} = llvm.mul %{count}, %{size} : i64\n",
            name("last", axis + 1),
            name("count", axis + 1),
        );
    }
    let [base, last, count] = [name("base", 0), name("last", *rank), name("count", *rank)];
    text += &format!(
        "  %m{index}.unit = llvm.mlir.constant({element_size} : i64) : i64
  %m{index}.span = llvm.add %{last}, %c1 : i64
  %m{index}.full = llvm.mul %m{index}.span, %m{index}.unit : i64
  %m{index}.is_empty = llvm.icmp \"eq\" %{count}, %c0 : i64
  %m{index}.bytes = llvm.select %m{index}.is_empty, %c0, %m{index}.full : i1, i64
  llvm.store %m{index}.bytes, %word : i64, !llvm.ptr\n"
    );
    text + &call(&format!("m{index}.a"), "fwrite", "%word, %c8, %c1, %out")
        + &call(
            &format!("m{index}.b"),
            "fwrite",
            &format!("%{base}, %c1, %m{index}.bytes, %out"),
        )
}

/// The lowered module with the driver in it. With `forks`, each call has a process of its own, and
/// the driver ends as that does if it fails.
pub(super) fn generate(compiled: &Subject<'_>, forks: bool) -> Result<(String, Layout)> {
    let module = compiled.program.module();
    let layout = lay_out(compiled)?;
    // LLVM IR is linked to the driver, which is then a module of its own.
    let is_apart = is_llvm_ir(module.source());
    let mut globals = match is_apart {
        true => declarations(compiled, &layout),
        false => String::new(),
    };
    let mut body = String::new();
    for (name, parameters, result) in LIBRARY {
        if is_apart || !module.ops().any(|op| op.symbol_name() == Some(name)) {
            globals += &format!(
                "llvm.func @{name}({parameters}){}{result}\n",
                if result.is_empty() { "" } else { " -> " }
            );
        }
        body += &format!("  %{name} = llvm.mlir.addressof @{name} : !llvm.ptr\n");
    }
    for word in [INPUT_FILE, OUTPUT_FILE, "rb", "wb", "program"] {
        globals += &format!("llvm.mlir.global private constant @{ENTRY}.{word}(\"{word}\\00\")\n");
        body += &format!("  %{word} = llvm.mlir.addressof @{ENTRY}.{word} : !llvm.ptr\n");
    }
    for value in [0, 1, 2, 8, ALIGNMENT] {
        body += &format!("  %c{value} = llvm.mlir.constant({value} : i64) : i64\n");
    }
    body += "  %zero = llvm.mlir.constant(0 : i32) : i32
  %one = llvm.mlir.constant(1 : i32) : i32
  %null = llvm.mlir.zero : !llvm.ptr
  %word = llvm.alloca %c1 x i64 : (i64) -> !llvm.ptr
  %words = llvm.alloca %c2 x !llvm.ptr : (i64) -> !llvm.ptr
  %no_words = llvm.getelementptr %words[1] : (!llvm.ptr) -> !llvm.ptr, !llvm.ptr
  llvm.store %program, %words : !llvm.ptr, !llvm.ptr
  llvm.store %null, %no_words : !llvm.ptr, !llvm.ptr\n";
    body += &(call("in", "fopen", &format!("%{INPUT_FILE}, %rb"))
        + &call("out", "fopen", &format!("%{OUTPUT_FILE}, %wb")));
    // A forked process must not find, and undo, any reading ahead.
    body += &call("", "setbuf", "%in, %null");
    body += &format!(
        "  llvm.br ^next
^next:
{}  %has_more = llvm.icmp \"eq\" %got, %c1 : i64
  llvm.cond_br %has_more, ^read, ^done
^read:
  %size = llvm.load %word : !llvm.ptr -> i64
  %rest = llvm.sub %size, %c8 : i64
{}{}{}",
        call("got", "fread", "%word, %c8, %c1, %in"),
        call("record", "aligned_alloc", &format!("%c{ALIGNMENT}, %size")),
        at("after_size", 8),
        call("got_rest", "fread", "%after_size, %c1, %rest, %in"),
    );
    if forks {
        body += &format!(
            "{}  %is_child = llvm.icmp \"eq\" %child, %zero : i32
  llvm.cond_br %is_child, ^call, ^wait
^wait:
{}  %status = llvm.load %word : !llvm.ptr -> i32
  %is_fine = llvm.icmp \"eq\" %status, %zero : i32
  llvm.cond_br %is_fine, ^free, ^fail
^fail:
  %signal_bits = llvm.mlir.constant(127 : i32) : i32
  %signal = llvm.and %status, %signal_bits : i32
{}{}  llvm.unreachable
^call:\n",
            call("child", "fork", ""),
            call("waited", "wait", "%word"),
            call("raised", "raise", "%signal"),
            call("", "_exit", "%one"),
        );
    }
    body += &make_call(compiled, &layout);
    body += &(call("flushed", "fflush", "%null") + &call("printed", "lseek", "%one, %c0, %one"));
    body += "  llvm.store %printed, %after_size : i64, !llvm.ptr\n";
    body += &call("written", "fwrite", "%record, %c1, %size, %out");
    for (index, memref) in layout.memrefs.iter().enumerate() {
        body.extend(
            layout
                .result
                .iter()
                .map(|(ty, _)| write_memref(index, memref, ty)),
        );
    }
    for (index, &size) in layout.global_sizes.iter().enumerate() {
        body += &write_global(index, compiled.interface.globals[index].name, size);
    }
    body += &call("answered", "fflush", "%out");
    if forks {
        body += &call("", "_exit", "%zero");
    }
    body += &format!(
        "  llvm.br ^free\n^free:\n{}  llvm.br ^next\n^done:\n  llvm.return\n",
        call("", "free", "%record")
    );
    // The driver is not optimised, so that the function is compiled as it is alone.
    let driver = format!(
        "{globals}llvm.func @{ENTRY}() attributes {{no_inline, optimize_none}} {{\n{body}}}\n"
    );
    if is_apart {
        return Ok((driver, layout));
    }
    let (before, after) = module.source().split_at(compiled.function.span().start);
    Ok((format!("{before}{driver}{after}"), layout))
}

/// Declares the function and the globals that the driver uses.
fn declarations(compiled: &Subject<'_>, layout: &Layout) -> String {
    let types: Vec<_> = layout
        .parameters
        .iter()
        .map(|(ty, _)| ty.to_string())
        .collect();
    let result = layout.result.as_ref().map(|(ty, _)| format!(" -> {ty}"));
    let mut text = format!(
        "llvm.func {} @\"{}\"({}){}\n",
        convention(compiled),
        escaped(compiled.interface.name),
        types.join(", "),
        result.unwrap_or_default(),
    );
    for global in &compiled.interface.globals {
        text += &format!(
            "llvm.mlir.global external @\"{}\"() : i8\n",
            escaped(global.name)
        );
    }
    text
}

fn convention<'p>(compiled: &Subject<'p>) -> &'p str {
    let stated = compiled.function.attr("CConv").and_then(Attr::keyword);
    stated.unwrap_or("ccc")
}
