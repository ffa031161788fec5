"""A LangGraph graph that goes between a model and its tools."""

import os
import sys
from typing import Any

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
def look_up(order_id: str) -> str:
    """Finds a parcel."""
    return f"{order_id} is in 杭州"


model = ChatOpenAI(model="gpt-4o-mini", streaming=os.environ.get("STREAM") == "yes").bind_tools([look_up])


def ask(state: MessagesState) -> dict[str, Any]:
    return {"messages": [model.invoke(state["messages"])]}


graph = StateGraph(MessagesState)
graph.add_node("ask", ask)
graph.add_node("tools", ToolNode([look_up]))
graph.add_edge(START, "ask")
graph.add_conditional_edges("ask", tools_condition)
graph.add_edge("tools", "ask")
question: Any = {"messages": [("user", sys.stdin.read())]}
print(graph.compile().invoke(question)["messages"][-1].content)
