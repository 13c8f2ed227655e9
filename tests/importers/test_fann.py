import re

import numpy as np
import pytest

from adamant_ml import AdamantError, Selector
from benchmarks import peers
from tests.importers.cases import assert_answers, bits, queries, table

libfann = pytest.importorskip("fann2.libfann", reason="needs fann2")

LAYERS = [5, 7, 6, 4]
FUNCTIONS = range(18)
TANH = 5


def loaded(path):
    net = libfann.neural_net()
    assert net.create_from_file(str(path))
    return net


def network(folder, shape="standard", layers=LAYERS, spread=1.0):
    """With seeded weights, which FANN itself draws from the clock."""
    net, random = libfann.neural_net(), np.random.default_rng(0)
    getattr(net, f"create_{shape}_array")(*[0.5] * (shape == "sparse"), layers)
    net.save(str(folder / "fresh.net"))
    head, key, tail = (
        (folder / "fresh.net").read_text().partition("connections (connected_to_neuron, weight)=")
    )
    tail = re.sub(r", [^)]+", lambda _: f", {random.normal(0, spread)}", tail)
    (folder / "fresh.net").write_text(head + key + tail)
    return loaded(folder / "fresh.net")


def training_data(rows, labels):
    data = libfann.training_data()
    data.set_train_data(rows.tolist(), np.eye(4)[labels].tolist())
    return data


def check(net, folder, places=None):
    """Equal outputs go to the lowest index. Only outputs that differ by rounding may go either way."""
    places = queries(table()[0]) if places is None else places
    outputs = np.array([net.run(row) for row in places.tolist()])
    net.save(str(folder / "saved.net"))
    selector = Selector.from_fann(net)
    assert selector.content == Selector.from_fann(folder / "saved.net").content
    gaps = outputs.max(axis=1, keepdims=True) - outputs
    rounding = 1e-6 if bits(selector) == 32 else 1e-12
    clear = ~((gaps > 0) & (gaps < rounding)).any(axis=1)
    near_limit = ((gaps == 0).sum(axis=1) > 1) & (selector.select_many(places) != outputs.argmax(axis=1))
    assert near_limit.mean() < 0.02
    assert (gaps[np.arange(len(gaps)), selector.select_many(places)] < rounding).all()
    clear &= ~near_limit
    assert clear.mean() > 0.5
    assert_answers(selector, places[clear], outputs.argmax(axis=1)[clear])
    return selector


@pytest.mark.parametrize("steepness", [0.5, 40])
@pytest.mark.parametrize("side", ["hidden", "output"])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_activation_function(tmp_path, function, side, steepness):
    net = network(tmp_path, spread=1 / np.sqrt(steepness))
    net.set_activation_function_output(0)
    getattr(net, f"set_activation_function_{side}")(function)
    getattr(net, f"set_activation_steepness_{side}")(steepness)
    check(net, tmp_path)


@pytest.mark.parametrize("layers", [LAYERS, [5, 3]])
@pytest.mark.parametrize("shape", ["standard", "sparse", "shortcut"])
def test_every_shape(tmp_path, shape, layers):
    assert check(network(tmp_path, shape, layers), tmp_path).options == tuple(range(layers[-1]))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shape", ["standard", "shortcut"])
def test_each_neuron_may_have_its_own_function_and_steepness(tmp_path, shape, seed):
    net, random = network(tmp_path, shape), np.random.default_rng(seed)
    for layer, size in enumerate(LAYERS[1:], 1):
        for neuron in range(size):
            net.set_activation_function(int(random.choice(FUNCTIONS)), layer, neuron)
            net.set_activation_steepness(random.choice([0, 0.25, 1, 20]), layer, neuron)
    check(net, tmp_path)


@pytest.mark.parametrize("function", [0, 3, 4, 5, 6, 10, 12])
def test_saturated_outputs_tie_as_they_do_in_fann(tmp_path, function):
    net = network(tmp_path, layers=[5, 4])
    net.set_activation_function_output(function)
    places = np.random.default_rng(0).normal(size=(200, 5)) * 1e9
    outputs = np.array([net.run(row) for row in places.tolist()])
    assert ((outputs == outputs.max(axis=1, keepdims=True)).sum(axis=1) > 1).mean() > 0.5
    assert_answers(Selector.from_fann(net), places, outputs.argmax(axis=1))


@pytest.mark.parametrize("units", ["scaled", "unscaled", "epoch seconds"])
def test_a_trained_network(tmp_path, units):
    (rows, labels), net = table(units), network(tmp_path, spread=0.1)
    net.set_activation_function_hidden(TANH)
    net.train_on_data(training_data(rows, labels), 100, 0, 0)
    check(net, tmp_path, queries(rows))


def test_a_cascade_network(tmp_path):
    net = network(tmp_path, "shortcut", [5, 4], spread=0.1)
    net.set_cascade_max_cand_epochs(10)
    net.cascadetrain_on_data(training_data(*table()), 4, 0, 0)
    assert net.get_num_layers() > 3
    net.set_activation_function_output(0)
    check(net, tmp_path, queries(table()[0], 10))


@pytest.mark.parametrize("units", ["unscaled", "tiny"])
def test_the_stored_scaling_is_applied_only_on_request(tmp_path, units):
    (rows, labels), net = table(units), network(tmp_path)
    labels[:50] = 0  # Outputs with different means are descaled differently.
    net.set_scaling_params(training_data(rows, labels), -1, 1, 0, 1)
    check(net, tmp_path, rows)
    sources = [(net, net), (tmp_path / "saved.net", loaded(tmp_path / "saved.net"))]
    if units == "tiny":  # The file's six decimals lose it.
        with pytest.raises(AdamantError, match="scale_deviation"):
            Selector.from_fann(sources.pop()[0], apply_scaling=True)
    for source, oracle in sources:
        data = training_data(rows, labels)
        oracle.scale_train(data)
        results = libfann.training_data()
        results.set_train_data(data.get_input(), [oracle.run(row) for row in data.get_input()])
        oracle.descale_train(results)
        assert_answers(
            Selector.from_fann(source, apply_scaling=True), rows, np.argmax(results.get_output(), 1)
        )


def test_refusals(tmp_path):
    net = network(tmp_path)
    net.save_to_fixed(str(tmp_path / "fixed.net"))
    with pytest.raises(AdamantError, match="no scaling parameters"):
        Selector.from_fann(net, apply_scaling=True)
    net.set_activation_steepness_hidden(-1)
    for source, message in [
        (tmp_path / "fixed.net", "fixed-point"),
        (net, "negative steepness"),
        (network(tmp_path, layers=[2, 3, 1]), "one output"),
        (libfann.neural_net(), "empty"),
    ]:
        with pytest.raises(AdamantError, match=message):
            Selector.from_fann(source)


def test_fann_reads_the_benchmarks_file(tmp_path):
    peer = peers.network(4, "small", tmp_path)
    net = loaded(peer.path)
    assert [np.argmax(net.run(row)) for row in peer.rows.tolist()] == peer.estimator.predict(
        peer.rows
    ).tolist()
