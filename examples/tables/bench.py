"""Stands in for the people at the bench: it fills in a sheet from a table of measurements.

bench.py TABLE SHEET    gives each row of the sheet the results of the table's nearest row
"""

import sys

import pandas as pd


def measure(table, params):
    """The row with the same options, whose numbers are nearest."""
    gaps = [
        table[name] != value if isinstance(value, str) else (table[name] - value) ** 2
        for name, value in params.items()
    ]
    return table.loc[sum(gaps).idxmin()]


def fill_in(table, sheet):
    """Of the columns that the table has too, those that are empty get the results."""
    known = sheet[[name for name in sheet if name in table]]
    results = [name for name in known if known[name].isna().all()]
    points = known.drop(columns=results).to_dict("records")
    sheet[results] = [measure(table, point)[results].tolist() for point in points]
    return sheet


if __name__ == "__main__":
    table_path, sheet_path = sys.argv[1:]
    fill_in(pd.read_csv(table_path), pd.read_csv(sheet_path)).to_csv(sheet_path, index=False)
