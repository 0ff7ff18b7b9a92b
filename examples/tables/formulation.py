"""A blend of four materials for a solar cell, whose shares sum to one.

formulation.py TABLE [BUDGET]    TABLE is so_photo_pce10: see benchmarks/README.md
"""

import sys

import pandas as pd
from bench import measure

from bayeszoo import bo

table, budget = pd.read_csv(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 24
shares = {f"mat_{k}": bo.Float(0, 1, step=0.02) for k in (1, 2, 3, 4)}
study = bo.minimize(
    lambda blend: measure(table, blend)["degradation"],
    shares,
    budget,
    rules=["mat_1 + mat_2 + mat_3 + mat_4 == 1"],
    seed=0,
)

print(f"Least degradation: {study.best.value:.3g}, with {study.best.params}")
better = (table["degradation"] < study.best.value).sum()
print(f"Of the table's {len(table):,} blends, {better} are better.")
