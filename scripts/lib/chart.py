"""Draws one group of `scripts/bench --json` as an SVG chart of ratios to the unsandboxed time.

Usage: chart.py GROUP <REPORT.json >CHART.svg
"""

import json
import math
import sys
from html import escape

COLOURS = {"cranelift": "#9db7d5", "native": "#1f5fa8"}
LEFT, WIDTH, TOP, BAR, GAP = 130, 520, 48, 11, 7


def ratios(rows: list[dict[str, str]], group: str) -> dict[str, dict[str, float]]:
    times: dict[str, dict[str, float]] = {}
    for row in rows:
        if row["group"] == group:
            times.setdefault(row["name"], {})[row["variant"]] = float(row["ns"])
    return {
        name: {variant: by[variant] / by["unsandboxed"] for variant in COLOURS}
        for name, by in times.items()
        if by.keys() >= {"unsandboxed", *COLOURS}
    }


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(x: float, y: float, width: float, variant: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.0f}" height="{BAR}" fill="{COLOURS[variant]}"/>'


def draw(rows: dict[str, dict[str, float]]) -> str:
    scale = WIDTH / (math.ceil(max(max(row.values()) for row in rows.values()) * 4) / 4)
    step = BAR * len(COLOURS) + GAP
    bottom = TOP + step * len(rows)
    parts = [text(8, 18, "Time in a sandbox over the time without one. Shorter is better.")]
    for at, variant in enumerate(COLOURS):
        parts += [bar(LEFT + 90 * at, 28, BAR, variant), text(LEFT + 90 * at + 16, 38, variant)]
    line = f"M{LEFT + scale:.0f} {TOP - 4}V{bottom}"
    parts += [f'<path d="{line}" stroke="#bbb"/>', text(LEFT + scale, 38, "unsandboxed", "middle")]
    for index, (name, row) in enumerate(rows.items()):
        parts.append(text(LEFT - 8, TOP + step * index + BAR + 4, name, "end"))
        for at, (variant, ratio) in enumerate(row.items()):
            y = TOP + step * index + BAR * at
            parts += [bar(LEFT, y, ratio * scale, variant), text(LEFT + WIDTH + 8, y + 10, f"{ratio:.2f}x")]
    size = f'width="{LEFT + WIDTH + 50}" height="{bottom + 4}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


if __name__ == "__main__":
    sys.stdout.write(draw(ratios(json.load(sys.stdin)["rows"], sys.argv[1])))
