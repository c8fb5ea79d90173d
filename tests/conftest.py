import pytest

from deploy.local.kafka import LocalKafka
from tests.support import need


@pytest.fixture(scope="session")
def java():
    need("java", "Apache Kafka")
    need("mvn", "Apache Kafka")


@pytest.fixture(scope="session")
def kafka(java, tmp_path_factory):
    with LocalKafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker
