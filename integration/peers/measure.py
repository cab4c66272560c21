"""Prints the peers' CPU per call, in microseconds, on the result in a file: `measure.py FILE`.

With `--serve` after the file, the script runs as mcp-compressor's upstream MCP server.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

CALL_COUNT = 200
RESULT = Path(sys.argv[1]).read_text()


def serve() -> None:
    results = {
        "initialize": {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "bench", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "search_issues", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": RESULT}]},
    }
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            result = results.get(message["method"])
            body = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}), flush=True)


def measure_pii_scan() -> float:
    from cpex_pii_filter.pii_filter_rust import PIIDetectorRust

    detector = PIIDetectorRust({})
    times = []
    for _ in range(CALL_COUNT):
        start = time.process_time_ns()
        detector.detect(RESULT)
        times.append(time.process_time_ns() - start)
    return statistics.median(times) / 1000


def read_cpu_nanoseconds(process_id: int) -> int:
    stats = Path(f"/proc/{process_id}/task").glob("*/schedstat")
    return sum(int(stat.read_text().split()[0]) for stat in stats)


def measure_compressor() -> float:
    program = str(Path(sys.executable).with_name("mcp-compressor"))
    command = [program, "--shrinkfit", "--", sys.executable, *sys.argv, "--serve"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as proxy:

        def send(**message: object) -> bytes:
            assert proxy.stdin and proxy.stdout
            proxy.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            proxy.stdin.flush()
            return proxy.stdout.readline() if "id" in message else b""

        client = {"name": "bench", "version": "1"}
        initialize_params = {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": client,
        }
        send(id=0, method="initialize", params=initialize_params)
        send(method="notifications/initialized")
        tools = json.loads(send(id=1, method="tools/list"))["result"]["tools"]
        invoke = next(tool["name"] for tool in tools if tool["name"].endswith("invoke_tool"))
        call = {"name": invoke, "arguments": {"tool_name": "search_issues", "tool_input": {}}}
        before = read_cpu_nanoseconds(proxy.pid)
        for number in range(CALL_COUNT):
            response = json.loads(send(id=2 + number, method="tools/call", params=call))
            assert not response["result"].get("isError"), response
        return (read_cpu_nanoseconds(proxy.pid) - before) / CALL_COUNT / 1000


if "--serve" in sys.argv:
    serve()
else:
    peers = {
        "cpex-pii-filter: scan": measure_pii_scan(),
        "mcp-compressor --shrinkfit: trim": measure_compressor(),
    }
    print(json.dumps(peers))
