"""Pydantic AI, on the Responses API, with an output function for the hand-off."""

import asyncio

from pydantic_ai import Agent, RunContext, ToolOutput
from pydantic_ai.mcp import MCPToolset

from desk import CHECKS, DECLINED, MCP_URL, MESSAGE, ROUTE, SCREEN, Verdict, refund, refund_prompt

MODEL = "openai:gpt-5.4"


async def hand_off(context: RunContext[list[str]]) -> str:
    """Hand the customer to the refund desk."""
    refunds = Agent(MODEL, instructions=refund_prompt(context.deps), tools=[refund], toolsets=[MCPToolset(MCP_URL)])
    async with refunds.run_stream(MESSAGE) as result:
        async for text in result.stream_text(delta=True):
            print(text, end="")
        return await result.get_output()


async def main() -> None:
    verdict = await Agent(MODEL, instructions=SCREEN, output_type=Verdict).run(MESSAGE)
    if verdict.output.is_abuse:
        print(DECLINED, end="")
        return
    checks = await asyncio.gather(*(Agent(MODEL, instructions=prompt).run(MESSAGE) for prompt in CHECKS.values()))
    output = ToolOutput(hand_off, name="transfer_to_refunds")
    triage = Agent(MODEL, instructions=ROUTE, deps_type=list[str], output_type=output)
    await triage.run(MESSAGE, deps=[check.output for check in checks])


asyncio.run(main())
