"""Makes the RunBuilder, so that the transfer package depends on neither the config nor the algorithm."""

from functools import partial

from mlagents.trainers.settings import RewardSignalType, TrainerSettings

from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.spec import Actions, AgentSpec
from mlagents_transfer.training.algorithms.algorithm import Algorithm
from mlagents_transfer.training.configuration import make_blueprint, request_of
from mlagents_transfer.training.entity_branches import with_entity_branches
from mlagents_transfer.training.host.lessons import lesson_lines
from mlagents_transfer.training.optimizer import TransferOptimizer
from mlagents_transfer.training.shaping.table import asked_for
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from mlagents_transfer.transfer.planning.plan import Plan
from mlagents_transfer.transfer.planning.run_builder import RunBuilder


def run_builder(
    behavior: str,
    game_sensors: GameSensors,
    actions: Actions,
    settings: TrainerSettings,
    algorithm_class: type[Algorithm],
    seed: int,
    trains: bool = True,
) -> RunBuilder:
    def make_optimizer(graph: Graph, plan: Plan) -> TransferOptimizer:
        optimizer = TransferOptimizer(algorithm_class, graph, settings, plan.attaches_model, seed)
        if trains and plan.trainable:
            optimizer.add_signals(game_sensors)
        return optimizer

    sensors = game_sensors.kept_sensors
    actions = with_entity_branches(AgentSpec(sensors, actions), settings.hyperparameters.entity_branches)
    spec = AgentSpec(sensors, actions)
    extrinsic = settings.reward_signals.get(RewardSignalType.EXTRINSIC)
    shaping = asked_for(settings.hyperparameters) if trains else {}
    return RunBuilder(
        behavior=behavior,
        trainer_type=settings.trainer_type,
        game_sensors=game_sensors,
        actions=actions,
        request=request_of(settings),
        max_steps=settings.max_steps,
        seed=seed,
        trains=trains,
        # The score does not measure skill under self-play, or when the agent is not trained on the extrinsic reward.
        goes_by_score=settings.self_play is None and extrinsic is not None and extrinsic.strength > 0,
        plays_itself=settings.self_play is not None,
        is_endless=settings.hyperparameters.endless_episodes,
        lesson_lines=lesson_lines(),
        shaping={kind.key: value for kind, value in shaping.items()},
        shaping_lines=[f"{kind.key}: {kind.summary}" for kind in shaping],
        make_blueprint=partial(
            make_blueprint, spec, settings, algorithm_class, privileged=game_sensors.teacher_sensors
        ),
        make_optimizer=make_optimizer,
    )
