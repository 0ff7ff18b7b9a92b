#!/bin/sh
# A reaction's yield against its cost, on plates of six wells that share one temperature.
#
# Usage: sh examples/tables/reaction.sh TABLE [PLATES]
# TABLE is mo_arylation: see benchmarks/README.md. Run it again, and the campaign goes on.
set -eu
here=$(dirname "$0")
study=output/reaction.db sheet=output/plate.csv
mkdir -p output
[ -f $study ] || bayeszoo init $study "$here/reaction.toml" --seed 0

for _ in $(seq "${2:-5}"); do
    bayeszoo ask $study -n 6 --shared temperature --output $sheet --force
    python3 "$here/bench.py" "$1" $sheet
    bayeszoo tell $study $sheet
done

bayeszoo plot $study --kind front
