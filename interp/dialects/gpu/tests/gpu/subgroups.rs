//! The size of a subgroup is the target's.

use mliri_interp::{Options, Reason, SubgroupSize, Target};

use crate::support::run_with;

/// What the last of 128 threads has in `%result`.
fn last_result(lanes: u32, body: &str) -> Result<String, Reason> {
    let text = format!(
        "func.func @main() -> i32 {{
          %c1 = arith.constant 1 : index
          %c127 = arith.constant 127 : index
          %c128 = arith.constant 128 : index
          %out = memref.alloc() : memref<128xi32>
          gpu.launch blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1)
              threads(%t, %u, %v) in (%bx = %c128, %by = %c1, %bz = %c1) {{
            %one = arith.constant 1 : i32
            %thread = arith.index_cast %t : index to i32
            %size = gpu.subgroup_size : index
            %width = arith.index_cast %size : index to i32
            {body}
            memref.store %result, %out[%t] : memref<128xi32>
            gpu.terminator
          }}
          %last = memref.load %out[%c127] : memref<128xi32>
          return %last : i32
        }}"
    );
    let mut target = Target::default();
    target.subgroup_size = SubgroupSize::new(lanes).unwrap();
    let run = run_with(&text, target, Options::default());
    run.ending.map_err(|(reason, ..)| reason)
}

#[test]
fn collectives_span_one_subgroup() {
    let count = "%result = gpu.subgroup_reduce add %one uniform : (i32) -> i32";
    let second = "%result, %is_valid = gpu.shuffle idx %thread, %one, %width : i32";
    for lanes in [8, 32, 64] {
        assert_eq!(last_result(lanes, count), Ok(lanes.to_string()));
        assert_eq!(last_result(lanes, second), Ok((129 - lanes).to_string()));
    }
}

#[test]
fn the_ops_of_nvidia_need_32_lanes() {
    let body = "%result = nvvm.read.ptx.sreg.laneid : i32";
    assert_eq!(last_result(32, body).as_deref(), Ok("31"));
    assert_eq!(last_result(64, body), Err(Reason::Unsupported));
}
