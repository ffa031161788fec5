"""The workload's agent as a LangGraph graph: a question on stdin, the answer on stdout."""

import sys
from typing import Any

from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import workload


def tool(name: str, description: str) -> StructuredTool:
    def run(key: str) -> str:
        return workload.tool_result(name, key)

    return StructuredTool.from_function(run, name=name, description=description)


TOOLS = [tool(one["name"], one["description"]) for one in workload.TOOLS]
MODEL = ChatOpenAI(model=workload.MODEL).bind_tools(TOOLS)


def ask(state: MessagesState) -> dict[str, Any]:
    return {"messages": [MODEL.invoke(state["messages"])]}


graph = StateGraph(MessagesState)
graph.add_node("ask", ask)
graph.add_node("tools", ToolNode(TOOLS))
graph.add_edge(START, "ask")
graph.add_conditional_edges("ask", tools_condition)
graph.add_edge("tools", "ask")
opening: Any = {"messages": [("system", workload.SYSTEM), ("user", sys.stdin.read())]}
print(graph.compile().invoke(opening)["messages"][-1].content)
