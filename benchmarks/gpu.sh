#!/usr/bin/env bash
# Every GPU test and benchmark; needs no network. Every step runs even if an earlier one fails.
# Arguments go to the GPU suite (--quick, --long, --only REGEX). PYTHON names the interpreter
# and RESULTS the folder for the output.
set -u
cd "$(dirname "$0")/.." || exit
python=${PYTHON:-python}
results=${RESULTS:-benchmarks/results}
mkdir -p "$results" || exit
failed=""

step() {
    echo "== $1"
    "${@:2}" || failed+=" $1"
}

"$python" -c "import sys, drstable_xp.backend as b; sys.exit(b.gpu_problem())" || exit
step info "$python" -m drstable_xp info
step tests "$python" -m pytest -q --require-gpu -k cupy
if command -v compute-sanitizer >/dev/null; then
    for tool in memcheck racecheck synccheck; do
        step "$tool" compute-sanitizer --tool "$tool" --error-exitcode 1 \
            "$python" -m benchmarks.sanitize
    done
else
    echo "== compute-sanitizer is not on PATH: skipped"
fi
step bench "$python" -m drstable_xp bench -o "$results/bench.json"
step suite "$python" -m benchmarks gpu --output "$results" "$@"

if [ -n "$failed" ]; then
    echo "failed:$failed" >&2
    exit 1
fi
