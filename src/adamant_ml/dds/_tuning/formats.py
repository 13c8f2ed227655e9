"""Tuned settings as the files that Cyclone, DDS QoS providers, ROS 2 nodes and rosbag2 read."""

import json
import re
from collections.abc import Iterable
from textwrap import indent
from typing import NamedTuple

from adamant_ml.dds._tuning.topics import TopicLoad, TopicQos

BLOCKING_S = 10
BANNER = b"Written by adamant-ml dds tune. Its next run replaces this file."
XML_BANNER, YAML_BANNER = b"<!-- %b -->" % BANNER, b"# %b" % BANNER


class Settings(NamedTuple):
    heartbeat_ms: int
    nack_delay_ms: int
    buffer_bytes: int
    held_samples: int


def cyclone_xml(settings: Settings) -> str:
    heartbeat_ms, nack_delay_ms, buffer_bytes, held_samples = settings
    return f"""\
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <General>
      <!-- One packet each: losing an IP fragment would lose its whole message. -->
      <MaxMessageSize>1472B</MaxMessageSize>
      <MaxRexmitMessageSize>1472B</MaxRexmitMessageSize>
    </General>
    <Discovery>
      <!-- A shorter outage does not part a writer from its readers. -->
      <LeaseDuration>30s</LeaseDuration>
    </Discovery>
    <Internal>
      <HeartbeatInterval min="5ms" minsched="{heartbeat_ms}ms">{heartbeat_ms}ms</HeartbeatInterval>
      <NackDelay>{nack_delay_ms}ms</NackDelay>
      <!-- Room for all that arrives, or is written, while a repair is under way. -->
      <DefragReliableMaxSamples>{held_samples}</DefragReliableMaxSamples>
      <PrimaryReorderMaxSamples>{held_samples}</PrimaryReorderMaxSamples>
      <SocketReceiveBufferSize max="{buffer_bytes}B"/>
      <Watermarks>
        <WhcAdaptive>false</WhcAdaptive>
        <WhcHigh>{buffer_bytes}B</WhcHigh>
        <WhcHighInit>{buffer_bytes}B</WhcHighInit>
      </Watermarks>
    </Internal>
  </Domain>
</CycloneDDS>
"""


def qos_xml(topics: Iterable[TopicLoad]) -> str:
    """An OMG DDS-XML library named adamant, with a profile for each topic."""
    profiles = "".join(
        f'<qos_profile name="{identifier(topic.name)}">\n'
        f"  <datawriter_qos>\n{indent(_dds_policies(topic.qos), '    ')}  </datawriter_qos>\n"
        f"  <datareader_qos>\n{indent(_dds_policies(topic.qos._replace(lifespan_ns=None)), '    ')}"
        "  </datareader_qos>\n</qos_profile>\n"
        for topic in topics
    )
    return f'<dds>\n  <qos_library name="adamant">\n{indent(profiles, "    ")}  </qos_library>\n</dds>\n'


def identifier(name: str) -> str:
    """A QoS profile's name, which starts with a letter and holds only letters, digits and underscores."""
    words = "_".join(re.findall("[A-Za-z0-9]+", name))
    return words if words[:1].isalpha() else f"topic{words}"


def ros_name(name: str) -> str:
    return "/" + name.removeprefix("/")


def ros_parameters(topics: Iterable[TopicLoad]) -> str:
    """A parameter file for all nodes. A lifespan is whole nanoseconds, and only a publisher has one."""
    overrides = "".join(
        f"{_yaml_key(topic)}  publisher:\n{indent(_ros_policies(topic.qos), '    ')}"
        + (f"    lifespan: {topic.qos.lifespan_ns}\n" if topic.qos.lifespan_ns else "")
        + f"  subscription:\n{indent(_ros_policies(topic.qos), '    ')}"
        for topic in topics
    )
    return "/**:\n  ros__parameters:\n    qos_overrides:\n" + indent(overrides, " " * 6)


def rosbag_overrides(topics: Iterable[TopicLoad]) -> str:
    text = ""
    for topic in topics:
        text += _yaml_key(topic) + indent(_ros_policies(topic.qos), "  ")
        if topic.qos.lifespan_ns:
            text += "  lifespan:\n    sec: {}\n    nsec: {}\n".format(*divmod(topic.qos.lifespan_ns, 10**9))
    return text


def _yaml_key(topic: TopicLoad) -> str:
    """A JSON string is a YAML one."""
    return json.dumps(ros_name(topic.name), ensure_ascii=False) + ":\n"


def _ros_policies(qos: TopicQos) -> str:
    history = f"keep_last\ndepth: {qos.depth}" if qos.depth else "keep_all"
    return f"reliability: {'reliable' if qos.is_reliable else 'best_effort'}\nhistory: {history}\n"


def _dds_policies(qos: TopicQos) -> str:
    def duration(nanoseconds: int) -> str:
        return "<sec>{}</sec><nanosec>{}</nanosec>".format(*divmod(nanoseconds, 10**9))

    depth = f"<depth>{qos.depth}</depth>" if qos.depth else ""
    return (
        f"<reliability>\n  <kind>{'RELIABLE' if qos.is_reliable else 'BEST_EFFORT'}_RELIABILITY_QOS</kind>\n"
        f"  <max_blocking_time>{duration(BLOCKING_S * 10**9)}</max_blocking_time>\n</reliability>\n"
        f"<history><kind>KEEP_{'LAST' if depth else 'ALL'}_HISTORY_QOS</kind>{depth}</history>\n"
        + (
            f"<lifespan><duration>{duration(qos.lifespan_ns)}</duration></lifespan>\n"
            if qos.lifespan_ns
            else ""
        )
    )
