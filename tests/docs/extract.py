"""Usage: extract.py OUTPUT PAGE...

Joins the ```cpp blocks of Markdown pages into one C++ file, whose errors point at the pages' own lines.

In a block, a function or type whose definition starts in the first column goes to namespace scope, and the remaining
lines become the body of a task. Each block's namespace lies inside the one before, so it sees the page's earlier
definitions and may replace them. given/PAGE.inc declares the names that a page uses without showing them.
"""
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

GIVEN = Path(__file__).resolve().parent / "given"
HEADERS = ["plait/io.hpp", "plait/sync.hpp", "plait/tls.hpp", "array", "chrono", "iostream", "map", "mutex", "string",
           "thread", "vector"]
BLOCK = re.compile(r"^( *)```(?:cpp|c\+\+)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
NOT_CODE = re.compile(r"//.*|/\*.*?\*/|\"(?:\\.|[^\"\\])*\"|(?<!\w)'(?:\\.|[^'\\])'")
DEFINITION = re.compile(
    r"(template|struct|class|enum|namespace|using|constexpr)\b"
    r"|(?!(co_await|co_return|co_yield|return|else|do|throw)\b)[\w\[][^=(){};]*[\s&*][\w:]+\([^;{]*\)[^;={]*\{")


def chunks(code: str, first: int) -> Iterator[tuple[int, str]]:
    """Splits a block where a line ends a statement with every bracket closed. Gives each part with its line number."""
    lines: list[str] = []
    depth = 0
    for number, line in enumerate(code.splitlines(keepends=True), first):
        lines.append(line)
        bare = NOT_CODE.sub("", line).strip()
        depth += sum(map(bare.count, "({")) - sum(map(bare.count, ")}"))
        if depth == 0 and (bare.endswith((";", "}")) or bare.startswith("#") or (not bare and len(lines) == 1)):
            yield number - len(lines) + 1, "".join(lines)
            lines = []
    if lines:
        yield number - len(lines) + 1, "".join(lines)


def translate(page: Path, includes: list[str]) -> str:
    """The page's blocks in a namespace of their own. Its #include lines cannot go there, and join `includes`."""
    def without_includes(code: str) -> str:
        includes.extend(re.findall(r"^#include .*\n", code, re.MULTILINE))
        return re.sub(r"^#include .*", "", code, flags=re.MULTILINE)

    text = page.read_text(encoding="utf-8")
    name = re.sub(r"\W", "_", page.stem)
    out = f"namespace page_{name} {{\n"
    if (given := GIVEN / f"{page.stem}.inc").exists():
        out += f'#line 1 "{given}"\n{without_includes(given.read_text(encoding="utf-8"))}'
    blocks = list(BLOCK.finditer(text))
    for index, block in enumerate(blocks):
        definitions, statements = "", ""
        code = without_includes(textwrap.dedent(block[2]))
        for number, chunk in chunks(code, text.count("\n", 0, block.start(2)) + 1):
            if re.search(r"^int main\(", chunk, re.MULTILINE):  # In a namespace it returns nothing by itself.
                chunk = "return 0; }".join(chunk.rsplit("}", 1))
            placed = f'#line {number} "{page}"\n{chunk}'
            if DEFINITION.match(NOT_CODE.sub("", chunk)):
                definitions += placed
            else:
                statements += placed
        out += f"namespace block_{index} {{\n{definitions}plait::task<> statements() {{\n{statements}co_return;\n}}\n"
    return out + "}" * (len(blocks) + 1) + "\n"


def main() -> None:
    output, *pages = map(Path, sys.argv[1:])
    includes = [f"#include <{header}>\n" for header in HEADERS]
    code = "".join(translate(page, includes) for page in pages)
    output.write_text("".join(includes) + "using namespace std::chrono_literals;\n" + code, encoding="utf-8")


if __name__ == "__main__":
    main()
