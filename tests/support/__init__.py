"""Shared by the tests: scratch projects with real git, and plans to run in them."""

from support.plans import inferred, plan_of, task
from support.sandbox import Sandbox, alive, kill_watchdog, wait_until

__all__ = ["Sandbox", "alive", "inferred", "kill_watchdog", "plan_of", "task", "wait_until"]
