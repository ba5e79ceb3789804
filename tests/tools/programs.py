"""Runs the programs under test, and reads what plait-trace prints."""
import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

SUBJECT, DIAGNOSE, TOOL = (os.environ[name] for name in ("SUBJECT", "DIAGNOSE", "TOOL"))
PATIENCE = 100
SECCOMP_NOTICE = "under a seccomp filter"  # Every runtime in a container logs it.
# Of `diagnose --slow-ms 30` on an idle machine, in format 1, which must always open.
RECORDED = Path(__file__).with_name("diagnose.trace")
ODD_NAMES = ["</script><img src=x onerror=\"document.title='broken'\"><!--",
             "line\nbreak \x1b[31m \x9b \" \\ /* data */", "café \ufffd", "x" + "y" * 495]

Table = dict[str, dict[str, float]]


def run(*command: object, **variables: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(word) for word in command], capture_output=True, encoding="utf-8", timeout=PATIENCE,
                          env=os.environ | {name: str(value) for name, value in variables.items()})


def start(*command: str, **variables: str) -> subprocess.Popen[str]:
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                            encoding="utf-8", env=os.environ | variables)


def read_paragraph(process: subprocess.Popen[str]) -> str:
    assert process.stdout
    text = ""
    while (line := process.stdout.readline()).strip():
        text += line
    return text


def parse_tables(summary: str) -> list[Table]:
    """The tasks, and then the regions if there are any: the columns of each name or site."""
    tables = []
    for paragraph in summary.split("\n\n")[1:]:
        head, *lines = paragraph.strip("\n").split("\n")
        columns = re.split(r"  +", head.strip())[:-1]
        table = {}
        for line in lines:
            *numbers, label = line.split(maxsplit=len(columns))
            table[json.loads(label) if label.startswith('"') else label] = dict(zip(columns, map(float, numbers)))
        tables.append(table)
    return tables


class ProgramTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.trace = self.folder / "a trace"

    def output(self, *command: object, **variables: object) -> str:
        """Of a program that must succeed, and complain of nothing."""
        done = run(*command, **variables)
        self.assertEqual((done.returncode, re.sub(f".*{SECCOMP_NOTICE}.*\n", "", done.stderr)), (0, ""))
        return done.stdout

    def record(self, *command: object, **variables: object) -> None:
        self.output(*command, PLAIT_TRACE=self.trace, **variables)

    def tables(self) -> list[Table]:
        return parse_tables(self.output(TOOL, "summary", self.trace))
