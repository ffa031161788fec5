"""A LangGraph graph whose three branches each run a tool loop at once, with the time in their prompts."""

import operator
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any, TypedDict

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph

TOPICS = ["flights", "hotels", "trains"]


class State(TypedDict):
    found: Annotated[list[str], operator.add]


@tool
def look_up(city: str) -> str:
    """Finds what is on offer."""
    return f"two in {city}"


model = ChatOpenAI(model="gpt-4o-mini").bind_tools([look_up])
question = sys.stdin.read()


def researcher(topic: str) -> Callable[[State], State]:
    def research(_: State) -> State:
        prompt = f"You research {topic}. It is {datetime.now(UTC).isoformat()}."
        messages: list[Any] = [("system", prompt), ("user", question)]
        while (reply := model.invoke(messages)).tool_calls:
            messages += [reply, *map(look_up.invoke, reply.tool_calls)]
        return {"found": [f"{topic}: {reply.content}"]}

    return research


graph = StateGraph(State)
for name in TOPICS:
    graph.add_node(name, researcher(name))
    graph.add_edge(START, name)
print("; ".join(graph.compile().invoke({"found": []})["found"]))
