"""Builds the Python environment that sandboxes have at /opt/toolgate.

    install.py FOLDER [--usual] [PACKAGE...]

With no package named, or with --usual, it installs the usual ones. It always
installs again what the present /opt/toolgate was asked for.
A FOLDER that ends in .tar is an archive.
"""

from __future__ import annotations

import os
import re
import shutil
import ssl
import subprocess
import sys
import tarfile
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path

USUAL = [
    "pandas", "matplotlib",  # tables and charts
    "openpyxl", "xlrd", "python-docx", "python-pptx",  # Office files
    "pypdf", "reportlab",  # PDF, to read and to write
    "requests",
    "noto-cjk-sans-otc==0.0.1",  # a font for Chinese, Japanese and Korean
]  # fmt: skip

HOME = Path("/opt/toolgate")
PYTHON = os.path.realpath(sys.executable)
# The packages are outside the environment's own site-packages, which would come
# before the user's and so keep a session from installing another version.
PATH_FILE = (
    "import os, site, sys; user = site.getusersitepackages(); os.path.isdir(user) and site.addsitedir(user); "
    "site.addsitedir(sys.prefix + '/packages')\n"
)


def main(destination: Path, named: list[str]) -> None:
    earlier = HOME / "requirements.txt"
    asked = earlier.read_text().splitlines() if earlier.exists() else []
    for name in named or ["--usual"]:
        asked += USUAL if name == "--usual" else [name]
    requirements = {project(requirement): requirement for requirement in ["pip", *asked]}.values()

    folder = destination.with_suffix("") if destination.suffix == ".tar" else destination
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "requirements.txt").write_text("".join(f"{requirement}\n" for requirement in requirements))
    if bundle := ssl.get_default_verify_paths().cafile:  # the system's, which a company adds its own authority to
        os.environ.setdefault("PIP_CERT", bundle)
    options = ["--quiet", "--no-cache-dir", "--prefer-binary", "--no-warn-conflicts", f"--target={folder}/packages"]
    if subprocess.run([*pip(), "install", *options, "--", *requirements], check=False).returncode:
        sys.exit(1)
    make_environment(folder)
    offer_fonts(folder / "packages")
    print(*sorted(path.stem for path in folder.glob("packages/*.dist-info")))
    if folder != destination:
        pack(folder, destination)


def project(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def pip() -> list[str]:
    """Returns the command for pip, which Debian's python3 comes without."""
    command = [sys.executable, "-m", "pip"]
    if subprocess.run([*command, "--version"], capture_output=True, check=False).returncode == 0:
        return command
    if "PIP_INDEX_URL" not in os.environ:
        sys.exit("there is no pip here; install it, or set PIP_INDEX_URL to a package index that has it")
    page = os.environ["PIP_INDEX_URL"].rstrip("/") + "/pip/"
    try:
        with urllib.request.urlopen(page, timeout=60) as listing:
            links = re.findall(r'href="([^"#]*pip-([\d.]+)-py3-none-any\.whl)', listing.read().decode())
        # From the newest back, until one runs on this Python.
        for link, _ in sorted(links, key=lambda link: [int(n) for n in link[1].split(".")], reverse=True)[:12]:
            wheel = tempfile.mkdtemp() + "/pip.whl"
            urllib.request.urlretrieve(urllib.parse.urljoin(page, link), wheel)
            command = [sys.executable, wheel + "/pip"]
            if subprocess.run([*command, "install", "--help"], capture_output=True, check=False).returncode == 0:
                return command
    except OSError as error:
        sys.exit(f"there is no pip here, and it cannot be fetched from the package index: {error}")
    sys.exit("there is no pip here, and the package index has none for this Python")


def make_environment(folder: Path) -> None:
    """Writes a virtual environment that works wherever it is put."""
    (folder / "pyvenv.cfg").write_text(f"home = {os.path.dirname(PYTHON)}\ninclude-system-site-packages = true\n")
    site = folder / f"lib/python3.{sys.version_info.minor}/site-packages"
    site.mkdir(parents=True)
    (site / "toolgate.pth").write_text(PATH_FILE)
    (folder / "packages/bin").mkdir(exist_ok=True)
    scripts = Path(shutil.move(folder / "packages/bin", folder / "bin"))
    for script in filter(Path.is_file, scripts.iterdir()):
        first, _, rest = script.read_bytes().partition(b"\n")
        if first.startswith(b"#!") and b"python" in first:
            script.write_bytes(f"#!{HOME}/bin/python3\n".encode() + rest)
    for name in ("python", "python3"):
        (scripts / name).symlink_to(PYTHON)


def offer_fonts(packages: Path) -> None:
    """Lets matplotlib find the font for CJK, and fall back on it."""
    data = packages / "matplotlib/mpl-data"
    if not data.exists():
        return
    for font in packages.glob("noto_cjk*/*.ttc"):
        (data / "fonts/ttf" / font.name).symlink_to(os.path.relpath(font, data / "fonts/ttf"))
        settings = data / "matplotlibrc"
        settings.write_text(re.sub(r"(?m)^#?font\.family:.*", r"\g<0>, Noto Sans CJK JP", settings.read_text()))


def pack(folder: Path, destination: Path) -> None:
    with tarfile.open(destination, "w") as archive:
        for path in sorted(folder.rglob("*")):
            archive.add(path, str(path.relative_to(folder)), recursive=False)
            if not path.is_dir():
                path.unlink()  # the folder is in memory


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
