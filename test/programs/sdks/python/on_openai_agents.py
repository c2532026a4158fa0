"""OpenAI Agents, on the Responses API, with a SQLite session."""

import asyncio

from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    RunContextWrapper,
    Runner,
    SQLiteSession,
    TResponseInputItem,
    function_tool,
    input_guardrail,
)
from agents.mcp import MCPServerStreamableHttp
from openai.types.responses import ResponseTextDeltaEvent

from desk import CHECKS, DECLINED, MCP_URL, MESSAGE, ROUTE, SCREEN, Verdict, refund, refund_prompt


@input_guardrail
async def no_abuse(
    context: RunContextWrapper[None], agent: Agent, given: str | list[TResponseInputItem]
) -> GuardrailFunctionOutput:
    result = await Runner.run(Agent(name="Screen", instructions=SCREEN, output_type=Verdict), MESSAGE)
    verdict = result.final_output_as(Verdict)
    return GuardrailFunctionOutput(output_info=verdict, tripwire_triggered=verdict.is_abuse)


async def main() -> None:
    checkers = [Agent(name=name, instructions=prompt) for name, prompt in CHECKS.items()]
    checks = await asyncio.gather(*(Runner.run(checker, MESSAGE) for checker in checkers))

    async with MCPServerStreamableHttp(params={"url": MCP_URL}) as server:
        refunds = Agent(
            name="Refunds",
            instructions=refund_prompt([check.final_output for check in checks]),
            tools=[function_tool(refund)],
            mcp_servers=[server],
        )
        triage = Agent(name="Triage", instructions=ROUTE, handoffs=[refunds], input_guardrails=[no_abuse])
        result = Runner.run_streamed(triage, MESSAGE, session=SQLiteSession("desk", "session.db"))
        try:
            async for event in result.stream_events():
                if event.type == "raw_response_event" and isinstance(event.data, ResponseTextDeltaEvent):
                    print(event.data.delta, end="")
        except InputGuardrailTripwireTriggered:
            print(DECLINED, end="")


asyncio.run(main())
