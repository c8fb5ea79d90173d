import pytest

from tests.kafka.harness import Pipeline


@pytest.fixture
def pipeline(kafka, tmp_path):
    with Pipeline(kafka.address, tmp_path) as made:
        yield made
    made.delete_topics()
