"""Scripts a model task by task, for plans in which several agents talk to it at once."""

import re

from support.model_server import Refusal

_UNREPORTED = "- **status**: Not Completed\n- **log**:\n- **files edited/created**:"
_REPORT = "- **status**: {}\n- **log**: {}\n- **files edited/created**: some files"


class Director:
    """Each prompt is answered with its task's steps in order, even in a resumed conversation.

    A step is a reply, or a function from the request to one. The reviewer's task is "review".
    """

    def __init__(self, model, agent):
        self.agent = agent
        self._model = model
        self._steps = {}
        model.answer = self.answer

    def script(self, task_id, *steps):
        self._steps[task_id] = steps

    def complete(self, task_id, *steps, closing="Done.", status="Completed", log="Did it."):
        """After the steps, report in the task file with the agent's own file tools."""
        report = _REPORT.format(status, log)
        self.script(
            task_id,
            *steps,
            lambda request: self.agent.read(_task_file(request)),
            lambda request: self.agent.edit(_task_file(request), _UNREPORTED, report),
            closing,
        )

    def answer(self, request):
        steps, done = self._steps.get(task_of(request), ()), len(results_of(request))
        step = steps[done] if done < len(steps) else Refusal(400)
        return step(request) if callable(step) else step

    def requests(self, task_id):
        return [request for request in self._model.requests if task_of(request) == task_id]

    def results(self, task_id):
        """What the tools gave back since the task's last prompt."""
        return results_of(self.requests(task_id)[-1])


def results_of(request):
    """What the tools gave back since the last prompt."""
    return request.after("## Your task\n|## You were interrupted\n").results


def task_of(request):
    if "You are reviewing another agent's work" in request.text:
        return "review"
    found = re.findall(r"## Your task\s+### ([\w.]+)", request.text)
    return found[-1] if found else None


def _task_file(request):
    return re.findall(r"update the task block in `(.+?)`", request.text)[-1]
