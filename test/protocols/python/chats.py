"""The official Python clients, each as the chat that suite.ts describes.

Each line on standard input calls a method of a chat, and each line on standard output is one call's result.
"""

import asyncio
import contextlib
import json
import sys
from collections.abc import AsyncIterator, Callable
from typing import Any
from uuid import uuid4

import httpx
import httpx2
from a2a import types as a2a
from a2a.client import Client as A2aClient
from a2a.client import ClientConfig, create_client
from a2a.utils.errors import A2AError
from mcp import Client as McpClient
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult
from openai import AsyncOpenAI

Outcome = dict[str, Any]


class Chat:
    def __init__(self, url: str, token: str, agent: str) -> None:
        self.url, self.token, self.agent = url, token, agent
        self.text = ""

    async def heard(self) -> str:
        return self.text


class Responses(Chat):
    id: str | None = None
    tools: tuple[Any, ...] = ()
    output: list[Any]

    def client(self, token: str | None = None) -> AsyncOpenAI:
        return AsyncOpenAI(base_url=f"{self.url}/v1", api_key=token or self.token)

    def items(self, kind: str) -> list[Any]:
        return [item for item in self.output if item.type == kind]

    async def follow(self, request: dict[str, Any]) -> Outcome:
        async with self.client() as client, client.responses.stream(**request) as stream:
            async for event in stream:
                if event.type == "response.created":
                    self.id = event.response.id
                elif event.type == "response.output_text.delta":
                    self.text += event.delta
            response = await stream.get_final_response()
        self.output = response.output
        outcome = {"text": response.output_text, "paused": bool(self.items("mcp_approval_request"))}
        calls = [{"name": call.name, "args": json.loads(call.arguments)} for call in self.items("function_call")]
        return {**outcome, "calls": calls} if calls else outcome

    async def say(self, given: object) -> Outcome:
        request = {"model": self.agent, "input": given, "tools": list(self.tools), "previous_response_id": self.id}
        return await self.follow(request)

    async def decide(self, approve: bool) -> Outcome:
        (asked,) = self.items("mcp_approval_request")
        return await self.say([{"type": "mcp_approval_response", "approval_request_id": asked.id, "approve": approve}])

    async def cancel(self) -> None:
        await self.client().responses.cancel(str(self.id))

    async def rejoin(self) -> Outcome:
        return await self.follow({"response_id": self.id})

    async def intrude(self, token: str) -> None:
        await self.client(token).responses.retrieve(str(self.id))

    async def offer(self, tool: dict[str, Any]) -> None:
        self.tools = ({"type": "function", **tool},)

    async def give(self, result: str) -> Outcome:
        (call,) = self.items("function_call")
        return await self.say([{"type": "function_call_output", "call_id": call.call_id, "output": result}])


class Mcp(Chat):
    calling: asyncio.Task[Outcome]
    asked: asyncio.Future[Outcome]
    answer: asyncio.Future[ElicitResult]

    def __init__(self, url: str, token: str, agent: str) -> None:
        super().__init__(url, token, agent)
        self.conversation = str(uuid4())

    async def elicit(self, context: object, params: object) -> ElicitResult:
        self.answer = asyncio.Future()
        self.asked.set_result({"paused": True})
        return await self.answer

    async def note(self, progress: float, total: float | None, message: str | None) -> None:
        if message and not message.startswith("Calling "):
            self.text += message

    async def call(self, token: str, **arguments: str) -> Outcome:
        async with httpx2.AsyncClient(headers={"authorization": f"Bearer {token}"}, timeout=None) as http:
            transport = streamable_http_client(f"{self.url}/mcp", http_client=http)
            async with McpClient(transport, elicitation_callback=self.elicit) as client:
                arguments["conversation_id"] = self.conversation
                result = await client.call_tool(self.agent, arguments, progress_callback=self.note)
        if result.is_error:
            raise RuntimeError(result.content)
        return {"text": result.structured_content["text"], "paused": False}

    async def say(self, message: str) -> Outcome:
        self.asked = asyncio.Future()
        self.calling = asyncio.create_task(self.call(self.token, message=message))
        done, _ = await asyncio.wait([self.calling, self.asked], return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()

    async def decide(self, approve: bool) -> Outcome:
        self.answer.set_result(ElicitResult(action="accept", content={"approve": approve}))
        return await self.calling

    async def cancel(self) -> None:
        self.calling.cancel()

    async def rejoin(self) -> Outcome:
        return await self.call(self.token)

    async def intrude(self, token: str) -> None:
        await self.call(token)


class A2a(Chat):
    task = a2a.Task()

    @contextlib.asynccontextmanager
    async def client(self, token: str | None = None) -> AsyncIterator[A2aClient]:
        async with httpx.AsyncClient(headers={"authorization": f"Bearer {token or self.token}"}, timeout=None) as http:
            yield await create_client(f"{self.url}/a2a/{self.agent}", ClientConfig(httpx_client=http))

    async def follow(self, stream: AsyncIterator[a2a.StreamResponse]) -> Outcome:
        self.text, paused = "", False
        async for event in stream:
            if event.HasField("task"):
                self.task = event.task
            self.text += "".join(part.text for part in event.artifact_update.artifact.parts)
            paused = event.status_update.status.state == a2a.TaskState.TASK_STATE_INPUT_REQUIRED
        return {"text": self.text, "paused": paused}

    async def say(self, text: str, task_id: str = "") -> Outcome:
        message = a2a.Message(
            message_id=str(uuid4()),
            context_id=self.task.context_id,
            task_id=task_id,
            role=a2a.Role.ROLE_USER,
            parts=[a2a.Part(text=text)],
        )
        async with self.client() as client:
            stream: Any = client.send_message(a2a.SendMessageRequest(message=message))
            return await self.follow(stream)

    async def decide(self, approve: bool) -> Outcome:
        return await self.say("approve" if approve else "Not now.", self.task.id)

    async def cancel(self) -> None:
        async with self.client() as client:
            await client.cancel_task(a2a.CancelTaskRequest(id=self.task.id))

    async def rejoin(self) -> Outcome:
        async with self.client() as client:
            try:
                stream: Any = client.subscribe(a2a.SubscribeToTaskRequest(id=self.task.id))
                return await self.follow(stream)
            except A2AError:
                # The task has ended by now, and can only be read.
                task = await client.get_task(a2a.GetTaskRequest(id=self.task.id))
                return {"text": task.artifacts[0].parts[0].text}

    async def intrude(self, token: str) -> None:
        async with self.client(token) as client:
            await client.get_task(a2a.GetTaskRequest(id=self.task.id))


KINDS: dict[str, Callable[..., Chat]] = {"responses": Responses, "mcp": Mcp, "a2a": A2a}


async def answer(chat: Chat, call: dict[str, Any]) -> None:
    try:
        outcome = {"result": await getattr(chat, call["method"])(*call["args"])}
    except (Exception, asyncio.CancelledError) as error:  # noqa: BLE001 - the test is told of each
        outcome = {"error": repr(error)}
    print(json.dumps({"id": call["id"], **outcome}), flush=True)


async def main() -> None:
    chats: dict[str, Chat] = {}
    async with asyncio.TaskGroup() as calls:
        while line := await asyncio.to_thread(sys.stdin.readline):
            call = json.loads(line)
            settings = call["settings"]
            chat = chats.setdefault(settings["agent"], KINDS[call["kind"]](**settings))
            calls.create_task(answer(chat, call))


asyncio.run(main())
