import pytest


@pytest.fixture
def quick_clones(monkeypatch):
    """Shorten the ensemble's training, for tests that do not depend on how well it clones."""
    monkeypatch.setattr("tail_torch.neural.estimator.UPDATES", 20)
