import pytest
from mlagents.trainers.cli_utils import DetectDefault

from mlagents_transfer.cli.evaluate import games
from mlagents_transfer.player.academy import Academies
from tests.host import connect


@pytest.fixture(autouse=True)
def no_flags_of_earlier_tests(monkeypatch):
    monkeypatch.setattr(DetectDefault, "non_default_args", set())


@pytest.fixture
def serve(monkeypatch):
    """Makes a player, or some worlds, the game that is connected to, in this process. Returns the connections."""

    def start(player):
        player, connections = Academies(player, 0) if isinstance(player, list) else player, []

        def factory(_, channels):
            connections.append(connect(player, channels))
            return connections[-1]

        monkeypatch.setattr(games, "environment_factory", lambda _: factory)
        return connections

    return start
