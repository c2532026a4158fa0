"""Strands, on Anthropic's Messages API: a graph for the branches, and a swarm for the hand-off."""

import asyncio

from strands import Agent, tool
from strands.models.anthropic import AnthropicModel
from strands.multiagent import GraphBuilder, Swarm
from strands.tools.mcp import MCPClient

from desk import CHECKS, DECLINED, MCP_URL, MESSAGE, ROUTE, SCREEN, Verdict, refund, refund_prompt

model = AnthropicModel(model_id="claude-sonnet-4-6", max_tokens=1024)


async def main() -> None:
    screen = Agent(model=model, system_prompt=SCREEN, callback_handler=None)
    verdict = (await screen.invoke_async(MESSAGE, structured_output_model=Verdict)).structured_output
    if isinstance(verdict, Verdict) and verdict.is_abuse:
        print(DECLINED, end="")
        return

    builder = GraphBuilder()
    for name, prompt in CHECKS.items():
        builder.add_node(Agent(model=model, system_prompt=prompt, callback_handler=None), name)
    checks = await builder.build().invoke_async(MESSAGE)
    findings = [str(node.result).strip() for node in checks.results.values()]

    with MCPClient(url=MCP_URL) as client:
        triage = Agent(name="triage", model=model, system_prompt=ROUTE, callback_handler=None)
        tools = [tool(refund), *client.list_tools_sync()]
        refunds = Agent(
            name="refunds", model=model, system_prompt=refund_prompt(findings), tools=tools, callback_handler=None
        )
        async for event in Swarm([triage, refunds], entry_point=triage).stream_async(MESSAGE):
            if event.get("type") == "multiagent_node_stream" and event["node_id"] == "refunds":
                print(event["event"].get("data", ""), end="")


asyncio.run(main())
