"""A loopback server that plays a script in OpenAI's streaming format."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class OpenAIServer:
    """A step is text, `(tool, arguments)`, a list of both, or a function from the request body.

    The last step repeats. `requests` holds the bodies, and `delay` paces the words.
    """

    def __init__(self, *steps, delay=0.0):
        self.steps, self.delay, self.requests = steps, delay, []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.script = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        self.env = {
            "CODEMATE_MODEL": "openai/scripted",
            "CODEMATE_API_BASE": self.url,
            "OPENAI_API_KEY": "test",
        }

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def sent(self, number=-1):
        """One request's messages, as searchable text."""
        return json.dumps(self.requests[number]["messages"], ensure_ascii=False)

    def deltas(self, body):
        self.requests.append(body)
        step = self.steps[min(len(self.requests), len(self.steps)) - 1]
        step = step(body) if callable(step) else step
        calls = 0
        for part in step if isinstance(step, list) else [step]:
            if isinstance(part, str):
                for word in re.findall(r"\S+\s*|\s+", part):
                    time.sleep(self.delay)
                    yield {"role": "assistant", "content": word}, None
            else:
                function = {"name": part[0], "arguments": json.dumps(part[1])}
                call = {"index": calls, "id": f"call_{len(self.requests)}_{calls}"}
                yield {"tool_calls": [call | {"type": "function", "function": function}]}, None
                calls += 1
        yield {}, "tool_calls" if calls else "stop"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        try:
            for delta, finish in self.server.script.deltas(body):
                self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])
            usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
            self._chunk(choices=[], usage=usage)
            self.wfile.write(b"data: [DONE]\n\n")
        except ConnectionError:
            return  # The client interrupted the stream.

    def _chunk(self, **fields):
        head = {"id": "reply", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
        self.wfile.write(f"data: {json.dumps(head | fields)}\n\n".encode())

    def log_message(self, *_):
        """Stay quiet."""
