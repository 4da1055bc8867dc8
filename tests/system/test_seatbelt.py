"""The command that would confine a program on macOS. Nothing here runs it."""

from planwave.system.confinement import Confinement
from planwave.system.seatbelt import Seatbelt


def test_the_profile_closes_everything_and_then_lets_the_deepest_path_decide(tmp_path):
    home = tmp_path.resolve() / 'a ") (allow default) home'
    state, settings = home / ".claude", home / ".claude/settings.json"
    home.mkdir()
    (link := tmp_path / "link").symlink_to(home)  # Seatbelt matches only resolved paths
    confinement = Confinement(
        home, writable=[link / ".claude", settings], protected=[settings, link]
    )

    words = Seatbelt("sandbox-exec").command(confinement, ["sh", "-c", "true"])

    assert words == [
        "sandbox-exec",
        *("-D", f"PATH0={home}", "-D", f"PATH1={state}", "-D", f"PATH2={settings}"),
        "-p",
        "(version 1)\n(allow default)\n(deny file-write*)\n"
        '(allow file-write* (subpath "/dev"))\n'
        '(deny file-write* (subpath (param "PATH0")))\n'
        '(allow file-write* (subpath (param "PATH1")))\n'
        '(deny file-write* (subpath (param "PATH2")))',
        *("sh", "-c", "true"),
    ]
