"""Both forms on real PySpark, in local mode on loopback."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from river import naive_bayes
from sklearn.naive_bayes import GaussianNB

from adamant_ml import AdamantError, DriftEnsemble, DriftMonitor, Level

pytest.importorskip("pyspark")
if not shutil.which("java"):
    pytest.skip("Spark needs Java", allow_module_level=True)

from adamant_ml import spark as on_spark

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:::pyspark")]
DRIVER = Path(__file__).with_name("spark_driver.py")
SCHEMA = "link string, step long, loss double, host string, label long, error boolean"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("spark"))
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        session = on_spark.local_session(2)
        yield session
        session.stop()


@pytest.fixture(scope="module")
def links():
    """Three links' rows. Some have no label, and the labels are too large for a float."""
    random = np.random.default_rng(0)
    step, loss = np.arange(1800), random.random(1800)
    label = pd.array(2**60 + ((loss > 0.5) ^ (step > 900)), "Int64")
    label[step % 50 == 7] = None
    return pd.DataFrame(
        {
            "link": random.choice(["a", "b", "c"], 1800),
            "step": step,
            "loss": np.where(step % 13 == 0, np.nan, loss),
            "host": random.choice(["x", "y"], 1800),
            "label": label,
            "error": random.random(1800) < np.where(step > 800, 0.6, 0.05),
        }
    )


def local_results(links):
    """The prediction, level and drift's start for each step."""
    ensembles, monitors, results = {}, {}, {}
    for row in links.to_dict("records"):
        if row["link"] not in ensembles:
            ensembles[row["link"]], monitors[row["link"]] = DriftEnsemble(), DriftMonitor()
        ensemble, monitor = ensembles[row["link"]], monitors[row["link"]]
        x = {"loss": row["loss"], "host": row["host"]}
        prediction, level = ensemble.predict_one(x), monitor.update(row["error"])
        if row["label"] is not None:
            ensemble.learn_one(x, row["label"])
        results[row["step"]] = prediction, level, monitor.drift_start if level is Level.DRIFT else None
    assert sum(level is Level.DRIFT for _, level, _ in results.values()) >= 3
    return results


def joined(predictions, levels):
    assert predictions.count() == levels.count()
    rows = predictions.join(levels, "step").collect()
    assert len({row.step for row in rows}) == len(rows)
    return {row.step: (row.prediction, row.level, row.drift_start) for row in rows}


def test_the_manuals_examples_run(spark):
    page, names = (Path(__file__).parents[2] / "docs" / "spark.md").read_text(), {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert len(names["predictions"]) == len(names["y"])


def test_it_listens_only_on_loopback(spark):
    process = Path(f"/proc/{spark.sparkContext._gateway.proc.pid}")
    if not process.exists():
        pytest.skip("needs Linux")
    sockets = {os.path.realpath(link).rpartition("/")[2] for link in (process / "fd").iterdir()}
    lines = [line.split() for table in process.glob("net/tcp*") for line in table.read_text().splitlines()]
    listening = [line[1] for line in lines if line[3] == "0A" and f"socket:[{line[9]}]" in sockets]
    assert listening
    assert all(address.partition(":")[0].endswith("0100007F") for address in listening)


def test_spread_workers_give_the_local_results(spark, make, untidy):
    local, spread = make(), make()
    predictions = on_spark.replay(spark, spread, *untidy, batch=10, step=800)
    assert predictions.tolist() == local.replay(*untidy, batch=10).tolist()
    assert spread.workers == local.workers
    assert spread.replay(*untidy).tolist() == local.replay(*untidy).tolist()


def test_outside_workers_are_spread_and_checkpointed(spark, stream, tmp_path):
    X, y = stream(300)
    local, spread, resumed = (
        DriftEnsemble(["linear", GaussianNB(), naive_bayes.GaussianNB()]) for _ in range(3)
    )
    expected = local.replay(X, y)
    for ensemble in spread, resumed:
        predictions = on_spark.replay(spark, ensemble, X, y, checkpoint=tmp_path / "done", step=200)
        assert np.array_equal(predictions, expected)
        assert np.array_equal(ensemble.predict_proba(X[:50]), local.predict_proba(X[:50]))


def test_the_stored_checkpoint_is_resumed_only_by_its_own_replay(spark, tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "stored" / "spark-1.checkpoint", tmp_path)
    X, y = np.arange(40).reshape(20, 2) % 7, np.arange(20) % 2
    for other in (X + 1, y), (X, y // 2), (X[:5], y[:5]):
        ensemble = DriftEnsemble.paper()
        with pytest.raises(AdamantError, match="of other rows"):
            on_spark.replay(spark, ensemble, *other, checkpoint=path)
        assert ensemble.__getstate__() == DriftEnsemble.paper().__getstate__()
    predictions = on_spark.replay(spark, DriftEnsemble.paper(), X, y, checkpoint=path)
    assert np.array_equal(predictions, DriftEnsemble.paper().replay(X, y))


def test_a_static_frame_gives_the_local_results(spark, links):
    frame = spark.createDataFrame(links.sample(frac=1, random_state=0), SCHEMA)
    predictions = on_spark.ensemble_by_key(frame.drop("error"), "link", "step")
    assert joined(predictions, on_spark.monitor_by_key(frame, "link", "step")) == local_results(links)


def test_costs_are_watched_under_any_column_names(spark):
    observed = np.random.default_rng(0).normal(np.repeat([10, 20], 200)).tolist()
    rows = [("a", 1, at, cost, 10) for at, cost in enumerate(observed)]
    frame = spark.createDataFrame(rows, ["site", "link id", "at", "cost.ms", "expected"])
    watched = on_spark.monitor_by_key(frame, ["site", "link id"], "at", costs=("cost.ms", "expected"))
    monitor = DriftMonitor()
    expected = [monitor.update_cost(cost, 10) for cost in observed]
    assert [row.level for row in watched.sort("at").collect()] == expected
    assert Level.DRIFT in expected


def test_times_keep_their_order_when_the_clocks_go_back(spark):
    first, errors = 1_698_537_600, [False] * 100 + [True] * 20  # two hours that Berlin both calls 02:00
    rows = [("a", first + 60 * at, error) for at, error in enumerate(errors)]
    frame = spark.createDataFrame(rows, ["link", "at", "error"])
    spark.conf.set("spark.sql.session.timeZone", "Europe/Berlin")
    try:
        timed = frame.selectExpr("link", "timestamp_seconds(at) as at", "error")
        watched = on_spark.monitor_by_key(timed, "link", "at").selectExpr("unix_seconds(at)", "level")
        found = sorted(map(tuple, watched.collect()))
    finally:
        spark.conf.unset("spark.sql.session.timeZone")
    levels = DriftMonitor().update_many(errors).tolist()
    assert found == [(row[1], level) for row, level in zip(rows, levels, strict=True)]


def test_bad_frames_are_named(spark):
    frame = spark.createDataFrame([("a", 0, 2, [1])], "link string, step long, error long, label array<long>")
    with pytest.raises(AdamantError, match="no column 'time'"):
        on_spark.monitor_by_key(frame, "link", "time")
    with pytest.raises(AdamantError, match="'label' must hold numbers, booleans or text"):
        on_spark.ensemble_by_key(frame, "link", "step")
    with pytest.raises(AdamantError, match="must be a Spark DataFrame"):
        on_spark.monitor_by_key(pd.DataFrame(), "link", "step")
    with pytest.raises(Exception, match=r"key \{'link': 'a'\}: outcome 0 must be 0 or 1"):
        on_spark.monitor_by_key(frame, "link", "step").collect()


def test_both_forms_go_on_exactly_after_the_driver_is_killed(spark, links, stream, tmp_path):
    for name in "later", "rows":
        (tmp_path / name).mkdir()
    for at, folder in enumerate(["rows", "later", "later"]):
        links[at * 600 : (at + 1) * 600].to_parquet(tmp_path / folder / f"{at}.parquet")
    X, y = stream(900)
    np.savez(tmp_path / "stream.npz", X=X, y=y)

    # The driver and its JVM form a process group of their own, which the driver kills.
    killed = subprocess.run(
        [sys.executable, DRIVER, SCHEMA], cwd=tmp_path, start_new_session=True, timeout=1800
    )
    assert killed.returncode == -signal.SIGKILL

    from tests.ensemble.spark_driver import start_queries

    jobs = spark.sparkContext
    jobs.setJobGroup("resumed", "the replay")
    predictions = on_spark.replay(spark, DriftEnsemble(), X, y, checkpoint=tmp_path / "replay", step=300)
    assert np.array_equal(predictions, DriftEnsemble().replay(X, y))
    assert len(jobs.statusTracker().getJobIdsForGroup("resumed")) == 1

    (tmp_path / "later" / "2.parquet").rename(tmp_path / "rows" / "2.parquet")
    for query in start_queries(spark, tmp_path, SCHEMA):
        query.processAllAvailable()
        query.stop()
    results = (spark.read.parquet(str(tmp_path / name)) for name in ("predictions", "levels"))
    assert joined(*results) == local_results(links)
