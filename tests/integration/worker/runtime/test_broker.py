import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme
from kombu.exceptions import OperationalError

from codalta_worker.runtime import broker
from codalta_worker.settings import Settings


def greeting(server, context):
    """What a client says once it trusts us, or nothing."""
    connection, _ = server.accept()
    try:
        with connection, context.wrap_socket(connection, server_side=True) as secured:
            return secured.recv(100)
    except OSError:
        return b""


@pytest.mark.parametrize("scheme", ["rediss", "amqps"])
@pytest.mark.parametrize("certificate", ["right", "another host's", "another authority's"])
def test_a_broker_is_trusted_only_with_the_right_certificate(tmp_path, monkeypatch, scheme, certificate):
    trusted, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trusted.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    issuer = trustme.CA() if certificate == "another authority's" else trusted
    issuer.issue_cert("other.example.org" if certificate == "another host's" else "127.0.0.1").configure_cert(context)

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as pool:
        heard = pool.submit(greeting, server, context)
        heard.add_done_callback(lambda _: server.close())
        app = broker.celery_app(Settings(broker_url=f"{scheme}://127.0.0.1:{server.getsockname()[1]}/0"))
        with app.connection_for_write(connect_timeout=60) as connection, pytest.raises(OperationalError):
            connection.ensure_connection(max_retries=0)
        assert bool(heard.result()) == (certificate == "right")
