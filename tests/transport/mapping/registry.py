"""Stands in for a schema registry: the three calls of Confluent's documented API that are used."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from threading import Event, Thread
from urllib.parse import parse_qs, unquote, urlsplit

import fastavro

from tests.support import free_port


def framed(id, schema, value):
    body = BytesIO()
    fastavro.schemaless_writer(body, schema, value)
    return b"\0" + id.to_bytes(4) + body.getvalue()


class StandInRegistry:
    """A context manager. Set `status` for an outage, and clear `awake` for one that hangs."""

    def __init__(self):
        self.answers, self.in_contexts, self.asked = {}, {}, []
        self.status = self.authorization = self.cluster = None
        self.awake = Event()
        self.awake.set()
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, answer = registry.answer(self.path, self.headers)
                self.send_response(status)
                self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", free_port()), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def add(self, id, schema, subject=None, references=(), context="", **more):
        """`id` may be a GUID. A `context` is written as it stands before a subject: ":.name:"."""
        listed = [{"name": name, "subject": name, "version": 1} for name in references]
        answer = {"schema": json.dumps(schema), **more} | ({"references": listed} if listed else {})
        if context:
            answer["subject"] = context + subject
            self.in_contexts[str(id), subject] = answer
        else:
            self.answers["schemas", "ids" if isinstance(id, int) else "guids", str(id)] = answer
        self.answers["subjects", f"{context}{subject}", "versions", "1"] = answer

    def answer(self, path, headers):
        self.asked.append(path)
        self.awake.wait()
        if self.status:
            return self.status, {"error_code": self.status, "message": "Not now"}
        if (headers["Authorization"], headers["target-sr-cluster"]) != (
            self.authorization,
            self.cluster,
        ):
            return 401, {"error_code": 401, "message": "Unauthorized"}
        parts = tuple(map(unquote, path.partition("?")[0].split("/")[1:]))
        if parts[1] == "ids":
            if int(parts[2]) >= 2**31:  # not a Java int, so the route does not match
                return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
            [subject] = parse_qs(urlsplit(path).query).get("subject", [None])
            if (parts[2], subject) in self.in_contexts:
                return 200, self.in_contexts[parts[2], subject]
        if parts in self.answers:
            return 200, self.answers[parts]
        return 404, {"error_code": 40403 if parts[0] == "schemas" else 40401, "message": "None"}

    def __enter__(self):
        Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.awake.set()
        self.server.shutdown()
        self.server.server_close()
