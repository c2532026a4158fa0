"""LangGraph, on chat completions, with a SQLite checkpointer."""

import asyncio
import operator
from typing import Annotated, Any

from langchain.messages import AIMessage, AIMessageChunk, HumanMessage, SystemMessage
from langchain.tools import tool
from langchain_core.runnables import RunnableConfig
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, Send

from desk import CHECKS, DECLINED, MCP_URL, MESSAGE, ROUTE, SCREEN, Verdict, refund, refund_prompt

model = ChatOpenAI(model="gpt-5.4")


class State(MessagesState):
    findings: Annotated[list[str], operator.add]


@tool
def transfer_to_refunds() -> Command[str]:
    """Hand the customer to the refund desk."""
    return Command(goto="refunds")


async def screen(state: State) -> Command[str]:
    verdict = await model.with_structured_output(Verdict).ainvoke([SystemMessage(SCREEN), state["messages"][-1]])
    if isinstance(verdict, Verdict) and verdict.is_abuse:
        print(DECLINED, end="")
        return Command(goto=END, update={"messages": [AIMessage(DECLINED)]})
    asked = state["messages"][-1]
    return Command(goto=[Send("check", {"messages": [SystemMessage(each), asked]}) for each in CHECKS.values()])


async def check(state: MessagesState) -> dict[str, Any]:
    return {"findings": [(await model.ainvoke(state["messages"])).text]}


async def route(state: State) -> Command[str]:
    reply = await model.bind_tools([transfer_to_refunds]).ainvoke([SystemMessage(ROUTE), state["messages"][-1]])
    command: Command[str] = await transfer_to_refunds.ainvoke(reply.tool_calls[0]["args"])
    return command


async def main() -> None:
    client = MultiServerMCPClient({"engine": {"transport": "streamable_http", "url": MCP_URL}})
    tools = [tool(refund), *await client.get_tools()]

    async def refunds(state: State) -> dict[str, Any]:
        prompt = SystemMessage(refund_prompt(state["findings"][-len(CHECKS) :]))
        return {"messages": [await model.bind_tools(tools).ainvoke([prompt, *state["messages"]])]}

    builder = StateGraph(State)
    builder.add_node(screen).add_node(check).add_node(route).add_node(refunds).add_node("tools", ToolNode(tools))
    builder.add_edge(START, "screen").add_edge("check", "route").add_edge("tools", "refunds")
    builder.add_conditional_edges("refunds", tools_condition)

    async with AsyncSqliteSaver.from_conn_string("checkpoints.db") as checkpointer:
        graph = builder.compile(checkpointer=checkpointer)
        config: RunnableConfig = {"configurable": {"thread_id": "desk"}}
        start: State = {"messages": [HumanMessage(MESSAGE)], "findings": []}
        async for part in graph.astream(start, config, stream_mode="messages", version="v2"):
            if part["type"] == "messages":
                chunk, metadata = part["data"]
                if isinstance(chunk, AIMessageChunk) and metadata["langgraph_node"] == "refunds":
                    print(chunk.text, end="")


asyncio.run(main())
