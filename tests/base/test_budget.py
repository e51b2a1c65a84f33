import pytest

from headstart.base.budget import Budget


@pytest.mark.parametrize("sizes", [{}, {"episodes": 1, "steps": 1}, {"steps": -1}])
def test_budget_rejects_invalid_sizes(sizes):
    with pytest.raises(ValueError, match="a budget"):
        Budget(**sizes)
