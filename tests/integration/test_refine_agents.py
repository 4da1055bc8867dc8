"""Each real agent writes a proposal with its own file tool, and mends it in the same session."""

import json

from support.director import results_of

PROPOSAL = ".planwave/proposal.json"


def test_an_agent_mends_its_proposal_and_write_stores_it(box, agent, model):
    box.write("TODO.md", "- [ ] Sell bread\n- [ ] Sell cake\n")
    entry = {"id": "7", "depends_on": [], "check_command": "test -f cake"}

    def answer(request):
        if "there is no task 7" not in request.text:
            proposal = json.dumps({"tasks": [entry]})
            return "Done." if results_of(request) else agent.write(PROPOSAL, f"{proposal}\n")
        if request.after("## Your proposal has problems\n").results:
            return "Mended."
        return agent.shell(f"sed -i.old s/7/2/ {PROPOSAL}")

    model.answer = answer
    shown = box.planwave("refine", "TODO.md", *box.agent).stdout
    assert "test -f cake" in shown and "-> 2.0x" in shown
    assert model.requests[-1].text.count("You are refining an implementation plan") == 1

    paid = len(model.requests)
    box.planwave("refine", "TODO.md", *box.agent, "--write")
    assert len(model.requests) == paid
    assert box.json("check", "TODO.md")["waves"] == [["1", "2"]]
    assert set(box.tree()) == {"README.md", "TODO.md", "TODO.md.planwave.toml"}


def test_a_sandboxed_agent_can_write_its_proposal(box):
    box.write("TODO.md", "- [ ] Sell bread\n- [ ] Sell cake\n")
    box.write("planwave.toml", 'sandbox = "on"\n')
    proposal = json.dumps({"tasks": [{"id": "2", "depends_on": []}]})
    agent = f"echo '{proposal}' > \"$PLANWAVE_PROPOSAL_FILE\""
    assert box.json("refine", "TODO.md", "--agent-command", agent)["after"]["steps"] == 1
