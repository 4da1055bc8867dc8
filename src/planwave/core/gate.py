"""Decides when `--verify` runs on the user's tree, and whether each landing must pass it."""

from planwave.core.outbox import Outbox
from planwave.core.states import Outcome, Result


class Gate:
    def __init__(self, out: Outbox, *, enabled: bool) -> None:
        self._out = out
        self._enabled = enabled
        self._results: dict[str, Outcome | None] = {}
        """At the `start` and the `end` of the run. None while it runs."""

    @property
    def guards_landings(self) -> bool:
        """A gate that is red before any task has run is required only at the end."""
        first = self._results.get("start")
        return first is not None and not first.mendable

    @property
    def is_final(self) -> bool:
        """Whether the last run of the gate has begun. No later work would be verified."""
        return "end" in self._results

    @property
    def fault(self) -> str:
        last = self._results.get("end") or self._results.get("start") or Outcome()
        return last.reason if last.result is Result.FAILED else ""

    def ensure_run(self, moment: str) -> bool:
        """Whether the gate has been tried at this moment, or need not be. If not, ask for that."""
        if self._enabled and moment not in self._results:
            self._results[moment] = None
            self._out.verify_tree(moment)
        return not self._enabled or self._results[moment] is not None

    def ended(self, moment: str, outcome: Outcome) -> None:
        self._results[moment] = outcome
        if moment == "end" and outcome.result is Result.PASSED:
            self._out.note("the gate is green now")
        elif moment == "start" and outcome.result is Result.FAILED:
            red = "is red before any task has run, so it is required only at the end"
            untried = "could not be tried, and each landing must pass it"
            self._out.warn(f"the gate {red if outcome.mendable else untried}: {outcome.reason}")
