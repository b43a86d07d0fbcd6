//! Small nests of one idea each. A test says whether its nest must run as lanes, so that none is
//! passed only by declining.

use mliri_interp::{Options, Reason, Tier, Ub};

use super::{Agreed, run_both, run_on};

/// A function whose body may use `%m`, which is 256 zeros, and the indices `%c0`, `%c1`, `%c16` and
/// `%c256`. It returns `%m`.
fn run(body: &str) -> Agreed {
    let text = format!(
        "func.func @main() -> vector<256xi64> {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c16 = arith.constant 16 : index
          %c256 = arith.constant 256 : index
          %m = memref.alloc() : memref<256xi64>
          %zeros = arith.constant dense<0> : vector<256xi64>
          vector.store %zeros, %m[%c0] : memref<256xi64>, vector<256xi64>
          {body}
          %all = vector.load %m[%c0] : memref<256xi64>, vector<256xi64>
          return %all : vector<256xi64>
        }}"
    );
    run_both(&text, Options::default())
}

#[track_caller]
fn assert_runs_as_lanes(body: &str) {
    let run = run(body);
    assert!(run.ending.is_ok(), "{:?}", run.ending);
    assert!(
        run.share_as_lanes > 0.9,
        "only {} ran as lanes",
        run.share_as_lanes
    );
}

/// Each element of `%m` gets one more than the element at this index.
fn shifted(index: &str) -> String {
    format!(
        "scf.for %i = %c1 to %c256 step %c1 {{
          %from = affine.apply affine_map<(i) -> ({index})>(%i)
          %old = memref.load %m[%from] : memref<256xi64>
          %one = arith.constant 1 : i64
          %new = arith.addi %old, %one : i64
          memref.store %new, %m[%i] : memref<256xi64>
        }}"
    )
}

#[test]
fn an_iteration_that_reads_what_the_last_one_wrote_is_no_lane() {
    assert_runs_as_lanes(&shifted("i"));
    assert_eq!(run(&shifted("i - 1")).share_as_lanes, 0.0);
}

#[test]
fn the_last_iteration_may_be_out_of_bounds() {
    let stop = run(&shifted("i + 1")).ending.unwrap_err();
    assert_eq!(stop.reason(), Reason::Undefined(Ub::OutOfBounds));
}

#[test]
fn a_nest_stops_at_the_limit_of_steps() {
    let mut options = Options::default();
    options.max_steps = 1000;
    let (report, _) = run_on(
        Tier::Block,
        "func.func @main() {
          %m = memref.alloc() : memref<4096xindex>
          affine.for %i = 0 to 4096 { affine.store %i, %m[%i] : memref<4096xindex> }
          return
        }",
        options,
    );
    assert_eq!(report.ending.unwrap_err().reason(), Reason::Limit);
}

#[test]
fn rows_of_a_parallel_loop_must_not_overlap() {
    let rows = |pitch: u32| {
        format!(
            "scf.parallel (%i, %j) = (%c0, %c0) to (%c16, %c16) step (%c1, %c1) {{
              %at = affine.apply affine_map<(i, j) -> (i * {pitch} + j)>(%i, %j)
              %value = arith.index_cast %i : index to i64
              memref.store %value, %m[%at] : memref<256xi64>
            }}"
        )
    };
    assert_runs_as_lanes(&rows(16));
    let stop = run(&rows(15)).ending.unwrap_err();
    assert_eq!(stop.reason(), Reason::Undefined(Ub::DataRace));
}

#[test]
fn a_condition_on_the_counter_cuts_the_loop_into_pieces() {
    assert_runs_as_lanes(
        "scf.for %i = %c0 to %c256 step %c1 {
          %is_late = arith.cmpi ugt, %i, %c16 : index
          scf.if %is_late {
            %value = arith.index_cast %i : index to i64
            memref.store %value, %m[%i] : memref<256xi64>
          }
        }",
    );
}

#[test]
fn what_a_back_edge_passes_is_still_there_after_the_loop() {
    assert_runs_as_lanes(
        "cf.br ^row(%c0 : index)
        ^row(%i: index):
          cf.br ^column(%c0, %i : index, index)
        ^column(%j: index, %previous: index):
          %next = arith.addi %j, %c1 : index
          %again = arith.cmpi ne, %next, %c16 : index
          cf.cond_br %again, ^column(%next, %j : index, index), ^end
        ^end:
          %last = arith.index_cast %previous : index to i64
          memref.store %last, %m[%i] : memref<256xi64>
          %below = arith.addi %i, %c1 : index
          %more = arith.cmpi slt, %below, %c256 : index
          cf.cond_br %more, ^row(%below : index), ^exit
        ^exit:",
    );
}

#[test]
fn a_value_of_the_last_iteration_outlasts_the_lanes() {
    assert_runs_as_lanes(
        "cf.br ^body(%c0 : index)
        ^body(%i: index):
          %value = arith.index_cast %i : index to i64
          %square = arith.muli %value, %value : i64
          memref.store %square, %m[%i] : memref<256xi64>
          %next = arith.addi %i, %c1 : index
          %again = arith.cmpi ult, %next, %c256 : index
          cf.cond_br %again, ^body(%next : index), ^exit
        ^exit:
          memref.store %square, %m[%c0] : memref<256xi64>",
    );
}

#[test]
fn values_that_change_places_in_each_iteration_are_carried_apart() {
    assert_runs_as_lanes(
        "scf.for %i = %c0 to %c256 step %c1 {
          %first = memref.load %m[%i] : memref<256xi64>
          %second = arith.index_cast %i : index to i64
          %a, %b = scf.for %j = %c1 to %c16 step %c1 iter_args(%x = %first, %y = %second) -> (i64, i64) {
            %sum = arith.addi %x, %y : i64
            scf.yield %sum, %x : i64, i64
          }
          %both = arith.xori %a, %b : i64
          memref.store %both, %m[%i] : memref<256xi64>
        }",
    );
}

#[test]
fn lowered_vectors_of_two_dimensions_are_lanes_too() {
    assert_runs_as_lanes(
        "%none = llvm.mlir.poison : !llvm.array<16 x vector<8xi64>>
        %c8 = arith.constant 8 : index
        scf.for %i = %c0 to %c256 step %c8 {
          %value = arith.index_cast %i : index to i64
          %row = vector.broadcast %value : i64 to vector<8xi64>
          %rows = llvm.insertvalue %row, %none[9] : !llvm.array<16 x vector<8xi64>>
          %back = llvm.extractvalue %rows[9] : !llvm.array<16 x vector<8xi64>>
          %sum = \"llvm.intr.vector.reduce.add\"(%back) : (vector<8xi64>) -> i64
          memref.store %sum, %m[%i] : memref<256xi64>
        }",
    );
}

#[test]
fn a_watched_allocation_is_not_accessed_as_lanes() {
    let text = "llvm.func @fill(%p: !llvm.ptr {llvm.noalias}, %q: !llvm.ptr) {
      affine.for %i = 0 to 64 {
        %n = arith.index_cast %i : index to i64
        %one = llvm.getelementptr %p[%n] : (!llvm.ptr, i64) -> !llvm.ptr, i64
        %other = llvm.getelementptr %q[%n] : (!llvm.ptr, i64) -> !llvm.ptr, i64
        llvm.store %n, %one : i64, !llvm.ptr
        llvm.store %n, %other : i64, !llvm.ptr
      }
      llvm.return
    }
    llvm.func @main() {
      %count = llvm.mlir.constant(64 : i32) : i32
      %p = llvm.alloca %count x i64 : (i32) -> !llvm.ptr
      llvm.call @fill(%p, %p) : (!llvm.ptr, !llvm.ptr) -> ()
      llvm.return
    }";
    let stop = run_both(text, Options::default()).ending.unwrap_err();
    assert_eq!(stop.reason(), Reason::Undefined(Ub::Noalias));
}

/// Each call adds one to 1,024 elements of the source, and puts them in the target.
fn calls(second_call: &str) -> String {
    format!(
        "llvm.func @bump(%target: !llvm.ptr, %source: !llvm.ptr) {{
          affine.for %i = 0 to 1024 {{
            %n = arith.index_cast %i : index to i64
            %from = llvm.getelementptr %source[%n] : (!llvm.ptr, i64) -> !llvm.ptr, i32
            %to = llvm.getelementptr %target[%n] : (!llvm.ptr, i64) -> !llvm.ptr, i32
            %old = llvm.load %from : !llvm.ptr -> i32
            %one = llvm.mlir.constant(1 : i32) : i32
            %new = llvm.add %old, %one : i32
            llvm.store %new, %to : i32, !llvm.ptr
          }}
          llvm.return
        }}
        llvm.func @main() -> vector<1040xi32> {{
          %count = llvm.mlir.constant(1040 : i32) : i32
          %zeros = llvm.mlir.constant(dense<0> : vector<1040xi32>) : vector<1040xi32>
          %a = llvm.alloca %count x i32 : (i32) -> !llvm.ptr
          %b = llvm.alloca %count x i32 : (i32) -> !llvm.ptr
          llvm.store %zeros, %a {{alignment = 4}} : vector<1040xi32>, !llvm.ptr
          %next = llvm.getelementptr %a[1] : (!llvm.ptr) -> !llvm.ptr, i32
          %late = llvm.getelementptr %a[17] : (!llvm.ptr) -> !llvm.ptr, i32
          %odd = llvm.getelementptr %a[2] : (!llvm.ptr) -> !llvm.ptr, i8
          llvm.call @bump(%b, %a) : (!llvm.ptr, !llvm.ptr) -> ()
          llvm.call @bump({second_call}) : (!llvm.ptr, !llvm.ptr) -> ()
          %all = llvm.load %a {{alignment = 4}} : !llvm.ptr -> vector<1040xi32>
          llvm.return %all : vector<1040xi32>
        }}"
    )
}

#[test]
fn a_trace_serves_other_pointers_only_where_it_still_holds() {
    let run = |arguments| run_both(&calls(arguments), Options::default());
    let share = run("%next, %b").share_as_lanes;
    assert!(share > 0.9, "only {share} of the steps ran as lanes");
    assert!(run("%next, %a").share_as_lanes < 0.6);
    let reason = |arguments| run(arguments).ending.unwrap_err().reason();
    assert_eq!(reason("%late, %b"), Reason::Undefined(Ub::OutOfBounds));
    assert_eq!(reason("%odd, %b"), Reason::Undefined(Ub::Misaligned));
}

#[test]
fn a_trace_that_knew_a_splat_serves_no_other_tensor() {
    let text = "func.func @square(%x: tensor<16x16xi32>, %y: tensor<16x16xi32>) -> tensor<16x16xi32> {
      %out = tensor.empty() : tensor<16x16xi32>
      %product = linalg.mul ins(%x, %y : tensor<16x16xi32>, tensor<16x16xi32>) outs(%out : tensor<16x16xi32>) -> tensor<16x16xi32>
      return %product : tensor<16x16xi32>
    }
    func.func @main() -> tensor<16x16xi32> {
      %two = arith.constant dense<2> : tensor<16x16xi32>
      %three = arith.constant dense<3> : tensor<16x16xi32>
      %a = call @square(%two, %two) : (tensor<16x16xi32>, tensor<16x16xi32>) -> tensor<16x16xi32>
      %b = call @square(%three, %three) : (tensor<16x16xi32>, tensor<16x16xi32>) -> tensor<16x16xi32>
      %c = call @square(%a, %a) : (tensor<16x16xi32>, tensor<16x16xi32>) -> tensor<16x16xi32>
      %d = call @square(%c, %b) : (tensor<16x16xi32>, tensor<16x16xi32>) -> tensor<16x16xi32>
      %e = call @square(%b, %d) : (tensor<16x16xi32>, tensor<16x16xi32>) -> tensor<16x16xi32>
      return %e : tensor<16x16xi32>
    }";
    assert!(run_both(text, Options::default()).share_as_lanes > 0.0);
}

#[test]
fn an_index_of_a_structured_op_survives_the_values_before_it() {
    let text = r#"func.func @main() -> tensor<64xindex> {
      %out = arith.constant dense<5> : tensor<64xindex>
      %result = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
          outs(%out : tensor<64xindex>) {
      ^bb0(%old: index):
        %square = arith.muli %old, %old : index
        %sum = arith.addi %square, %old : index
        %i = linalg.index 0 : index
        %new = arith.addi %sum, %i : index
        linalg.yield %new : index
      } -> tensor<64xindex>
      return %result : tensor<64xindex>
    }"#;
    for seed in [0, 1] {
        let mut options = Options::default();
        options.seed = seed;
        assert!(run_both(text, options).ending.is_ok());
    }
}

#[test]
fn a_load_that_must_be_defined_is_made_although_nothing_uses_it() {
    let loading_from = |memref: &str| {
        format!(
            "%fresh = memref.alloc() : memref<256xi64>
            scf.for %i = %c0 to %c256 step %c1 {{
              %loaded = memref.load {memref}[%i] : memref<256xi64>
              %unused = llvm.freeze %loaded : i64
              %n = arith.index_cast %i : index to i64
              memref.store %n, %m[%i] : memref<256xi64>
            }}"
        )
    };
    assert_runs_as_lanes(&loading_from("%m"));
    assert_eq!(run(&loading_from("%fresh")).share_as_lanes, 0.0);
}

/// Row `%i` of `%m` is filled with `%i`, through a descriptor that has this offset and through each
/// kind of cast that a partial lowering leaves.
fn half_lowered(offset: &str) -> String {
    let descriptor = "!llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)>";
    let row = "memref<16xi64, strided<[1], offset: ?>>";
    let rows = "!llvm.array<4 x vector<4xi64>>";
    format!(
        "scf.for %i = %c0 to %c16 step %c1 {{
          %whole = builtin.unrealized_conversion_cast %m : memref<256xi64> to {descriptor}
          %start = arith.muli %i, %c16 : index
          %bits = builtin.unrealized_conversion_cast %start : index to i64
          %poison = llvm.mlir.poison : i64
          %part = llvm.insertvalue {offset}, %whole[2] : {descriptor}
          %row = builtin.unrealized_conversion_cast %part : {descriptor} to {row}
          %square = vector.broadcast %i : index to vector<4x4xindex>
          %arrays = builtin.unrealized_conversion_cast %square : vector<4x4xindex> to {rows}
          %again = builtin.unrealized_conversion_cast %arrays : {rows} to vector<4x4xi64>
          %flat = vector.shape_cast %again : vector<4x4xi64> to vector<16xi64>
          %elements:16 = vector.to_elements %flat : vector<16xi64>
          scf.for %j = %c0 to %c16 step %c1 {{
            memref.store %elements#5, %row[%j] : {row}
          }}
        }}"
    )
}

#[test]
fn half_lowered_loops_run_as_lanes() {
    assert_runs_as_lanes(&half_lowered("%bits"));
    assert!(run(&half_lowered("%poison")).ending.is_err());
}

/// `convert-vector-to-scf` makes such loops of a read that is not contiguous.
#[test]
fn loop_that_builds_a_vector_lane_by_lane_runs_as_lanes() {
    assert_runs_as_lanes(
        "%poison = ub.poison : vector<16xi64>
        scf.for %i = %c0 to %c16 step %c1 {
          %start = arith.muli %i, %c16 : index
          %row = scf.for %j = %c0 to %c16 step %c1 iter_args(%part = %poison) -> vector<16xi64> {
            %at = arith.addi %start, %j : index
            %n = arith.index_cast %at : index to i64
            %more = vector.insert %n, %part[%j] : i64 into vector<16xi64>
            scf.yield %more : vector<16xi64>
          }
          vector.store %row, %m[%start] : memref<256xi64>, vector<16xi64>
        }",
    );
}

/// Fills row `%i` of `%m` with `%i` by way of `%square`, and then runs `after`.
fn square_across_blocks(after: &str) -> String {
    format!(
        "cf.br ^row(%c0 : index)
      ^row(%i: index):
        %n = arith.index_cast %i : index to i64
        %square = vector.broadcast %n : i64 to vector<16x16xi64>
        %start = arith.muli %i, %c16 : index
        cf.br ^column(%c0 : index)
      ^column(%j: index):
        %at = arith.addi %start, %j : index
        %element = vector.extract %square[3, 2] : i64 from vector<16x16xi64>
        memref.store %element, %m[%at] : memref<256xi64>
        %next_j = arith.addi %j, %c1 : index
        %has_column = arith.cmpi slt, %next_j, %c16 : index
        cf.cond_br %has_column, ^column(%next_j : index), ^end_of_row
      ^end_of_row:
        %next_i = arith.addi %i, %c1 : index
        %has_row = arith.cmpi slt, %next_i, %c16 : index
        cf.cond_br %has_row, ^row(%next_i : index), ^done
      ^done:
        {after}"
    )
}

#[test]
fn vector_of_several_dimensions_may_leave_its_block_but_not_its_loop() {
    assert_runs_as_lanes(&square_across_blocks(""));
    let escaping = square_across_blocks(
        "%last = vector.extract %square[0, 0] : i64 from vector<16x16xi64>
        memref.store %last, %m[%c0] : memref<256xi64>",
    );
    assert!(run(&escaping).ending.is_ok());
}
