import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.mosaic.gpu import core, dialect_lowering
from jax.experimental.pallas import mosaic_gpu as plgpu

pytestmark = pytest.mark.filterwarnings("error::mliri.ProgramWarning")

X = jnp.arange(256, dtype=jnp.float32)


@pytest.fixture(params=list(plgpu.LoweringSemantics))
def kernel(request):
    def make(body, **keywords):
        parameters = plgpu.CompilerParams(lowering_semantics=request.param)
        return plgpu.kernel(body, out_type=X, compiler_params=parameters, **keywords)

    return make


def increment(x, out):
    out[...] = x[...] + 1


def test_a_kernel_runs_eagerly_and_under_jit(kernel):
    np.testing.assert_array_equal(kernel(increment)(X), X + 1)
    np.testing.assert_array_equal(jax.jit(lambda x: 2 * kernel(increment)(x))(X), 2 * X + 2)


def test_a_missing_proxy_fence_is_reported_at_its_line(kernel, reported):
    def through_shared(x, out, shared):
        shared[...] = x[...] + 1
        if has_fence:
            plgpu.commit_smem()
        plgpu.copy_smem_to_gmem(shared, out)  # here
        plgpu.wait_smem_to_gmem(0)

    has_fence = True
    np.testing.assert_array_equal(kernel(through_shared, scratch_types=[plgpu.SMEM(X.shape, X.dtype)])(X), X + 1)
    has_fence = False
    jax.clear_caches()
    with reported(through_shared, None, Exception):
        jax.jit(kernel(through_shared, scratch_types=[plgpu.SMEM(X.shape, X.dtype)]))(X)


def test_narrow_elements_are_packed_as_on_a_device():
    def copy(x, out, shared, loaded):
        plgpu.copy_gmem_to_smem(x.at[128:], shared, loaded)
        plgpu.barrier_wait(loaded)
        plgpu.copy_smem_to_gmem(shared, out)
        plgpu.wait_smem_to_gmem(0)

    x = (jnp.arange(256) % 13 - 6).astype(jnp.int4)
    scratch = [plgpu.SMEM((128,), x.dtype), plgpu.Barrier()]
    np.testing.assert_array_equal(plgpu.kernel(copy, out_type=x[128:], scratch_types=scratch)(x), x[128:])


def test_the_lowering_is_checked_on_request(options):
    options(check_compiler=True)
    jax.clear_caches()
    parameters = plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Warpgroup)
    np.testing.assert_array_equal(plgpu.kernel(increment, out_type=X, compiler_params=parameters)(X), X + 1)


@pytest.fixture
def on_blackwell(options):
    """Makes a kernel whose two forms both run, and must agree."""
    options(target="sm_100", check_compiler=True)
    jax.clear_caches()
    parameters = plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Warpgroup)

    def make(body, out, *scratch):
        return plgpu.kernel(body, out_type=out, scratch_types=scratch, compiler_params=parameters)

    return make


def run_dialect_form(monkeypatch):
    texts = []
    lower, emit_call = dialect_lowering.lower_mgpu_dialect, core._mosaic_gpu_lowering_rule

    def record(module, *args, **kwargs):
        texts.append(str(module))
        return lower(module, *args, **kwargs)

    def emit_other_call(*args, module, **kwargs):
        return emit_call(*args, module=texts.pop(), **kwargs)

    monkeypatch.setattr(dialect_lowering, "lower_mgpu_dialect", record)
    monkeypatch.setattr(core, "_mosaic_gpu_lowering_rule", emit_other_call)


def tiled(array, swizzle):
    transforms = plgpu.TilingTransform((8, swizzle // array.dtype.itemsize)), plgpu.SwizzleTransform(swizzle)
    return plgpu.SMEM(array.shape, array.dtype, transforms=transforms)


def product_kernel(make, inputs, companions, copy, multiply):
    """The inputs are A, the transpose of B, and what is copied to `companions` in tensor memory."""
    count = len(inputs)

    def body(*refs):
        out, shared, (loaded, done, sums, *in_tensor_memory, _) = refs[count], refs[count + 1 :], refs[2 * count + 1 :]
        for source, target in zip(refs[:count], shared):
            plgpu.copy_gmem_to_smem(source, target, loaded)
        plgpu.barrier_wait(loaded)
        for source, target in zip(shared[2:], in_tensor_memory):
            copy(source, target)
        plgpu.tcgen05_mma(sums, shared[0], shared[1].T, done, accumulate=False, **multiply(*in_tensor_memory))
        plgpu.barrier_wait(done)
        out[...] = plgpu.async_load_tmem(sums)
        plgpu.wait_load_tmem()

    out = jnp.zeros((128, 128), jnp.float32)
    shared = [tiled(factor, 128) for factor in inputs[:2]] + [plgpu.SMEM(x.shape, x.dtype) for x in inputs[2:]]
    barriers = plgpu.Barrier(num_arrivals=count), plgpu.Barrier(orders_tensor_core=True)
    # `memref.view` counts a byte for each element of the metadata, so some shared memory must follow that.
    spare = plgpu.SMEM((16384,), jnp.uint8)
    return make(body, out, *shared, *barriers, plgpu.TMEM(out.shape, out.dtype), *companions, spare)(*inputs)


@pytest.mark.parametrize(("dtype", "depth"), [(jnp.float16, 128), (jnp.float8_e4m3fn, 256)])
@pytest.mark.parametrize("form", ["lowered", "dialect"])
def test_a_sparse_product(on_blackwell, options, monkeypatch, form, dtype, depth):
    # Packed metadata cannot be compared, so each form runs on its own.
    options(target="sm_100")
    if form == "dialect":
        run_dialect_form(monkeypatch)
    random = np.random.default_rng(0)
    a, b = random.integers(-2, 3, (128, depth // 2)), random.integers(-2, 3, (128, depth))
    places = np.sort(np.argsort(random.random((128, depth // 4, 4)))[..., :2])
    dense = np.zeros((128, depth // 4, 4))
    np.put_along_axis(dense, places, a.reshape(places.shape), axis=2)
    metadata = plgpu.format_tcgen05_sparse_metadata(jnp.array(places, jnp.uint2), dtype)
    result = product_kernel(
        on_blackwell,
        [jnp.array(a, dtype), jnp.array(b, dtype), metadata],
        [plgpu.TMEM(a.shape, jnp.uint2, layout=plgpu.TMEMLayout.SPARSE_METADATA_LAYOUT)],
        plgpu.async_copy_sparse_metadata_to_tmem,
        lambda metadata: {"a_sparse_metadata": metadata},
    )
    np.testing.assert_array_equal(result, dense.reshape(128, depth) @ b.T)


def test_a_scaled_product(on_blackwell):
    random = np.random.default_rng(0)
    factors, scales = random.integers(-2, 3, (2, 128, 256)), 2.0 ** random.integers(-2, 3, (2, 128, 8))
    tiles = scales.reshape(2, 4, 32, 2, 4).transpose(0, 3, 2, 1, 4).reshape(2, 1, 2, 32, 16)
    result = product_kernel(
        on_blackwell,
        [*jnp.array(factors, jnp.float8_e4m3fn), *jnp.array(tiles, jnp.float8_e8m0fnu)],
        [plgpu.TMEM((128, 8), jnp.float8_e8m0fnu, layout=plgpu.TMEMLayout.SCALES_LAYOUT)] * 2,
        plgpu.async_copy_scales_to_tmem,
        lambda of_a, of_b: {"a_scale": of_a, "b_scale": of_b},
    )
    a, b = factors * scales.repeat(32, axis=2)
    np.testing.assert_array_equal(result, a @ b.T)


def test_a_copy_gathers_rows(on_blackwell):
    def body(x, rows, out, shared, loaded):
        indices = plgpu.load(rows, layout=plgpu.Layout.TMA_INDICES, optimized=False)
        plgpu.copy_gmem_to_smem(x.at[indices], shared, loaded)
        plgpu.barrier_wait(loaded)
        plgpu.copy_smem_to_gmem(shared, out)
        plgpu.wait_smem_to_gmem(0)

    x = jnp.arange(64 * 64, dtype=jnp.float32).reshape(64, 64)
    rows = jnp.arange(64, dtype=jnp.int32) * 7 % 64
    gather = on_blackwell(body, x, plgpu.SMEM(x.shape, x.dtype), plgpu.Barrier())
    np.testing.assert_array_equal(gather(x, rows), x[rows])
