"""The checks that `doctor` runs in a subprocess. Each one prints `passed`, or raises."""

from importlib import metadata

from mlagents.plugins import ML_AGENTS_STATS_WRITER, ML_AGENTS_TRAINER_TYPE
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.settings import RunOptions

from mlagents_transfer import plugin
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.spec import Actions, AgentSpec, Sensor
from mlagents_transfer.storage.onnx.contract import contract_breaches
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.unity_operators import UNITY_OPERATORS
from mlagents_transfer.training.configuration import make_blueprint

AGENT = AgentSpec((Sensor("CameraSensor", (3, 20, 20)), Sensor("VectorSensor_size4", (4,))), Actions(2, (3,)))


def _registration() -> None:
    for group in (ML_AGENTS_TRAINER_TYPE, ML_AGENTS_STATS_WRITER):
        if not any(each.module == plugin.__name__ for each in metadata.entry_points(group=group)):
            raise SystemExit(f"it has no entry point in {group}")
    known, _ = register_trainer_plugins()
    if missing := [each.name for each in plugin.TRAINERS if known.get(each.name) is not each]:
        raise SystemExit(f"ML-Agents did not load {', '.join(missing)}")


def _export() -> None:
    trainer = plugin.TRAINERS[0]
    settings = RunOptions.from_dict(shipped_config(trainer.name)).default_settings
    model = export_onnx(Graph(make_blueprint(AGENT, settings, trainer.algorithm_class)))
    if breaches := contract_breaches(model, UNITY_OPERATORS, AGENT):
        raise SystemExit(breaches[0])


def main() -> None:
    for trial in (_registration, _export):
        trial()
        print("passed")
