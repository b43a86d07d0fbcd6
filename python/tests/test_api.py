import os
import pickle
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

import mliri

DIVIDE = """
func.func @divide(%a: i32, %b: i32) -> i32 {
  vector.print %a : i32
  %q = arith.divsi %a, %b : i32
  return %q : i32
}"""

COPY = """
llvm.func @copy(%from: !llvm.ptr, %to: !llvm.ptr, %index: i64) {
  %source = llvm.getelementptr %from[%index] : (!llvm.ptr, i64) -> !llvm.ptr, i32
  %x = llvm.load %source : !llvm.ptr -> i32
  llvm.store %x, %to : i32, !llvm.ptr
  llvm.return
}"""

SPIN = "func.func @spin() { cf.br ^again ^again: cf.br ^again }"


def doubling(ty, add="arith.addf"):
    return mliri.Module.parse(f"""
        func.func @double(%x: {ty}) -> {ty} {{
          %y = {add} %x, %x : {ty}
          return %y : {ty}
        }}""")


def test_a_call_gives_results_and_output():
    outcome = mliri.Module.parse(DIVIDE).call("divide", 42, 6)
    assert (outcome.results, outcome.stdout) == ([7], b"42\n")


def test_undefined_behaviour_carries_its_report():
    with pytest.raises(mliri.UndefinedBehaviour, match=r"divide\.mlir:4:3") as caught:
        mliri.Module.parse(DIVIDE, file="divide.mlir").call(None, 1, 0)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.kind, error.line, error.stdout) == ("division", 4, b"1\n")
    assert error.report["outcome"] == "ub"
    assert "arith.divsi" in caught.value.page()


@pytest.mark.parametrize(
    ("text", "keywords", "error"),
    [
        ("func.func @f( {", {}, mliri.Invalid),
        ("func.func @f(%x: i32) { return }", {}, mliri.Invalid),
        ('func.func @f() { "toy.op"() : () -> () return }', {}, mliri.Unsupported),
        ("llvm.func @f() { llvm.intr.trap llvm.unreachable }", {}, mliri.Trap),
        (SPIN, {"max_steps": 100}, mliri.Limit),
    ],
)
def test_each_outcome_has_its_exception(text, keywords, error):
    with pytest.raises(error):
        mliri.Module.parse(text).call(**keywords)


def test_a_file_with_a_byte_order_mark_is_read(tmp_path):
    path = tmp_path / "divide.mlir"
    path.write_text(DIVIDE.replace("\n", "\r\n"), encoding="utf-8-sig")
    assert mliri.Module.parse(path).functions == ["divide"]


def test_tensors_go_in_and_out_in_any_order_of_memory():
    x = np.arange(6, dtype=np.float32).reshape(2, 3).T
    [y] = doubling("tensor<3x2xf32>").call("double", x).results
    np.testing.assert_array_equal(y, 2 * x)


def test_a_wrong_dtype_is_refused():
    with pytest.raises(mliri.Invalid, match="float64"):
        doubling("tensor<2xf32>").call("double", np.ones(2))


def test_poison_is_masked():
    module = mliri.Module.parse("""
        func.func @f(%x: vector<2xi8>) -> (vector<2xi8>, i8) {
          %y = arith.addi %x, %x overflow<nsw> : vector<2xi8>
          %z = vector.extract %y[1] : i8 from vector<2xi8>
          return %y, %z : vector<2xi8>, i8
        }""")
    vector, scalar = module.call("f", [3, 100]).results
    assert (vector.tolist(), scalar) == ([6, None], mliri.Undefined.POISON)


@pytest.mark.parametrize(("ty", "name"), [("bf16", "bfloat16"), ("f8E4M3FN", "float8_e4m3fn")])
def test_narrow_floats_of_each_library(require, ty, name):
    module = doubling(f"tensor<2x{ty}>")
    torch = require("torch")
    jnp = require("jax.numpy")
    for x in [torch.tensor([1.5, -2]).to(getattr(torch, name)), jnp.array([1.5, -2], getattr(jnp, name))]:
        [y] = module.call("double", x).results
        assert (y.dtype.name, y.astype(np.float32).tolist()) == (name, [3, -4])


def test_a_memref_is_updated_in_place():
    module = mliri.Module.parse("""
        func.func @fill(%x: f32, %out: memref<?x2xf32>) {
          linalg.fill ins(%x : f32) outs(%out : memref<?x2xf32>)
          return
        }""")
    whole = np.zeros((2, 4), np.float32)
    outcome = module.call("fill", 7, whole[:, ::2])
    assert whole.tolist() == [[7, 0, 7, 0]] * 2
    assert outcome.buffer(1).tolist() == [[7, 7]] * 2


def test_memrefs_that_overlap_share_their_memory():
    module = mliri.Module.parse("""
        func.func @f(%a: memref<3xi32>, %b: memref<3xi32>) -> i32 {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %x = arith.constant 9 : i32
          memref.store %x, %a[%c1] : memref<3xi32>
          %y = memref.load %b[%c0] : memref<3xi32>
          return %y : i32
        }""")
    whole = np.zeros(4, np.int32)
    assert module.call("f", whole[:3], whole[1:]).results == [9]
    assert whole.tolist() == [0, 9, 0, 0]


def test_a_pointer_reaches_only_the_elements_of_its_view():
    module = mliri.Module.parse(COPY)
    whole = np.arange(8, dtype=np.int32)
    module.call("copy", whole[::2], whole[1::2], 2)
    assert whole.tolist() == [0, 2, 2, 3, 4, 5, 6, 7]
    with pytest.raises(mliri.UndefinedBehaviour, match="strays from the view `arg0`"):
        module.call("copy", whole[::2], whole[1::2], 3)


def test_a_read_only_array_is_left_alone():
    target = np.zeros(1, np.int32)
    target.flags.writeable = False
    outcome = mliri.Module.parse(COPY).call("copy", np.array([5], np.int32), target, 0)
    assert (target.tolist(), outcome.buffer(1).tolist()) == ([0], [5])


def test_a_masked_element_is_uninitialised():
    target = np.ma.masked_all(2, np.int32)
    mliri.Module.parse(COPY).call("copy", np.array([5], np.int32), target, 0)
    assert target.tolist() == [5, None]
    with pytest.warns(mliri.ProgramWarning, match="nothing has written"):
        mliri.Module.parse(COPY).call("copy", target, np.zeros(1, np.int32), 1)


def test_a_kernel_is_launched():
    module = mliri.Module.parse("""
        gpu.module @kernels { gpu.func @number(%out: memref<?xindex>) kernel {
          %i = gpu.global_id x
          memref.store %i, %out[%i] : memref<?xindex>
          gpu.return
        } }""")
    out = np.zeros(6, np.int64)
    module.call("number", out, grid=2, block=3)
    assert out.tolist() == [0, 1, 2, 3, 4, 5]


def test_stepping():
    execution = mliri.Module.parse(DIVIDE).start("divide", 42, 6)
    assert execution.step().op == "vector.print"
    assert (execution.call_stack, execution.value("%b")) == ([("arith.divsi", 4)], 6)
    event = execution.step()
    assert (event.operands, event.results) == ({"%a": 42, "%b": 6}, {"%q": 7})
    assert [event.op for event in execution] == ["func.return"]
    assert execution.finish().results == [7]


def test_supplied_functions_and_ops():
    def reverse(memref):
        memref[:] = memref[::-1].copy()

    module = mliri.Module.parse(
        """
        func.func private @reverse(memref<3xf32>)
        func.func @main(%m: memref<3xf32>, %t: tensor<2xf32>) -> tensor<2xf32> {
          call @reverse(%m) : (memref<3xf32>) -> ()
          %y = "toy.scale"(%t) {by = 2.5 : f32} : (tensor<2xf32>) -> tensor<2xf32>
          return %y : tensor<2xf32>
        }""",
        functions={"reverse": reverse},
        ops={"toy.scale": lambda x, by: x * np.float32(by)},
    )
    memref = np.array([1, 2, 3], np.float32)
    [scaled] = module.call("main", memref, [2, 4]).results
    assert (memref.tolist(), scaled.tolist()) == ([3, 2, 1], [5, 10])


def test_the_exception_of_a_supplied_function_comes_through_with_its_place():
    text = "func.func private @f() -> i32\nfunc.func @main() -> i32 {\n %x = call @f() : () -> i32\n return %x : i32 }"
    with pytest.raises(ZeroDivisionError) as caught:
        mliri.Module.parse(text, functions={"f": lambda: 1 // 0}).call()
    assert "<module>:3:" in caught.value.__notes__[0]


def test_a_module_object_of_jax_is_read(require):
    jax = require("jax")
    lowered = jax.jit(lambda x: x + x).lower(np.ones(2, np.float32))
    [y] = mliri.Module.parse(lowered.compiler_ir()).call("main", np.array([1, 2], np.float32)).results
    assert y.tolist() == [2, 4]


def test_ctrl_c_ends_a_run_and_other_threads_go_on():
    # The timer fires only if the run has let go of the interpreter.
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        mliri.Module.parse(SPIN).call()


def test_a_notebook_gets_the_page_as_text_in_a_frame():
    shown = mliri.Module.parse(DIVIDE + '\n// "><script>').call(None, 4, 2)._repr_html_()
    assert shown.startswith("<iframe") and "arith.divsi" in shown and "<script" not in shown


def test_the_example_of_the_manual():
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    scope = {}
    exec(manual.split("```python")[1].split("```")[0], scope)  # noqa: S102
    assert scope["y"].tolist() == [2, 2, 2]
