import pytest

from planwave.history.remarks import follow_ups, residual_risks


@pytest.mark.parametrize(
    ("summary", "risks", "later"),
    [
        ("Done. I removed the TODO: markers, and the next steps are easy.", "", ""),
        ("Residual risks: none.\nFollow-ups: None", "", ""),
        ("Residual risks: none\nTODO: add docs", "", "add docs"),
        ("Residual risks: slow. Next steps: an index.", "slow.", "an index."),
        ("Residual risks: the residual risk is small", "the residual risk is small", ""),
        ("**Follow-ups:**\n- a\n- b\n\n**Residual risks:** c", "c", "a - b"),
        ("## Next steps\n\n1. a\n2. b\n\nBye.\n## Risks\nc", "c", "1. a 2. b"),
        ("## Risks\n\n## Follow-up\n\n## Files\na.py", "", ""),
        ("Risks:\n- a\n\n- **TODO**: b", "a", "b"),
    ],
)
def test_each_label_has_its_own_text(summary, risks, later):
    assert (residual_risks(summary), follow_ups(summary)) == (risks, later)
