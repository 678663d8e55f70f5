import sys

import numpy as np
import pytest

import bornbench as bb

ROWS = np.linspace(-1, 1, 50)


@pytest.mark.parametrize(
    ("call", "number"),
    [
        (lambda n: bb.discriminator_error(ROWS, ROWS + 1, leaf=n), sys.maxsize),
        (lambda n: bb.qq(ROWS, ROWS, points=n), 10**11),
        (lambda n: bb.portfolio(universes=n), 100_000_000),
    ],
)
def test_an_absurd_number_is_refused_by_name(call, number):
    with pytest.raises(bb.InputError, match=f"{number:,}"):
        call(number)
