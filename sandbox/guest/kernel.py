"""Runs the cells that the guest sends on descriptor 3, in one lasting namespace."""

from __future__ import annotations

import ast
import contextlib
import importlib
import itertools
import json
import linecache
import os
import signal
import site
import sys
import types
import warnings

from imports import Imports
from notebook import Notebook

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import Callable
    from typing import Any, BinaryIO

SHELL_LINE = "!"  # among the tools, but only judges
PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
CO_COROUTINE = 0x80


def send(stream: BinaryIO, message: object) -> None:
    body = json.dumps(message, default=plain, allow_nan=False).encode()
    stream.write(len(body).to_bytes(4, "big") + body)
    stream.flush()


def receive(stream: BinaryIO) -> Any:
    header = stream.read(4)
    if len(header) < 4:
        raise EOFError
    return json.loads(stream.read(int.from_bytes(header, "big")))


def plain(value: Any) -> object:
    """Turns paths and NumPy's values into what JSON can hold."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a tool cannot be given a {type(value).__name__}")


class ToolError(Exception):
    """A tool failed, or the call was refused."""

    __module__ = "tools"


class Tools(types.ModuleType):
    """Each tool is a function that takes keyword arguments and returns text."""

    ToolError = ToolError

    def __init__(self) -> None:
        super().__init__("tools", self.__doc__)
        self._cell: dict[str, Any] = {}

    def _names(self) -> dict[str, str]:
        tools = [name for name in self._cell.get("Tools") or [] if name != SHELL_LINE]
        return {name.replace("-", "_"): name for name in tools} | {name: name for name in tools}

    def __dir__(self) -> list[str]:
        return [name for name in self._names() if "-" not in name]

    def __getattr__(self, name: str) -> Callable[..., str] | list[str]:
        if name == "__all__":
            return [*dir(self), "ToolError"]
        tool = self._names().get(name)
        if tool is None:
            raise AttributeError(f"there is no tool {name!r}; the tools are: {', '.join(dir(self)) or 'none'}")

        def call(*positional: object, **arguments: object) -> str:
            if positional:
                raise TypeError(f"tools.{name}() takes keyword arguments only")
            return self._call(tool, arguments)

        return call

    def _judge(self, script: str) -> str:
        """Returns why the shell policy would ask about a script, if it would, and raises its denial."""
        return self._call(SHELL_LINE, {"code": "%%sh\n" + script})

    def _call(self, tool: str, arguments: dict[str, object]) -> str:
        import socket

        with socket.socket() as connection:
            connection.connect(("127.0.0.1", self._cell["ToolPort"]))
            with open(connection.fileno(), "wb", closefd=False) as request:
                send(request, {"Token": self._cell["Token"], "Tool": tool, "Arguments": arguments})
            try:
                with connection.makefile("rb") as reply:
                    result = receive(reply)
            except (EOFError, ConnectionError):
                raise ToolError("the call was dropped: its arguments are too large, or too many ran at once") from None
        if result["Failed"]:
            raise ToolError(result["Text"])
        return str(result["Text"])


class Kernel:
    def __init__(self) -> None:
        # A real __main__ lets pickle, and so multiprocessing, find what cells define.
        self.main = sys.modules["__main__"] = types.ModuleType("__main__")
        self.tools = sys.modules["tools"] = Tools()
        self.numbers = itertools.count(1)
        self.loop: AbstractEventLoop | None = None
        self.proxy = ""
        self.busy = False
        self.notebook = Notebook(vars(self.main), self.tools._judge)
        self.imports = Imports(self.notebook.adapters)
        sys.meta_path.insert(0, self.imports)
        warnings.filterwarnings("ignore", message=".*(non-interactive|non-GUI backend).*")

    def serve(self) -> None:
        os.set_blocking(3, True)
        with open(os.dup(3), "rb") as requests, open(os.dup(3), "wb") as replies:
            os.close(3)
            pid = os.getpid()
            while True:
                status = self.run(receive(requests))
                if os.getpid() != pid:  # the cell forked, and this is the child
                    os._exit(status)
                send(replies, status)

    def interrupt(self, *_: object) -> None:
        if self.busy:
            self.busy = False
            raise KeyboardInterrupt

    def run(self, cell: dict[str, Any]) -> int:
        if cell["Preload"]:
            return 0 if self.imports.preload(cell["Preload"], self.notebook.rehearse) else 1
        for pid in cell["Reap"] or []:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
        self.tools._cell = cell
        self.set_proxy(cell["Proxy"])
        signal.signal(signal.SIGINT, self.interrupt)
        if getattr(sys.stdin, "closed", False):  # exit() closes it
            sys.stdin = open(os.devnull)  # noqa: SIM115 (it stays open)
        try:
            try:
                self.busy = True
                self.execute(cell["Source"])
            finally:
                try:
                    self.notebook.show_figures()
                finally:
                    self.busy = False
        except BaseException as error:  # noqa: BLE001 (no cell may end the kernel)
            report(error)
            return 1
        finally:
            flush()
        return 0

    def set_proxy(self, proxy: str) -> None:
        if proxy == self.proxy:
            return
        self.proxy = proxy
        for name in PROXY_VARIABLES:
            if proxy:
                os.environ[name] = proxy
            else:
                os.environ.pop(name, None)
        if "urllib.request" in sys.modules:  # its opener remembers the old variables
            sys.modules["urllib.request"].install_opener(None)

    def execute(self, source: str) -> None:
        name = f"<cell {next(self.numbers)}>"
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        tree = compile(source, name, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
        assert isinstance(tree, ast.Module)
        if "import" in source:
            notice_installs()
        if "multiprocessing" in source or "ProcessPool" in source:
            prefer_fork()
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        self.evaluate(tree, name, "exec")
        if isinstance(last, ast.Expr):
            value = self.evaluate(ast.Expression(last.value), name, "eval")
            if value is not None and not source.rstrip().endswith(";"):
                self.notebook.display(value)

    def evaluate(self, tree: ast.Module | ast.Expression, name: str, mode: str) -> object:
        code = compile(tree, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        value = eval(code, vars(self.main))
        if not code.co_flags & CO_COROUTINE:
            return value
        import asyncio

        if self.loop is None or self.loop.is_closed():
            self.loop = asyncio.new_event_loop()
        task = self.loop.create_task(value)
        try:
            return self.loop.run_until_complete(task)
        finally:
            task.cancel()  # or an interrupted cell would go on during the next


def notice_installs() -> None:
    """Makes what pip installed since the interpreter started importable."""
    user_site = site.getusersitepackages()
    if user_site not in sys.path and os.path.isdir(user_site):
        sys.path.insert(1, user_site)  # ahead of the image's own versions
        site.addsitedir(user_site)
    importlib.invalidate_caches()


def prefer_fork() -> None:
    """Keeps the one start method under which workers know what cells defined."""
    import multiprocessing

    if multiprocessing.get_start_method(allow_none=True) is None and sys.version_info >= (3, 14):
        multiprocessing.set_start_method("fork")


def report(error: BaseException) -> None:
    """Prints a traceback without the kernel's own frames."""
    import traceback

    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [frame for frame in summary.stack if frame.filename != "<kernel>"]
    text = "".join(summary.format())
    if isinstance(error, SystemExit):
        text += "The interpreter keeps running, with its variables.\n"
    elif isinstance(error, EOFError) and "reading a line" in str(error):
        text += "Nobody can type an answer here; put the value in the code.\n"
    flush()
    os.write(2, text.encode(errors="backslashreplace"))


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # a cell may have closed or replaced it
            stream.flush()
