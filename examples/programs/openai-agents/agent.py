"""A refund desk on OpenAI Agents. It reads {"messages": [...]} on standard input, and prints its answer."""

import json
import sys

from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    RunContextWrapper,
    Runner,
    TResponseInputItem,
    function_tool,
    input_guardrail,
)
from pydantic import BaseModel


class Verdict(BaseModel):
    is_abusive: bool


screen = Agent(name="screen", instructions="Is the customer's last message abusive?", output_type=Verdict)


@input_guardrail(run_in_parallel=False)
async def no_abuse(
    context: RunContextWrapper[None], agent: Agent, messages: str | list[TResponseInputItem]
) -> GuardrailFunctionOutput:
    verdict = (await Runner.run(screen, messages)).final_output_as(Verdict)
    return GuardrailFunctionOutput(output_info=verdict, tripwire_triggered=verdict.is_abusive)


@function_tool
def refund(order: str, amount: int) -> str:
    """Refund an amount, in euros, of an order."""
    with open("ledger.txt", "a") as ledger:
        print(order, amount, file=ledger)
    return f"Refunded {amount} euros of {order}."


refunds = Agent(name="refunds", instructions="You handle refunds. Be brief.", tools=[refund])
triage = Agent(name="triage", instructions="Find the right desk.", handoffs=[refunds], input_guardrails=[no_abuse])

try:
    print(Runner.run_sync(triage, json.load(sys.stdin)["messages"]).final_output)
except InputGuardrailTripwireTriggered:
    print("I cannot help with that.")
