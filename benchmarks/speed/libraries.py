"""The processes that run each library, one request at a time."""

import json
import statistics
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = ["darts", "pytorch_forecasting", "neuralforecast"]
TURNS = 3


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

    def contest(self, others, measurement, work, *arguments):
        """foreloom's cost and the others'. A peer runs in float32, and in bfloat16 where it can.

        foreloom and the two best then take further turns, and each has the median of its own.
        """
        entries = {name: (name, measurement, work, *arguments) for name in ("foreloom", *others)}
        for peer in sorted(set(others) & set(PEERS)):
            entries[f"{peer}, bfloat16"] = (peer, measurement, replace(work, bfloat16=True), *arguments)
        costs = {}
        for name, request in entries.items():
            try:
                costs[name] = [self.ask(*request)]
            except RuntimeError as error:
                if not name.endswith("bfloat16"):
                    raise
                print(f"No bfloat16 in {error}"[:200], file=sys.stderr)
        finalists = sorted(costs.keys() - {"foreloom"}, key=costs.get)[:2]
        for name in ["foreloom", *finalists] * (TURNS - 1):
            costs[name].append(self.ask(*entries[name]))
        medians = {name: statistics.median(each) for name, each in costs.items()}
        return medians.pop("foreloom"), medians

    def close(self):
        while self._running:
            self._running.popitem()[1].communicate()
