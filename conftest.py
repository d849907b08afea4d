"""For the tests, and for the checks in benchmarks/learning."""

import gc
import os
import signal
from pathlib import Path

import hypothesis
import pytest
import torch
from mlagents_envs import logging_util

from tests import host

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=0, help="shifts the seed of every run, as benchmarks.luck does")
    parser.addoption("--through-grpc", action="store_true", help="tries each edit under the real mlagents-learn")
    parser.addoption("--torch-device", default="cpu", help="for all but the tests of devices, which take any card")


def pytest_configure(config):
    host.SEED = 1000 * config.getoption("seed")


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk through all that torch has imported
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True, scope="session")
def device(request):
    with host.on_device(request.config.getoption("torch_device")):
        yield


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(host.SEED)


@pytest.fixture(autouse=True)
def as_in_a_new_process():
    """A command that runs in this process leaves its signal handlers and its log level behind."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield
    logging_util.set_log_level(logging_util.NOTSET)
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture(scope="session")
def unity():
    """The folder of Unity's sample files."""
    if not os.environ.get("UNITY_SAMPLES"):
        pytest.skip("UNITY_SAMPLES is not set")
    return Path(os.environ["UNITY_SAMPLES"])


@pytest.fixture(scope="session")
def operators(unity):
    return set((unity / "operators.txt").read_text().split())
