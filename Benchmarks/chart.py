"""Prints the chart of docs/performance.md, from the tables on that page: each target that is set beside a peer."""

import math
import re
from html import escape

from common import HERE

PEERS = "libsignal-protocol-c|vodozemac|magic-wormhole|Nchan[^)]*|age[^)]*"
ROW = re.compile(rf"^\| (.+?) \| ([\d,.]+).*? \| ([\d,.]+) \(({PEERS})\) \| [\d.]+ \| ([<>])=", re.M)
WIDTH, PARITY, DOUBLING, STEP, TOP = 900, 560, 66, 24, 56


def main() -> None:
    rows = []
    for what, ours, theirs, peer, sign in ROW.findall((HERE.parent / "docs/performance.md").read_text()):
        ratio = float(ours.replace(",", "")) / float(theirs.replace(",", ""))
        rows.append((f"{what.replace('`', '')} ({peer})", ratio if sign == ">" else 1 / ratio))
    height = TOP + STEP * len(rows) + 8
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">'
    )
    print(f'<rect width="{WIDTH}" height="{height}" fill="white"/>')
    print(
        '<text x="12" y="22" font-weight="bold">How many times faster or smaller dyad is than its peer (log scale)</text>'
    )
    for power in range(5):
        x = PARITY + DOUBLING * power
        print(f'<path d="M{x} {TOP - 6}V{height - 8}" stroke="{"#ddd" if power else "#444"}"/>')
        print(f'<text x="{x}" y="{TOP - 12}" text-anchor="middle" fill="#555">{2**power}×</text>')
    for place, (label, gain) in enumerate(rows):
        y, end = TOP + STEP * place, PARITY + DOUBLING * math.log2(gain)
        print(f'<text x="{PARITY - 30}" y="{y + 13}" text-anchor="end">{escape(label)}</text>')
        print(
            f'<path d="M{PARITY} {y + 8}H{end:.0f}" stroke="{"#2a6f97" if gain >= 1 else "#c44"}" stroke-width="16"/>'
        )
        print(f'<text x="{max(end, PARITY) + 6:.0f}" y="{y + 13}">{gain:.2f}</text>')
    print("</svg>")


if __name__ == "__main__":
    main()
