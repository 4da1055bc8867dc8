"""How a reviewer's answer is read."""

import pytest

from planwave.attempt.review import read_verdict


@pytest.mark.parametrize("answer", ['{"why": "not a stub", "verdict": "pass"}', "PASS: fine"])
def test_other_forms_of_a_pass(answer):
    assert read_verdict(answer) == "pass"


@pytest.mark.parametrize(
    "answer",
    [
        "It might pass.",
        "VERDICT: pass\nVERDICT: fail",
        "VERDICT: pass or fail",
        "I cannot give VERDICT: pass, as it is a stub.",
        "VERDICT: pass only if the greeting is added",
        "Pass. Actually no, it is a stub.",
        "VERDICT: FAIL. It is a stub:\n    pass\n",
        "It is a stub:\n    pass\n",
    ],
)
def test_a_doubtful_answer_is_no_pass(answer):
    assert read_verdict(answer) != "pass"
