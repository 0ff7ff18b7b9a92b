#!/bin/sh
# A lab campaign from the shell: learn from past yields, then optimise a new substrate in batches.
#
# Usage: sh examples/lab/run.sh [FOLDER [BATCHES [TRAINING_STEPS]]]
# Run it again with the same folder, and the campaign goes on.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:-output/lab}"
cd "${1:-output/lab}"

if [ ! -f study.db ]; then
    python3 "$here/bench.py" past yields.csv
    bayeszoo learn yields.csv --space "$here/space.toml" --direction maximize \
        --objective Yield --task Substrate --column "Temp /°C" temp \
        --steps "${3:-1600}" --output coupling.model --force
    bayeszoo init study.db --model coupling.model --seed 0
fi

# Each command is a process of its own, and study.db holds everything: days may pass between them.
for _ in $(seq "${2:-2}"); do
    bayeszoo ask study.db -n 4 --output batch.csv --force
    python3 "$here/bench.py" measure batch.csv
    bayeszoo tell study.db batch.csv
done

bayeszoo status study.db
