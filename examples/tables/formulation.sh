#!/bin/sh
# A blend of four materials for a solar cell, whose shares sum to one, in batches of four.
#
# Usage: sh examples/tables/formulation.sh TABLE [BATCHES]
# TABLE is so_photo_pce10: see benchmarks/README.md. Run it again, and the campaign goes on.
set -eu
here=$(dirname "$0")
study=output/formulation.db sheet=output/blends.csv
mkdir -p output
[ -f $study ] || bayeszoo init $study "$here/formulation.toml" --seed 0

for _ in $(seq "${2:-6}"); do
    bayeszoo ask $study -n 4 --output $sheet --force
    python3 "$here/bench.py" "$1" $sheet
    bayeszoo tell $study $sheet
done
