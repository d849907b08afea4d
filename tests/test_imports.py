"""Imports point one way, as docs/architecture.md gives it."""

import ast
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import mlagents_transfer

PACKAGE = Path(mlagents_transfer.__file__).parent
# Each may import from those after it.
LAYERS = [
    "__main__",
    "cli",
    "plugin",
    "training",
    "settings",
    "transfer",
    "scoring",
    "storage",
    "objectives",
    "experience",
    "networks",
    "accelerate",
    "player",
    "converters",
    "samplers",
    "spec",
    "layout",
    "paths",
    "errors",
    "figures",
]
FILES = {
    ".".join(file.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): file
    for file in PACKAGE.rglob("*.py")
    if file != PACKAGE / "__init__.py"
}


def named_in(file):
    """Also inside a function, or under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import"
            for whole in (f"{node.module}.{each.name}" for each in node.names):
                yield whole if whole.partition(".")[2] in FILES else node.module


IMPORTS = {
    name: {each.partition(".")[2] for each in named_in(file) if each.startswith("mlagents_transfer.")}
    for name, file in FILES.items()
}
EDGES = [(name, other) for name, others in IMPORTS.items() for other in others]


def layer(module):
    return module.partition(".")[0]


def test_imports_point_one_way():
    assert {layer(name) for name in FILES} == set(LAYERS) and ("plugin", "training.trainers") in EDGES
    assert [(name, other) for name, other in EDGES if LAYERS.index(layer(name)) > LAYERS.index(layer(other))] == []


def test_no_modules_import_each_other_in_a_ring():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(FILES)


def test_only_the_commands_use_the_player():
    assert {layer(name) for name, other in EDGES if layer(other) == "player"} == {"cli", "player"}


def reached_from(name):
    return {name}.union(*map(reached_from, IMPORTS[name]))


def test_an_algorithm_knows_nothing_of_transfer_ml_agents_or_tensorboard():
    algorithms = [name for name in FILES if name.startswith("training.algorithms.")]
    reached = set().union(*map(reached_from, algorithms))
    assert len(algorithms) > 3 and not [name for name in reached if name.startswith(("transfer", "training.host"))]
    for file in map(FILES.get, [*algorithms, *(name for name in FILES if name.startswith("objectives."))]):
        assert not [name for name in named_in(file) if name.partition(".")[0] in ("mlagents", "mlagents_envs")]
        assert not re.search(r'"(Losses|Policy)/', file.read_text(encoding="utf-8"))


def test_only_the_controller_and_its_checkpoints_make_a_stage():
    assert {name for name, other in EDGES if other == "transfer.stages.table"} == {
        "transfer.controller",
        "transfer.saving",
    }


def test_the_tape_lies_behind_one_call():
    assert {other for name, other in EDGES if layer(other) == "accelerate" != layer(name)} == {"accelerate.routine"}


def test_no_folder_is_crowded():
    assert max(Counter(file.parent for file in FILES.values()).values()) <= 16


def test_the_public_classes_are_imported_when_they_are_first_used():
    code = (
        "import sys, mlagents_transfer.player.main; assert 'torch' not in sys.modules;"
        "from mlagents_transfer import TransferOptimizer, TransferPolicy, TransferTrainer;"
        "from mlagents_transfer.training import trainer; assert trainer.TransferTrainer is TransferTrainer"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
