"""What `wait` and `stop` say about a run: how far it has come, or how it ended."""

from collections import Counter

from planwave.core.log_entries import EntryKind
from planwave.core.tally import Tally
from planwave.graph.text import listed
from planwave.history.needs import Need, need
from planwave.run.ending import INTERRUPTED, Ending
from planwave.system import disk
from planwave.system.state_folder import Layout
from planwave.ui.background import OUTPUT_FILE, Sighting
from planwave.ui.output import Output
from planwave.ui.views.needs_view import show_needs
from planwave.ui.views.run_view import EventLines, show_ending

STILL_RUNNING = 3
_RECENT_EVENTS = 12


def show_sighting(seen: Sighting, layout: Layout, out: Output) -> int:
    """Returns the run's own exit code if it has one."""
    folder = layout.run_folder(seen.run.id)
    tally = Tally()
    for event in seen.events:
        tally.add(event)
    if (end := tally.end) and seen.run.summary:
        code: int = end.details["exit_code"]
        ending = Ending(
            seen.run.summary,
            folder / "summary.json",
            interrupted=code == INTERRUPTED,
            in_place=tally.in_place,
            problems=end.details["problems"],
            needs=[Need(**each) for each in end.details.get("needs_you", ())],
        )
        out.line(lead=f"Run {seen.run.id} has ended.")
        show_ending(ending, layout, out)
        return code
    lines = EventLines(layout.root, out)
    told = [event for event in seen.events if event.kind is not EntryKind.PHASE]
    for event in told[-_RECENT_EVENTS:]:
        lines(event)
    if (folder / OUTPUT_FILE).exists():
        out.line(f"Full output: {disk.shown(folder / OUTPUT_FILE)}")
    asking = ((key, e.details) for key, e in tally.endings.items() if "question" in e.details)
    show_needs([need(layout, key, e["fault"], e["question"]) for key, e in asking], out)
    if seen.alive:
        out.line(f" {_progress(tally)}.", lead=f"Run {seen.run.id} is still going:", colour="cyan")
        return STILL_RUNNING
    out.line(
        " Finished tasks are kept; start it again to do the rest. If a sandbox ends whatever a "
        "command leaves running, start it outside that sandbox.",
        lead=f"Run {seen.run.id} was killed before it could end.",
        colour="red",
    )
    return 1


def _progress(tally: Tally) -> str:
    counts = Counter(e.kind for e in tally.endings.values() if "question" not in e.details)
    return (
        f"{counts[EntryKind.TASK_COMPLETED]} completed, {counts[EntryKind.TASK_FAILED]} failed, "
        f"working on {listed(tally.active) or 'nothing just now'}"
    )
