"""A server on the official Python SDK, in whichever major version is installed."""

import socket
from importlib.metadata import version
from typing import Annotated

import uvicorn
from pydantic import BaseModel

MAJOR = version("mcp").split(".")[0]
PATHS = {
    "streamable_http_path": f"/python-{MAJOR}/mcp",
    "sse_path": f"/python-{MAJOR}/sse",
    "message_path": f"/python-{MAJOR}/messages/",
}


class Person(BaseModel):
    name: str


if MAJOR == "1":
    from mcp.server.fastmcp import Context, FastMCP

    server = FastMCP("python-1", log_level="WARNING", **PATHS)

    @server.tool()
    async def test_input_required_result_elicitation(context: Context) -> str:
        return (await context.elicit("Who is there?", Person)).data.name

else:
    from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve

    server = MCPServer("python-2", log_level="WARNING")

    def elicit_person() -> Elicit[Person]:
        return Elicit("Who is there?", Person)

    @server.tool()
    def test_input_required_result_elicitation(
        person: Annotated[Person, Resolve(elicit_person)],
    ) -> str:
        return person.name


@server.tool()
def echo(text: str) -> str:
    return text


@server.tool()
async def test_tool_with_progress(context: Context) -> str:
    for done in (0, 50, 100):
        await context.report_progress(done, 100)
    return "done"


@server.tool()
def test_error_handling() -> str:
    raise ValueError("it broke")


@server.resource("test://static-text")
def note() -> str:
    return "a note"


@server.prompt()
def test_simple_prompt() -> str:
    return "a prompt"


if MAJOR == "1":
    app = server.streamable_http_app()
    app.router.routes.extend(server.sse_app().routes)
else:
    app = server.streamable_http_app(streamable_http_path=PATHS["streamable_http_path"])

listener = socket.create_server(("127.0.0.1", 0))
print("listening on {}:{}".format(*listener.getsockname()), flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
