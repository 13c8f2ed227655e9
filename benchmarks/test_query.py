"""The same queries under pytest-benchmark, each in a group with its peers:

pytest benchmarks/test_query.py --benchmark-enable --benchmark-columns=min,median
"""

import pytest

from benchmarks import peers, query

LOOP = 200
"""Queries in one timed call, since pytest-benchmark's own wrapper costs as much as a query."""


@pytest.fixture(scope="module", params=[*peers.NETWORKS, *peers.SVMS], ids=str)
def peer(request, tmp_path_factory):
    make = peers.network if request.param in peers.NETWORKS else peers.svm
    return make(*request.param, tmp_path_factory.mktemp("peer"))


@pytest.mark.parametrize("tool", [query.OURS, "own tool", query.ONNX])
def test_select(benchmark, peer, tool):
    calls = query.single_calls(peer)
    call = calls.get(tool) or calls.get("fann2") or calls["libsvm"]
    benchmark.group = f"{LOOP} x select: {peer.name}"
    benchmark(call.timer(peer.rows[0].tolist()).timeit, LOOP)
    assert query.agreement(calls, peer.rows) > 0.99


@pytest.mark.parametrize("tool", [query.OURS, query.ONNX])
def test_select_many(benchmark, peer, tool):
    calls, rows = query.batch_calls(peer)
    benchmark.group = f"select_many: {peer.name}"
    answers = benchmark(calls[tool], rows[tool])
    assert (answers[: len(peer.rows)] == peer.estimator.predict(peer.rows)).mean() > 0.99
