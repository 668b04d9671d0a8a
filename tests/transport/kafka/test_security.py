"""TLS, logins and rights, on a broker that enforces them."""

import base64
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from streamnb.config.settings import load_settings
from streamnb.errors import StreamnbError
from tests.broker import own_broker
from tests.support import program
from tests.transport.kafka.deployment import deployed, last_words, messages

PASSWORD = "made-up-s3cret"
RIGHTS = {  # as docs/kafka.md lists them
    "group": ["READ"],
    "events": ["READ", "WRITE"],
    "lessons": ["READ", "WRITE", "DESCRIBE_CONFIGS"],
    "predictions": ["WRITE", "DESCRIBE_CONFIGS"],
    "dead_letters": ["WRITE", "DESCRIBE_CONFIGS"],
}


_SLOW_TO_READ = """
import ssl, time
from streamnb.__main__ import main
receive = ssl.SSLSocket.recv
ssl.SSLSocket.recv = lambda *arguments: time.sleep(0.2) or receive(*arguments)
main()
"""


def certificate(folder, name):
    """A self-signed certificate for loopback, its key, which has a password, and both for Java."""
    cert, key, store = (folder / f"{name}.{ending}" for ending in ("pem", "key", "p12"))
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -days 2"
    subject = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    secret = f"pass:{PASSWORD}"
    for arguments in (
        [*new.split(), *subject, "-out", cert, "-keyout", key],
        ["pkcs12", "-export", "-in", cert, "-inkey", key, "-passin", secret, "-out", store],
    ):
        command = [program("openssl"), *arguments, "-passout", secret]
        subprocess.run(command, check=True, capture_output=True)
    return cert, key, store


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A broker, and the settings with which ann logs in. Its plain port is the administrator's."""
    folder = tmp_path_factory.mktemp("keys")
    server, client = (certificate(folder, name) for name in ("server", "client"))
    module = "org.apache.kafka.common.security.{}LoginModule required {};".format
    listener = {
        "ssl.keystore.location": server[2],
        "ssl.keystore.type": "PKCS12",
        "ssl.keystore.password": PASSWORD,
        "ssl.truststore.location": client[0],
        "ssl.truststore.type": "PEM",
        "ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
        "plain.sasl.jaas.config": module("plain.Plain", f'user_ann="{PASSWORD}"'),
        "scram-sha-512.sasl.jaas.config": module("scram.Scram", ""),
        "oauthbearer.sasl.jaas.config": module(
            "oauthbearer.OAuthBearer", 'unsecuredLoginStringClaim_sub="broker"'
        ),
        "oauthbearer.connections.max.reauth.ms": 2000,
    }
    settings = {f"listener.name.secure.{key}": value for key, value in listener.items()} | {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    (folder / "password").write_text(PASSWORD + "\n")
    with own_broker(listeners={"SECURE": "SASL_SSL"}, settings=settings) as broker:
        tls = {"tls": True, "tls_ca_file": server[0], "tls_key_password": PASSWORD}
        tls |= {"tls_cert_file": client[0], "tls_key_file": client[1]}
        tls |= {"brokers": broker.addresses["SECURE"]}
        yield broker, {f"kafka__{key}": value for key, value in tls.items()}, folder


@pytest.fixture
def site(guarded, tmp_path):
    broker, tls, folder = guarded
    with deployed(broker, tmp_path) as site:
        site.settings |= tls
        site.login = {"kafka__sasl_mechanism": "PLAIN", "kafka__sasl_username": "ann"}
        site.login["kafka__sasl_password_file"] = folder / "password"
        yield site


def prepare(site, but=None):
    """Create the topics, and grant the documented rights but one."""
    acls = []
    for name, rights in RIGHTS.items():
        kind, full = ResourceType.GROUP, site.group
        if name != "group":
            kind, full = ResourceType.TOPIC, site.topic(name)
            site.create(name, retention_ms=-1)
        pattern = ResourcePattern(kind, full, ACLResourcePatternType.LITERAL)
        for right in (*(right for right in rights if (name, right) != but), "DESCRIBE"):
            acls.append(ACL("User:ann", "*", ACLOperation[right], ACLPermissionType.ALLOW, pattern))
    assert not site.admin.create_acls(acls)["failed"]


def test_the_documented_rights_suffice_over_mutual_tls_and_no_secret_is_shown(site):
    prepare(site)
    scram = UserScramCredentialUpsertion("ann", ScramMechanism.SCRAM_SHA_512, PASSWORD)
    site.admin.alter_user_scram_credentials([scram])
    worker = site.start(**site.login | {"kafka__sasl_mechanism": "SCRAM-SHA-512"})
    said = site.send(messages(30), **site.login).stderr
    site.agreed(worker, classes={"ham": 20, "spam": 10})
    site.drain()
    said += "".join(worker.http.get(path).text for path in ("/metrics", "/v1/models"))
    assert worker.stop() == 0 and site.members() == {}
    assert PASSWORD not in said + worker.log


def test_a_login_that_fails_is_reported_as_what_it_is(site):
    (wrong := site.directory / "wrong").write_text("not-the-s3cret")
    other_authority = {"tls_ca_file": site.settings["kafka__tls_cert_file"], "outage_seconds": 1}
    cases = {
        "login was refused": {"sasl_password_file": wrong},
        "no login by SCRAM-SHA-256": {"sasl_mechanism": "SCRAM-SHA-256"},
        "CERTIFICATE_VERIFY_FAILED": other_authority,
        "kafka.tls_key_password": {"tls_key_password": "wrong"},
        "a right is missing": {},
    }

    def refusal(changes):
        changed = {f"kafka__{key}": value for key, value in changes.items()}
        return site.send([], expect=2, **site.login | changed).stderr

    with ThreadPoolExecutor() as pool:
        for expected, said in zip(cases, pool.map(refusal, cases.values()), strict=True):
            assert expected in said and "s3cret" not in said and "replication" not in said


def test_a_refusal_is_heard_although_the_broker_has_hung_up_by_the_time_it_is_read(site):
    login = site.login | {"kafka__sasl_mechanism": "SCRAM-SHA-256"}
    said = site.send([], expect=2, command=[sys.executable, "-c", _SLOW_TO_READ], **login).stderr
    assert "no login by SCRAM-SHA-256" in said


@pytest.mark.parametrize(
    ("right", "advice"),
    [(("group", "READ"), "Read on the group"), (("predictions", "WRITE"), "Write on the topic")],
)
def test_a_worker_that_lacks_a_right_names_it_and_is_never_ready(site, right, advice):
    prepare(site, but=right)
    worker = site.start(ready=False, **site.login)
    while worker.process.poll() is None:
        assert worker.status("/readyz") != 200
        time.sleep(0.02)
    assert advice in last_words(worker)


def token(seconds):
    """Unsigned, as the broker's built-in validator takes them."""
    parts = ({"alg": "none"}, {"sub": "ann", "exp": time.time() + seconds})
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts)
    return "".join(part.rstrip("=") + "." for part in encoded)


def test_a_token_comes_from_a_command_or_a_file_and_is_read_again(site):
    prepare(site)
    site.settings["kafka__sasl_mechanism"] = "OAUTHBEARER"
    (file := site.directory / "token").write_text(token(3600) + "\n")
    worker = site.start(kafka__sasl_token_file=file)
    site.send(messages(30), kafka__sasl_token_command=f"cat {file}")
    site.agreed(worker, classes={"ham": 20, "spam": 10})
    assert (
        "ended with status 3" in site.send([], expect=2, kafka__sasl_token_command="exit 3").stderr
    )
    file.write_text(expired := token(-60))
    assert "login was refused" in last_words(worker) and expired not in worker.log


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"sasl_password": PASSWORD}, "a login needs sasl_mechanism"),
        ({"sasl_pasword": PASSWORD}, "did you mean kafka.sasl_password"),
        ({"sasl_mechanism": "OAUTHBEARER"}, "sasl_token_file or sasl_token_command"),
        ({"sasl_token_command": f"echo {PASSWORD}"}, "OAUTHBEARER"),
        ({"brokers": f"ann:{PASSWORD}@localhost:9092"}, "HOST:PORT"),
        ({"tls_ca_file": "ca.pem"}, "tls = true"),
        ({"predictions": "streamnb.events"}, "only once"),
        ({"trim_lessons": True}, "needs checkpoints"),
    ],
)
def test_settings_that_cannot_work_are_refused_without_their_values(given, complaint):
    with pytest.raises(StreamnbError, match=complaint) as refusal:
        load_settings(kafka=given)
    assert PASSWORD not in str(refusal.value)
