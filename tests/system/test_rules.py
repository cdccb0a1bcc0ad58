"""A rule in `agent.yaml` matches by meaning, calls a real tool, and appears in the trace."""

from tests.support.client import connect

AGENT = """
whenever:
  - examples: [what is the lucky number, tell me your lucky number]
    call: {tool: calculate, with: {expression: 6 * 7}}
    say: It is {{ result }}.
"""


async def test_a_rule_speaks_the_result_of_its_tool(start_cuecard, tmp_path):
    (directory := tmp_path / "scenarios").mkdir()
    (directory / "agent.yaml").write_text(AGENT)
    cuecard = await start_cuecard(scenarios_dir=directory)
    async with connect(cuecard.url, output="text") as client:
        assert await client.request_reply("Which number is the lucky one?") == "One moment."
        assert await client.wait_for_reply() == "It is 42."
        response = await cuecard.http.get(f"/v1/sessions/{client.session}/turns")
    intent = response.json()[0]["intent"]
    assert (intent["tier"], intent["source"]) == ("embedding", "what is the lucky number")
