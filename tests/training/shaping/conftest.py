import logging

import pytest

from mlagents_transfer.scoring import budgets


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    for budget in ("SCORE_ROUND", "COLUMN_CHECK"):
        monkeypatch.setattr(budgets, budget, budgets.Budget(0, 200))
