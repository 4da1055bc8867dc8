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
PROBE = """<!doctype html><iframe src="report.html" width=1200 height=800></iframe>
<script>onload = () => {
  const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
  const boxes = (selector) => all(selector).map((each) => each.getBoundingClientRect());
  page.querySelector("#task-1").closest("details").open = true;
  // However short an attempt was, its bar is up to 4 pixels wide.
  const collide = (found) => found.some((a, at) => found.slice(0, at).some((b) =>
    a.left < b.right - 5 && b.left < a.right - 5 && a.top < b.bottom && b.top < a.bottom));
  const light = (colour) => Number(colour.match(/\\d+/)[0]) > 128;
  const style = frames[0].getComputedStyle(page.body);
  document.body.textContent = JSON.stringify({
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


def laid_out(box, *, dark):
    box.planwave("report", "plan.md", "-o", box.side / "report.html")
    (box.side / "probe.html").write_text(PROBE)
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
    assert not any(page[key] for key in ("collide", "overflows", "foreign", "dead_links"))
    assert page["lowest_node"] >= 13
    return page


@pytest.mark.parametrize("dark", [False, True])
def test_five_tasks_show_their_evidence_and_hostile_text_stays_text(box, dark):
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
    page = laid_out(box, dark=dark)
    assert (page["nodes"], page["links"], page["bars"]) == (5, 6, 5)
    assert page["critical"] in (["T1", "T2", "T4", "T4"], ["T1", "T3", "T4", "T4"])
    assert page["first_task"].count("<script>alert(1)</script>") == 3  # name, log and diff
    assert all(each in page["first_task"] for each in ("verified", "\nchecked", "$0.25", "+T1"))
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
    page = laid_out(box, dark=False)
    assert (page["nodes"], page["links"], page["bars"]) == (200, 196, 200)
    # The first four start together, however fast each one is.
    assert "slot 4" in page["text"]
    assert "slot 5" not in page["text"]
