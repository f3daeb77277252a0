import asyncio
import random
import socket
import ssl
import threading
import time
from contextlib import contextmanager

import hl7
import pytest
import trustme
from hl7.client import MLLPClient

from codalta.errors import InputError
from codalta_integrations.hl7v2.mllp import Deframer, Frame, MllpOptions, TlsOptions, frame, listen, send
from codalta_integrations.intake import Fault, IntakeOptions, RefusalError
from tests.support.messages import mdm

HOST = "127.0.0.1"


class Listener:
    def __init__(self):
        self.outcomes, self.limits = [], []
        self.error, self.delay = None, 0
        self.storing = threading.Event()

    def handle(self, outcome):
        self.storing.set()
        time.sleep(self.delay)
        if self.error:
            raise self.error
        self.outcomes.append(outcome)

    def connect(self):
        return socket.create_connection((HOST, self.port), timeout=20)


@contextmanager
def listening(**options):
    listener, loop = Listener(), asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    manager = listen(listener.handle, MllpOptions(**{"port": 0, **options}), IntakeOptions(), listener.limits.append)
    try:
        listener.port = asyncio.run_coroutine_threadsafe(manager.__aenter__(), loop).result()
        try:
            yield listener
        finally:
            asyncio.run_coroutine_threadsafe(manager.__aexit__(None, None, None), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def results(connection, count):
    """MSA-1 and MSA-2 of the next answers, or of fewer if the listener hangs up."""
    deframer, frames = Deframer(10_000), []
    while len(frames) < count and (data := connection.recv(10_000)):
        frames += deframer.feed(data)
    return [tuple(each.data.split(b"\r")[1].decode("latin-1").split("|")[1:3]) for each in frames]


def test_python_hl7_talks_to_the_listener():
    with listening() as listener, MLLPClient(HOST, listener.port, encoding="latin-1") as client:
        for number in "123":
            message = hl7.parse(mdm("Neumonía.", control_id=number, charset="latin-1").decode("latin-1"))
            ack = hl7.parse(client.send_message(message).strip(b"\x0b\x1c\r").decode())
            assert (ack["MSA.1"], ack["MSA.2"]) == ("AA", number)
    assert [outcome.content for outcome in listener.outcomes] == [("Neumonía.",)] * 3


def test_pipelined_messages_are_answered_in_order_past_bad_and_doubled_frames():
    first, second, third = (mdm("Asma.", control_id=number) for number in "123")
    silent = mdm("Asma.", msh={15: "NE", 16: "NE"})
    with listening() as listener, listener.connect() as connection:
        connection.sendall(
            frame(frame(first)) + frame(b"ruido") + b"\n" + frame(silent) + frame(second)[1:] + frame(third)
        )
        assert results(connection, 4) == [("AA", "1"), ("AR", ""), ("AA", "2"), ("AA", "3")]
    assert len(listener.outcomes) == 5


def test_a_frame_that_its_sender_gave_up_on_is_not_stored():
    assert Deframer(1000).feed(frame(b"MSH|1")[:-2] + frame(b"MSH|2")) == [Frame(b"MSH|2")]
    with listening() as listener, listener.connect() as connection:
        connection.sendall(frame(mdm("Asma."))[:-2])
        connection.shutdown(socket.SHUT_WR)
        assert results(connection, 1) == []
    assert listener.outcomes == []


def test_stray_framing_bytes_in_a_text_do_not_cut_it():
    assert Deframer(1000).feed(frame(b"MSH|a\x1cb\x0bc")) == [Frame(b"MSH|a\x1cb\x0bc")]


def test_an_oversized_frame_is_refused_before_it_ends():
    with listening(max_frame_bytes=2000) as listener, listener.connect() as connection:
        connection.sendall(b"\x0b" + mdm("a" * 3000))
        assert results(connection, 1) == [("AR", "MSG-1")]
        connection.sendall(b"a" * 500_000 + b"\x1c\r" + frame(mdm("Asma.", control_id="2")))
        assert results(connection, 1) == [("AA", "2")]
    assert listener.outcomes[0].cause is Fault.TOO_LARGE


def test_no_answer_is_given_when_storage_fails(caplog):
    with listening() as listener:
        listener.error = RuntimeError("PRUEBA")
        with pytest.raises(ConnectionError):
            send([mdm("Asma.")], HOST, listener.port)
        listener.error = RefusalError(Fault.TOO_LARGE, "too many versions")
        assert b"MSA|AR|MSG-1|too many versions" in send([mdm("Asma.")], HOST, listener.port)[0]
    assert "RuntimeError" in caplog.text
    assert "PRUEBA" not in caplog.text


@pytest.mark.parametrize(("option", "data", "limit"), [("idle", b"", "idle"), ("frame", b"\x0bMSH", "slow_frame")])
def test_quiet_connections_are_closed(option, data, limit):
    with listening(**{f"{option}_seconds": 0.05}) as listener, listener.connect() as connection:
        connection.sendall(data)
        assert connection.recv(1) == b""
    assert listener.limits == [limit]


def test_a_connection_too_many_is_closed_and_the_others_go_on():
    with listening(max_connections=1) as listener, listener.connect() as first, listener.connect() as second:
        assert second.recv(1) == b""
        first.sendall(frame(mdm("Asma.")))
        assert results(first, 1) == [("AA", "MSG-1")]
    assert listener.limits == ["connections"]


def test_closing_answers_the_message_being_stored():
    with listening() as listener:
        listener.delay, connection = 0.2, listener.connect()
        connection.sendall(frame(mdm("Asma.")))
        listener.storing.wait(20)
    with connection:
        assert results(connection, 2) == [("AA", "MSG-1")]


def test_a_port_in_use_and_a_missing_certificate_are_named(tmp_path):
    with listening() as listener, pytest.raises(InputError, match="cannot listen"), listening(port=listener.port):
        pass
    with pytest.raises(InputError, match="certificate"), listening(tls=TlsOptions(certificate=tmp_path, key=tmp_path)):
        pass


@pytest.mark.parametrize(
    ("demanded", "presented", "accepted"),
    [(False, None, True), (True, "ours", True), (True, None, False), (True, "foreign", False)],
)
def test_tls(tmp_path, demanded, presented, accepted):
    authorities = {"ours": trustme.CA(), "foreign": trustme.CA()}
    server, authority = tmp_path / "server.pem", tmp_path / "authority.pem"
    authorities["ours"].issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(server)
    authorities["ours"].cert_pem.write_to_path(authority)
    context = ssl.create_default_context(cafile=authority)
    if presented:
        authorities[presented].issue_cert("his.example").configure_cert(context)
    with listening(
        tls=TlsOptions(certificate=server, key=server, client_ca=authority if demanded else None)
    ) as listener:
        try:
            with context.wrap_socket(listener.connect(), server_hostname=HOST) as connection:
                connection.sendall(frame(mdm("Asma.")))
                answers = results(connection, 1)
        except OSError:
            answers = []
    assert answers == [("AA", "MSG-1")] * accepted
    assert len(listener.outcomes) == accepted


def test_the_listener_survives_a_fuzzed_stream():
    chance = random.Random(6)
    with listening(max_frame_bytes=600) as listener:
        for _ in range(30):
            stream = bytearray(b"".join(frame(mdm("Neumonía. " * chance.randrange(50))) for _ in range(10)))
            for _ in range(40):
                stream[chance.randrange(len(stream))] = chance.choice([chance.randrange(256), *b"\x0b\x1c\r|^\\"])
            with listener.connect() as connection:
                for start in range(0, len(stream), size := chance.randrange(1, 900)):
                    connection.sendall(stream[start : start + size])
                connection.sendall(b"\x1c\r" + frame(mdm("Asma.", control_id="LAST")))
                connection.shutdown(socket.SHUT_WR)
                assert results(connection, 1000)[-1] == ("AA", "LAST")
