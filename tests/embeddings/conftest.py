import numpy as np
import pytest


@pytest.fixture
def same(xp):
    """Asserts that coordinates equal the expected ones up to sign, and follow the sign rule."""

    def check(found, expected, tolerance=1e-8):
        found = xp.back(found)
        assert (found.max(axis=0) >= -found.min(axis=0)).all()
        expected = expected * np.sign(np.sum(found * expected, axis=0))
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())

    return check
