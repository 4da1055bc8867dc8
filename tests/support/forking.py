"""Starts planwave as a fork of the test process, which has done the imports already.

It is a process of its own, with its own pid, pipes, environment and signals, and it runs the real
entry point. It only skips Python's start-up, which is most of the time of a short command. The
same goes for each program that a fork starts with `python -P`, such as an agent.
"""

import gc
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import tempfile
import traceback
from functools import cache, partial
from importlib import import_module

import planwave

_SLOW_TO_LOAD = ("__main__", ".temporal", "mcp_server", "builtin.model", "conversation", "chat")


@cache
def _preload():
    """Import planwave, and return its cached functions."""
    cached = set()
    for module in pkgutil.walk_packages(planwave.__path__, "planwave."):
        if not any(word in module.name for word in _SLOW_TO_LOAD):
            for value in vars(import_module(module.name)).values():
                if type(value).__name__ == "_Deferred":
                    value.pattern, value.match, value.search, value.fullmatch  # noqa: B018
                elif hasattr(value, "cache_clear") and value.__module__ == module.name:
                    cached.add(value)
    return cached


def forked(command, environment):
    """A `preexec_fn` that does what the command would, and never returns; or None."""
    if any(name.startswith("PYTHON") for name in environment):  # those act at start-up
        return None
    program, *words = map(str, command)
    if os.path.basename(program) == "planwave" and os.path.dirname(program) == os.path.dirname(
        sys.executable
    ):
        words = ["-P", "-m", "planwave", *words]
    elif program != sys.executable or words[0] != "-P":
        return None
    _preload()
    name, *arguments = words[1 + (words[1] in ("-m", "-c")) :]
    if words[1] == "-c":
        run = partial(exec, name, {"__name__": "__main__"})
    else:
        runner = runpy.run_module if words[1] == "-m" else runpy.run_path
        run = partial(runner, name, run_name="__main__")
    return partial(_become, run, [name, *arguments], environment)


def _start_forked(process, command, *more, _start=subprocess.Popen.__init__, **options):
    if command[0] == sys.executable:
        options["preexec_fn"] = forked(command, dict(options.get("env") or os.environ))
    _start(process, command, *more, **options)


def _become(run, argv, environment):
    code = 1
    try:
        gc.freeze()  # or it would finalise the test's own objects
        gc.enable()
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))  # which also lets `Popen` return
        for function in _preload():  # such as where the test process found git
            function.cache_clear()
        os.environ.clear()
        os.environ.update(environment)
        tempfile.tempdir, sys.argv = None, argv
        subprocess.Popen.__init__ = _start_forked
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for number in (signal.SIGHUP, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_IGN)
        sys.stdin, sys.stdout = open(0, closefd=False), open(1, "w", closefd=False)  # noqa: SIM115
        sys.stderr = open(2, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115
        run()
        code = 0
    except SystemExit as error:
        code = error.code if isinstance(error.code, int) else int(error.code is not None)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)
