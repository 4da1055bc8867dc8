import pytest

from planwave import TaskManager


@pytest.fixture(params=[".tasks", "plan.md"])
def plan(request):
    """The name of each kind of store."""
    return request.param


@pytest.fixture
def tasks(box, plan):
    return TaskManager(box.root / plan, root=box.root)


@pytest.fixture
def chain(tasks):
    """The IDs of three tasks, each of which waits for the one before."""
    first = tasks.create("Setup project").id
    second = tasks.create("Write code", blocked_by=[first]).id
    return first, second, tasks.create("Write tests", blocked_by=[second]).id
