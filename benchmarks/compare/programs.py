"""Where the programs are, and how each is started for a case."""
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cases import SAMPLES, Case
from peers import configurations
from results import BARE, OURS
from shapes import shape_of

# A call that blocks one of these stops every connection on its thread, so they are not given unmarked ones to serve.
EVENT_LOOPS = ["tokio", "asio"]


@contextmanager
def certificate() -> Iterator[str]:
    """A throw-away certificate and its key, in one file that the user nobody can read."""
    with tempfile.NamedTemporaryFile(suffix=".pem") as file:
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=localhost",
                        "-keyout", file.name, "-out", file.name], check=True, capture_output=True)
        os.chmod(file.name, 0o644)
        yield file.name


@dataclass(frozen=True)
class Programs:
    ours: Path  # The folder of plait-workloads and plait-mixed. The samples' folder is beside it.
    tools: Path  # The folder of the load clients, the launcher and the bare servers.
    peers: dict[str, Path]
    only: Sequence[str]  # If there are any, the others are not run.
    plain_peers: bool  # Whether each runs only in its default configuration.
    tcmalloc: str | None  # The library to preload, if there is one.

    def is_wanted(self, who: str) -> bool:
        return not self.only or any(who == name or who.startswith(name + "-") for name in self.only)

    def for_mixed(self, case: Case) -> dict[str, list[object]]:
        """Only plait has the variants, except that over TLS every server must speak it."""
        shape = shape_of(case.workload, case.shape)
        name = "mixed" if case.variant == "plain" else f"mixed-{case.variant}"
        commands: dict[str, list[object]] = {OURS: [self.ours / "plait-mixed", name, case.procs]}
        for who, program in self.peers.items():
            if not (who in EVENT_LOOPS and shape.block_us and not shape.marked):
                commands[who] = [program, name if case.uses_tls else "mixed", case.procs]
        if "tokio" in commands and shape.marked and not case.uses_tls:
            commands["tokio-in-place"] = [self.peers["tokio"], "mixed-in-place", case.procs]
        return commands

    def for_workload(self, case: Case) -> dict[str, list[object]]:
        programs = {OURS: self.ours / "plait-workloads"} | self.peers
        commands: dict[str, list[object]] = {who: [path, case.workload, case.procs] for who, path in programs.items()}
        if case.workload == "marked-calls" and "tokio" in programs:
            commands["tokio-in-place"] = [programs["tokio"], "marked-calls-in-place", case.procs]
        if case.workload == "echo" and case.procs == 1:
            commands |= {BARE + kind: [self.tools / "bare-echo", kind] for kind in ("epoll", "uring", "batch")}
        if case.workload in SAMPLES:
            commands[OURS] = [self.ours.parent / "samples" / case.workload, "--port"]
        if case.workload == "http" and "boost" in programs:
            commands["beast"] = commands.pop("boost")
            commands["beast-on-plait"] = [programs["boost"], "http-on-plait", case.procs]
            commands["beast-on-plait-context"] = [programs["boost"], "http-on-context", case.procs]
            if case.procs > 1:
                commands["beast-each"] = [programs["boost"], "http-per-thread", case.procs]
        if case.workload == "kv" and (redis := shutil.which("redis-server")):
            commands["redis"] = [redis, "--bind", "127.0.0.1", "--save", "", "--port"]
        return commands

    def commands_for(self, case: Case, certificate_file: str) -> dict[str, list[str]]:
        """How to start each program, but for the last argument: the size, or a server's port."""
        environment = ["env", f"PLAIT_PROCS={case.procs}", f"CERTIFICATE={certificate_file}"]
        launcher = [self.tools / "confine", *["--no-perf"] * case.no_perf]
        tcmalloc = self.tcmalloc if case.depends_on_allocator else None
        commands = self.for_mixed(case) if case.shape else self.for_workload(case)
        return {name: list(map(str, [*environment, *added, *launcher, *command]))
                for who, command in commands.items() if self.is_wanted(who)
                for name, added in configurations(who, case.procs, tcmalloc).items()
                if name == who or not self.plain_peers}
