"""The programs in examples/dds, built and run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import adamant_ml as am

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "dds"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("idlc"), reason="needs cyclonedds-dev and cyclonedds-tools")
def test_the_c_example_picks_as_python_does_and_delivers(tmp_path, dds_table, loopback):
    selector = am.Selector.fit(am.Measurements.read_csv(dds_table), known="index", fallback="ls-svm")
    selector.export_c(tmp_path / "link", name="link")
    subprocess.run(["cmake", "-S", EXAMPLES / "c", "-B", tmp_path, f"-DLINK={tmp_path / 'link'}"], check=True)
    subprocess.run(["cmake", "--build", tmp_path], check=True)
    picks, settings = set(), {"env": {**os.environ, "CYCLONEDDS_URI": loopback[1]}, "text": True}
    for loss_pct, rate_hz, size, capacity in [(5, 100, 200, 50_000), (15, 25, 200, 91)]:
        pick = selector.select([loss_pct, rate_hz, size, 1, capacity], ["rel_stock", "rel_mid", "rel_fast"])
        arguments = list(map(str, [loopback[0], loss_pct, rate_hz, size, capacity]))
        with subprocess.Popen(
            [tmp_path / "feed", "read", *arguments], stdout=subprocess.PIPE, **settings
        ) as reader:
            written = subprocess.check_output([tmp_path / "feed", "write", *arguments], **settings)
            assert reader.stdout.read() == f"profile {pick}\nread 50 scans, 50 in order\n"
        assert written == f"profile {pick}\nwrote 50 scans\n"
        picks.add(pick)
    assert len(picks) == 2


@pytest.mark.slow
@pytest.mark.usefixtures("cyclone", "namespaces")
def test_the_rescue_team_gets_every_scan():
    output = subprocess.check_output([sys.executable, EXAMPLES / "search_and_rescue.py", "1"], text=True)
    assert "125 of 125 scans arrived, once each and in order." in output
    assert "The drone obeyed" in output
