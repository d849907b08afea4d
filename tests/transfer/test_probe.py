from mlagents_transfer.transfer.probe import EARLY_SHARE, LATE_SHARE, LEAST_USEFUL_STEPS
from tests.host import TRAINERS, tiny, train

PPO = TRAINERS[0]


def shares_and_probe(results, run_id, sensors, steps, **flags):
    shares = []
    config = tiny(PPO, steps, probe_steps=1000)
    trained = train(
        results, run_id, config, "3dball", sensors, until=lambda each: shares.append(each.run.probe.share), **flags
    )
    return list(dict.fromkeys(shares)), trained.trainer.run.probe.experience.steps


def test_a_fresh_run_probes_first_a_changed_agent_on_the_side_and_an_unchanged_one_hardly(tmp_path):
    shares, steps = shares_and_probe(tmp_path, "v1", "state", 1300)
    assert shares == [1, 0] and 1000 <= steps < 1016
    shares, steps = shares_and_probe(tmp_path, "v2", "state,noise", 6000, initialize_from="v1")
    assert shares[:2] == [EARLY_SHARE, LATE_SHARE] and steps >= LEAST_USEFUL_STEPS
    assert shares_and_probe(tmp_path, "v3", "state", 500, initialize_from="v1")[0] == [LATE_SHARE]
