#!/bin/sh
# Runs the demo plan in a new scratch repository. The argument is the planwave program.
set -eu
planwave=${1:-planwave}
scratch=$(mktemp -d "${TMPDIR:-/tmp}/planwave-demo.XXXXXX")
mkdir "$scratch/tally"
cp "$(dirname "$0")/plan.md" "$scratch/tally"
cd "$scratch/tally"
export XDG_CACHE_HOME="$scratch/cache"
git init --quiet
echo '# tally' > README.md

show() { printf '\n$ %s\n' "$*"; }

echo "This demo uses no agent and no key: every task is a run_command step, with a real check."
echo "It works in $PWD"
show planwave check plan.md
"$planwave" check plan.md
show planwave run plan.md
"$planwave" run plan.md
show "python3 -m tally < plan.md"
python3 -B -m tally < plan.md
show git status --short
git status --short
