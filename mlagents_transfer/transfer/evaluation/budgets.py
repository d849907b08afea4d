"""How long each stage of a transfer watches the game."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    """Many agents make many steps in the first moment of an episode, and a lone one makes few in a long while."""

    decisions: int  # of each agent
    fewest_steps: int  # of all agents together

    def steps(self, agents: int) -> int:
        return max(self.decisions * agents, self.fewest_steps)


LONGEST_EPISODE = 5000  # decisions. A game with a longer one counts as endless.
STRETCH = 200  # decisions, the least that stand in for an episode where none has ended
FEWEST_EPISODES = 4  # in a score
REPORTED_EPISODES = 20  # in the score of a checkpoint, or one of each agent's if that is more
PROBING_AGENTS = 16  # at a time, so that random play gets past the opening of an episode

COLUMN_CHECK = Budget(16, 500)
SURVEY_LOOKS = (Budget(30, 500), Budget(60, 1000), Budget(120, 2000))
WARM_UP = Budget(32, 2000)
REWARD_CHECK = Budget(16, 1000)
GUARD_FIRST_LOOK = Budget(64, 600)
GUARD_PASS = Budget(64, 1500)
GUARD_EPISODES = 150  # of random play, after which the guard waits no longer for a clear answer
GUARD_RANDOM = Budget(LONGEST_EPISODE, 8 * LONGEST_EPISODE)  # the same, where episodes are long
GUARD_NOTICE = Budget(STRETCH, 5000)  # after which it says that it does not know yet
STUDENT_LOOK = Budget(16, 250)
STUDENT_ROUND = Budget(16, 800)  # of the student's own play
ALIGN_PROBE = Budget(60, 1000)
ALIGN_ROUND = Budget(64, 800)
ALIGN_SURE = Budget(STRETCH, 3000)
RETENTION_ROUND = Budget(64, 2000)
STALL_ROUND = Budget(500, 6000)
