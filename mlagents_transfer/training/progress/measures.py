"""What a lesson or `stop_at_score` can go by besides ML-Agents' own two: the score, the ELO, or a game's statistic."""

from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any

import attr
import cattr
from mlagents.trainers.settings import CompletionCriteriaSettings, RunOptions
from mlagents.trainers.stats import StatsWriter
from mlagents_envs.logging_util import get_logger

from mlagents_transfer import converters
from mlagents_transfer.converters import ELO, SCORE, STATISTIC
from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.training.host.lessons import current_lessons

logger = get_logger(__name__)

REWARD, PROGRESS = CompletionCriteriaSettings.MeasureType.REWARD, CompletionCriteriaSettings.MeasureType.PROGRESS
_CURVES = {"Self-play/ELO": ELO, "Environment/Cumulative Reward": REWARD.value}
ENOUGH_EPISODES, ENOUGH_STEPS = 20, 50_000  # Either shows that a measure is stuck.


@attr.s(auto_attribs=True)
class Criteria(CompletionCriteriaSettings):
    """ML-Agents' rule, on the values of one of our measures in place of the agent's rewards."""

    measure: str = SCORE

    def need_increment(self, progress: float, reward_buffer: list[float], smoothing: float) -> tuple[bool, float]:
        by_reward = CompletionCriteriaSettings(**{**attr.asdict(self), "measure": REWARD})
        return by_reward.need_increment(progress, measures.in_this_lesson(self), smoothing)


def accept_our_measures() -> None:
    def structured(typed: Mapping[str, Any], _: type) -> CompletionCriteriaSettings:
        if (measure := typed.get("measure", REWARD.value)) in (REWARD.value, PROGRESS.value):
            return cattr.structure_attrs_fromdict(typed, CompletionCriteriaSettings)
        try:
            return cattr.structure_attrs_fromdict({**typed, "measure": converters.measure(measure)}, Criteria)
        except ValueError as advice:
            raise Refusal(
                f"The config has `measure: {measure}`. {advice} A lesson also takes reward and progress."
            ) from None

    cattr.register_structure_hook(CompletionCriteriaSettings, structured)


class Measures(StatsWriter):
    """Hears every value as it is recorded, and at each summary warns of a lesson that can never end."""

    def __init__(self) -> None:
        self.begin(RunOptions())

    def begin(self, options: RunOptions) -> None:
        self._curricula = {name: each.curriculum for name, each in (options.environment_parameters or {}).items()}
        self._listeners: dict[tuple[str, str], list[deque[float]]] = defaultdict(list)
        self._highest: dict[str, dict[str, float]] = defaultdict(dict)  # by behaviour and measure
        self._episodes: dict[str, int] = defaultdict(int)
        self._lessons: dict[str, int] = {}
        self._values: dict[int, deque[float]] = {}  # by the id of their criteria
        self._warned: set[int] = set()

    def listen(self, behavior: str, measure: str, most: int) -> deque[float]:
        """Returns a queue that from now on gets that measure's newest values."""
        self._listeners[behavior, measure].append(values := deque[float](maxlen=most))
        return values

    def note(self, behavior: str, measure: str, value: float) -> None:
        self._highest[behavior][measure] = max(value, self._highest[behavior].get(measure, value))
        self._episodes[behavior] += measure == REWARD.value
        for values in self._listeners.get((behavior, measure), ()):
            values.append(value)

    def on_add_stat(self, category: str, key: str, value: float, aggregation: Any = None) -> None:
        self.note(category, _CURVES.get(key, STATISTIC + key), value)

    def in_this_lesson(self, criteria: Criteria) -> list[float]:
        """As with ML-Agents' rewards, a new lesson of any parameter starts the count anew."""
        if (lessons := current_lessons()) != self._lessons:
            self._lessons = lessons
            for values in self._values.values():
                values.clear()
        if id(criteria) not in self._values:
            self._values[id(criteria)] = self.listen(
                criteria.behavior, criteria.measure, max(criteria.min_lesson_length, 1)
            )
        return list(self._values[id(criteria)])

    def write_stats(self, category: str, values: Any, step: int) -> None:
        if self._episodes[category] < ENOUGH_EPISODES and step < ENOUGH_STEPS:
            return
        for name, number in current_lessons().items():
            lesson, *later = self._curricula[name][number:]
            if (
                later
                and id(lesson) not in self._warned
                and (why := self._why_stuck(lesson.completion_criteria, category))
            ):
                self._warned.add(id(lesson))
                logger.warning(f"The lesson '{lesson.name}' of {name} cannot end as things are, since {why}")

    def _why_stuck(self, criteria: CompletionCriteriaSettings, behavior: str) -> str | None:
        if criteria.behavior not in self._highest:
            near = did_you_mean(criteria.behavior, self._highest)
            return f"the game has shown no behaviour '{criteria.behavior}'.{near} Name one that trains."
        if criteria.behavior != behavior or criteria.measure == PROGRESS:
            return None
        highest, measure = self._highest[behavior], REWARD.value if criteria.measure == REWARD else criteria.measure
        if measure.startswith(STATISTIC) and measure not in highest:
            name = measure.removeprefix(STATISTIC)
            near = did_you_mean(name, [each.removeprefix(STATISTIC) for each in highest])
            return f"the game has not recorded '{name}'.{near} Use the key that it gives StatsRecorder.Add."
        if not self._episodes[behavior] and not measure.startswith(STATISTIC):
            return f"no episode of {behavior} has ended. Go by `progress` or by a statistic, or set a Max Step."
        if measure not in highest:
            return (
                f"{behavior} has no {measure}. That needs {'`self_play`' if measure == ELO else 'one of our trainers'}."
            )
        if (
            measure == REWARD.value
            and highest[measure] <= min(criteria.threshold, 0)
            and highest.get(SCORE, 0) > highest[measure]
        ):
            return "`measure: reward` leaves out the group's reward, and no other is earned. Write `measure: score`."
        return None


measures = Measures()
