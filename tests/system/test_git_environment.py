import os

from planwave.workspace.git import plain_environment


def test_only_the_git_settings_of_geminis_shell_are_dropped(monkeypatch):
    given = {"GIT_CONFIG_COUNT": "3", "GIT_CONFIG_SYSTEM": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    settings = [("core.hooksPath", ""), ("core.hooksPath", "ours"), ("credential.helper", "")]
    for number, (key, value) in enumerate(settings):
        given |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    monkeypatch.setattr(os, "environ", given)
    assert plain_environment() == given

    given["GEMINI_CLI"] = "1"
    assert plain_environment() == {
        "GEMINI_CLI": "1",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "core.hooksPath",
        "GIT_CONFIG_VALUE_0": "ours",
    }
