"""`@shows`: what a test proves, and so which programs it runs on."""

import pytest

from tests.contract.features import FEATURES, has
from tests.support.programs import REAL

SHOWN = set()
"""Each pair of a backend and a feature that some test shows the effect of."""


def shows(names="", *, using="", optional=""):
    """Run a test on each program that has all of `names`, and all that it is `using` to show them.

    The test also shows each `optional` feature, on those of the programs that have it. It asks
    the `program` fixture about each.
    """
    names, using, optional = names.split(), using.split(), optional.split()
    assert FEATURES.keys() >= {*names, *optional}, "Give each name a row in features.py."
    backends = [each for each in REAL if all(has(each, name) for name in names + using)]
    SHOWN.update((each, name) for each in backends for name in names + optional if has(each, name))

    def mark(test):
        test.optional = optional
        return pytest.mark.parametrize("backend", backends)(test)

    return mark
