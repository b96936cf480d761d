"""Build the wheel, install it in a new environment outside the checkout, and run the main job there.

The environment borrows this interpreter's dependencies, and nothing of the checkout.
"""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
JOB = "shops.csv --id shop --target sales --known promo --horizon 14 --set members=ridge,lightgbm,tft --set max_steps=9"


def files_of(package: Path) -> set[Path]:
    files = (path.relative_to(package) for path in package.rglob("*") if path.is_file())
    return {path for path in files if "__pycache__" not in path.parts}


def check(folder: Path) -> None:
    def run(*command: str | Path) -> str:
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.run(
            command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    venv.create(folder / "env")
    scripts, packages = (
        Path(sysconfig.get_path(name, "venv", {"base": folder / "env"})) for name in ("scripts", "purelib")
    )
    run(sys.executable, "-m", "pip", "wheel", "-qq", "--no-deps", ROOT)
    run(sys.executable, "-m", "pip", "--python", "env", "install", "-qq", "--no-deps", *folder.glob("*.whl"))
    if differing := files_of(ROOT / "src/foreloom") ^ files_of(packages / "foreloom"):
        sys.exit(f"The wheel and src/foreloom differ in {', '.join(map(str, sorted(differing)))}.")

    # Python reads no .pth file in a folder that is added this way, so an editable install stays out of sight.
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    shutil.copy(ROOT / "examples/generated_shops.csv", folder / "shops.csv")
    forecast = run(
        scripts / "foreloom", "forecast", *JOB.split(), "--report", "report.html", "--save", "shops.foreloom"
    )
    if len(forecast.splitlines()) != 1 + 3 * 14 or "<svg" not in (folder / "report.html").read_text("utf-8"):
        sys.exit("The installed wheel gave an incomplete forecast or report.")
    if run(scripts / "foreloom", "predict", "shops.foreloom", "shops.csv") != forecast:
        sys.exit("The saved model did not repeat its forecast.")
    print("The wheel holds every file, and forecasts, reports, saves and predicts.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        check(Path(temporary))
