"""The work of scripts/check-otlp, in a Python that has the makers' bindings.

Usage: against_makers.py TOOL RECEIVER
"""

import collections
import gzip
import http.server
import importlib
import json
import os
import pathlib
import socket
import subprocess
import sys
import tempfile
import threading
import urllib.request
from typing import Any

import decoder

BINDINGS = importlib.import_module("opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2")
JSON_FORMAT = importlib.import_module("google.protobuf.json_format")
PROGRAM = ["sqlite3", ":memory:", "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1500000) "
           "SELECT count(DISTINCT printf('%x', i * 7919 % 1000003)) FROM n", ".shell sleep 0.3"]


def run(*command: str) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def read_with_bindings(body: bytes) -> list[dict[str, Any]]:
    request = BINDINGS.ExportProfilesServiceRequest.FromString(body)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "the bindings do not know a field"
    samples = decoder.samples_of(request)
    assert samples == decoder.samples_of(decoder.decode(body)), "the tests' decoder reads something else"
    return samples


class Receiver:
    """The Collector's. It checks no index, so what it hands on is read back."""

    def __init__(self, program: str, folder: pathlib.Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        self.url = "http://" + address
        self.process = subprocess.Popen([program, address], stdout=subprocess.PIPE, cwd=folder)
        assert self.process.stdout and self.process.stdout.readline() == b"ready\n"
        self.lines: list[bytes] = []
        self.reader = threading.Thread(target=self.lines.extend, args=[self.process.stdout])
        self.reader.start()

    def __enter__(self) -> "Receiver":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()
        self.reader.join()

    def post(self, body: bytes) -> None:
        headers = {"Content-Type": "application/x-protobuf"}
        urllib.request.urlopen(urllib.request.Request(self.url + "/v1development/profiles", body, headers)).close()

    def samples(self) -> list[dict[str, Any]]:
        requests = [JSON_FORMAT.Parse(line, BINDINGS.ExportProfilesServiceRequest()) for line in self.lines]
        for request in requests:
            # The Collector prints the value that entry 0 lacks as an empty one.
            if not request.dictionary.attribute_table[0].value.ByteSize():
                request.dictionary.attribute_table[0].ClearField("value")
            # It also moves a resource's text into the table of strings.
            strings = request.dictionary.string_table
            for entry in (entry for each in request.resource_profiles for entry in each.resource.attributes):
                entry.key = entry.key or strings[entry.key_strindex]
                if entry.value.HasField("string_value_strindex"):
                    entry.value.string_value = strings[entry.value.string_value_strindex]
        return [sample for request in requests for sample in decoder.samples_of(request, may_have_unused=True)]


def total(samples: list[dict[str, Any]], kind: str) -> int:
    return sum(sample["value"] for sample in samples if sample["type"] == kind)


def check_report(tool: str, receiver_program: str, folder: pathlib.Path) -> None:
    run(tool, "record", "--off-cpu", "-o", f"{folder}/a.db", "--", *PROGRAM)
    run(tool, "report", f"{folder}/a.db", "-o", f"{folder}/a.otlp")
    body = (folder / "a.otlp").read_bytes()
    samples = read_with_bindings(body)
    on_cpu = [sample for sample in samples if sample["period_type"] == "cpu/nanoseconds"]
    stacks: collections.Counter[str] = collections.Counter()
    for sample in on_cpu:
        names = [sample["attributes"]["thread.name"], *(frame["name"] for frame in sample["frames"])]
        stacks[";".join(names)] += sample["value"]
    folded = run(tool, "report", f"{folder}/a.db", "--on-cpu", "--format", "folded").splitlines()
    assert stacks == {line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1]) for line in folded}, "the stacks differ"
    assert total(samples, "off_cpu/nanoseconds") >= 250_000_000, "the program's sleep is missing"
    with Receiver(receiver_program, folder) as receiver:
        receiver.post(body)
    assert receiver.samples() == samples, "the Collector reads something else"
    print(f"report: the bindings and the Collector read {len(stacks)} stacks with {stacks.total()} samples, as folded")


def run_agent(tool: str, folder: pathlib.Path, url: str, program: list[str]) -> None:
    mounts = [line.split() for line in pathlib.Path("/proc/mounts").read_text().splitlines()]
    mount = next(fields[1] for fields in mounts if fields[2] == "cgroup2")
    own = pathlib.Path("/proc/self/cgroup").read_text().split("0::")[1].splitlines()[0]
    cgroup = pathlib.Path(f"{mount}{own}/unspool-check-otlp-{os.getpid()}")
    cgroup.mkdir()
    command = [tool, "agent", "--store", f"{folder}/agent.db", "--cgroup", str(cgroup), "--window", "1s", "--otlp", url]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as agent:
        try:
            assert agent.stderr and any("sampling with" in line for line in agent.stderr), "the agent has not started"
            run("sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(cgroup), *program)
        finally:
            agent.terminate()
            sys.stderr.write(agent.communicate()[1])
            cgroup.rmdir()


def check_agent(tool: str, receiver_program: str, folder: pathlib.Path) -> None:
    bodies = []

    class Keeper(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            bodies.append(gzip.decompress(self.rfile.read(int(self.headers["Content-Length"]))))
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")

    def check(samples: list[dict[str, Any]], reader: str) -> None:
        reported = json.loads(run(tool, "report", f"{folder}/agent.db", "--format", "json"))["samples"]
        assert total(samples, "samples/count") == reported, f"{reader}: not the {reported} samples of the report"
        named = [sample for sample in samples if "sqlite3VdbeExec" in [frame["name"] for frame in sample["frames"]]]
        assert total(named, "samples/count") > reported / 2, f"{reader}: names are missing"
        print(f"agent: {reader} read the report's {reported} samples, most of them in sqlite3VdbeExec")

    with Receiver(receiver_program, folder) as receiver:
        run_agent(tool, folder, receiver.url, PROGRAM)
    check(receiver.samples(), "the Collector")
    run("sqlite3", f"{folder}/agent.db", "DELETE FROM shipping")  # so that it ships all again
    with http.server.HTTPServer(("127.0.0.1", 0), Keeper) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        run_agent(tool, folder, f"http://127.0.0.1:{server.server_port}", ["true"])
        server.shutdown()
    check([sample for body in bodies for sample in read_with_bindings(body)], "the bindings")


def main() -> None:
    os.environ["no_proxy"] = "*"
    with tempfile.TemporaryDirectory() as folder:
        check_report(sys.argv[1], sys.argv[2], pathlib.Path(folder))
        check_agent(sys.argv[1], sys.argv[2], pathlib.Path(folder))


if __name__ == "__main__":
    main()
