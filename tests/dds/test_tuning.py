"""`tune` and its files, read back by Cyclone and by a YAML parser."""

import subprocess
import sys

import pytest
import yaml
from click.testing import CliRunner

from adamant_ml import AdamantError
from adamant_ml.cli import main
from adamant_ml.dds import Link, TopicLoad, read_topics, tune

TOPICS = """
["/scan"]
rate_hz = 10
payload_bytes = 20_000

[cmd_vel]
rate_hz = 20
payload_bytes = 52
delivery = "latest"
max_age_s = 1.25

["/2 <odd>: \\"name\\" #é"]
rate_hz = 30
payload_bytes = 900
delivery = "best_effort"
"""
ODD = '/2 <odd>: "name" #é'
LINK = ["--loss-pct", "8", "--rtt-ms", "20", "--capacity-kbit", "10000"]


def run(*arguments):
    return CliRunner().invoke(main, ["dds", "tune", *map(str, arguments)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    (folder / "topics.toml").write_text(TOPICS, encoding="utf-8-sig", newline="\r\n")
    assert "Heartbeat every 10 ms" in run(folder / "topics.toml", *LINK, "--out", folder).output
    return folder


def test_cyclone_reads_the_qos_library_as_the_python_qos(folder, cyclone):
    from cyclonedds.qos_provider import QosProvider

    provider = QosProvider(str(folder / "qos.xml"))
    tuning = tune(read_topics(folder / "topics.toml"), Link())
    for topic, profile in {"/scan": "scan", "cmd_vel": "cmd_vel", ODD: "topic2_odd_name"}.items():
        assert set(provider.get_datawriter_qos(f"adamant::{profile}")) == set(tuning.qos(topic))


def test_cyclone_takes_the_configuration_without_a_warning(folder, loopback):
    program = "import sys; from cyclonedds.domain import Domain; Domain(int(sys.argv[1]), sys.argv[2])"
    config = f"{folder / 'cyclonedds.xml'},{loopback[1]}"
    result = subprocess.run([sys.executable, "-c", program, str(loopback[0]), config], capture_output=True)
    assert result.returncode == 0
    assert b"config" not in result.stderr


def test_the_ros_files_hold_each_topics_policies(folder):
    def load(name):
        return yaml.safe_load((folder / name).read_bytes())

    everything = {"reliability": "reliable", "history": "keep_all"}
    latest = {"reliability": "reliable", "history": "keep_last", "depth": 1}
    some = {"reliability": "best_effort", "history": "keep_last", "depth": 8}
    assert load("ros2_params.yaml")["/**"]["ros__parameters"]["qos_overrides"] == {
        "/scan": {"publisher": everything, "subscription": everything},
        "/cmd_vel": {"publisher": {**latest, "lifespan": 1_250_000_000}, "subscription": latest},
        ODD: {"publisher": some, "subscription": some},
    }
    lifespan = {"sec": 1, "nsec": 250_000_000}
    assert load("rosbag2_qos.yaml") == {
        "/scan": everything,
        "/cmd_vel": {**latest, "lifespan": lifespan},
        ODD: some,
    }


@pytest.mark.parametrize("name", ["cyclonedds.xml", "qos.xml", "ros2_params.yaml", "rosbag2_qos.yaml"])
def test_tuning_replaces_its_own_files_and_no_others(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert f"{name} exists" in run("--topic", "a", 1, 1, *LINK, "--out", tmp_path).output
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}
    (tmp_path / name).unlink()
    for topic in ("first", "second"):
        assert run("--topic", topic, 1, 1, *LINK, "--out", tmp_path).exit_code == 0
    assert "second" in (tmp_path / "qos.xml").read_text()


def test_heartbeats_slow_down_as_the_link_narrows():
    links = [Link(loss_pct=10, capacity_kbit=capacity) for capacity in (50_000, 120, 80)]
    periods = [tune([TopicLoad("a", 25, 200)], link).settings.heartbeat_ms for link in links]
    assert periods == [5, 33, 100]


@pytest.mark.slow
@pytest.mark.usefixtures("cyclone", "namespaces")
def test_tuned_endpoints_beat_stock_ones_on_a_lossy_link():
    (gain,) = tune([TopicLoad("scan", 10, 30_000)], Link(loss_pct=15, rtt_ms=40)).verify(seconds=3)
    assert gain.tuned < gain.stock


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[/scan]\nrate_hz = 1", r'not TOML in UTF-8, with a \["name"\]'),
        ("", r"no \[name\] table"),
        ("rate_hz = 1", "outside any"),
        ("[a]\nrate_hz = 1", r"\[a\] lacks payload_bytes"),
        ("[a]\nrate = 1", "has 'rate'; the settings are rate_hz"),
        ("[a]\nrate_hz = '1'\npayload_bytes = 1", r"\[a\]: rate_hz must be a number"),
        ("[a]\nrate_hz = 1\npayload_bytes = 1\nmax_age_s = 1", "needs delivery"),
        ("[a]\nrate_hz = 1\npayload_bytes = 1\ndelivery = 'latest'", "max_age_s must be a number"),
    ],
)
def test_a_faulty_list_of_topics_is_explained(tmp_path, text, message):
    (tmp_path / "topics.toml").write_text(text)
    with pytest.raises(AdamantError, match=message):
        read_topics(tmp_path / "topics.toml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (LINK, "name a TOML file"),
        (["--topic", "a", 1, 1, "--loss-pct", 1], "give --loss-pct, --rtt-ms and --capacity-kbit"),
        (["--topic", "camera", 30, 10**6, *LINK], "send less, first of all on camera"),
        (["--topic", "a", 1, 1, "--topic", "/a", 1, 1, *LINK], "would share the QoS profile a"),
    ],
)
def test_a_faulty_command_writes_nothing(tmp_path, arguments, message):
    result = run(*arguments, "--out", tmp_path / "out")
    assert result.exit_code
    assert message in result.output
    assert not (tmp_path / "out").exists()
