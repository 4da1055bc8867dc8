"""Words and widths that the views share."""

from planwave.graph.text import one_line


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes}m{seconds:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def dollars(cost: float | None) -> str:
    return "" if cost is None else f"${cost:,.2f}"


def clipped(text: object, width: int) -> str:
    line = one_line(str(text))
    if columns(line) <= width:
        return line
    line = line[: width - 1]
    while columns(line) >= width:
        line = line[:-1]
    return f"{line}…"


def columns(text: str) -> int:
    """How wide the text is on a terminal, where some characters take two columns."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def padded(text: str, width: int) -> str:
    return text + " " * (width - columns(text))
