"""From what size Spark pays: each form beside the same work in one process, in local mode on loopback."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession
from river import forest

from adamant_ml import DriftEnsemble
from adamant_ml import spark as on_spark
from benchmarks.harness import arguments, duration, print_table

FEATURES = 20


def generated(rows: int) -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(0).normal(size=(rows, FEATURES))
    return X, (X[:, :3].argmax(axis=1) + np.arange(rows) // 50_000) % 3


def timed(call: Callable[[], object]) -> tuple[float, object]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def cells(what: str, rows: int, local: float, spread: float, is_equal: bool) -> list[object]:
    return [what, f"{rows:,}", duration(local), duration(spread), f"{local / spread:.2f}x", is_equal]


def one_stream(spark: SparkSession, what: str, workers: list, rows: int) -> list[object]:
    X, y = generated(rows)
    local, expected = timed(lambda: DriftEnsemble(workers).replay(X, y))
    spread, predictions = timed(lambda: on_spark.replay(spark, DriftEnsemble(workers), X, y))
    return cells(what, rows, local, spread, np.array_equal(predictions, expected))


def by_key(spark: SparkSession, keys: int, rows: int) -> list[object]:
    """One micro-batch, from a Parquet file to another."""
    X, y = generated(rows)
    table = pd.DataFrame(X).add_prefix("f").assign(key=np.arange(rows) % keys, at=np.arange(rows), label=y)
    with tempfile.TemporaryDirectory() as name:
        source, sink = Path(name, "rows"), Path(name, "predictions")
        source.mkdir()
        table.to_parquet(source / "0.parquet")

        def in_one_process() -> np.ndarray:
            predictions = np.empty(rows)
            for _, own in pd.read_parquet(source).groupby("key"):
                ensemble = DriftEnsemble()
                predictions[own["at"]] = ensemble.replay(own.iloc[:, :FEATURES], own["label"])
            pd.DataFrame({"prediction": predictions}).to_parquet(Path(name, "local.parquet"))
            return predictions

        stream = spark.readStream.schema(spark.read.parquet(str(source)).schema).parquet(str(source))
        writer = on_spark.ensemble_by_key(stream, "key", "at").writeStream.trigger(availableNow=True)
        local, expected = timed(in_one_process)
        spread, _ = timed(
            lambda: writer.start(str(sink), "parquet", checkpointLocation=f"{name}/state").awaitTermination()
        )
        predictions = pd.read_parquet(sink).sort_values("at")["prediction"].to_numpy(float)
    return cells(
        f"Streaming, {keys:,} keys",
        rows,
        local,
        spread,
        np.array_equal(predictions, expected, equal_nan=True),
    )


def results(spark: SparkSession) -> Iterator[list[object]]:
    heavy = [forest.ARFClassifier(10, seed=seed) for seed in range(spark.sparkContext.defaultParallelism)]
    one_stream(spark, "warming up", heavy, 10)
    for rows in 1_000, 1_000_000:
        yield one_stream(spark, "One stream, default pool", ["default"], rows)
    for rows in 300, 3_000, 30_000:
        yield one_stream(spark, f"One stream, {len(heavy)} river forests", heavy, rows)
    by_key(spark, 10, 1_000)
    for keys, rows in (10, 1_000), (1_000, 100_000), (100, 2_000_000):
        yield by_key(spark, keys, rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    spark = on_spark.local_session(parser.parse_args().cores)
    spark.sparkContext.setLogLevel("ERROR")
    try:
        print_table(["Work", "Rows", "One process", "Spark", "Speed-up", "Equal"], results(spark))
    finally:
        spark.stop()


if __name__ == "__main__":
    main()
