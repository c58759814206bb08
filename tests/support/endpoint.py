"""A fake OpenAI-compatible endpoint, which answers by a test's script."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def say(text="", finish_reason="stop", **message):
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": text, **message},
    }
    return 200, {
        "choices": [choice],
        "usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12},
    }


def use(tool, **arguments):
    call = {
        "id": "1",
        "type": "function",
        "function": {"name": tool, "arguments": json.dumps(arguments)},
    }
    return say(finish_reason="tool_calls", tool_calls=[call])


def refuse(status, message):
    return status, {"error": {"message": message}}


@contextmanager
def scripted(script):
    """`script` takes a request's body, and gives a status and a body. Yields the base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, body = script(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After-Ms", "10")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
