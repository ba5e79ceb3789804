"""The page of `plait-trace html`, in Chromium."""
import html
import json
import os
import re
import unittest
from typing import Any

from made_up import NETWORK, MadeUp
from programs import ODD_NAMES, RECORDED, SUBJECT, TOOL, ProgramTest, run

# Runs after the page's own script, uses the page as a person would, and leaves what it saw in the document.
PROBE = """<script>
const seen = {};
const plot = document.querySelector("canvas");
const text = (id) => document.getElementById(id).textContent;
const lines = (id) => [...document.querySelectorAll(`#${id} tbody tr`)];
const names = (id) => lines(id).map((line) => line.cells[0].textContent);
const choose = (id, name) => lines(id)[Math.max(names(id).indexOf(name), 0)].click();
const look = (step) => {
  const pixels = new Uint32Array(plot.getContext("2d").getImageData(0, 0, plot.width, plot.height).data.buffer);
  const painted = new Set(pixels);
  const isPainted = (key) => {
    const [red, green, blue] = key.style.borderColor.match(/\\d+/g).map(Number);
    return painted.has((255 << 24 | blue << 16 | green << 8 | red) >>> 0);
  };
  const causes = [...document.querySelectorAll("#legend span")].filter(isPainted).map((key) => key.textContent);
  seen[step] = {range: text("range"), height: plot.height, causes, listed: names("slowest"),
                heading: text("heading"), findings: text("findings")};
};
const at = (x, y) => ({clientX: plot.getBoundingClientRect().left + x, clientY: plot.getBoundingClientRect().top + y});
seen.names = names("tasks");
look("opened");
choose("slowest", "GET /cart");
look("request");
choose("tasks", "indexer");
look("name");
document.getElementById("all-names").click();
choose("tasks", "GET /thumbnail");
const overRegion = Array.from({length: plot.clientWidth / 8}, (_, step) => 8 * step).filter((x) => {
  plot.dispatchEvent(new PointerEvent("pointermove", at(x, 62)));
  return text("tip").includes("in region resize image");
});
seen.tips = overRegion.length;
document.getElementById("all-names").click();
document.getElementById("whole-trace").click();
look("whole");
plot.dispatchEvent(new WheelEvent("wheel", {deltaY: -2500, ...at(250, 30)}));
look("wheel");
document.getElementById("zoom-all").click();
look("all");
for (const line of lines("tasks").slice(0, 10)) line.click();
seen.title = document.title;
seen.images = document.images.length;
document.body.textContent = JSON.stringify(seen);
</script>"""


class PageTest(ProgramTest):
    def browse(self) -> dict[str, Any]:
        page = self.folder / "page.html"
        page.write_text(self.output(TOOL, "html", self.trace).replace("</body>", PROBE + "</body>"), "utf-8")
        # Its sandbox cannot start as root. No name resolves.
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
        done = run("chromium", "--headless", *sandbox, "--disable-gpu", "--disable-background-networking",
                   "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--enable-logging=stderr",
                   f"--user-data-dir={self.folder / 'profile'}", "--window-size=1300,1000", "--dump-dom", page.as_uri())
        self.assertNotRegex(done.stderr, "Uncaught|Content Security")
        body = re.search(r"<body>(\{.*\})\s*</body>", done.stdout, re.DOTALL)
        assert body, done.stderr
        return dict(json.loads(html.unescape(body[1])))

    def test_the_page_opens_on_the_slowest_and_a_click_shows_a_timeline(self) -> None:
        self.trace = RECORDED
        seen = self.browse()
        self.assertEqual(seen["names"], list(self.tables()[0]))
        slowest = self.output(TOOL, "slowest", self.trace, "--top", 10)
        self.assertEqual(seen["opened"]["listed"], re.findall(r'(?m)^\d+\. .*?"(.*)" took', slowest))
        self.assertIn(f"1. {seen['opened']['heading']}\n", slowest)

        self.assertRegex(seen["request"]["heading"], '^"GET /cart" took 30.101 ms')
        self.assertIn('lock held by "backup"', seen["request"]["findings"])
        self.assertEqual(seen["request"]["range"], "0 to 30.1 ms")
        self.assertLessEqual({"sync wait", "timer wait"}, set(seen["request"]["causes"]))  # Its own, and the holder's.
        self.assertNotIn("network wait", seen["request"]["causes"])
        self.assertEqual(seen["name"]["listed"], ["indexer", "indexer"])
        self.assertRegex(seen["name"]["heading"], '^"indexer" took 30.960 ms')
        self.assertGreater(seen["tips"], 100)

        self.assertEqual(seen["whole"]["listed"], seen["opened"]["listed"])
        self.assertEqual(len(seen["whole"]["causes"]), 8)
        self.assertGreater(seen["whole"]["height"], seen["request"]["height"])
        self.assertNotEqual(seen["wheel"]["range"], seen["whole"]["range"])
        self.assertNotIn("network wait", seen["wheel"]["causes"])
        self.assertEqual(seen["all"], seen["whole"])

    def test_the_page_stays_small_and_keeps_the_slow_request(self) -> None:
        # Whole, the stretches would take over 5 MB, and so would the names, each of whose letters takes six bytes.
        made = MadeUp()
        for task in range(1, 2001):
            made.spawn(task)
            for step in range(60):
                with made.running(task, NETWORK):
                    if step == 0:
                        made.name(task, f"{task:<<496}")
                    made.now += 0.011
                made.now += 300 if (task, step) == (1234, 30) else 0.013
                made.wake(task, NETWORK, 20)
            with made.running(task):
                pass
        self.trace.write_bytes(made.file())
        self.assertLess(len(self.output(TOOL, "html", self.trace).encode()), 5_000_000)
        self.assertRegex(self.browse()["opened"]["heading"], '^"1234<+" took 301.4')

    def test_names_stay_text(self) -> None:
        self.record(SUBJECT, "odd-names")
        seen = self.browse()
        self.assertLessEqual(set(ODD_NAMES), set(seen["names"]))
        self.assertEqual((seen["title"], seen["images"]), ("plait trace", 0))


if __name__ == "__main__":
    unittest.main()
