"""How much play is gathered before each decision."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    """An amount of play. It has a minimum per agent, since many agents make many steps without getting far in time."""

    decisions: int  # of each agent
    fewest_steps: int  # of all agents together

    def steps(self, agents: int) -> int:
        return max(self.decisions * agents, self.fewest_steps)


@dataclass(frozen=True)
class Limit:
    """Where a rival in a play-off stops. Whole episodes are waited for, and then the first of these is enough."""

    episodes: int
    steps: int


LONGEST_EPISODE = 5000  # decisions. A game with a longer one counts as endless.
STRETCH = 200  # the fewest decisions that stand in for an episode where none has ended
FEWEST_EPISODES = 4  # needed to estimate a score
REPORTED_EPISODES = 20  # the most for which the current score reaches back beyond its round
MOST_RIVAL_AGENTS = 16  # that play at random, or for a teacher, at once

COLUMN_CHECK = Budget(16, 500)
OTHERS_CONNECT = Budget(30, 500)  # for which a behaviour that the old run lacks waits for the game's others
SURVEY_LOOKS = (Budget(60, 1000), Budget(120, 2000))
TRIAL_LOOK = Budget(32, 300)  # between two looks at the maps' scores
TRIAL_PLAY = Budget(32, 1000)  # of one map at most, once it has shown some rewards
SOURCE_LOOK = Budget(16, 100)  # between two looks at which of several sources have played enough
SOURCE_PLAY = Limit(12, 2000)  # of each of them
BEST_SOURCE_PLAY = Limit(12, 12_000)  # before it is preferred to their ensemble
ENSEMBLE_PLAY = Budget(STRETCH, 2000)  # before unfinished episodes can show that they do better together
GUARD_FIRST_LOOK = Budget(64, 600)
GUARD_PASS = Budget(64, 1500)
GUARD_RANDOM = Limit(150, 8 * LONGEST_EPISODE)  # after which the guard waits no longer for a clear answer
GUARD_NOTICE = Budget(STRETCH, 5000)  # after this, the guard tells the user that it is still undecided
FIRST_LESSONS = Budget(16, 400)
STUDENT_ROUND = Budget(32, 1000)
TEACHER_PLAY = Limit(8, 4000)  # for its score
ALIGN_PROBE = Budget(60, 1000)
ALIGN_ROUND = Budget(64, 800)
ALIGN_SURE = Budget(STRETCH, 3000)
KICKSTART = Budget(STRETCH, 10_000)  # over which the imitation fades
SCORE_ROUND = Budget(64, 2000)
RECORD = Limit(200, 50_000)  # of a frozen model's own play, beyond which its score counts as known
SHORTEST_BOUT = 200  # steps
RESHAPING = Budget(500, 20_000)  # for which the newest model counts as the best, after the shaping has changed
