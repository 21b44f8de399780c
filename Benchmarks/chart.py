"""Prints the chart of docs/performance.md, from the tables on that page: every row that has a peer, won or lost."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from common import HERE

PEERS = "libsignal-protocol-c|vodozemac|croc|plain TCP|magic-wormhole|wormhole-william|Nchan|nginx|age|curl"
ROW = re.compile(
    rf"^\| (?P<what>[^|]+) \| (?P<ours>[\d,.]+|∞) ?(?P<unit>[^ \[|]*)[^|]*"
    rf"\| (?P<theirs>[\d,.]+|∞) [^|(]*\((?P<peer>(?:{PEERS})[^)]*)\) \| (?P<ratio>[^|]+) \|",
    re.M,
)
COSTS = {"µs", "ms", "s", "B", "kB", "MiB"}
"""Units of which less is better."""
WIDTH, LABELS, PARITY, DOUBLING, STEP, TOP = 960, 480, 660, 56, 22, 56
POWERS = range(-3, 5)


@dataclass
class Bar:
    label: str
    gain: float
    is_tie: bool

    @property
    def end(self) -> float:
        """A bar stops at the edge of the scale. Its figure is still the true one."""
        return PARITY + DOUBLING * math.log2(min(max(self.gain, 2 ** POWERS[0]), 2 ** POWERS[-1]))

    @property
    def colour(self) -> str:
        return "#999" if self.is_tie else "#2a6f97" if self.gain >= 1 else "#c44"


def value(text: str) -> float:
    return math.inf if text == "∞" else float(text.replace(",", ""))


def bars(page: str) -> Iterator[Bar]:
    for row in ROW.finditer(page):
        ours, theirs = value(row["ours"]), value(row["theirs"])
        above, below = (theirs, ours) if row["unit"] in COSTS else (ours, theirs)
        gain = 1 if above == below else above / below if below else math.inf
        yield Bar(f"{row['what'].replace('`', '')} ({row['peer']})", gain, "tie" in row["ratio"])


def elements(rows: list[Bar]) -> Iterator[str]:
    height = TOP + STEP * len(rows) + 8
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">'
    yield f'<rect width="{WIDTH}" height="{height}" fill="white"/>'
    yield '<text x="12" y="22" font-weight="bold">How many times faster or smaller dyad is than its peer (log scale)</text>'
    for power in POWERS:
        x, times = PARITY + DOUBLING * power, f"{2**power}×" if power >= 0 else f"1/{2**-power}"
        yield f'<path d="M{x} {TOP - 6}V{height - 8}" stroke="{"#ddd" if power else "#444"}"/>'
        yield f'<text x="{x}" y="{TOP - 12}" text-anchor="middle" fill="#555">{times}</text>'
    for place, bar in enumerate(rows):
        y, figure = TOP + STEP * place, "tie" if bar.is_tie else f"{bar.gain:.2f}"
        yield f'<text x="{LABELS}" y="{y + 13}" text-anchor="end">{escape(bar.label)}</text>'
        yield f'<path d="M{PARITY} {y + 8}H{bar.end:.0f}" stroke="{bar.colour}" stroke-width="16"/>'
        yield f'<text x="{max(bar.end, PARITY) + 6:.0f}" y="{y + 13}">{figure}</text>'
    yield "</svg>"


def drawing(page: str) -> str:
    return "".join(f"{element}\n" for element in elements(list(bars(page))))


if __name__ == "__main__":
    print(drawing((HERE.parent / "docs/performance.md").read_text()), end="")
