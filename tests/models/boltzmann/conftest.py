import importlib.util

import pytest
from numba import config, cuda


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """The CPU, and a real GPU if there is one. The simulator is too slow for statistics."""
    real = importlib.util.find_spec("numba_cuda") and not config.ENABLE_CUDASIM
    if request.param == "cuda" and not (real and cuda.is_available()):
        pytest.skip("needs the extra cuda and a GPU")
    return request.param
