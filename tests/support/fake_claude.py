"""A script in the place of Claude Code, which has sessions and counts a dollar for each turn."""

PROGRAM = r"""#!/bin/bash
[ -n "$PLANWAVE_TASK_ID" ] || exit 0
session=$(sed -n 's/.*--resume[ =]\([^ ]*\).*/\1/p' <<< "$*")
if [ -z "$session" ]; then
  session=$(python3 -c 'import uuid; print(uuid.uuid4())')
elif [ "$(cat "$SIDE/folder.$session")" != "$PWD" ]; then
  echo "No conversation found" >&2; exit 1
fi
echo "$PWD" > "$SIDE/folder.$session"
echo "$PLANWAVE_TASK_ID $session" >> "$SIDE/sessions"
event() { echo "{\"session_id\": \"$session\", $1}"; }
event '"type": "system", "subtype": "init"'
event '"type": "assistant", "message": {"id": "m", "content": [{"type": "text", "text": "Hm."}]}'
refuse() { event "\"type\": \"result\", \"is_error\": true, \"api_error_status\": $1"; exit 1; }
. "$SIDE/agent.sh"
echo >> "$SIDE/turns.$session"
turns=$(wc -l < "$SIDE/turns.$session")
event '"type": "result", "total_cost_usd": '$turns', "modelUsage": {"m": {"inputTokens": '$turns'}}'
"""


def install(box, program=PROGRAM):
    (box.side / "bin/claude").write_text(program)
    (box.side / "bin/claude").chmod(0o755)
    box.env["ANTHROPIC_API_KEY"] = "dummy"
    box.agent = ["--agent", "claude"]
    return box


def sessions(box):
    """The tasks that each session worked on."""
    found = {}
    for name, session in map(str.split, (box.side / "sessions").read_text().splitlines()):
        found.setdefault(session, []).append(name)
    return sorted(found.values())
