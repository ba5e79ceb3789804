"""Runs a command with a PostgreSQL of its own, on loopback, and adds --database and its address to the arguments.

The server and its data go when the command ends.
"""
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path


def program(name: str) -> str:
    """Debian keeps the server's programs off the PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if path := str(found[-1]) if found else shutil.which(name):
        return path
    raise FileNotFoundError(f"PostgreSQL's {name} is not installed")


class Postgres:
    def __init__(self) -> None:
        self.user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        self.folder = Path(tempfile.mkdtemp(prefix="plait-postgres-"))
        self.server: subprocess.Popen[bytes] | None = None
        self.port = 0
        self.password = secrets.token_hex(16)

    @property
    def address(self) -> str:
        return f"host=127.0.0.1 port={self.port} user=plait password={self.password} dbname=postgres"

    def __enter__(self) -> "Postgres":
        try:
            (self.folder / "password").write_text(self.password)
            if self.user:
                for path in (self.folder, self.folder / "password"):
                    shutil.chown(path, self.user)
            subprocess.run([program("initdb"), "--username=plait", "--auth=scram-sha-256", "--pwfile=password",
                            "--no-sync", "--encoding=UTF8", "--locale=C", "data"],
                           user=self.user, cwd=self.folder, stdout=subprocess.DEVNULL, check=True)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        """On a free port at first, and later on the same one."""
        with socket.socket() as held, (self.folder / "log").open("ab") as log:
            # While this is bound and does not listen, the server can bind the port, and nobody is given it by chance.
            held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            held.bind(("127.0.0.1", self.port))
            self.port = held.getsockname()[1]
            self.server = subprocess.Popen(
                [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"],
                user=self.user, cwd=self.folder, stdout=log, stderr=log, start_new_session=True)
            while self.server.poll() is None:
                with suppress(FileNotFoundError):
                    if "ready" in (self.folder / "data" / "postmaster.pid").read_text().split():
                        return
                time.sleep(0.02)
        raise RuntimeError(f"PostgreSQL did not start:\n{(self.folder / 'log').read_text()}")

    def kill(self) -> None:
        """As in a crash: every process ends at once, with no checkpoint, and the next start must recover."""
        if self.server:
            self.server.send_signal(signal.SIGQUIT)
            self.server.wait()


def main() -> int:
    with Postgres() as database:
        # In a session of its own, so that a Ctrl-C reaches it only once, from here.
        command = subprocess.Popen([*sys.argv[1:], "--database", database.address], start_new_session=True)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: command.terminate())
        return command.wait()


if __name__ == "__main__":
    sys.exit(main())
