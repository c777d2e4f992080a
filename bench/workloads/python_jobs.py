"""Drives code that others have written. Usage: python_jobs.py numpy|server ROUNDS"""

import http.server
import importlib
import os
import socket
import sys


def analyse(rounds: int) -> None:
    numpy = importlib.import_module("numpy")
    values = numpy.random.default_rng(1).normal(size=(300, 40))
    text = [",".join(map(str, row)) for row in values[:50]]
    for _ in range(rounds):
        masked = numpy.ma.masked_less(values, -1)
        numpy.ma.median(masked, axis=0)
        numpy.percentile(values, [5, 50, 95], axis=1)
        numpy.polyfit(values[:, 0], values[:, 1], 5)
        numpy.linalg.eigh(numpy.corrcoef(values.T))
        numpy.histogram2d(values[:, 2], values[:, 3])
        numpy.array2string(numpy.genfromtxt(text, delimiter=",")[:10])


def be_client(port: int, rounds: int) -> None:
    for path in [b"/", b"/client.py"] * rounds:
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(b"GET " + path + b" HTTP/1.0\r\nHost: a\r\nAccept: */*\r\n\r\n")
            while connection.recv(1 << 16):
                pass


def serve(rounds: int) -> None:
    os.chdir(os.path.dirname(http.__file__))
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
    sys.stderr = open(os.devnull, "w", encoding="utf-8")
    if os.fork() == 0:
        be_client(server.server_port, rounds)
        os._exit(0)
    for _ in range(2 * rounds):
        server.handle_request()
    os.wait()


{"numpy": analyse, "server": serve}[sys.argv[1]](int(sys.argv[2]))
