#!/usr/bin/env bash
# Builds the wheel, and uses it as a newcomer would, with no checkout in reach.
# An argument, such as git+file:///path/to/checkout, is installed in the wheel's place.
set -euo pipefail
uv=${UV:-uv}
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
fail() { echo "$1" >&2; exit 1; }

cd "$checkout"
if [ $# -eq 0 ]; then
    "$uv" build --quiet --out-dir "$scratch/dist"  # By way of an sdist, so build/ cannot leak in.
    set -- "$scratch"/dist/*.whl
fi
# The locked versions are the tested ones, and are in uv's cache already.
"$uv" export --quiet --frozen --no-dev --no-emit-project --no-hashes --output-file "$scratch/locked.txt"
python=$("$uv" python find)

mkdir "$scratch/elsewhere"
cd "$scratch/elsewhere"
unset PYTHONPATH VIRTUAL_ENV "${!DRIFTLINE_@}"
"$uv" venv --quiet --python "$python" "$scratch/env"
"$uv" pip install --quiet --python "$scratch/env" --constraints "$scratch/locked.txt" "$1"

installed=$(echo "$scratch"/env/lib/*/site-packages)
git -C "$checkout" ls-files pipeline producers schemas |
    while read -r file; do
        [ -e "$installed/driftline/${file#pipeline/}" ] || fail "$file was not installed."
    done
for name in pipeline producers; do
    [ ! -e "$installed/$name" ] || fail "The wheel installs a package named $name."
    echo "raise SystemExit('The $name.py of the user was imported.')" >"$name.py"
done
"$scratch/env/bin/python" -c 'import driftline; driftline.evaluate("sea", limit=300)'

cat >typed.py <<'END'
import driftline
version: int = driftline.load("m").predict_one({}).prediction  # type: ignore[assignment]
END
"$uv" run --quiet --frozen --project "$checkout" mypy --strict --cache-dir "$checkout/.mypy_cache/wheel" \
    --python-executable "$scratch/env/bin/python" typed.py

"$scratch/env/bin/driftline" replay sea --limit 2000
[ "$(wc -l <out/predictions.jsonl)" -eq 2000 ] || fail "out/predictions.jsonl lacks some rows."
[ -f out/alarms.jsonl ] || fail "out/alarms.jsonl is missing."
for file in metrics.jsonl summary.json report.html; do
    [ -s "out/$file" ] || fail "out/$file is missing or empty."
done
echo "The installed package works."
