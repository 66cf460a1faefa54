import pytest

from tail_torch.columns import networks, trees


@pytest.fixture
def hasty(monkeypatch):
    """Fits that are soon over, for the tests that do not rest on the networks or the forest."""
    monkeypatch.setattr(networks, "MOST_STEPS", 15)
    monkeypatch.setattr(trees, "FOREST_TREES", 3)
    monkeypatch.setattr(trees, "FOLD_TREES", 1)
