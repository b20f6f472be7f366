"""A model for the trial. It runs the user's message as a command, and answers with the result."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Model(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.reply({"data": [{"id": "scripted"}]})

    def do_POST(self) -> None:
        last = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("messages", [{}])[-1]
        function = {"name": "run_bash", "arguments": json.dumps({"command": last.get("content")})}
        call = {"id": "1", "type": "function", "function": function}
        message = {"content": last["content"]} if last.get("role") == "tool" else {"tool_calls": [call]}
        self.reply({"choices": [{"message": {"role": "assistant", **message}, "finish_reason": "stop"}]})

    def reply(self, body: object) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


ThreadingHTTPServer(("127.0.0.1", 8000), Model).serve_forever()
