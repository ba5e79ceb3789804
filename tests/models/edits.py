"""How the copy of plait that the models run differs from the real one: by the bounds below, and by the mutants."""
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SOURCES = sorted(path for library in ("runtime", "sync", "io") for folder in ("include", "src")
                 for path in (ROOT / library / folder).rglob("*.[ch]pp"))

# What no header of replacements/ can change: a file, a regular expression, and what replaces its group.
BOUNDS = [
    ("child_shard.hpp", r"size_t size = (\d+);", "2"),  # a few children fill a shard
    ("biased_lock.cpp", r"(detail::current.self == nullptr)", "false"),  # plain threads get biases too
    ("biased_lock.hpp", r"contended = (\d+);", "8"),  # any channel is soon split, and a larger one has several blocks
    ("channel_state.hpp", r"least_capacity_to_split = (\d+);", "1"),
    ("value_queue.hpp", r"largest_block = (.*);", "2"),
    ("descriptor.cpp", r"array<descriptor, (\d+)>", "2"),  # only to save time
    ("lowlevel/wait.hpp", r"(task\(\).site.stamp_now\(\));", "void()"),  # likewise: only dumps read it
]
ORDERS = {"relaxed", "acquire", "release", "acq_rel", "seq_cst"}


@dataclass
class Edit:
    file: str  # the end of its path
    pattern: str
    replacement: str  # `{}` stands for the text that it replaces

    @cached_property
    def place(self) -> tuple[Path, tuple[int, int]] | None:
        """None unless it is there exactly once."""
        places = [(path, match.span(1)) for path in SOURCES if str(path).endswith(f"/{self.file}")
                  for match in re.finditer(self.pattern, path.read_text())]
        return places[0] if len(places) == 1 else None


@dataclass
class Mutant(Edit):
    number: int
    model: str
    description: str


def read_mutants() -> list[Mutant]:
    mutants: list[Mutant] = []
    model = file = ""
    for line in (HERE / "mutants.txt").read_text().splitlines():
        if parts := re.fullmatch(r" +(.*?)\[\[(.*) => ?(.*?)\]\](.*)", line):
            before, old, after = (r"\s+".join(map(re.escape, parts[group].split(" "))) for group in (1, 2, 4))
            old = f"std::memory_order_{old}" if old in ORDERS else old
            new = f"std::memory_order_{parts[3]}" if parts[3] in ORDERS else parts[3] or "void()"
            switch = f"(::model::mutated({len(mutants)}) ? ({new}) : ({{}}))"
            mutants.append(Mutant(file, f"{before}({old}){after}", switch, len(mutants), model, line.strip()))
        elif line and not line.startswith("#"):
            model, file = line.split()
    return mutants


MUTANTS = read_mutants()
EDITS = [*(Edit(*bound) for bound in BOUNDS), *MUTANTS]


def edited(source: Path) -> str:
    text = source.read_text()
    found = [(edit.place[1], edit.replacement) for edit in EDITS if edit.place and edit.place[0] == source]
    for (begin, end), replacement in sorted(found, reverse=True):
        text = text[:begin] + replacement.replace("{}", text[begin:end]) + text[end:]
    return text
