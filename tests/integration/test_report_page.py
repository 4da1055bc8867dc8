"""The report as headless Chromium lays it out."""

import html
import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from support import task
from support.scenes import HOSTILE, result, says, script_claude, titled

# The report allows no script, so it is measured from a page that frames it.
PROBE = """<!doctype html><iframe src="report.html" width=WIDTH height=800></iframe>
<script>onload = () => {
  const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
  const boxes = (selector) => all(selector).map((each) => each.getBoundingClientRect());
  const box = (each) => each.getBoundingClientRect();
  const within = (inner, outer) => inner.left >= outer.left && inner.right <= outer.right
    && inner.top >= outer.top && inner.bottom <= outer.bottom;
  const screen = {left: 0, top: 0, right: frames[0].innerWidth, bottom: frames[0].innerHeight};
  // The words that can be read on the first screen, with no scrolling of the page or of an output.
  const inSight = [], texts = page.createTreeWalker(page.body, NodeFilter.SHOW_TEXT);
  for (let text; text = texts.nextNode();) {
    const parent = text.parentElement, pane = parent.closest("pre"), range = page.createRange();
    if (!parent.checkVisibility() || box(parent).top > screen.bottom) continue;
    for (const word of text.data.matchAll(/\\S+/g)) {
      range.setStart(text, word.index), range.setEnd(text, word.index + word[0].length);
      if (within(box(range), screen) && (!pane || within(box(range), box(pane))))
        inSight.push(word[0]);
    }
  }
  const stops = all("a, summary").filter((each) => each.tabIndex >= 0 && each.checkVisibility());
  const closed = {
    first_screen: inSight.join(" "),
    rows: all(".task > summary").map((each) => each.innerText.split(/\\s+/).join(" ")),
    first_stop: stops[0].hash, stops_to_tasks: stops.indexOf(all(".task > summary")[0]),
    nodes_in_pane: all(".node").filter((each) => within(box(each.querySelector("rect")),
      box(each.closest(".scroll")))).map((each) => each.querySelector(".name").textContent),
  };
  page.querySelector("#task-1").closest("details").open = true;
  // However short an attempt was, its bar is up to 4 pixels wide.
  const collide = (found) => found.some((a, at) => found.slice(0, at).some((b) =>
    a.left < b.right - 5 && b.left < a.right - 5 && a.top < b.bottom && b.top < a.bottom));
  const light = (colour) => Number(colour.match(/\\d+/)[0]) > 128;
  const style = frames[0].getComputedStyle(page.body);
  document.body.textContent = JSON.stringify({
    ...closed, names: all(".node .name").map((each) => each.textContent),
    cut_names: all(".node .name").filter((each) =>
      box(each).right > box(each.closest("a").querySelector("rect")).right).length,
    cut_labels: all(".bar span").filter((each) => !within(box(each), box(each.parentElement))
      && box(each).top < box(each.parentElement).bottom - 2).length,
    whole_labels: all(".bar span").filter((e) => within(box(e), box(e.parentElement))).length,
    nodes: all(".node").length, links: all(".link").length, bars: all(".bar").length,
    critical: all(".bar.critical").map((each) => each.title.split(":")[0]),
    collide: collide(boxes(".node rect")) || collide(boxes(".bar")),
    lowest_node: Math.min(...boxes(".node rect").map((each) => each.height)),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    foreign: all("script, img, link, iframe, [src], [onerror], a:not([href^='#'])").length,
    dead_links: all("a").filter((a) => !page.querySelector(a.getAttribute("href"))).length,
    ends_in_sight: all("[open] .output").map((each) =>
      each.firstChild.getBoundingClientRect().bottom <= each.getBoundingClientRect().bottom),
    light: [light(style.backgroundColor), light(style.color)],
    first_task: all(".task")[0].innerText, text: page.body.innerText,
  });
}</script>"""


DESK, PHONE = 1280, 390


def laid_out(box, *, dark=False, width=DESK):
    box.planwave("report", "plan.md", "-o", box.side / "report.html")
    (box.side / "probe.html").write_text(PROBE.replace("WIDTH", str(width)))
    options = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *("--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files"),
        f"--user-data-dir={box.side / 'browser'}",
        f"--blink-settings=preferredColorScheme={int(not dark)}",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    command = [shutil.which("chromium"), *options, "--dump-dom", (box.side / "probe.html").as_uri()]
    done = subprocess.run(command, env=box.env, capture_output=True, text=True, timeout=200)
    page = json.loads(html.unescape(re.search(r"(?s)<body>(.*)</body>", done.stdout)[1]))
    assert page["light"] == [not dark, dark]
    faults = ("collide", "overflows", "foreign", "dead_links", "cut_names", "cut_labels")
    assert [key for key in faults if page[key]] == []
    assert page["lowest_node"] >= 13
    return page


@pytest.mark.parametrize(("dark", "width"), [(False, DESK), (True, PHONE)])
def test_five_tasks_show_their_evidence_and_hostile_text_stays_text(box, dark, width):
    script_claude(box)
    box.plan(
        titled("T1", HOSTILE, validation="`echo checked`"),
        task("T2", after="T1"),
        task("T3", after="T1"),
        task("T4", after="T2, T3", validation="`seq 99; false`"),
        task("T5", after="T1, T4"),
    )
    hostile = f"echo {shlex.quote(HOSTILE)} | tee t1.txt\n"
    for name in ("T1", "T2", "T3", "T4"):
        box.script(name, hostile * (name == "T1") + says(result(0.25)) + "work; report")
    box.run(expect=1)
    page = laid_out(box, dark=dark, width=width)
    assert (page["nodes"], page["links"], page["bars"]) == (5, 6, 5)
    assert page["critical"] in (["T1", "T2", "T4", "T4"], ["T1", "T3", "T4", "T4"])
    assert page["first_task"].count("<script>alert(1)</script>") == 3  # name, log and diff
    assert all(each in page["first_task"] for each in (" passed", "\nchecked", "$0.25", "+T1"))
    assert all(each in page["text"] for each in ("3 of 5", "$1.25", "false` exited 1"))
    assert set(page["ends_in_sight"]) == {True}


def test_200_tasks_stay_readable(box):
    box.plan(
        *(
            task(f"T{n}", after=f"T{n // 3}" * (n > 4), run_command=f"`echo {n} > t{n}.txt`")
            for n in range(1, 201)
        )
    )
    box.run()
    for width in (PHONE, DESK):
        page = laid_out(box, width=width)
        assert page["rows"][119].startswith("✓ completed T120 Do T120 not checked")
        assert (page["first_stop"], page["stops_to_tasks"]) == ("#tasks", 3)
    assert (page["nodes"], page["links"], page["bars"]) == (200, 196, 200)
    # The first four start together, however fast each one is.
    assert "slot 4" in page["text"]
    assert "slot 5" not in page["text"]


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_the_first_screen_tells_of_a_failure_deep_in_the_plan(box, width):
    (box.side / "check.sh").write_text("echo 'error: no such table'; printf '%030000d' 0; false")
    checks = {2: "`true`", 10: '`sh "$SIDE/check.sh"`'}
    box.plan(
        *(
            task(f"T{n}", after=f"T{n - 1}" * (n > 1), validation=checks.get(n))
            for n in range(1, 13)
        )
    )
    box.script("T2", "work; report; printf 'Residual risks: slow.\\nNext steps: an index.'")
    box.script("T3", '[ "$PLANWAVE_ATTEMPT" = 2 ]; work; report')
    box.run(expect=1)
    page = laid_out(box, width=width)
    for words in (
        "Needs you failed T10 Do T10 failed after 2 attempts",
        "2 tasks waiting on it: T11 , T12",
        "To try again: planwave run plan.md T10",
        "error: no such table",
        "risk T2 slow. follow-up T2 an index.",
    ):
        assert words in page["first_screen"]
    assert "✗ T10" in page["nodes_in_pane"]
    assert (len(page["nodes_in_pane"]) == 12) == (width == DESK)
    assert all(each in page["rows"][1] for each in (" checked", "risk slow."))
    assert "2 attempts" in page["rows"][2]
    assert "waits for T11, because T10 failed" in page["rows"][11]


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_long_ids_differ_and_a_red_final_gate_shows_its_output(box, width):
    names = [f"{team}-service-refactor-{n}" for team in ("auth", "mail") for n in (1, 2)]
    box.plan(*(task(name) for name in names))
    box.script(names[0], "sleep 1; work; report")
    box.run("--verify", "seq 5000; echo $((6 * 7)) tests broke; false", expect=1)
    page = laid_out(box, width=width)
    assert len(set(page["names"])) == 4
    assert page["whole_labels"]
    assert "42 tests broke" in page["first_screen"]
