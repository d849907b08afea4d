from mlagents_transfer.transfer.fitter import Fitter
from tests.builders import batch_for, changed, graph_for, same, scramble, snapshot


def test_it_moves_only_its_parts_and_ends_on_the_weights_with_the_least_error():
    graph = scramble(graph_for())
    before, batch, seen = snapshot(graph), batch_for(graph), []
    fitter = Fitter(graph, {"encoder"})

    def learn():
        graph.value(graph.trunk(batch.observations)).sum().add(graph.encoder(batch.observations).sum()).backward()

    for _, error in zip(fitter.updates(learn, dict.fromkeys(graph.parts, 0.01), 3), (2, 1, 3)):
        seen.append(snapshot(graph)["encoder"])
        fitter.note_error(error)
    fitter.finish()
    assert changed(before, graph) == {"encoder", "target_encoder"}
    assert [same(each, graph.encoder.state_dict()) for each in seen] == [False, True, False]
    assert same(graph.target_encoder.state_dict(), graph.encoder.state_dict())
