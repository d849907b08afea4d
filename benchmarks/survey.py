"""Which maps the survey puts forward after random edits of games that nobody here wrote. No model plays."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from benchmarks.support.common import parse_arguments, print_table
from benchmarks.support.jobs import measure_all
from mlagents_transfer.networks.normaliser import Normaliser
from mlagents_transfer.player.games.game import DISTRACTORS
from mlagents_transfer.player.world import World
from mlagents_transfer.scoring.budgets import SURVEY_LOOKS
from mlagents_transfer.spec import Actions, AgentSpec, Sensor
from mlagents_transfer.transfer.matching.actions import ActionChanges, match_actions
from mlagents_transfer.transfer.matching.sensors import match_sensors
from mlagents_transfer.transfer.matching.survey.candidate import Candidate
from mlagents_transfer.transfer.matching.survey.comparison import Comparison
from mlagents_transfer.transfer.matching.survey.maps import Map, Maps
from mlagents_transfer.transfer.matching.survey.matcher import MOST_CANDIDATES
from mlagents_transfer.transfer.matching.survey.orders import PLAUSIBLE
from mlagents_transfer.transfer.matching.survey.recording import Recording
from mlagents_transfer.transfer.planning.plan import TransferRequest
from mlagents_transfer.transfer.probe import DEFAULT_STEPS

GAMES = ["Walker2d-v5", "BipedalWalker-v3", "Swimmer-v5", "Reacher-v5", "Pusher-v5", "InvertedDoublePendulum-v5"]
EDITS = {  # the numbers of values that are inserted, removed and swapped, and whether an action is inverted
    "Two values are inserted": (2, 0, 0, False),
    "Two values are removed": (0, 2, 0, False),
    "Two are inserted, and one is removed": (2, 1, 0, False),
    "Two values change places": (0, 0, 2, False),
    "An action is inverted": (0, 0, 0, True),
    "Two values change places, and an action is inverted": (0, 0, 2, True),
}
VERDICTS = ["right, and alone", "right, with rivals", "wrong, but the right one is tried", "the right one is missed"]


class Step(NamedTuple):
    values: np.ndarray  # the game's state, and then values of noise
    actions: np.ndarray
    ended: np.ndarray


def random_play(game: str, seed: int, steps: int) -> list[Step]:
    world, rng, found = World(f"gym:{game}", "state,noise:name=Z", seed=seed), np.random.default_rng(seed), []
    for _ in range(steps // (agents := world.game.agents) + 1):
        values, actions = np.hstack(world.observations), rng.uniform(-1, 1, (agents, world.spec.actions.continuous))
        ended = np.flatnonzero(world.step(world.everyone, actions, np.zeros((agents, 0), int))[1])
        world.reset(ended)
        found.append(Step(values, actions, ended))
    return found


def recorded(play: list[Step], columns: list[int], signs: Any = 1, steps: int = DEFAULT_STEPS) -> Recording:
    agents, sticks = play[0].actions.shape
    recording = Recording(AgentSpec((Sensor(f"VectorSensor_size{len(columns)}", (len(columns),)),), Actions(sticks)))
    for values, actions, ended in play[: steps // agents]:
        recording.observe([values[:, columns]])
        recording.note_actions(list(map(str, range(agents))), signs * actions, np.zeros((agents, 0), int))
        for agent in ended:
            recording.end_episode(str(agent))
    return recording


def put_forward(probe: Recording, today: list[Step], columns: list[int], actions: ActionChanges) -> dict[Map, float]:
    (normaliser := Normaliser(probe.spec.sensors[0], normalize=True)).record(probe.columns(0))
    source: Any = SimpleNamespace(fronts=[SimpleNamespace(normaliser=normaliser)])
    for look in SURVEY_LOOKS:
        survey = recorded(today, columns, actions.signs, look.fewest_steps)
        sensors, usual = match_sensors(probe.spec.sensors, survey.spec.sensors), replace(actions, inverted=frozenset())
        comparison = Comparison(source, (probe.play(), Recording(probe.spec).play()), survey, is_random=True)
        found = Maps(comparison, Candidate(TransferRequest(), sensors, usual), ()).likely()
        if sum(cost <= PLAUSIBLE for cost in found.values()) == 1:
            break
    return dict(list(found.items())[:MOST_CANDIDATES])


def verdicts(_: Path, seed: int, game: str) -> dict[str, Any]:
    """One of the values that are inserted is the game's own, which the old agent lacked. The other is noise."""
    before, today = (random_play(game, 100 + 2 * seed + number, DEFAULT_STEPS) for number in (0, 1))
    varies = np.vstack([each.values for each in before]).std(axis=0) > 0
    state, sticks, rng, found = len(varies) - DISTRACTORS, before[0].actions.shape[1], np.random.default_rng(seed), {}
    for edit, (inserted, removed, swapped, inverts) in EDITS.items():
        own, *others = rng.permutation(np.flatnonzero(varies[:state])).tolist()
        old = [column for column in range(state) if column != own or not inserted]
        places = dict(zip(others[:swapped], reversed(others[:swapped])))
        new = [places.get(column, column) for column in old if column not in others[:removed]]
        for column in [own, int(rng.integers(state, len(varies)))][:inserted]:
            new.insert(rng.integers(len(new) + 1), column)
        inverted = {"inverted": [int(rng.integers(sticks))] * inverts}
        actions = match_actions(Actions(sticks), Actions(sticks), inverted)
        maps = put_forward(recorded(before, old), today, new, actions)
        truth = [column if column in old and varies[column] else None for column in new]
        is_right = [
            each.actions == actions
            and not each.read[0].factors
            and [None if was is None or not varies[old[was]] else old[was] for was in each.read[0].origins] == truth
            for each in maps
        ]
        has_rivals = sum(cost <= PLAUSIBLE for cost in maps.values()) > 1
        found[edit] = VERDICTS[has_rivals if is_right[0] else 2 if any(is_right) else 3]
    return found


def main() -> None:
    options = parse_arguments(__doc__, "survey")
    games = measure_all(verdicts, [(game,) for game in GAMES], options, options.jobs).values()
    counts = {edit: Counter(verdict for game in games for verdict in game[edit]) for edit in EDITS}
    print_table(["edit", *VERDICTS], [[edit, *(str(own[each]) for each in VERDICTS)] for edit, own in counts.items()])


if __name__ == "__main__":
    main()
