"""Run an implementation plan with parallel coding agents, and verify every result."""

from planwave.graph.errors import PlanwaveError, RefusedError
from planwave.graph.task import Status, Task
from planwave.plans.manager import TaskManager

__all__ = ["PlanwaveError", "RefusedError", "Status", "Task", "TaskManager", "__version__"]
__version__ = "0.1.0"
