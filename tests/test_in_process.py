"""The benchmarks make hundreds of runs in one process."""

import gc
import weakref

from tests.host import tiny, train


def test_a_finished_run_is_freed_once_another_has_begun(tmp_path):
    first = weakref.ref(train(tmp_path, "first", tiny("ppo_transfer", 100)).trainer)
    train(tmp_path, "second", tiny("ppo_transfer", 100))
    gc.collect()
    assert first() is None
