"""How the copy of plait that the models run differs from the real one: by the bounds below, and by the mutants."""
import re
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

# A file, a regular expression, and what replaces its group.
BOUNDS = [
    # The checker cannot see into assembly.
    ("runtime/src/system.hpp", r'(asm volatile\("lock or.*\));', "std::atomic_thread_fence(std::memory_order_seq_cst)"),
    ("runtime/src/system.hpp", r"void cpu_relax\(\) noexcept \{()", "::model::relax();"),
    # Small enough for a run of a few tasks to reach the rare paths.
    ("runtime/src/processor.hpp", r"local_queue<task_record, (\d+)>", "4"),
    ("runtime/src/processor.hpp", r"fork_deque<task_record, (\d+)>", "2"),
    ("runtime/src/processor.hpp", r"int chore_interval = (\d+);", "3"),
    ("runtime/src/worker.cpp", r"nanos quick_switch = (.*?);", "40 * microsecond"),
    ("runtime/src/worker.cpp", r"nanos theft_memory = (.*?);", "20 * microsecond"),
    ("runtime/include/plait/runtime/lowlevel/children.hpp", r"constexpr std::size_t size = (\d+);", "2"),
    ("runtime/src/biased_lock.cpp", r"streak_for_bias = (.*?);", "1"),
    ("runtime/src/biased_lock.cpp", r"nanos bias_interval = (.*?);", "0"),
    ("runtime/src/biased_lock.cpp", r"if \((thread.self == nullptr) \|\|", "false"),  # plain threads get biases too
    # Only to save time.
    ("runtime/src/settings.hpp", r"int max_procs = (\d+);", "4"),
    ("io/src/descriptor/descriptor.cpp", r"std::array<descriptor, (\d+)>", "2"),
    # It would hide a lost wake-up.
    ("runtime/src/scheduler.cpp", r"()watchman.start\(\);", "if (::model::with_monitor) "),
]


@dataclass
class Edit:
    file: str
    pattern: str
    replacement: str  # `{}` stands for the text that it replaces

    def find(self) -> re.Match[str] | None:
        """None unless it is there exactly once."""
        path = ROOT / self.file
        matches = list(re.finditer(self.pattern, path.read_text())) if path.exists() else []
        return matches[0] if len(matches) == 1 else None


@dataclass
class Mutant(Edit):
    number: int
    model: str
    description: str


def read_mutants() -> list[Mutant]:
    mutants: list[Mutant] = []
    model = file = ""
    for line in (HERE / "mutants.txt").read_text().splitlines():
        if parts := re.fullmatch(r" +(.*?)\[\[(.*) => (.*?)\]\](.*)", line):
            before, old, after = (r"\s+".join(map(re.escape, parts[group].split(" "))) for group in (1, 2, 4))
            switch = f"(::model::mutated({len(mutants)}) ? ({parts[3]}) : ({{}}))"
            mutants.append(Mutant(file, f"{before}({old}){after}", switch, len(mutants), model, line.strip()))
        elif line and not line.startswith("#"):
            model, file = line.split()
    return mutants


MUTANTS = read_mutants()
EDITS = [*(Edit(*bound) for bound in BOUNDS), *MUTANTS]


def edited(file: str) -> str:
    text = (ROOT / file).read_text()
    found = [(match.span(1), edit.replacement) for edit in EDITS if edit.file == file and (match := edit.find())]
    for (begin, end), replacement in sorted(found, reverse=True):
        text = text[:begin] + replacement.replace("{}", text[begin:end]) + text[end:]
    return text
