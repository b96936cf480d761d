"""Every kind of file is written again under a limit on its size, which the system enforces in mid-write.

Python ignores the signal that comes with it, and so sees a full disk. With the default action, the signal kills.
"""

import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

resource = pytest.importorskip("resource")
TABLES = ["a.csv", "a.csv.gz", "a.parquet", "a.xlsx"]
NAMES = [*TABLES, "a.foreloom", "a.toml", "a.md", "a.html", "a.png", "a.pdf", "a.checkpoint", "a.study"]


def writers():
    import foreloom as fl
    from foreloom.core.storage import write_container
    from foreloom.report.charts.figures import save_figure
    from foreloom.testing.tables import series

    table, task = series(60), {"horizon": 3, "model": "ridge"}
    model = fl.fit(table, **task)
    page, figure = model.report(table), model.plot_coverage()
    page.save("first.html")
    trials = iter(range(1, 99))

    def tune(path):
        return fl.tune(table, trials=next(trials), study=path, **task)

    return dict.fromkeys(TABLES, lambda path: model.predict(table, out=path)) | {
        "a.foreloom": model.save,
        "a.toml": model.save_config,
        "a.md": lambda path: fl.backtest(table, horizon=3, models=["naive"], windows=2, scores=path),
        "a.html": page.save,
        "a.png": partial(save_figure, figure),
        "a.pdf": partial(save_figure, figure),
        "a.checkpoint": lambda path: write_container(path, "checkpoint", 1, {}, model.forecaster.state()),
        "a.study": tune,
    }


def limited(write, path, size, action):
    """In a child process: its exit status, and what it had to say."""
    from foreloom import FileError

    ours, theirs = os.pipe()
    if not (child := os.fork()):
        os.dup2(theirs, 2)
        signal.signal(signal.SIGXFSZ, action)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        try:
            write(path)
        except BaseException as error:
            os.write(theirs, str(error if isinstance(error, FileError) else repr(error)).encode())
        os._exit(0)
    os.close(theirs)
    with os.fdopen(ours) as pipe:
        return pipe.read(), os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def experiment():
    found = {}
    for name, write in writers().items():
        (folder := Path(name.replace(".", "-"))).mkdir()
        write(path := folder / name)
        old, appended = path.read_bytes(), name == "a.study"
        size = len(old) + 40 if appended else len(old) // 2
        said, _ = limited(write, path, size, signal.SIG_IGN)
        left, whole = [each.name for each in folder.iterdir()], [path.read_bytes().startswith(old)]
        _, status = limited(write, path, size, signal.SIG_DFL)
        whole.append(path.read_bytes().startswith(old))
        write(path)
        found[name] = {"said": said, "left": left, "status": status, "whole": whole}
    return found


def test_a_full_disk_or_a_kill_leaves_the_old_file_whole(tmp_path):
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run([sys.executable, __file__], cwd=tmp_path, env=environment, stdout=subprocess.PIPE, check=True)
    advice = "(File too large); free some space, or choose a path on another disk."
    assert json.loads(done.stdout) == {
        name: {
            "said": f"Cannot write '{name.replace('.', '-')}/{name}' {advice}",
            "left": [name],
            "status": -signal.SIGXFSZ,
            "whole": [True, True],
        }
        for name in NAMES
    }


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_behind_standard_output_is_one_sentence():
    command = [sys.executable, "-m", "foreloom", "forecast", "-", "--horizon", "1", "--model", "naive"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, input="y\n5\n3\n8\n4\n6\n", stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("Error: Cannot write standard output (No space left on device);")


if __name__ == "__main__":
    print(json.dumps(experiment()))
