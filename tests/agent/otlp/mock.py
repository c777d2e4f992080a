"""A receiver on loopback that answers as the files in the current folder tell it to.

Usage: mock.py [PEM]      With a key and its certificate it speaks TLS, and wants that certificate of its clients too.

It writes its URL to `url`. Request N, from 0, is kept as N.head and, unpacked, N.body. Its answer is the bytes of
N.answer, or else of `answer`. An empty answer drops the connection.
"""

import gzip
import http.server
import itertools
import pathlib
import ssl
import sys

NUMBERS = itertools.count()


def publish(name: str, contents: bytes) -> None:
    pathlib.Path(name + ".part").write_bytes(contents)
    pathlib.Path(name + ".part").rename(name)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        number = next(NUMBERS)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        own = pathlib.Path(f"{number}.answer")
        answer = (own if own.exists() else pathlib.Path("answer")).read_bytes()
        publish(f"{number}.head", f"{self.path}\n{self.headers}".encode())
        publish(f"{number}.body", gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
        self.wfile.write(answer)


def main() -> None:
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        if sys.argv[1:]:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=sys.argv[1])
            context.load_cert_chain(sys.argv[1])
            context.verify_mode = ssl.CERT_REQUIRED
            server.socket = context.wrap_socket(server.socket, server_side=True)
        publish("url", f"http{'s' if sys.argv[1:] else ''}://127.0.0.1:{server.server_port}".encode())
        server.serve_forever()


if __name__ == "__main__":
    main()
