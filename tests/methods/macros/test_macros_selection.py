import numpy as np
import pytest

from headstart.methods.macros.selection import (
    compute_bin_ids,
    estimate_end_state_distributions,
    select_diverse,
)


@pytest.mark.parametrize("delta", [0.05, 0.5, 2.0])
def test_select_diverse_matches_dense_kl_divergence(delta):
    rng = np.random.default_rng(0)
    displacements = rng.normal(rng.normal(0, 2, (60, 1, 2)), 1, (60, 300, 2))
    distributions = estimate_end_state_distributions(compute_bin_ids(displacements, 1.0))
    bin_count = len(np.unique(np.rint(displacements).reshape(-1, 2) + 0.0, axis=0))
    assert distributions.shape[1] == bin_count

    ranking = 2 + rng.permutation(58)
    p = 0.9 * distributions.toarray() + 0.1 / bin_count
    expected_rows = [0, 1]
    for row in ranking:
        if all(p[row] @ np.log(p[row] / p[selected_row]) > delta for selected_row in expected_rows):
            expected_rows.append(row)
    assert select_diverse(distributions, 2, ranking, delta, 0.1) == expected_rows[2:] != []
