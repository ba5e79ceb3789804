"""What was measured, and the file that keeps it from one invocation to the next."""
import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from cases import GROUPS, MEMBERS, Case
from shapes import NAMED, VARIANTS

OURS = "plait"
BARE = "bare-"
# What a further configuration adds to the name of its peer.
CURRENT_THREAD, TCMALLOC = "-current-thread", "-tcmalloc"
FAILED = "failed"

# Figures by unit, the main one first. Empty if the program does not have the workload.
Readings = dict[str, float]


@dataclass
class Row:
    """One case, on every program. Its runs were all made turn about, in one invocation."""

    case: Case
    setting: str  # The machine, when plait was built, and the peers' versions.
    samples: dict[str, list[Readings]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # Why a program that has the workload has no figure.
    peak_bytes: dict[str, int] = field(default_factory=dict)

    @property
    def unit(self) -> str:
        return next((unit for taken in self.samples.values() for unit in taken[0]), "")

    def medians(self, who: str) -> Readings:
        return {unit: statistics.median(each[unit] for each in self.samples[who]) for unit in self.samples[who][0]}

    @property
    def figures(self) -> dict[str, float]:
        return {who: self.medians(who)[self.unit] for who in self.samples}

    def best(self, bare: bool = False) -> str | None:
        """The best peer, or else the best of the loops with no runtime. A library that runs on plait is no peer."""
        figures = self.figures
        rivals = [who for who in figures if OURS not in who and who.startswith(BARE) == bare]
        return min(rivals, key=lambda who: figures[who]) if rivals else None

    def lead(self, bare: bool = False) -> float | None:
        """The best one's figure divided by plait's."""
        best, figures = self.best(bare), self.figures
        return figures[best] / figures[OURS] if best and figures.get(OURS) else None

    def relative_to_threads(self, unit: str) -> float | None:
        """plait's reading divided by that of plain threads."""
        ours, theirs = (self.medians(who).get(unit) if who in self.samples else None for who in (OURS, "threads"))
        return ours / theirs if ours and theirs else None


Results = dict[Case, Row]


def rank(name: str, known: list[str]) -> tuple[int, str]:
    """Sorts the known names in their order, and then the others."""
    return known.index(name) if name in known else len(known), name


def in_order(results: Results) -> list[Row]:
    """The same order, whatever the order of measuring."""
    listed = [workload for members in MEMBERS.values() for workload in members]

    def place(case: Case) -> tuple[object, ...]:
        return (list(GROUPS).index(case.group), case.no_perf, rank(case.workload, listed), rank(case.variant, VARIANTS),
                rank(case.shape, list(NAMED.get(case.workload, []))),
                case.size, case.request_bytes, case.connections, case.depth, case.cpus, case.procs)

    return [results[case] for case in sorted(results, key=place)]


def load(file: Path) -> Results:
    if not file.exists():
        return {}
    try:
        rows = [Row(**row | {"case": Case(**row["case"])}) for row in json.loads(file.read_text(encoding="utf-8"))]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"cannot read {file} ({error!r}); --fresh replaces it") from error
    return {row.case: row for row in rows}


def save(file: Path, results: Results) -> None:
    draft = file.with_suffix(".draft")
    draft.write_text(json.dumps([asdict(row) for row in in_order(results)]) + "\n", encoding="utf-8")
    draft.replace(file)
