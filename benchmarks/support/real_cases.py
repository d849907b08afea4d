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
    rules: Rules = field(default_factory=Rules)
    full: str = "state"


TASKS = {
    "hopper": Task("gym:Hopper-v5", {"ppo": 30_000, "sac": 8000}, 12, "5-10", "0-4"),
    "lander": Task("gym:LunarLander-v3", {"ppo": 20_000}, 16, "2+3+5", "0+1+4+6+7"),
    "walker": Task(
        "gym:BipedalWalker-v3", {"ppo": 30_000}, 8, "1-3+5+7+10+12", "0+4+6+8+9+11+13-23", Rules(max_step=400)
    ),
    "doom": Task("doom:defend_the_center", {"ppo": 10_000, "sac": 6000}, 12, "5-10", "0-4"),
    "endless_lander": Task("gym:LunarLander-v3", {"ppo": 20_000}, 8, rules=Rules(endless=True)),
    "doom_basic": Task("doom:basic", {"ppo": 15_000}, 40),
    "doom_health": Task("doom:health_gathering", {"sac": 6000}, 4),
    "ball_target": Task("ball_target", {"ppo": 45_000, "sac": 10_000}, 100, "8-9", "0-7", full="more_state"),
}


@dataclass(frozen=True)
class Arm:
    sensors: str = "{full}"
    source: str | None = None  # the arm whose checkpoint it starts from
    resumes: bool = False
    agents: int | None = None
    length: float = 2.0  # in the source's steps
    source_task: str | None = None  # where that is another game
    reward_scale: float = 1.0
    stops_at_goal: bool = False  # once it has the score of the task's usual source


BLIND = "{full}:keep={others}:name=Poses"
CAMERA = "screen:side=30"
NOISE, SWAPPED = "{full},noise", "shuffled_state,teacher/state"
ARMS = {
    "fresh": Arm(),
    "resume": Arm(source="fresh", resumes=True),
    "surgery": Arm(NOISE, "fresh"),
    "teacher": Arm(SWAPPED, "fresh"),
    "tripled": Arm(NOISE, "fresh", length=0.35, reward_scale=3),
    "resume_64": Arm(source="fresh", resumes=True, agents=64),
    "surgery_64": Arm(NOISE, "fresh", agents=64),
    "teacher_64": Arm(SWAPPED, "fresh", agents=64),
    "fresh_blind": Arm(BLIND, length=1.25),  # only a source
    "fresh_less": Arm(BLIND),
    "needed": Arm(BLIND + ",{full}:keep={needed}:name=Needed", "fresh_blind"),
    "sees_less": Arm(BLIND + ",teacher/state", "fresh"),
    "align_shuffled": Arm("shuffled_state", "fresh", stops_at_goal=True),
    "fresh_poses": Arm("poses:stack=3:name=Poses", stops_at_goal=True),
    "align_poses": Arm("poses:stack=3:name=Poses", "fresh", stops_at_goal=True),
    "useless": Arm(source="fresh", source_task="doom_health", stops_at_goal=True),
    "fresh_camera": Arm(CAMERA, length=3, stops_at_goal=True),
    "teacher_camera": Arm(f"{CAMERA},teacher/state", "fresh", stops_at_goal=True),
}

_BOTH_EDITS = "fresh resume surgery teacher tripled fresh_blind needed"
CASES = {
    ("hopper", "ppo"): f"{_BOTH_EDITS} resume_64 surgery_64 teacher_64 align_shuffled fresh_poses align_poses",
    ("lander", "ppo"): f"{_BOTH_EDITS} fresh_less sees_less align_shuffled",
    ("walker", "ppo"): _BOTH_EDITS,
    ("doom_health", "sac"): "fresh",
    ("doom", "ppo"): _BOTH_EDITS,
    ("hopper", "sac"): _BOTH_EDITS,
    ("doom", "sac"): f"{_BOTH_EDITS} useless",
    ("endless_lander", "ppo"): "fresh resume surgery teacher",
    ("doom_basic", "ppo"): "fresh fresh_camera teacher_camera",
    ("ball_target", "ppo"): "fresh fresh_blind needed",
    ("ball_target", "sac"): "fresh fresh_blind needed",
}
