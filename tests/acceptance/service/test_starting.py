"""Starting the service: the demo, first-run defaults, TLS, and what stops it from starting."""

import re
import socket
import ssl
from contextlib import suppress

import httpx2
import pytest
import trustme

from codalta_integrations.hl7v2.mllp import frame
from tests.support.messages import mdm
from tests.support.servers import accepts, free_port
from tests.support.service import TOKEN, Listener, codalta, environment


def test_a_first_run_keeps_its_token_and_its_documents_private_and_through_a_kill(tmp_path):
    with Listener("serve", tmp_path, environment(tmp_path, api_token="")) as service:
        (token,) = re.findall(r"API token.*: (\S+)", service.output())
        assert service.send(mdm("Neumonía.")) == ["AA"]
        service.kill()
        service.start()
        assert len(service.http("GET", "/api/documents", token=token).json()) == 1
    data = tmp_path / "data"
    assert {path.stat().st_mode & 0o077 for path in (data, *data.rglob("*"))} == {0}


class TlsListener(Listener):
    def ready(self):
        return accepts(self.http_port) and accepts(self.mllp_port)


def test_tls_and_document_types_follow_the_settings(tmp_path, redis_server):
    authority, pem, ca = trustme.CA(), tmp_path / "server.pem", tmp_path / "ca.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(ca)
    tls = {f"{side}_tls_{part}": pem for side in ("mllp", "http") for part in ("certificate", "key")}
    env = environment(tmp_path, broker_url=redis_server.url, mllp_tls_client_ca=ca, document_types="alta, x", **tls)

    def send(context, message):
        with (
            socket.create_connection(("127.0.0.1", service.mllp_port), 120) as plain,
            context.wrap_socket(plain, server_hostname="127.0.0.1") as connection,
        ):
            connection.sendall(frame(message))
            return connection.recv(1000)

    with TlsListener("listen", tmp_path, env) as service:
        context = ssl.create_default_context(cafile=ca)
        with suppress(OSError):
            assert send(context, mdm("Neumonía.", txa={2: "ALTA"}, document="STRANGER")) == b""
        authority.issue_cert("his.example.org").configure_cert(context)
        assert b"MSA|AA" in send(context, mdm("Neumonía.", txa={2: "ALTA"}, document="WANTED"))
        assert b"MSA|AA" in send(context, mdm("Neumonía.", document="OTHER-TYPE"))
        address, headers = f"https://127.0.0.1:{service.http_port}/api/documents", {"Authorization": f"Bearer {TOKEN}"}
        listed = httpx2.get(address, headers=headers, verify=context, trust_env=False, timeout=120).json()
        assert [each["sender_id"] for each in listed] == ["WANTED"]


@pytest.mark.parametrize(
    ("command", "message"),
    [("listen", "set CODALTA_BROKER_URL"), ("worker", "set CODALTA_BROKER_URL"), ("status", "no ledger at")],
)
def test_what_is_missing_is_named(tmp_path, command, message):
    result = codalta(command, env=environment(tmp_path))
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr


def test_migrate_prepares_a_database_and_names_one_that_is_down(tmp_path, postgres_url):
    env = environment(tmp_path, database_url=postgres_url)
    assert "run `codalta migrate`" in codalta("status", env=env).stderr
    assert codalta("migrate", env=env).stdout == "Migrated the ledger.\n"
    assert codalta("status", env=env).stdout == "No documents.\n"
    down = codalta("migrate", env=environment(tmp_path, database_url=f"postgres://me:SECRET@127.0.0.1:{free_port()}/x"))
    assert down.stderr.startswith("codalta: the ledger is unavailable: ")
    assert "SECRET" not in down.stderr
