"""A reaction's yield against its cost, on plates of six wells that share one temperature.

reaction.py TABLE [PLATES]    TABLE is mo_arylation: see benchmarks/README.md
"""

import sys
from pathlib import Path

import pandas as pd
from bench import fill_in

from bayeszoo import bo

table, plates = pd.read_csv(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 5
space = {name: bo.Choice(sorted(set(table[name]))) for name in ("base", "ligand", "solvent")}
space |= {name: bo.Levels(set(table[name])) for name in ("concentration", "temperature")}
objectives = {"yield": bo.Objective("maximize", bounds=(0, 100)), "cost": "minimize"}
study = bo.Study(space, objectives=objectives, seed=0)

sheet = Path("output/plate.csv")
sheet.parent.mkdir(exist_ok=True)
for _ in range(plates):
    plate = study.to_sheet(study.ask_batch(6, shared=["temperature"]))
    fill_in(table, plate).to_csv(sheet, index=False)  # someone does this in a spreadsheet
    study.tell_table(sheet)

front = study.to_frame().loc[[trial.number for trial in study.pareto], [*space, *objectives]]
print(front.sort_values("cost").to_string())
bo.plots.front(study)[0].figure.savefig("output/reaction.png")
