"""The processes that run each library, one request at a time."""

import json
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = ["darts", "pytorch_forecasting", "neuralforecast"]


class Libraries:
    """Each library's process is started when first asked and then kept, so that they take turns without importing."""

    def __init__(self, folder):
        self.peer_python, self._running = folder / "bin" / "python", {}
        if not self.peer_python.exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([self.peer_python, "-m", "pip", "install", "-qq", "-r", HERE / "peers.txt"], check=True)

    def ask(self, library, measurement, *arguments):
        if library not in self._running:
            command = [self.peer_python if library in PEERS else sys.executable, HERE / "worker.py", library]
            self._running[library] = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        process = self._running[library]
        print(json.dumps([measurement, arguments], default=asdict), file=process.stdin, flush=True)
        answer = json.loads(process.stdout.readline())
        if "error" in answer:
            raise RuntimeError(f"{library}: {answer['error']}")
        return answer["result"]

    def in_each_precision(self, peers, measurement, work, *arguments):
        """Each peer's figure in float32, and in bfloat16 where it runs so."""
        figures = {}
        for peer in peers:
            figures[peer] = self.ask(peer, measurement, replace(work, bfloat16=False), *arguments)
            try:
                figures[f"{peer}, bfloat16"] = self.ask(peer, measurement, replace(work, bfloat16=True), *arguments)
            except RuntimeError as error:
                print(f"No bfloat16 in {error}"[:200], file=sys.stderr)
        return figures

    def close(self):
        while self._running:
            self._running.popitem()[1].communicate()
