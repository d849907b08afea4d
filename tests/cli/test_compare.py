import base64
import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from mlagents_transfer import compare
from mlagents_transfer.cli.compare.curves import SCORE, read_curves
from mlagents_transfer.cli.compare.groups import find_groups
from mlagents_transfer.cli.main import main
from mlagents_transfer.cli.statistics import estimate, interquartile_mean, mean
from mlagents_transfer.errors import Refusal


def write_run(run, scores, behavior="Ball", began=1000.0, tag=SCORE, episodes=None, current=None):
    """A score by its step. A hundred steps take a second."""
    (run / behavior).mkdir(parents=True, exist_ok=True)
    path, first = run / behavior / f"events.out.tfevents.{began:.0f}", min(scores) - 100
    with open(path, "wb") as file:
        RecordWriter(file).write(Event(wall_time=began, file_version="brain.Event:2").SerializeToString())
        for step, score in scores.items():
            event = Event(wall_time=began + (step - first) / 100, step=step)
            event.summary.value.add(tag=tag, simple_value=score)
            if episodes:
                event.summary.value.add(tag=f"{tag}_hist").histo.num = episodes[step]
            if current:
                event.summary.value.add(tag="Progress/Score", simple_value=current[step])
            RecordWriter(file).write(event.SerializeToString())
    return path


@pytest.fixture
def results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, luck in enumerate([0, 1, 2, 3, 100]):
        write_run(tmp_path / "results" / f"old-seed{seed}", {100: luck, 200: 5, 300: 8, 400: 9 if seed else 8})
        write_run(tmp_path / "results" / f"taught-seed{seed}", {100: 7, 200: 9, 300: 10, 400: 10})
    return tmp_path / "results"


def compared(capsys, *arguments):
    main(["compare", *map(str, arguments), "--json"])
    return json.loads(capsys.readouterr().out)


def test_the_figures_by_hand(results, capsys):
    found = compared(capsys, results)["behaviors"]["Ball"]
    old, taught = found["groups"]
    assert found["goal"] == pytest.approx(2 + 0.9 * (10 - 2))
    assert (old["final"]["value"], taught["final"], old["head_start"]) == (9, dict(value=10, low=10, high=10), None)
    assert taught["head_start"]["value"] == 7 - 2
    assert (taught["reached"], taught["steps_to_goal"]["value"], taught["seconds_to_goal"]["value"]) == (5, 300, 3)
    assert (old["reached"], old["steps_to_goal"]["value"]) == (1, 400)
    turned = compared(capsys, "old*", "taught*", "--baseline=taught", "--score=9")["behaviors"]["Ball"]["groups"]
    assert [(each["name"], each["reached"]) for each in turned] == [("taught", 5), ("old", 4)]
    assert turned[1]["head_start"]["value"] == 2 - 7


@pytest.mark.parametrize(
    ("known", "final"),
    [
        ({"episodes": {100: 900, 200: 30, 300: 1}}, (57 + 9 * 25) / 10),
        ({"episodes": {100: 900, 200: 30, 300: 12}}, 57),
        ({"episodes": {100: 900, 200: 30, 300: 1}, "current": {100: 2, 200: 25, 300: 28}}, 28),
    ],
)
def test_one_last_episode_is_no_final_score(tmp_path, known, final):
    write_run(tmp_path / "v1", {100: 2, 200: 25, 300: 57}, **known)
    assert compare(tmp_path / "v1").behaviors["Ball"].standings[0].final.value == pytest.approx(final)


def test_the_page_stands_alone_and_names_stay_text(results, capsys):
    name = "_<b>$\\x$ &é"
    main(["compare", "old*", f"{name}=taught*", "--out", "a folder/v1.2"])
    assert "over 400" in capsys.readouterr().out
    page, picture = (results.parent / "a folder" / f"v1.2.{ending}" for ending in ("html", "png"))
    text = page.read_text(encoding="utf-8")
    assert "_&lt;b&gt;$\\x$ &amp;é" in text and "<b>" not in text and Image.open(picture).width > 1000
    (linked,) = re.findall(r'(?:src|href)="(.*?)"', text)
    assert base64.b64decode(linked.partition(",")[2]) == picture.read_bytes()


def test_a_resumed_run_is_one_curve_without_its_pause_or_its_lost_steps(tmp_path):
    torn = write_run(tmp_path, {100: 1, 200: 2, 300: 99, 400: 99}, began=900)
    torn.write_bytes(torn.read_bytes()[:-5])
    write_run(tmp_path, {300: 3, 400: float("nan"), 500: 5}, began=10_000)
    curve = read_curves(tmp_path / "Ball")[SCORE]
    assert [each.tolist() for each in (curve.steps, curve.values, curve.seconds)] == [
        [100, 200, 300, 500],
        [1, 2, 3, 5],
        [1, 2, 4, 6],
    ]


def test_runs_are_grouped_by_their_seed_alone(results):
    for name in ("v1", "v2", "other/v1"):
        write_run(results / name, {100: 1})
    groups = find_groups(["v1", "v2/Ball", "results\\other", "old-seed0", "old-*"], results)
    assert {name: len(runs) for name, runs in groups.items()} == {"results/v1": 1, "v2": 1, "other/v1": 1, "old": 5}


def test_a_run_without_a_score_is_left_out_in_words(results, capsys):
    write_run(results / "short", {100: 1}, tag="Policy/Entropy")
    write_run(results / "short", {100: -3}, behavior="Wall")
    found = compared(capsys, "short", "old*")
    assert list(found["behaviors"]) == ["Ball", "Wall"] and "short has no curve" in found["notes"][0]
    assert found["behaviors"]["Wall"]["groups"][0]["final"] == {"value": -3, "low": None, "high": None}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["old-sed0"], "Did you mean 'old-seed0'"),
        (["."], "holds no TensorBoard files"),
        (["old*", "--tag=Environment/Cumulative reward"], f"Did you mean '{SCORE}'"),
        (["old*", "--behavior=ball"], "Did you mean 'Ball'"),
        (["old*", "--baseline=new"], "Choose from: old"),
        (["old*", "--score=nan"], "Give a number"),
    ],
)
def test_a_mistake(results, arguments, message):
    with pytest.raises(Refusal, match=message):
        main(["compare", *arguments])


@given(st.lists(st.floats(-1e6, 1e6), min_size=4, max_size=12))
def test_the_worst_seed_cannot_move_the_interquartile_mean(scores):
    scores = np.sort(scores)
    found = estimate(scores)
    assert found.value == interquartile_mean(np.array([-1e9, *scores[1:]]))
    assert scores[0] - 1e-6 <= found.low <= found.high <= scores[-1] + 1e-6


def test_the_interval_of_a_mean_is_the_textbooks():
    scores = np.random.default_rng(0).normal(size=400)
    _, low, high = estimate(scores, mean)
    assert high - low == pytest.approx(2 * 1.96 * scores.std() / 20, rel=0.05)
