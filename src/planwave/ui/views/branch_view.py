"""The closing lines of a run with `--branch`."""

import shlex

from planwave.graph.text import counted
from planwave.history.needs import command_line, to_go_on
from planwave.run.preflight import Readiness
from planwave.ui.output import Output
from planwave.workspace.branch import Branch


def show_branch(ready: Readiness, out: Output, *, finished: bool) -> None:
    assert ready.repository is not None
    name = ready.settings.branch
    quoted = shlex.quote(name)
    if not finished:
        out.line(to_go_on(ready.layout))
    if not (ahead := Branch(ready.repository, name).commits_ahead()):
        out.line(f"The branch {name} has no commit that your HEAD lacks.")
        return
    out.line(lead=f"The work is on the branch {name}, {counted(ahead, 'commit')} ahead of HEAD.")
    out.line(f"  read it:  {command_line('diff', ready.layout)}")
    out.line(f"  merge it: git merge {quoted}")
    if "remote.origin.url" in ready.repository.config:
        out.line(f"  push it:  git push -u origin {quoted}")
