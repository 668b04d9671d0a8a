"""A proxy in front of a real server, which behaves as providers are reported to."""

import re
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

_LITERAL = re.compile(rb"\{(\d+)\}\r\n$")
HANG_UP = "hang up"


class StandIn(socketserver.ThreadingTCPServer):
    """Tests replace the hooks. A command comes without its tag, as text."""

    daemon_threads = True

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Session)
        self.upstream, self.commands, self.errors_allowed = upstream, [], None
        self.refuse = lambda folder, command: None  # or the answer to give: "NO ...", or HANG_UP
        self.rewrite = lambda command: command
        self.edit = lambda line: line  # of the server
        self.after = lambda command: None

    def settings(self):
        return {"host": "127.0.0.1", "port": self.server_address[1], "security": "none"}

    def downloads(self):
        """How many messages have been asked for in full."""
        return sum(len(uids(command)) for command in self.commands if "BODY.PEEK[]" in command)


def uids(command):
    found = re.match(r"UID FETCH ([\d,]+)", command)
    return [int(uid) for uid in found[1].split(",")] if found else []


class _Session(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        address = ("127.0.0.1", self.server.upstream)
        with socket.create_connection(address) as upstream, suppress(OSError):
            self.upstream = upstream.makefile("rwb")
            self.wfile.write(self.server.edit(self.upstream.readline()))
            folder, errors = None, 0
            while (line := self.rfile.readline()) and errors != self.server.errors_allowed:
                tag, _, command = line.decode().rstrip("\r\n").partition(" ")
                self.server.commands.append(command)
                if command.startswith(("SELECT", "EXAMINE")):
                    folder = command.partition(" ")[2].strip('"')
                if (refusal := self.server.refuse(folder, command)) == HANG_UP:
                    return
                if refusal:
                    self.wfile.write(f"{tag} {refusal}\r\n".encode())
                    errors += 1
                else:
                    self._pass_on(tag, command)

    def _pass_on(self, tag, command):
        self._send(f"{tag} {self.server.rewrite(command)}\r\n".encode())
        while line := self.upstream.readline():
            if is_last := line.startswith(f"{tag} ".encode()):
                self.server.after(command)
            literal = _LITERAL.search(line)
            rest = self.upstream.read(int(literal[1])) if literal else b""
            self.wfile.write(self.server.edit(line) + rest)
            if is_last:
                return
            if line.startswith(b"+"):
                self._send(self.rfile.readline())

    def _send(self, data):
        self.upstream.write(data)
        self.upstream.flush()


@contextmanager
def stand_in(server):
    with StandIn(server.port) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
