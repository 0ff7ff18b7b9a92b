"""Stands in for the people at the bench. The reaction and all its yields are made up.

bench.py past FILE       writes the spreadsheet of earlier campaigns
bench.py measure FILE    fills in the yields of a batch, for a new substrate
"""

import csv
import math
import random
import sys
from pathlib import Path

SOLVENTS = {"water": 0.3, "ethanol": 0.6, "toluene": 0.75, "DMSO": 1.0}


def measure(substrate, temp, catalyst, solvent):
    """A yield in percent. Substrates agree on the solvent, but differ in the best temperature."""
    nature = random.Random(substrate)
    best_temp, ceiling = nature.uniform(65, 100), nature.uniform(80, 99)
    heat = math.exp(-(((temp - best_temp) / 30) ** 2))
    loading = math.exp(-(math.log(catalyst / 5) ** 2) / 2)
    error = random.Random(f"{substrate} {temp} {catalyst} {solvent}").gauss(0, 1)
    return round(max(0.0, ceiling * heat * loading * SOLVENTS[solvent] + error), 1)


def past():
    rng = random.Random(0)
    yield ["Coupling yields, all campaigns"]
    yield []
    yield ["Substrate", "Temp /°C", "Catalyst", "Solvent", "Yield"]
    for substrate in "ABCDEFGHIJKL":
        for _ in range(24):
            point = rng.randrange(20, 121, 5), rng.randint(1, 20) / 2, rng.choice(list(SOLVENTS))
            yield [substrate, *point, f"{measure(substrate, *point)}%"]


def filled(lines):
    header, *rows = csv.reader(lines)
    yield header
    for number, temp, catalyst, solvent, _, *others in rows:
        result = measure("new", float(temp), float(catalyst), solvent)
        yield [number, temp, catalyst, solvent, result, *others]


job, path = sys.argv[1], Path(sys.argv[2])
table = past() if job == "past" else filled(path.read_text("utf-8-sig").splitlines())
with path.open("w", encoding="utf-8-sig", newline="") as file:
    csv.writer(file).writerows(table)
