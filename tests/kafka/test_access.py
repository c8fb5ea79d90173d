"""TLS, SASL, and the one-line causes of not getting in."""

import subprocess
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from deploy.local.kafka import LocalKafka
from deploy.local.process import free_port
from tests.kafka.harness import Pipeline, homes, redwatch
from tests.support import need

PASSWORD = "correct-horse-7"


def certificate(folder, name):
    key, cert = folder / f"{name}.key", folder / f"{name}.crt"
    subject = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-keyout", key, "-out", cert]
    subprocess.run([need("openssl", "TLS"), *request, *subject], check=True, capture_output=True)
    return key, cert


@pytest.fixture(scope="module")
def secure(java, tmp_path_factory):
    folder = tmp_path_factory.mktemp("secure")
    (broker_key, broker_cert), (client_key, client_cert) = (
        certificate(folder, n) for n in ("broker", "client")
    )
    (folder / "store.pem").write_text(broker_key.read_text() + broker_cert.read_text())
    ports = {protocol: free_port() for protocol in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")}
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "store.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": client_cert,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "group.min.session.timeout.ms": 1000,
    }
    scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    plain = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_ada="{PASSWORD}";'
    for listener in ("sasl_ssl", "sasl_plaintext"):
        for mechanism, module in (("plain", plain), ("scram-sha-256", scram), ("scram-sha-512", scram)):
            properties[f"listener.name.{listener}.{mechanism}.sasl.jaas.config"] = module
    users = [f"--add-scram=SCRAM-SHA-{bits}=[name=ada,password={PASSWORD}]" for bits in (256, 512)]
    with LocalKafka(folder, None, properties, ports, users) as broker:
        yield SimpleNamespace(
            plain=broker.address,
            at={protocol: f"127.0.0.1:{port}" for protocol, port in ports.items()},
            trust={"kafka_ca_file": broker_cert},
            identity={"kafka_cert_file": client_cert, "kafka_key_file": client_key},
        )


def login(mechanism, password=PASSWORD):
    return {"kafka_sasl": mechanism, "kafka_username": "ada", "kafka_password": password}


@pytest.mark.parametrize(
    "way", ["SSL", "SASL_SSL PLAIN", "SASL_SSL SCRAM-SHA-512", "SASL_PLAINTEXT SCRAM-SHA-256"]
)
def test_a_stream_goes_through(secure, tmp_path, way):
    protocol, _, mechanism = way.partition(" ")
    settings = login(mechanism) if mechanism else dict(secure.identity)
    if "SSL" in protocol:
        settings |= secure.trust
    if mechanism == "PLAIN":
        (tmp_path / "password").write_text(settings.pop("kafka_password") + "\n")
        settings["kafka_password_file"] = tmp_path / "password"
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n3,4\n")
    with Pipeline(secure.plain, tmp_path) as pipeline:
        broker = ("--broker", secure.at[protocol])
        sent = redwatch("send", tmp_path / "rows.csv", *broker, "--topic", pipeline.source, **settings)
        assert sent.returncode == 0, sent.stderr
        worker = pipeline.process(homes(50), *broker, "--verbose", **settings)
        pipeline.collect(lambda: pipeline.densities == 302)
        assert PASSWORD not in worker.output()


def test_each_way_of_not_getting_in_gives_one_line(secure, tmp_path):
    with Pipeline(secure.plain, tmp_path) as pipeline:
        nowhere = f"127.0.0.1:{free_port()}"
        cases = [
            ("cannot reach the broker", nowhere, (), {}),
            ("refused the login", secure.at["SASL_SSL"], (), secure.trust | login("PLAIN", "wrong-horse")),
            ("refused the login", secure.at["SASL_PLAINTEXT"], (), login("SCRAM-SHA-256", "wrong-horse")),
            ("failed the TLS handshake", secure.at["SASL_SSL"], (), {"kafka_tls": "true"} | login("PLAIN")),
            ("cannot load the TLS files", secure.at["SSL"], (), {"kafka_ca_file": tmp_path / "absent.pem"}),
            ("SASL", secure.at["SASL_PLAINTEXT"], (), {}),
            ("the topic misspelt does not exist", secure.plain, ("--topic", "misspelt"), {}),
            ("no topic on", secure.plain, ("--topic", "none.*"), {}),
        ]
        workers = [pipeline.start("--broker", broker, *flags, **more) for _, broker, flags, more in cases]
        for (words, *_), worker in zip(cases, workers, strict=True):
            assert words in worker.last_words(1)
            assert len(worker.output().splitlines()) == 1
            assert "horse" not in worker.output()


def test_a_group_that_may_not_be_joined_is_an_error_and_not_silence(secure, tmp_path):
    with Pipeline(secure.plain, tmp_path) as pipeline:
        group = (ResourceType.GROUP, pipeline.name, ResourcePatternType.LITERAL)
        denial = AclBinding(*group, "User:*", "*", AclOperation.ALL, AclPermissionType.DENY)
        pipeline.admin.create_acls([denial])[denial].result()
        assert "GroupAuthorizationFailed" in pipeline.start().last_words(1)
