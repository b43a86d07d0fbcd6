//! The gpu, nvvm and nvgpu dialects.

mod accumulators;
mod blackwell;
mod collectives;
mod copies;
mod fragments;
mod host;
mod matrices;
mod newer;
mod numbers;
mod proxies;
mod rules;
mod sparse;

use mliri_interp::{Options, Target};

use crate::support::{assert_returns, run_with};

/// One block of `threads`, after the ops of `host`. The body has `%t`, `%ti`, `%first`, 16 KB of
/// shared memory `%shared` at `%sp`, and a zeroed `%out` at `%op`. The program returns the first
/// `count` elements of `%out`.
fn kernel(threads: u32, count: u32, host: &str, body: &str) -> String {
    let constants: String = [0, 1, 2, 3, 4, 8, 16, 32, 64, 128, 256, 1024]
        .map(|n| format!("%c{n} = arith.constant {n} : index %i{n} = arith.constant {n} : i32\n"))
        .concat();
    format!(
        "func.func @main() -> vector<{count}xi32> {{
          {constants}
          %all = arith.constant -1 : i32
          %bytes = arith.constant 16384 : i32
          %threads = arith.constant {threads} : index
          %out = gpu.alloc host_shared () : memref<1024xi32>
          gpu.memset %out, %i0 : memref<1024xi32>, i32
          %address = memref.extract_aligned_pointer_as_index %out : memref<1024xi32> -> index
          %bits = arith.index_cast %address : index to i64
          %op = llvm.inttoptr %bits : i64 to !llvm.ptr<1>
          {host}
          gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
              threads(%t, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) dynamic_shared_memory_size %bytes {{
            %ti = arith.index_cast %t : index to i32
            %first = arith.cmpi eq, %t, %c0 : index
            %shared = gpu.dynamic_shared_memory : {SHARED}
            %start = memref.extract_aligned_pointer_as_index %shared : {SHARED} -> index
            %offset = arith.index_cast %start : index to i64
            %sp = llvm.inttoptr %offset : i64 to !llvm.ptr<3>
            {body}
            gpu.terminator
          }}
          %result = vector.load %out[%c0] : memref<1024xi32>, vector<{count}xi32>
          return %result : vector<{count}xi32>
        }}"
    )
}

const SHARED: &str = "memref<?xi8, #gpu.address_space<workgroup>>";

/// Stores `%r` as the thread's element of `%out`.
const KEEP: &str = "memref.store %r, %out[%t] : memref<1024xi32>";

fn list(numbers: impl IntoIterator<Item = i64>) -> String {
    format!("{:?}", numbers.into_iter().collect::<Vec<_>>())
}

/// The program returns `expected` with either text for `$`, but `bad` draws a warning that has
/// these words.
#[track_caller]
fn assert_warning_twins(text: &str, (bad, words): (&str, &str), (good, expected): (&str, &str)) {
    let run_strictly = |part| {
        let mut options = Options::default();
        options.strict = true;
        run_with(&text.replace('$', part), Target::default(), options).ending
    };
    assert_returns(&text.replace('$', bad), expected);
    let (_, _, message) = run_strictly(bad).unwrap_err();
    assert!(message.contains(words), "{message}");
    assert_eq!(run_strictly(good).as_deref(), Ok(expected));
}
