"""Decides when `--verify` runs on the user's tree, and whether each landing must pass it."""

from planwave.core.outbox import Outbox
from planwave.core.states import Outcome, Result


class Gate:
    def __init__(self, out: Outbox, *, enabled: bool) -> None:
        self.enabled = enabled
        self.is_required = False
        """A gate that is red at the start blocks no landing until it first passes."""
        self.fault = ""
        """Why it failed when it last ran on work that no task is to blame for."""
        self.seconds = 0.0
        """How long it last took."""
        self._began = 0.0
        self._out = out
        self._has_ended: dict[str, bool] = {}
        """For its runs at the `start` and the `end`, once they have begun."""

    @property
    def is_final(self) -> bool:
        """Whether the last run of the gate has begun. No later work would be verified."""
        return "end" in self._has_ended

    @property
    def is_running(self) -> bool:
        """Whether it is running on the user's tree. Two runs of it may not bear each other."""
        return not all(self._has_ended.values())

    @property
    def is_green(self) -> bool:
        return self.is_required and not self.fault

    def began(self, now: float) -> None:
        self._began = now

    def timed(self, now: float) -> None:
        self.seconds = now - self._began

    def ensure_run(self, moment: str, now: float) -> bool:
        """Whether the gate has been tried at this moment, or need not be. If not, ask for that."""
        if self.enabled and moment not in self._has_ended:
            self._has_ended[moment] = False
            self.began(now)
            self._out.verify_tree(moment)
        return not self.enabled or self._has_ended[moment]

    def ended(self, moment: str, outcome: Outcome) -> None:
        self._has_ended[moment] = True
        if outcome.result is Result.PASSED:
            self.passed()
            return
        self.is_required |= not outcome.mendable
        if outcome.result is Result.FAILED:
            self.fault = outcome.reason
            red = "is red before any task has run, so it blocks no landing until it first passes"
            untried = "could not be tried, and each landing must pass it"
            if moment == "start":
                self._out.warn(f"the gate {red if outcome.mendable else untried}: {self.fault}")

    def passed(self) -> None:
        if self.fault:
            self._out.note("the gate is green now")
        self.is_required, self.fault = True, ""
