import pytest

from deploy.local.kafka import LocalKafka
from tests.support import need


@pytest.fixture(scope="session")
def java():
    need("java", "Apache Kafka")
    need("mvn", "Apache Kafka")


@pytest.fixture(scope="session")
def kafka(java, tmp_path_factory):
    quick = {
        "group.min.session.timeout.ms": 1000,
        "log.cleaner.backoff.ms": 500,
    }
    with LocalKafka(tmp_path_factory.mktemp("kafka"), properties=quick) as broker:
        yield broker
