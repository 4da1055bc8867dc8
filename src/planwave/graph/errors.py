"""Failures that are the user's to mend, as opposed to bugs in planwave."""


class PlanwaveError(Exception):
    """Bad input or a broken environment. The message says where, what and what to do next."""


class RefusedError(PlanwaveError, ValueError):
    """An edit that would break the task graph. Nothing was changed."""
