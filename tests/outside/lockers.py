"""The fake: lockers.py PORT [NAME...]

POST /OWNER makes a locker with an ID of its own, and GET /OWNER finds those. DELETE /ID removes one, and with
`?slowly` lists it for a while yet. GET / lists all. It starts with a locker for each NAME.
"""

import secrets
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

owners = dict.fromkeys(sys.argv[2:], "someone")


class Lockers(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, *(each for each, owner in list(owners.items()) if self.path in ("/", f"/{owner}")))

    def do_POST(self):
        owners[locker := f"l{secrets.token_hex(4)}0x"] = self.path[1:]
        self.reply(200, locker)

    def do_DELETE(self):
        locker, _, slowly = self.path[1:].partition("?")
        if locker not in owners:
            return self.reply(404)
        if slowly:
            threading.Timer(2.5, owners.pop, (locker, None)).start()
        else:
            del owners[locker]
        return self.reply(200)

    def reply(self, code, *lines):
        self.send_response(code)
        self.end_headers()
        self.wfile.write("".join(f"{each}\n" for each in lines).encode())

    def log_message(self, *_):
        pass


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Lockers).serve_forever()
