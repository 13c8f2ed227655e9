import os
import uuid

import pytest

from adamant_ml import AdamantError

LOOPBACK = (
    '<General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>'
    "<AllowMulticast>false</AllowMulticast></General><Discovery><ParticipantIndex>auto</ParticipantIndex>"
    '<Peers><Peer address="127.0.0.1"/></Peers><Tag>{tag}</Tag></Discovery>'
)


@pytest.fixture(scope="session")
def cyclone():
    return pytest.importorskip("cyclonedds", reason="needs the dds extra")


@pytest.fixture(scope="session")
def loopback(cyclone):
    """A domain number and a configuration that meet nothing but this test process and its children."""
    return 100 + os.getpid() % 100, LOOPBACK.format(tag=uuid.uuid4().hex)


@pytest.fixture(scope="session")
def participant(loopback):
    from cyclonedds.domain import Domain, DomainParticipant

    domain = Domain(*loopback)
    yield DomainParticipant(loopback[0])
    del domain


@pytest.fixture(scope="session")
def namespaces():
    from adamant_ml.dds import EmulatedNetwork

    try:
        EmulatedNetwork([["true"]]).close()
    except AdamantError as error:
        pytest.skip(str(error))
