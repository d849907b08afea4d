import os
from pathlib import Path

import hypothesis
import pytest
import torch

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def unity():
    """The folder of Unity's sample files."""
    if not os.environ.get("UNITY_SAMPLES"):
        pytest.skip("UNITY_SAMPLES is not set")
    return Path(os.environ["UNITY_SAMPLES"])


@pytest.fixture(scope="session")
def operators(unity):
    return set((unity / "operators.txt").read_text().split())
