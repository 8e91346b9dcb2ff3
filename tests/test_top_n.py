import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lgfr.top_n import top_n


@given(
    st.integers(0, 4),
    st.integers(1, 900),
    st.integers(1, 40),
    st.sampled_from([2, 10**6]),
    st.floats(0, 1),
)
def test_equals_a_stable_sort(rows, columns, n, distinct_scores, barred_share):
    random = np.random.default_rng(columns)
    scores = random.integers(-distinct_scores, 1, (rows, columns)).astype(np.float32)
    scores[random.random(scores.shape) < barred_share] = -np.inf
    expected = [
        (row, column, rank)
        for row in range(rows)
        for rank, column in enumerate(np.argsort(-scores[row], kind="stable")[:n])
        if scores[row, column] > -np.inf
    ]
    assert list(zip(*top_n(scores, n), strict=True)) == expected
