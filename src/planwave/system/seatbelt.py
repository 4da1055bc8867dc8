"""Confines a command on macOS, with `sandbox-exec`. It limits writes, and does nothing else."""

from collections.abc import Sequence

from planwave.system.confinement import Confinement, Confiner


class Seatbelt(Confiner):
    def command(self, confinement: Confinement, command: Sequence[str]) -> list[str]:
        rules = ["(version 1)", "(allow default)", "(deny file-write*)"]
        rules.append('(allow file-write* (subpath "/dev"))')
        parameters = []
        # The last rule that matches decides. Paths are parameters, so that none needs quoting.
        for number, (path, writable) in enumerate(confinement.access().items()):
            verdict = "allow" if writable else "deny"
            rules.append(f'({verdict} file-write* (subpath (param "PATH{number}")))')
            parameters += ["-D", f"PATH{number}={path}"]
        return [self.program, *parameters, "-p", "\n".join(rules), *command]
