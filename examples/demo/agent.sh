#!/bin/sh
# A scripted stand-in for a coding agent. It knows the tasks of the demo's plan by heart.
# DEMO_SECONDS makes each task take that long, so that there is time to watch the live view.
set -eu
prompt=$(cat)

# Fills in the task file. The arguments are the status, the log, the files and a check.
report() {
  task=$(sed '/^- \*\*status\*\*/,$d' "$PLANWAVE_TASK_FILE")
  printf '%s\n- **status**: %s\n- **log**: %s\n- **files edited/created**: %s\n- **check**: %s\n' \
    "$task" "$@" > "$PLANWAVE_TASK_FILE"
}

# Writes a test of one assertion, and reports it as the check of the task.
finish() {
  name=$1 import=$2 assertion=$3 log=$4 file=$5
  cat > "tests/test_$name.py" <<END
import unittest

$import


class Test(unittest.TestCase):
    def test_$name(self):
        self.$assertion
END
  report Completed "$log" "$file, tests/test_$name.py" "\`python3 -m unittest tests/test_$name.py\`"
}

echo "Working on $PLANWAVE_TASK_ID"
sleep "${DEMO_SECONDS:-0}"

case $PLANWAVE_TASK_ID in
T1)
  cat > tally/words.py <<'END'
import re


def words(text):
    return re.findall(r"\w+", text.lower())
END
  finish words 'from tally.words import words' \
    'assertEqual(words("To be, or"), ["to", "be", "or"])' 'Added words().' tally/words.py
  ;;
T2)
  cat > tally/rank.py <<'END'
from collections import Counter

from tally.words import words


def rank(text, top):
    return Counter(words(text)).most_common(top)
END
  finish rank 'from tally.rank import rank' \
    'assertEqual(rank("one two One", 1), [("one", 2)])' 'Added rank().' tally/rank.py
  ;;
T3)
  mark=$(printf '%s\n' "$prompt" | sed -n 's/.*Draw them with \([#*=]\).*/\1/p' | tail -n 1)
  if [ -z "$mark" ]; then
    report Blocked 'I found no usual style. Should the bars be drawn with #, * or =?' none none
    exit
  fi
  cat > tally/chart.py <<END
def chart(rows):
    return "\n".join(f"{word:>8} {'$mark' * count}" for word, count in rows)
END
  finish chart 'from tally.chart import chart' \
    "assertEqual(chart([(\"one\", 2)]), \"     one $mark$mark\")" 'Added chart().' tally/chart.py
  ;;
T4)
  printf '\nA word is a run of letters or digits, in any case.\n' >> README.md
  report Completed 'Explained what a word is.' README.md none
  ;;
T5)
  cat > tally/__main__.py <<'END'
import sys

from tally.chart import chart
from tally.rank import rank

print(chart(rank(sys.stdin.read(), 3)))
END
  finish command 'from subprocess import check_output' \
    'assertIn(b"one", check_output(["python3", "-m", "tally"], input=b"One"))' \
    'Added the command.' tally/__main__.py
  ;;
T6)
  shorter=$(sed 's/Counter(words(text))/Counter(w for w in words(text) if len(w) > 2)/' tally/rank.py)
  printf '%s\n' "$shorter" > tally/rank.py
  finish short 'from tally.rank import rank' \
    'assertEqual(rank("to to one", 1), [("one", 1)])' 'Short words are not ranked.' tally/rank.py
  echo 'Residual risks: real words such as "go" are left out too.'
  ;;
esac
