"""Run an implementation plan with parallel coding agents, and verify every result."""

from typing import TYPE_CHECKING

from planwave.graph.errors import PlanwaveError, RefusedError
from planwave.graph.task import Status, Task

if TYPE_CHECKING:
    from planwave.plans.manager import TaskManager

__all__ = ["PlanwaveError", "RefusedError", "Status", "Task", "TaskManager", "__version__"]
__version__ = "0.1.0"

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Every command imports this package, and few need the task manager."""
        if name != "TaskManager":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from planwave.plans.manager import TaskManager

        return TaskManager
