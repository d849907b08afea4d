import pytest

from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.cli.sweep.file import SweepFile
from mlagents_transfer.cli.sweep.schedule import Schedule
from mlagents_transfer.errors import Refusal

PLAIN = """\
config: ppo_transfer
game: grid
seeds: 2
settings: {max_steps: 500}
variants:
  taught: {initialize_from: old, sensors: "camera,teacher/state"}
  old:
"""


def read(folder, text=PLAIN, encoding="utf-8"):
    (folder / "sweep.yaml").write_bytes(text.encode(encoding))
    return SweepFile(folder / "sweep.yaml").jobs


def test_each_seed_starts_from_its_own_source(tmp_path):
    order = [(job.run_id, job.after) for job in read(tmp_path)]
    assert order == [
        ("old-seed0", None),
        ("taught-seed0", "old-seed0"),
        ("old-seed1", None),
        ("taught-seed1", "old-seed1"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_save_and_type_it(tmp_path, encoding):
    typed = PLAIN.replace("\n", " \r\n").replace("seeds: 2", 'seeds: ["0", 1.0]')
    typed = typed.replace('"camera,teacher/state"', "[camera, teacher/state]")
    assert read(tmp_path, f"# é\r\n{typed}", encoding) == read(tmp_path)


def test_settings_reach_every_behaviour_and_null_removes_a_key(tmp_path):
    (tmp_path / "own.yaml").write_text("behaviors: {A: &a {hyperparameters: {beta: 1, lambd: 1}}, B: *a}")
    (tmp_path / "Game.x86_64").touch()
    own = "  own: {config: own.yaml, env: Game, settings: {hyperparameters: {beta: null, epsilon: 1}}}\n"
    jobs = {job.variant: job for job in read(tmp_path, PLAIN + own)}
    wanted = {"hyperparameters": {"lambd": 1, "epsilon": 1}, "max_steps": 500}
    assert jobs["own"].config == {"behaviors": {"A": wanted, "B": wanted}}
    assert (jobs["own"].env, jobs["own"].game) == (str(tmp_path / "Game"), None)
    assert jobs["old"].config["default_settings"] == {
        **shipped_config("ppo_transfer")["default_settings"],
        "max_steps": 500,
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds:", "seed:", "Did you mean 'seeds'"),
        ("seeds: 2", "seeds: 20240101", r"write \[20240101\]"),
        ("seeds: 2", "seeds: many", "a whole number of 1 or more"),
        ("  old:", "  old: {learning_rate: 1}", "go under settings"),
        ("  old:", "  old:\n  Old:", "'Old' twice, in lines 7 and 8"),
        ("  old:", "  old:\n  ../up:", "Use letters"),
        ("  old:", "  old: {initialize_from: taught}", "start from each other"),
        ("  old:", "  olde:", "Did you mean 'olde'"),
        ("  old:", "  old: {flags: --seed=3}", "sets --seed itself"),
        ("  old:", "  old: 3", "must hold keys and values"),
        ("  old:", "\told:", "indent with spaces"),
        ("game: grid", "", "cannot use the Editor"),
        ("ppo_transfer", "ppo_tranfer", "Did you mean 'ppo_transfer'"),
        ("config: ppo_transfer", "", "has no `config`"),
        (PLAIN, "seeds: 1", "has no `variants`"),
        (PLAIN, "", "must hold keys and values"),
    ],
)
def test_a_mistake(tmp_path, old, new, message):
    with pytest.raises(Refusal, match=message):
        read(tmp_path, PLAIN.replace(old, new))


def test_a_failure_skips_its_heirs_and_no_other_run(tmp_path):
    def launch(job, *_):
        if job.run_id == "old-seed0":
            raise OSError("The disk is full")

    schedule = Schedule(read(tmp_path, f"{PLAIN}  last: {{initialize_from: taught}}\n"), tmp_path)
    schedule.run(launch, 2)
    assert list(schedule.states.values()) == ["failed", "skipped", "skipped", "done", "done", "done"]
    assert "The disk is full" in schedule.reasons["old-seed0"]


def test_a_sweep_overwrites_no_other_run_and_mixes_no_two_variants(tmp_path):
    def launch(job, results, *_):
        (results / job.run_id / "Grid").mkdir(parents=True)
        (results / job.run_id / "Grid" / "checkpoint.pt").touch()

    Schedule(read(tmp_path), tmp_path).run(launch, 1)
    Schedule(read(tmp_path, PLAIN.replace("seeds: 2", "seeds: 3")), tmp_path)
    with pytest.raises(Refusal, match="old has changed"):
        Schedule(read(tmp_path, PLAIN.replace("500", "600")), tmp_path)
    (tmp_path / "mine-seed0").mkdir()
    with pytest.raises(Refusal, match="no run of this sweep"):
        Schedule(read(tmp_path, f"{PLAIN}  mine:\n"), tmp_path)
