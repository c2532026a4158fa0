"""A refund desk as a LangGraph graph. It reads {"message": ...} on standard input, and prints its answer."""

import json
import sys

from langchain_core.messages import AIMessageChunk, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
def refund(order: str, amount: int) -> str:
    """Refund an amount, in euros, of an order."""
    with open("ledger.txt", "a") as ledger:
        print(order, amount, file=ledger)
    return f"Refunded {amount} euros of {order}."


model = ChatOpenAI(model="gpt-5.4").bind_tools([refund])


def desk(state: MessagesState) -> MessagesState:
    prompt = SystemMessage("You handle refunds. Be brief.")
    return {"messages": [model.invoke([prompt, *state["messages"]])]}


builder = StateGraph(MessagesState)
builder.add_node("desk", desk)
builder.add_node("tools", ToolNode([refund]))
builder.add_edge(START, "desk")
builder.add_conditional_edges("desk", tools_condition)
builder.add_edge("tools", "desk")

# Each conversation has a working folder of its own, so one thread is enough.
config: RunnableConfig = {"configurable": {"thread_id": "main"}}
question: MessagesState = {"messages": [HumanMessage(json.load(sys.stdin)["message"])]}

with SqliteSaver.from_conn_string("checkpoints.db") as checkpointer:
    for chunk, _ in builder.compile(checkpointer).stream(question, config, stream_mode="messages"):
        if isinstance(chunk, AIMessageChunk):
            print(chunk.text, end="\n" if chunk.chunk_position == "last" else "")
