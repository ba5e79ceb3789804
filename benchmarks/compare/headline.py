"""The README's chart: plait's lead on the workloads that say most about a runtime."""
import math
import textwrap
from collections.abc import Sequence

from charts import LINE, RULE, Canvas
from results import Row
from table import PEERS_ARE, ratio, short_name_of

# By the label of the case.
CAPTIONS = {
    "mixed, 10ms": "Short requests beside ones of 10 ms",
    "mixed, 10ms-fresh": "The same, each on a new connection",
    "mixed, 1ms": "Short requests beside ones of 1 ms",
    "mixed, block-5ms": "Short requests beside unmarked blocking",
    "http, 64": "HTTP/1.1 on 64 connections",
    "pool-submit": "A thread pool's empty jobs",
    "pool-jobs": "A thread pool's jobs of 5 ms",
    "fib": "Fork and join, two ways",
    "skynet": "Fork and join, ten ways",
    "skynet-spawns": "A tree of a million spawned tasks",
    "hog": "Delay beside tasks that never yield",
    "stall": "Delay beside tasks that block",
    "spawn": "Starting a task",
    "yield": "Switching between tasks",
    "pingpong": "A round trip over two channels",
    "fanin": "Four senders into one channel",
    "sleepers": "CPU time for a sleeping task",
    "parked": "Memory for a waiting task",
    "echo, 1 × 64 B": "TCP echo on one connection",
    "echo, 1,000 × 64 B": "TCP echo on 1,000 connections",
    "cancel": "Cancelling a task",
    "race": "A race of two tasks",
}
SHADES = {1: "#1f6fb2", 2: "#8dbbe3"}  # By the number of processors.
MUTED = "#57606a"
LEFT, LENGTH, BAR = 320, 380, 12


def chart(rows: Sequence[Row]) -> str:
    """It has a white ground of its own, so that it reads the same on light and dark pages."""
    leads = {(row.case.label, row.case.procs): (lead, short_name_of(row.best() or "")) for row in rows
             if row.case.label in CAPTIONS and row.case.procs in SHADES and (lead := row.lead())}
    powers = [0.0, 1.0, *(math.log10(lead) for lead, _ in leads.values())]
    least, most = min(powers), max(powers)

    def position(lead: float) -> float:
        return LEFT + LENGTH * (math.log10(lead) - least) / (most - least)

    canvas = Canvas("plait's lead over the best of its peers", title_size=17)
    canvas.y -= 6
    canvas.text(16, "The best peer's figure divided by plait's, on a logarithmic scale").set("fill", MUTED)
    for left, procs in [(560, 1), (670, 2)]:
        canvas.box(left, left + BAR, SHADES[procs], BAR)
        canvas.text(left + BAR + 5, f"{procs} processor{'s' * (procs > 1)}")
    canvas.y += LINE * 1.6

    shown = {label: counts for label in CAPTIONS if (counts := [each for each in SHADES if (label, each) in leads])}
    height = sum((BAR + 1) * len(counts) + 8 for counts in shown.values())
    ticks = [tick for tick in (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000) if least <= math.log10(tick) <= most]
    for tick in ticks:
        canvas.text(position(tick), "level" if tick == 1 else f"{tick:g}×", "middle").set("fill", MUTED)
    canvas.y += LINE
    for tick in ticks:
        canvas.box(position(tick), position(tick), MUTED if tick == 1 else RULE, height)
    for label, counts in shown.items():
        canvas.text(LEFT - 10, CAPTIONS[label], "end").attrib |= {"font-size": "13", "dy": str(7 * len(counts) - 8)}
        for procs in counts:
            lead, peer = leads[label, procs]
            canvas.box(position(1), position(lead), SHADES[procs], BAR)
            canvas.text(position(max(lead, 1)) + 5, f"{ratio(lead)}× {peer}").attrib |= {"font-size": "11", "dy": "-1"}
            canvas.y += BAR + 1
        canvas.y += 8
    canvas.y += LINE / 2
    for peers in dict.fromkeys(row.setting.partition(PEERS_ARE)[2] for row in rows if row.case.label in shown):
        for line in textwrap.wrap(PEERS_ARE + peers, 115):
            canvas.text(16, line).set("fill", MUTED)
            canvas.y += LINE
    return canvas.finish()
