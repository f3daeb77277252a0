import socket

from codalta_worker.settings import Settings
from codalta_worker.web.server import bind


def test_an_answers_body_does_not_wait_for_its_headers_to_be_acknowledged():
    settings = Settings.model_construct(host="127.0.0.1", http_port=0)
    with bind(settings) as listener, socket.create_connection(listener.getsockname()), listener.accept()[0] as accepted:
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
