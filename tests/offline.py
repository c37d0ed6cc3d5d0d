"""Cuts a command off from the network: its web proxy hangs up on every caller, and notes what it wanted."""

import socketserver
import threading


class Offline(socketserver.TCPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.attempts = []
        settings = dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{self.server_address[1]}")
        settings["no_proxy"] = "127.0.0.1,localhost"
        self.environment = settings | {name.upper(): value for name, value in settings.items()}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request, client_address):
        self.attempts.append(request.recv(200).partition(b"\r")[0])

    def server_close(self):
        self.shutdown()
        super().server_close()
