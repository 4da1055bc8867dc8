"""Finds all of a failed attempt's faults at once, so that one retry hears of every one."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from planwave.attempt.judge import Judge
from planwave.attempt.spec import AttemptError
from planwave.core.values import AttemptResult, Fault
from planwave.graph.errors import HeldError, PlanwaveError
from planwave.graph.selection import Footprint
from planwave.system.processes import StoppedError
from planwave.workspace.merge import ConflictError

BEFORE_CHECKS = (Fault.REPORT, Fault.SCOPE)
"""The faults of finished work that are found before its checks have run."""
_MAX_OUTPUTS = 4

Trial = Callable[[AttemptResult], None]


def joined(errors: Sequence[AttemptError]) -> AttemptError:
    """Return the first error, with the reasons and the output of the others too."""
    first, outcomes = errors[0], [each.outcome for each in errors]
    outputs = [each.output for each in outcomes if each.output][:_MAX_OUTPUTS]
    return first.changed(
        reason=", and ".join(dict.fromkeys(each.reason for each in outcomes)),
        output="\n\n".join(outputs),
        log=next((each.log for each in outcomes if each.log), ""),
    )


def with_other_faults(
    first: AttemptError,
    trials: Sequence[Trial],
    judge: Judge,
    footprint: Footprint,
    work: AttemptResult,
) -> AttemptError:
    """Put the part of the work that a retry will keep through the trials that it has not met."""
    if not (work.keepable and trials):
        return first
    errors, strays = [first], set(judge.refused(footprint, work.files, ()))
    kept = [change for change in work.changes if change.path not in strays]
    for trial in trials if kept else ():
        copy = replace(work, changes=[*kept], files=[each.path for each in kept], notes=[])
        try:
            trial(copy)
        except AttemptError as error:
            errors.append(error)
        except (ConflictError, HeldError, PlanwaveError, OSError, StoppedError):
            break  # the attempt has failed already, and for a better reason
        finally:
            work.usage = copy.usage
    return joined(errors)
