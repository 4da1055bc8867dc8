"""Failures that are the user's to mend, as opposed to bugs in planwave."""


class PlanwaveError(Exception):
    """Bad input or a broken environment. The message says where, what and what to do next."""


class RefusedError(PlanwaveError, ValueError):
    """An edit that would break the task graph. Nothing was changed."""


class HaltError(PlanwaveError):
    """An attempt cannot go on, its task is not to blame, and no other task should start."""


class HeldError(Exception):
    """Sound work cannot land just now. It is kept for when it can."""
