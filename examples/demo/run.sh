#!/bin/sh
# Shows a question, a proof and an undo in a new scratch repository.
# The argument is the planwave program.
set -eu
program=${1:-planwave}
demo=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d "${TMPDIR:-/tmp}/planwave-demo.XXXXXX")
cp -R "$demo/project" "$scratch/tally"
cp "$demo/agent.sh" "$scratch/tally"
cd "$scratch/tally"
export XDG_CACHE_HOME="$scratch/cache"
git init --quiet

planwave() { command "$program" "$@"; }
say() { printf '\n# %s\n' "$*"; }
show() { printf '\n$ %s\n' "$1"; eval "$1"; }
count="echo 'To be or not to be, that is the question' | python3 -B -m tally"

echo "This demo needs no key: a shell script stands in for the agent, and all the rest is real."
echo "It works in $PWD"

say "planwave finds the project's tests, and tries them before any agent starts."
show "planwave init plan.md --agent-command ./agent.sh"

say "One agent has a question. The other tasks go on, and each gets its evidence."
show "planwave run" || [ $? = 1 ] # exit 1 means that tasks are left

say "Answer it, and run what is left."
show "planwave answer T3 'Draw them with *'"
show "planwave run"
show "$count"

say "Leaving out short words was a bad idea, so take that one task back."
show "planwave undo T6"
show "$count"
show "planwave status"
