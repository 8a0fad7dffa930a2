"""A loopback stand-in for an OpenAI-compatible provider: Files, fine-tuning jobs and chat completions.

with ProviderStandIn() as provider:
    provider.add_file("rows.jsonl", b"...")
    provider.reply = lambda request: "text"  # or a whole assistant message
    EndpointModel("any", provider.base_url)
"""

import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class ProviderStandIn:
    """`key`, if given, is the only key accepted. A fine-tuning job ends as `outcome` once `hold` is false."""

    def __init__(self, key=None, page_size=2):
        self.key, self.page_size = key, page_size
        self.files, self.contents, self.jobs = {}, {}, {}
        self.chats = []
        self.received = []
        self.reply = lambda request: request["messages"][-1]["content"]
        self.hold, self.outcome = False, "succeeded"
        # (method, path) -> statuses to answer with, one a request, after doing what was asked.
        self.faults = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.base_url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add_file(self, filename, content, purpose="fine-tune"):
        file_id = f"file-{len(self.contents) + 1}"
        self.contents[file_id] = content
        self.files[file_id] = {
            "id": file_id,
            "object": "file",
            "bytes": len(content),
            "created_at": 1_700_000_000 + len(self.contents),
            "filename": filename,
            "purpose": purpose,
            "status": "processed",
        }
        return file_id

    def answer(self, method, path, query, body):
        match method, path.strip("/").split("/")[1:]:
            case "GET", ["files"]:
                files = [file for file in self.files.values() if query.get("purpose") in (None, file["purpose"])]
                return self._page(files, query)
            case "POST", ["files"]:
                upload = body["file"]
                purpose = body["purpose"].get_payload()
                return self.files[self.add_file(upload.get_filename(), upload.get_payload(decode=True), purpose)]
            case "GET", ["files", file_id]:
                return self.files[file_id]
            case "GET", ["files", file_id, "content"]:
                return self.contents[file_id]
            case "POST", ["fine_tuning", "jobs"]:
                job_id = f"ftjob-{len(self.jobs) + 1}"
                self.jobs[job_id] = {**body, "id": job_id, "status": "running", "created_at": 1_700_000_000}
                return self.jobs[job_id]
            case "GET", ["fine_tuning", "jobs"]:
                return self._page(list(self.jobs.values())[::-1], query)
            case "GET", ["fine_tuning", "jobs", job_id]:
                return self._advanced(self.jobs[job_id])
            case "GET", ["fine_tuning", "jobs", job_id, "events"]:
                return self._page([_metrics_event(step) for step in (3, 2, 1)], query)
            case "POST", ["fine_tuning", "jobs", job_id, "cancel"]:
                self.jobs[job_id]["status"] = "cancelled"
                return self.jobs[job_id]
            case "POST", ["chat", "completions"]:
                return self._chat(body)
        raise KeyError(path)

    def _page(self, items, query):
        start = [item["id"] for item in items].index(query["after"]) + 1 if "after" in query else 0
        end = start + min(self.page_size, int(query.get("limit", self.page_size)))
        return {"object": "list", "data": items[start:end], "has_more": end < len(items)}

    def _advanced(self, job):
        if job["status"] == "running" and not self.hold:
            job["status"] = self.outcome
            if self.outcome == "succeeded":
                job["fine_tuned_model"] = f"ft:{job['model']}:{job.get('suffix')}:{job['id']}"
            else:
                job["error"] = {"code": "invalid_training_file", "message": "The training file was rejected."}
        return job

    def _chat(self, request):
        self.chats.append(request)
        reply = self.reply(request)
        message = {"role": "assistant", "content": reply} if isinstance(reply, str) else reply
        choice = {"index": 0, "message": message, "finish_reason": message.get("finish_reason", "stop")}
        return {"id": "chat", "object": "chat.completion", "model": request["model"], "choices": [choice]}


def _metrics_event(step):
    data = {"step": step, "total_steps": 3, "train_loss": 1 / step}
    return {"id": f"event-{step}", "type": "metrics", "level": "info", "message": f"Step {step}/3", "data": data}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, url = self.server.provider, urlsplit(self.path)
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        provider.received.append(raw)
        key = self.headers.get("authorization", "").removeprefix("Bearer ")
        if provider.key not in (None, key):
            return self._send(401, {"error": {"message": f"Incorrect API key provided: {key}"}})
        try:
            answer = provider.answer(self.command, url.path, dict(parse_qsl(url.query)), self._parsed(raw))
        except KeyError as error:
            return self._send(404, {"error": {"message": f"No such thing: {error}"}})
        if faults := provider.faults.get((self.command, url.path)):
            return self._send(faults.pop(0), {"error": {"message": f"Something went wrong for {key}"}})
        return self._send(200, answer)

    do_POST = do_GET

    def _parsed(self, raw):
        kind = self.headers.get("content-type", "")
        if not kind.startswith("multipart/"):
            return json.loads(raw or "{}")
        form = message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + raw, policy=policy.HTTP)
        return {part.get_param("name", header="content-disposition"): part for part in form.iter_parts()}

    def _send(self, status, answer):
        is_file = isinstance(answer, bytes)
        body = answer if is_file else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("content-type", "application/octet-stream" if is_file else "application/json")
        self.send_header("content-length", str(len(body)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
