"""Real Redis, PostgreSQL and RabbitMQ on loopback, each in a temporary folder of its own."""

import contextlib
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

from tests.support.needs import missing

# Generous, because nothing waits this long unless it has failed or the machine is very busy.
PATIENCE = 180


def free_port():
    """A port below the range of outgoing connections, which would take it while its server restarts."""
    for port in itertools.count(10_000 + os.getpid() % 200 * 100):
        with contextlib.suppress(OSError), socket.socket() as probe, socket.socket(type=socket.SOCK_DGRAM) as claim:
            probe.bind(("127.0.0.1", port))
            # The same number in UDP, kept until this process ends, tells every other caller that it is taken.
            claim.bind(("127.0.0.1", port))
            claim.detach()
            return port
    raise AssertionError


def wait_for(condition, what, seconds=PATIENCE):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.1)
    return value


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """A program in its own process group, with its output in a file. It can be killed and started again."""

    def __init__(self, command, log, **options):
        self.command, self.log, self.options = [str(word) for word in command], Path(log), options
        self.process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def spawn(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **self.options
            )

    def start(self):
        self.spawn()
        self.await_ready()

    def await_ready(self):
        def started():
            assert self.process.poll() is None, f"{self.command[0]} ended:\n{self.output()}"
            return self.ready()

        wait_for(started, f"{self.command[0]} to start")

    def ready(self):
        return True

    def output(self):
        return self.log.read_text(errors="replace")

    def signal_group(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def stop(self, number=signal.SIGTERM):
        """Ask the main process to end, and return its exit status."""
        self.process.send_signal(number)
        return self.process.wait(PATIENCE)

    def kill(self):
        if self.process:
            self.signal_group(signal.SIGKILL)
            self.process.wait()
            self.process = None


class _Server(Process):
    """Debian's servers refuse root, so under root they run as `account`."""

    def __init__(self, account=None):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="codalta-test-"))
        super().__init__([], self.folder / "server.log", cwd=self.folder)
        if account and os.geteuid() == 0:
            shutil.chown(self.folder, account)
            self.options["user"] = account

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def ready(self):
        return accepts(self.port)


class Redis(_Server):
    """Keeps nothing on disk, so a restart wipes it."""

    def __init__(self):
        program = shutil.which("redis-server") or missing("redis-server")
        super().__init__()
        self.command = [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.url = f"redis://127.0.0.1:{self.port}/0"


class Postgres(_Server):
    def __init__(self, *, durable=False):
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        initdb = Path(found or missing("PostgreSQL")).resolve()
        super().__init__("postgres")
        self._numbers = itertools.count()
        create = [initdb, "-D", "data", "-U", "codalta", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **self.options)
        self.command = [str(initdb.with_name("postgres")), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port)]
        # Tests crash the server and never the machine, so what reached the kernel is safe.
        self.command += ["-k", "", "-c", f"fsync={'on' if durable else 'off'}"]

    def url(self, database):
        return f"postgresql://codalta@127.0.0.1:{self.port}/{database}"

    def ready(self):
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True
        return False

    def new_database(self, encoding="UTF8"):
        """The URL of an empty database."""
        name = f"test{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
        return self.url(name)

    def drop_database(self, url):
        """Removed young, its files never reach the disk."""
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def kill(self):
        # Its children leave the process group. On SIGQUIT they all end at once, as in a crash.
        if self.process:
            self.stop(signal.SIGQUIT)
        super().kill()


class RabbitMQ(_Server):
    def __init__(self):
        scripts = Path("/usr/lib/rabbitmq/bin")
        program = shutil.which("rabbitmq-server", path=scripts) or missing("rabbitmq-server")
        epmd = shutil.which("epmd") or missing("epmd")
        super().__init__("rabbitmq")
        self.command = [program]
        self.url = f"amqp://guest:guest@127.0.0.1:{self.port}//"
        # Erlang would otherwise start a port mapper that outlives the tests and listens on every address.
        self._mapper_port = free_port()
        mapper = [epmd, "-address", "127.0.0.1", "-port", self._mapper_port]
        self._mapper = Process(mapper, self.folder / "epmd.log")
        self.options["env"] = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "LANG": "C.UTF-8",
            "ERL_EPMD_PORT": str(self._mapper_port),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODENAME": "codalta@localhost",
            "RABBITMQ_NODE_IP_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODE_PORT": str(self.port),
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_MNESIA_BASE": str(self.folder / "data"),
            "RABBITMQ_LOG_BASE": str(self.folder / "logs"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.folder / "plugins"),
        }

    def start(self):
        self._mapper.start()
        wait_for(lambda: accepts(self._mapper_port), "epmd")
        super().start()

    def kill(self):
        super().kill()
        self._mapper.kill()
