"""LangGraph's durable steps on SQLite: client.py messages|delta JOB.

The job and the cost that is printed are those of workload/src/durable.rs.
"""

import asyncio
import json
import resource
import sys
import time
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.message import _messages_delta_reducer
from langgraph.graph.state import CompiledStateGraph

ANSWER = "That is all."
SYNCHRONOUS_FULL = 2


class DeltaState(TypedDict):
    messages: Annotated[list[AnyMessage], DeltaChannel(_messages_delta_reducer)]


class Job(TypedDict):
    store: str
    runs: int
    at_once: int
    steps: int
    query: str
    result: str


class Agent:
    def __init__(self, job: Job, state: type, saver: AsyncSqliteSaver) -> None:
        self.job = job
        self.tool_runs = 0
        graph = StateGraph(state)
        graph.add_node("model", self.model)
        graph.add_node("tool", self.tool)
        graph.add_edge(START, "model")
        graph.add_conditional_edges("model", self.after_model)
        graph.add_edge("tool", "model")
        self.graph: CompiledStateGraph = graph.compile(checkpointer=saver)

    async def model(self, state: dict[str, Any]) -> dict[str, list[AnyMessage]]:
        # The question and each tool result begin with the number of steps that are left.
        left = int(state["messages"][-1].content.partition(" ")[0])
        if left == 0:
            return {"messages": [AIMessage(ANSWER)]}
        call = {"id": f"call-{left}", "name": "search", "args": {"left": left - 1, "query": self.job["query"]}}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    async def after_model(self, state: dict[str, Any]) -> str:
        return "tool" if state["messages"][-1].tool_calls else END

    async def tool(self, state: dict[str, Any]) -> dict[str, list[AnyMessage]]:
        self.tool_runs += 1
        [call] = state["messages"][-1].tool_calls
        return {"messages": [ToolMessage(self.result_with(call["args"]["left"]), tool_call_id=call["id"])]}

    def result_with(self, left: int) -> str:
        return f"{left} {self.job['result']}"

    async def run(self, name: str, steps: int) -> None:
        question = {"messages": [HumanMessage(f"{steps} searches, please.")]}
        state = await self.graph.ainvoke(question, config_of(name, steps), durability="sync")
        assert state["messages"][-1].content == ANSWER, f"{name} has another answer"

    async def run_lane(self, lane: int) -> None:
        for run in range(lane, self.job["runs"], self.job["at_once"]):
            await self.run(f"run-{run}", self.job["steps"])

    async def check(self) -> None:
        runs, steps = self.job["runs"], self.job["steps"]
        assert self.tool_runs == runs * steps, f"the tool ran {self.tool_runs} times in {runs * steps} steps"
        expected = [self.result_with(left) for left in reversed(range(steps))]
        for run in range(runs):
            stored = (await self.graph.aget_state(config_of(f"run-{run}", steps))).values["messages"]
            results = [message.content for message in stored if isinstance(message, ToolMessage)]
            assert results == expected, f"the stored results of run {run} are not those of its steps"


def config_of(name: str, steps: int) -> RunnableConfig:
    return {"configurable": {"thread_id": name}, "recursion_limit": 2 * steps + 10}


async def measure(state: type, job: Job) -> dict[str, float]:
    async with AsyncSqliteSaver.from_conn_string(job["store"]) as saver:
        agent = Agent(job, state, saver)
        await agent.run("warm-up", 1)
        agent.tool_runs = 0
        [(synchronous,)] = await saver.conn.execute_fetchall("PRAGMA synchronous")
        assert synchronous == SYNCHRONOUS_FULL, f"this Python's SQLite has synchronous = {synchronous}"

        began_at, started, cpu = time.time(), time.perf_counter(), time.process_time()
        await asyncio.gather(*(agent.run_lane(lane) for lane in range(job["at_once"])))
        cost = {
            "began_at": began_at,
            "wall_seconds": time.perf_counter() - started,
            "cpu_seconds": time.process_time() - cpu,
            "peak_kb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        }
        await agent.check()
        return cost


if __name__ == "__main__":
    states: dict[str, type] = {"messages": MessagesState, "delta": DeltaState}
    print(json.dumps(asyncio.run(measure(states[sys.argv[1]], json.loads(sys.argv[2])))))
