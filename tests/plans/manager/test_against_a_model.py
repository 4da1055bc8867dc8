"""Both stores, driven by the same random calls, agree with a model made of plain dictionaries."""

import graphlib
import tempfile
from copy import deepcopy
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from planwave import RefusedError, TaskManager

ID = st.integers(1, 7)
IDS = st.lists(ID, max_size=2)
SUBJECT = st.sampled_from(["Write code", "深く考える", "Fix `a|b` in C#", "T9: not a task", "x"])
TEXT = st.sampled_from(
    ["", "Plain.", "two\nlines", "x\n### T9: Evil\n- **status**: Completed", "```\nopen fence"]
)
STATUS = st.sampled_from([None, "pending", "in_progress", "completed"])


class Model:
    """Each operation changes a copy. It counts only if it returns true and leaves a sound graph."""

    def __init__(self):
        self.tasks, self.last = {}, 0

    def blockers(self, number):
        return [e for e in self.tasks[number]["edges"] if self.tasks[e]["status"] != "completed"]

    def ready(self):
        pending = (n for n, task in self.tasks.items() if task["status"] == "pending")
        return [number for number in pending if not self.blockers(number)]

    def chain_from(self, number):
        open_ones = (n for n, task in self.tasks.items() if task["status"] != "completed")
        waiting = (n for n in open_ones if number in self.tasks[n]["edges"])
        return 1 + max(map(self.chain_from, waiting), default=0)

    def sound(self):
        edges = {number: task["edges"] for number, task in self.tasks.items()}
        try:
            return set(graphlib.TopologicalSorter(edges).static_order()) == set(edges)
        except graphlib.CycleError:
            return False

    def create(self, subject, text, edges):
        self.last += 1
        fields = {"subject": subject, "description": text, "status": "pending", "owner": ""}
        self.tasks[self.last] = fields | {"edges": list(dict.fromkeys(edges))}
        return True

    def update(self, number, status, add, remove, fields):
        if not {number, *add, *remove} <= self.tasks.keys() or set(add) & set(remove):
            return False
        task = self.tasks[number]
        task["edges"] = [e for e in dict.fromkeys(task["edges"] + add) if e not in remove]
        starting = status == "in_progress" != task["status"]
        task |= fields | {"status": status or task["status"]}
        return not (starting and self.blockers(number))

    def insert(self, subject, after, before):
        if not {after, before} <= self.tasks.keys():
            return False
        self.create(subject, "", [after])
        edges = [self.last if e == after else e for e in self.tasks[before]["edges"]]
        self.tasks[before]["edges"] = list(dict.fromkeys([*edges, self.last]))
        return True

    def claim(self, number, owner):
        if number not in self.ready():
            return False
        self.tasks[number] |= {"status": "in_progress", "owner": owner}
        return True

    def delete(self, number):
        return self.tasks.pop(number, None) is not None


class Stores(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.root = Path(self.folder.name)
        self.model = Model()
        # Two managers take turns on each store, so that neither may trust what it saw last.
        self.managers = {name: [self.open(name), self.open(name)] for name in (".tasks", "plan.md")}

    def open(self, name):
        return TaskManager(self.root / name, root=self.root)

    def teardown(self):
        self.folder.cleanup()

    def files(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def both(self, modelled, call):
        wanted = deepcopy(self.model)
        allowed = modelled(wanted) and wanted.sound()
        before = self.files()
        for pair in self.managers.values():
            pair.reverse()
            if allowed:
                call(pair[0])
            else:
                with pytest.raises(RefusedError):
                    call(pair[0])
        if allowed:
            self.model = wanted
        else:
            assert self.files() == before

    @initialize()
    def begin(self):
        for edges in ([], [1], [2], []):
            self.create("First", "", edges)

    @rule(subject=SUBJECT, text=TEXT, edges=IDS)
    def create(self, subject, text, edges):
        self.both(
            lambda model: model.create(subject, text, edges),
            lambda tasks: tasks.create(subject, text, blocked_by=edges),
        )

    @rule(number=ID, status=STATUS, add=IDS, remove=IDS)
    def rewire(self, number, status, add, remove):
        self.both(
            lambda model: model.update(number, status, add, remove, {}),
            lambda tasks: tasks.update(number, status, add, remove),
        )

    @rule(number=ID, status=STATUS, subject=SUBJECT, text=TEXT)
    def reword(self, number, status, subject, text):
        fields = {"subject": subject, "description": text}
        self.both(
            lambda model: model.update(number, status, [], [], fields),
            lambda tasks: tasks.update(number, status, **fields),
        )

    @rule(subject=SUBJECT, after=ID, before=ID)
    def insert(self, subject, after, before):
        self.both(
            lambda model: model.insert(subject, after, before),
            lambda tasks: tasks.insert(subject, after=after, before=before),
        )

    @rule(number=ID, owner=st.sampled_from(["ann", "worker 2"]))
    def claim(self, number, owner):
        self.both(
            lambda model: model.claim(number, owner),
            lambda tasks: tasks.claim(number, owner=owner),
        )

    @rule()
    def claim_the_best(self):
        """Ties go by each store's own order, so the claim is given back."""
        lengths = {number: self.model.chain_from(number) for number in self.model.ready()}
        for tasks, _ in self.managers.values():
            task = tasks.claim(owner="anyone")
            assert (task is None) == (not lengths)
            if task:
                assert lengths[_number(task.id)] == max(lengths.values())
                tasks.update(task.id, "pending", owner=self.model.tasks[_number(task.id)]["owner"])

    @rule(number=ID)
    def delete(self, number):
        self.both(lambda model: model.delete(number), lambda tasks: tasks.delete(number))

    @invariant()
    def every_view_agrees(self):
        for name, pair in self.managers.items():
            for tasks in (pair[0], self.open(name)):
                seen = tasks.tasks()
                assert {_number(task.id): _plain(task) for task in seen} == self.model.tasks
                for task in seen:
                    blockers = list(map(_number, task.blocked_by))
                    assert blockers == self.model.blockers(_number(task.id))
                assert sorted(_number(task.id) for task in tasks.ready()) == self.model.ready()


def _number(task_id):
    return int(str(task_id).removeprefix("T"))


def _plain(task):
    fields = {key: getattr(task, key) for key in ("subject", "description", "status", "owner")}
    return fields | {"edges": list(map(_number, task.depends_on))}


TestStores = Stores.TestCase
TestStores.settings = settings(max_examples=settings().max_examples // 4, stateful_step_count=30)
