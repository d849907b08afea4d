"""`opponents`: old models that stay in the pool of self-play."""

from collections.abc import Mapping

from mlagents.trainers.stats import StatsReporter

from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage.host_logs import source_elo
from mlagents_transfer.storage.locate import Source
from mlagents_transfer.training.self_play.opponents import Opponent
from mlagents_transfer.transfer.planning.run_builder import RunBuilder
from mlagents_transfer.transfer.planning.several import matched_by_names


def fixed_opponents(builder: RunBuilder, sources: Mapping[str, Source], initial_elo: float) -> dict[str, Opponent]:
    found = {}
    for name, source in sources.items():
        try:
            player = matched_by_names(builder, source)
        except Refusal as refusal:
            raise Refusal(f"The opponent {name} cannot play {builder.behavior}'s game. {refusal}") from None
        found[name] = Opponent(player, source_elo(source, builder.behavior) or initial_elo)
    return found


def report_win_rates(opponents: Mapping[str, Opponent], reporter: StatsReporter) -> list[str]:
    """Draws their curves, and returns the lines for the log."""
    lines = []
    for name, opponent in opponents.items():
        if games := len(opponent.results):
            rate = 1 - sum(opponent.results) / games
            reporter.set_stat(f"Self-play/Win Rate/{name}", rate)
            lines.append(f"Against {name}, the learner has won {rate:.0%} of the last {games} games.")
        else:
            lines.append(f"{name} has not been drawn as an opponent yet.")
    return lines
