import logging

import pytest

from mlagents_transfer.transfer.evaluation import budgets


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    for budget in ("SCORE_ROUND", "WARM_UP", "REWARD_CHECK", "COLUMN_CHECK", "RETENTION_ROUND"):
        monkeypatch.setattr(budgets, budget, budgets.Budget(0, 200))
