"""The official Python client, in whichever major version is installed: `client.py SESSIONS`.

integration/src/sdk.rs documents its input and output.
"""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import mcp
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult, Implementation

MAJOR = version("mcp").split(".")[0]


async def accept_elicitation(_context: object, _params: object) -> ElicitResult:
    return ElicitResult(action="accept", content={"name": "Ada"})


async def ignore_progress(*_: object) -> None:
    pass


@asynccontextmanager
async def connect(url: str) -> AsyncIterator[Any]:
    transport = sse_client(url) if url.endswith("/sse") else streamable_http_client(url)
    settings = {
        "client_info": Implementation(name=f"python-{MAJOR}", version="1.0.0"),
        "elicitation_callback": accept_elicitation,
    }
    if MAJOR == "1":
        async with transport as streams, mcp.ClientSession(*streams[:2], **settings) as session:
            await session.initialize()
            yield session
    else:
        async with mcp.Client(transport, **settings) as client:
            yield client


async def run_step(client: Any, step: dict[str, Any]) -> dict[str, Any]:
    methods = {
        "tools/list": client.list_tools,
        "tools/call": lambda **params: client.call_tool(
            **params, progress_callback=ignore_progress
        ),
        "resources/read": client.read_resource,
        "prompts/get": client.get_prompt,
    }
    try:
        result = await methods[step["method"]](**step["params"])
    except Exception as error:  # noqa: BLE001 - the test asserts on the client's exception
        return {"thrown": str(error)}
    return result.model_dump(mode="json", by_alias=True, exclude_none=True)


async def run_session(session: dict[str, Any]) -> list[dict[str, Any]]:
    async with connect(session["url"]) as client:
        return [await run_step(client, step) for step in session["steps"]]


print(json.dumps([asyncio.run(run_session(session)) for session in json.loads(sys.argv[1])]))
