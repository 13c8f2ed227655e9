"""A driver that is killed with a micro-batch and a replay both under way."""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np

from adamant_ml import DriftEnsemble
from adamant_ml import spark as on_spark
from adamant_ml.spark._checkpoint import Checkpoint


def start_queries(spark, folder, schema):
    rows = spark.readStream.schema(schema).parquet(str(folder / "rows"))
    results = {
        "predictions": on_spark.ensemble_by_key(rows, "link", "step", features=["loss", "host"]),
        "levels": on_spark.monitor_by_key(rows, "link", "step"),
    }
    return [
        result.writeStream.start(
            str(folder / name), "parquet", checkpointLocation=str(folder / f"{name}.state")
        )
        for name, result in results.items()
    ]


def main():
    folder, spark = Path.cwd(), on_spark.local_session(2)
    for query in start_queries(spark, folder, sys.argv[1]):
        query.processAllAvailable()
    advance, steps = Checkpoint.advance, []

    def advance_twice(*arguments):
        if len(steps) < 2:
            steps.append(advance(*arguments))
            return
        (folder / "later" / "1.parquet").rename(folder / "rows" / "1.parquet")
        while not (folder / "predictions.state" / "offsets" / "1").exists():
            time.sleep(0.01)
        os.killpg(os.getpid(), signal.SIGKILL)

    Checkpoint.advance = advance_twice
    stream = np.load("stream.npz")
    on_spark.replay(spark, DriftEnsemble(), stream["X"], stream["y"], checkpoint="replay", step=300)


if __name__ == "__main__":
    main()
