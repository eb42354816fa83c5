"""Hypothesis strategies that spoil a document or a file."""

import copy

from hypothesis import strategies as st

_ODD = [None, True, False, 0, -1, 1.5, 10**30, float("nan"), float("inf"), "", "x", [], [0], {}]
_REMOVED = object()


def _places(node, above=()):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield (*above, key)
        yield from _places(node[key], (*above, key))


@st.composite
def with_one_odd_value(draw, document):
    """A copy of a JSON document in which one value, at any depth, is another or is gone."""
    node = changed = copy.deepcopy(document)
    *above, last = draw(st.sampled_from(list(_places(document))))
    for key in above:
        node = node[key]
    node[last] = draw(st.sampled_from([*_ODD, _REMOVED]))
    if node[last] is _REMOVED:
        del node[last]
    return changed


@st.composite
def with_wrong_bytes(draw, content):
    """Cut short, or with a stretch left out, zeroed or replaced."""
    # Hypothesis favours small numbers, and the end of a file deserves as many tries.
    at = draw(st.randoms(use_true_random=True)).randrange(len(content))
    junk = draw(st.sampled_from([b"", b'"', b",", b"\n", bytes(8)]) | st.binary(max_size=4))
    rest = draw(st.sampled_from([len(content), at + max(len(junk), 1)]))
    return content[:at] + junk + content[rest:]
