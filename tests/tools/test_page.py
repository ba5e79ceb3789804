"""The page of `plait-trace html`, in Chromium."""
import html
import json
import os
import re
import unittest
from typing import Any

from programs import ODD_NAMES, RECORDED, SUBJECT, TOOL, ProgramTest, run

# Runs after the page's own script, uses the page as a person would, and leaves what it saw in the document.
PROBE = """<script>
const seen = {};
const plot = document.querySelector("canvas");
const look = (step) => {
  const pixels = new Uint32Array(plot.getContext("2d").getImageData(0, 0, plot.width, plot.height).data.buffer);
  const painted = new Set(pixels);
  const isPainted = (cell) => {
    const [red, green, blue] = cell.style.borderColor.match(/\\d+/g).map(Number);
    return painted.has((255 << 24 | blue << 16 | green << 8 | red) >>> 0);
  };
  const causes = [...document.querySelectorAll("#tasks th")].slice(2).filter(isPainted).map((cell) => cell.textContent);
  seen[step] = {range: document.getElementById("range").textContent, height: plot.height, causes};
};
const at = (x, y) => ({clientX: plot.getBoundingClientRect().left + x, clientY: plot.getBoundingClientRect().top + y});
const rows = [...document.querySelectorAll("#tasks tbody tr")];
seen.names = rows.map((row) => row.cells[0].textContent);
look("whole");
const overThumbnail = Array.from({length: plot.clientWidth / 8}, (_, step) => 8 * step).filter((x) => {
  plot.dispatchEvent(new PointerEvent("pointermove", at(x, 62)));
  return document.getElementById("tip").textContent.includes("in region resize image");
});
seen.tips = overThumbnail.length;
plot.dispatchEvent(new WheelEvent("wheel", {deltaY: -2500, ...at(overThumbnail[seen.tips >> 1] ?? 0, 30)}));
look("wheel");
document.getElementById("zoom-all").click();
look("all");
rows[Math.max(seen.names.indexOf("GET /retry"), 0)].click();
look("chosen");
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

    def test_the_page_shows_the_table_and_a_timeline_that_zooms(self) -> None:
        self.trace = RECORDED
        seen = self.browse()
        self.assertEqual(seen["names"], list(self.tables()[0]))
        self.assertEqual(len(seen["whole"]["causes"]), 8)
        self.assertIn(seen["tips"], range(10, 25))
        self.assertNotEqual(seen["wheel"]["range"], seen["whole"]["range"])
        self.assertNotIn("network wait", seen["wheel"]["causes"])
        self.assertEqual(seen["all"], seen["whole"])
        self.assertLess(seen["chosen"]["height"], seen["whole"]["height"])
        self.assertIn("timer wait", seen["chosen"]["causes"])

    def test_names_stay_text(self) -> None:
        self.record(SUBJECT, "odd-names")
        seen = self.browse()
        self.assertLessEqual(set(ODD_NAMES), set(seen["names"]))
        self.assertEqual((seen["title"], seen["images"]), ("plait trace", 0))


if __name__ == "__main__":
    unittest.main()
