import jax
import jax.numpy as jnp
import numpy as np
import pytest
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


def test_the_lowering_is_checked_on_request(options):
    options(check_compiler=True)
    jax.clear_caches()
    parameters = plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Warpgroup)
    np.testing.assert_array_equal(plgpu.kernel(increment, out_type=X, compiler_params=parameters)(X), X + 1)
