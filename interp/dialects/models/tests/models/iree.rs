use mliri_interp::Ub;

use crate::support::{assert_returns, assert_rule_twins, assert_twins};

const READ: &str = "!iree_tensor_ext.dispatch.tensor<readonly:tensor<?xi32>>";
const UPDATE: &str = "!iree_tensor_ext.dispatch.tensor<readwrite:tensor<4xi32>>";

/// The parameters and the body of a dispatch that copies its first tensor into its second, from
/// the index `$` on.
fn copy() -> [String; 2] {
    [
        format!("(%from: {READ}, %to: {UPDATE}, %n: index)"),
        format!(
            "%t = iree_tensor_ext.dispatch.tensor.load %from, offsets = [0], sizes = [%n], strides = [1]
               : {READ}{{%n}} -> tensor<?xi32>
             iree_tensor_ext.dispatch.tensor.store %t, %to, offsets = [$], sizes = [%n], strides = [1] // here
               : tensor<?xi32> -> {UPDATE}"
        ),
    ]
}

fn host(dispatch: &str) -> String {
    format!(
        "util.func public @main() -> tensor<4xi32> {{
          %c2 = arith.constant 2 : index
          %seven = arith.constant 7 : i32
          %a = flow.tensor.splat %seven : tensor<?xi32>{{%c2}}
          %b = flow.tensor.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
          %r = {dispatch}
          util.return %r : tensor<4xi32>
        }}"
    )
}

const CALL: &str = "[%c2](%a, %b, %c2) : (tensor<?xi32>{%c2}, tensor<4xi32>, index) -> %b";

#[test]
fn a_dispatch_writes_into_the_argument_that_its_result_is_tied_to() {
    let [parameters, body] = copy();
    let text = host(&format!(
        "flow.dispatch.workgroups{CALL} = {parameters} {{\n{body}\nflow.return\n}}"
    ));
    assert_twins(&text, ("3", Ub::OutOfBounds), ("1", "[1, 7, 7, 4]"));
}

#[test]
fn a_dispatch_calls_the_function_that_is_exported() {
    let [parameters, body] = copy();
    let main = host(&format!("flow.dispatch @code::@entry{CALL}"));
    let text = format!(
        "flow.executable private @code {{
          flow.executable.export public @copy as(\"entry\")
          builtin.module {{ func.func @copy{parameters} {{\n{body}\nreturn\n}} }}
        }}
        {main}"
    );
    assert_returns(&text.replace('$', "2"), "[1, 2, 7, 7]");
}

#[test]
fn the_sizes_beside_a_tensor_must_be_its_own() {
    let text = host(
        "flow.dispatch.region -> (tensor<4xi32>) {
          %c = arith.constant $ : index
          %u = flow.tensor.update %a, %b[%c2] : tensor<?xi32>{%c} -> %b as tensor<4xi32> // here
          flow.return %u : tensor<4xi32>
        }",
    );
    assert_rule_twins(&text, ("1", "is said to have"), ("2", "[1, 2, 7, 7]"));
}

#[test]
fn initializers_run_before_the_entry() {
    let text = "util.global private mutable @g = 5 : i32
    util.initializer {
      %v = util.global.load @g : i32
      %w = arith.addi %v, %v : i32
      util.global.store %w, @g : i32
      util.return
    }
    util.func public @main() -> i32 {
      %v = util.global.load @g : i32
      %a = util.assume.int %v[<umin = 0, umax = 0>, <umin = 2, udiv = $>] : i32 // here
      util.return %a : i32
    }";
    assert_twins(text, ("4", Ub::Assume), ("5", "10"));
}

#[test]
fn each_workgroup_sees_the_bindings_and_only_outputs_are_writable() {
    let text = "#layout = #hal.pipeline.layout<constants = 1, bindings = []>
    func.func @kernel() {
      %bits = hal.interface.constant.load layout(#layout) ordinal(0) : i32
      %offset = arith.index_castui %bits : i32 to index
      %in = hal.interface.binding.subspan layout(#layout) binding(0) : memref<2xi32>
      %out = hal.interface.binding.subspan layout(#layout) binding($) offset(%offset)
        : memref<2xi32, strided<[1], offset: ?>>
      %id = hal.interface.workgroup.id[0] : index
      %v = memref.load %in[%id] : memref<2xi32>
      memref.store %v, %out[%id] : memref<2xi32, strided<[1], offset: ?>> // here
      return
    }
    func.func @main() -> tensor<3xi32> {
      %a = arith.constant dense<[5, 6, 7]> : tensor<3xi32>
      %b = arith.constant dense<0> : tensor<3xi32>
      %r = mliri.dispatch @kernel ins(%a : tensor<3xi32>) outs(%b : tensor<3xi32>)
          bindings [0, 1] offsets [0, 0] constants [4] workgroups [2, 1, 1]
      return %r : tensor<3xi32>
    }";
    assert_twins(text, ("0", Ub::ConstantWrite), ("1", "[0, 5, 6]"));
}

#[test]
fn the_workgroups_of_a_dispatch_race_on_an_output() {
    let text = "#layout = #hal.pipeline.layout<bindings = []>
    func.func @kernel() {
      %zero = arith.constant 0 : index
      %out = hal.interface.binding.subspan layout(#layout) binding(0) : memref<2xi32>
      %id = hal.interface.workgroup.id[1] : index
      %v = arith.index_cast %id : index to i32
      memref.store %v, %out[$] : memref<2xi32> // here
      return
    }
    func.func @main() -> tensor<2xi32> {
      %b = arith.constant dense<7> : tensor<2xi32>
      %r = mliri.dispatch @kernel ins(%b : tensor<2xi32>) outs(%b : tensor<2xi32>)
          bindings [1, 0] offsets [0, 0] constants [] workgroups [1, 2, 1]
      return %r : tensor<2xi32>
    }";
    assert_twins(text, ("%zero", Ub::DataRace), ("%id", "[0, 1]"));
}

#[test]
fn a_map_store_moves_the_elements_that_its_mask_keeps() {
    let text = host(
        "iree_linalg_ext.map_store %b into %b {
        ^bb0(%i: index):
          %j = arith.addi %i, %c2 : index
          %keep = arith.cmpi ult, %i, %c2 : index
          iree_linalg_ext.yield %j, %keep : index, i1
        } : tensor<4xi32> into tensor<4xi32> -> tensor<4xi32>",
    );
    assert_returns(&text, "[1, 2, 1, 2]");
}

#[test]
fn the_tiles_of_a_map_store_each_insert_the_whole_tensor() {
    let text = host(
        "scf.forall (%tile) in (2) shared_outs(%all = %b) -> (tensor<4xi32>) {
          %stored = iree_linalg_ext.map_store %a into %all {
          ^bb0(%i: index):
            %j = affine.apply affine_map<(i, tile) -> (2 * tile + i)>(%i, %tile)
            %true = arith.constant true
            iree_linalg_ext.yield %j, %true : index, i1
          } : tensor<?xi32> into tensor<4xi32> -> tensor<4xi32>
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %stored into %all[0] [4] [1] : tensor<4xi32> into tensor<4xi32>
          }
        }",
    );
    assert_returns(&text, "[7, 7, 7, 7]");
}

#[test]
fn workgroups_do_not_race_on_the_stack_that_stands_before_their_loop() {
    let text = "func.func @main() {
      %scratch = memref.alloca() : memref<index>
      scf.forall (%i) in (2) {
        memref.store %i, %scratch[] : memref<index> // here
      } $
      return
    }";
    let workgroups = "{mapping = [#iree_codegen.workgroup_mapping<x>]}";
    assert_twins(text, ("", Ub::DataRace), (workgroups, ""));
}

#[test]
fn workgroups_race_on_a_buffer() {
    let text = "func.func @main() {
      %zero = arith.constant 0 : index
      %out = memref.alloc() : memref<2xindex>
      scf.forall (%i) in (2) {
        memref.store %i, %out[$] : memref<2xindex> // here
      } {mapping = [#iree_codegen.workgroup_mapping<x>]}
      return
    }";
    assert_twins(text, ("%zero", Ub::DataRace), ("%i", ""));
}

#[test]
fn a_workgroup_that_copies_a_buffer_onto_itself_accesses_nothing() {
    let text = "#same = affine_map<(i) -> (i)>
    func.func @main() {
      %out = memref.alloc() : memref<2xindex>
      %other = memref.alloc() : memref<2xindex>
      scf.forall (%i) in (2) {
        linalg.generic {indexing_maps = [#same, #same], iterator_types = [\"parallel\"]} ins($ : memref<2xindex>) outs(%out : memref<2xindex>) { // here
        ^bb0(%from: index, %to: index):
          linalg.yield %from : index
        }
        memref.store %i, %out[%i] : memref<2xindex>
      } {mapping = [#iree_codegen.workgroup_mapping<x>]}
      return
    }";
    assert_twins(text, ("%other", Ub::DataRace), ("%out", ""));
}

#[test]
fn a_workgroup_does_not_see_the_stack_of_another() {
    let text = "func.func @main() -> index {
      %one = arith.constant 1 : index
      %scratch = memref.alloca() : memref<index>
      %out = memref.alloc() : memref<2xindex>
      memref.store %one, %scratch[] : memref<index>
      scf.forall (%i) in (2) {
        %seen = memref.load %scratch[] : memref<index>
        memref.store %seen, %out[%i] : memref<2xindex>
        memref.store %i, %scratch[] : memref<index>
      } {mapping = [#iree_codegen.workgroup_mapping<x>]}
      %second = memref.load %out[%one] : memref<2xindex>
      return %second : index
    }";
    assert_returns(text, "1");
}
