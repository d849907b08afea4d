"""The games, sources and arms of the benchmark on games that nobody here wrote."""

from dataclasses import dataclass, field

from mlagents_transfer.player.world import Rules


@dataclass(frozen=True)
class Task:
    game: str
    source_steps: dict[str, int]  # by trainer
    episodes: int  # for each score
    needed: str = ""  # the columns of the state that a blind source lacks
    others: str = ""  # and those that it has
    later_share: float = 1.0  # of the source's steps, for a run that starts from it
    rules: Rules = field(default_factory=Rules)  # under which it is scored


TASKS = {
    "cheetah": Task("gym:HalfCheetah-v5", {"ppo": 200_000}, 4, later_share=0.5),
    "lander": Task("gym:LunarLander-v3", {"ppo": 200_000}, 16, later_share=0.5),
    "doom": Task("doom:defend_the_center", {"ppo": 15_000, "sac": 6000}, 12, "5-10", "0-4"),
    "doom_basic": Task("doom:basic", {"ppo": 15_000}, 40),
}


@dataclass(frozen=True)
class Arm:
    sensors: str = "state"
    source: str | None = None  # the arm whose last checkpoint it starts from
    resumes: bool = False
    actions: str = "usual"
    reward_scale: float = 1.0
    length: float = 1.0  # in the usual source's steps
    goal: float = 0.0  # If set, it stops once it has this share of the usual source's gain.

    @property
    def keeps_skill(self) -> bool:
        """Whether the old model scores in this game as it did in its own."""
        return self.sensors in (NOISE, SWAPPED)


BLIND = "state:keep={others}:name=Poses"
CAMERA, POSES = "screen:side=30", "poses:stack=3:name=Poses"
NOISE, SWAPPED = "state,noise", "shuffled_state,teacher/state"
ARMS = {
    "fresh": Arm(),
    "resume": Arm(source="fresh", resumes=True),
    "added": Arm(NOISE, "fresh"),
    "swapped": Arm(SWAPPED, "fresh"),
    "blind": Arm(BLIND, length=0.5),
    "needed": Arm(BLIND + ",state:keep={needed}:name=Needed", "blind"),
    "opposite": Arm(reward_scale=-1, length=0.5),
    "rewarded": Arm(source="opposite"),
    "unpaid": Arm(reward_scale=0, length=0.5),
    "useless": Arm(source="unpaid"),
    "inverted": Arm(source="fresh", actions="inverted"),
    "align_shuffled": Arm("shuffled_state", "fresh", goal=0.8),
    "align_poses": Arm(POSES, "fresh", goal=0.8),
    "fresh_camera": Arm(CAMERA, length=3, goal=0.9),
    "teacher_camera": Arm(f"{CAMERA},teacher/state", "fresh", goal=0.9),
}

_SAME = "fresh resume added swapped"
CASES = {
    ("cheetah", "ppo"): f"{_SAME} align_shuffled align_poses",
    ("lander", "ppo"): f"{_SAME} align_shuffled",
    ("doom", "sac"): _SAME,
    ("doom", "ppo"): "fresh blind needed opposite rewarded unpaid useless inverted",
    ("doom_basic", "ppo"): "fresh fresh_camera teacher_camera",
}
