"""A headless Chromium without a network, driven through a pipe."""

import contextlib
import itertools
import json
import os
import subprocess

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    # Chromium does not start as root without it, and the pages are our own.
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


class Browser:
    def __init__(self, process):
        self.process = process
        self.numbers = itertools.count(1)
        self.events: list[dict] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log"):
            self.call(f"{domain}.enable")

    def receive(self):
        def next_byte():
            byte = self.process.stdout.read(1)
            assert byte, "the browser has ended"
            return byte

        self.events.append(json.loads(b"".join(iter(next_byte, b"\0"))))
        return self.events[-1]

    def call(self, method, **parameters):
        request = {"id": next(self.numbers), "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != request["id"]:
            pass
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, width=1200):
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False
        )
        self.events.clear()
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"]["value"]

    def each(self, selector, expression="e.innerText"):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")


@contextlib.contextmanager
def open_browser(program, folder):
    # It reads descriptor 3 and writes 4.
    line = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", "timeout", "300", program, *FLAGS]
    with subprocess.Popen(
        [*line, f"--user-data-dir={folder}", "about:blank"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"HOME": str(folder)},
    ) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
