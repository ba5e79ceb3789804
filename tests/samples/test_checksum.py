import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import PATIENCE, SAMPLES

ODD_NAMES = [b"a b", b"back\\slash", b"line\nbreak", b"return\r", b"tab\t", b"-dash", b"*", b"\xff\xfe", "é".encode()]


class Checksum(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def call(self, *command: str | bytes | Path, feed: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(command, cwd=self.root, input=feed, capture_output=True, timeout=PATIENCE, check=False)

    def test_a_tree_prints_what_sha256sum_prints(self) -> None:
        (self.root / "deep/er").mkdir(parents=True)
        names = [*ODD_NAMES, *(b"deep/er/%d" % number for number in range(100))]
        for index, name in enumerate(names):
            (self.root / os.fsdecode(name)).write_bytes(random.randbytes(index * 1024))
        (self.root / "loop").symlink_to(".")
        os.mkfifo(self.root / "fifo")
        ours = self.call(SAMPLES / "checksum")
        self.assertEqual(ours.stdout, self.call("sha256sum", *sorted(b"./" + name for name in names)).stdout)
        self.assertIn(b"109/109 files", ours.stderr)
        self.assertEqual(ours.returncode, 0)

    def test_a_missing_file_is_named_and_spoils_no_other(self) -> None:
        (self.root / "here").write_text("text")
        paths = ["missing", "here", "-"]
        ours = self.call(SAMPLES / "checksum", "--quiet", *paths, feed=b"fed")
        self.assertEqual(ours.stdout, self.call("sha256sum", *paths, feed=b"fed").stdout)
        self.assertEqual(ours.stderr.splitlines()[-1], b"checksum: open missing: No such file or directory")
        self.assertEqual(ours.returncode, 1)


if __name__ == "__main__":
    unittest.main()
