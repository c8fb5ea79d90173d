import pytest

from tests.kafka.harness import redwatch

NOWHERE = ("--broker", "127.0.0.1:1")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("worker", "--topic", "t"), "needs --broker"),
        (("worker", *NOWHERE), "at least one --topic"),
        (("worker", *NOWHERE, "--topic", "t", "--name", "my home"), "`name`"),
        (("worker", *NOWHERE, "--topic", "t", "--window", "soon"), "not a length of time"),
        (("send", "rows.csv", *NOWHERE, "--topic", "home.*"), "the name of one --topic"),
        (("send", "absent.csv", *NOWHERE, "--topic", "t"), "absent.csv"),
    ],
)
def test_wrong_use_is_one_line_and_status_2_before_any_broker_is_tried(arguments, words):
    done = redwatch(*arguments)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert words in done.stderr
