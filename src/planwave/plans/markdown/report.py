"""Reads what an agent wrote in its task file."""

from planwave.plans import values
from planwave.plans.markdown.fields import read_fields
from planwave.plans.markdown.outline import outline, split_lines


def read_report(text: str) -> tuple[str, str, str]:
    """The status, the log and the files, each "" where the agent left the blank as it was.

    An agent may fill in the blanks or append fields of its own, so the first real value counts.
    """
    lines = split_lines(text)
    shape = outline(lines)
    # A fence that the log leaves open must not hide the files below it.
    quoted = {at for at in shape.quoted if shape.unclosed is None or at < shape.unclosed}
    fields = read_fields(lines, range(len(lines)), quoted)

    def filled(key: str) -> list[str]:
        return [text for field in fields if field.key == key and (text := field.text(lines))]

    statuses = [each for each in filled("status") if values.read_name(each) != "Not Completed"]
    return next(iter(statuses), ""), next(iter(filled("log")), ""), next(iter(filled("files")), "")
