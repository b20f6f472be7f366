"""Imports modules ahead of need, and adapts modules as cells import them."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import time
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any


class Imports:
    """The first finder on sys.meta_path.

    What it preloads it takes out of sys.modules again. A package comes back when
    a cell imports it, unless a fresh import would by then give something else.
    """

    def __init__(self, adapters: dict[str, Callable[[Any], None]]) -> None:
        self.adapters = adapters
        self.kept: dict[str, dict[str, ModuleType]] = {}  # by package, each after those that it needs
        self.settings = matplotlib_settings()

    def preload(self, names: list[str], rehearse: Callable[[], None]) -> bool:
        """Reports whether all that is installed was loaded, and there was some."""
        before = set(sys.modules)
        loaded: list[str] = []

        def load() -> None:
            # An ordinary user cannot take a priority back, so a thread gives up its own.
            with contextlib.suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
            found = [name for name in names if self.find(name.partition(".")[0])]
            for name in found:
                importlib.import_module(name)
            rehearse()
            loaded.extend(found)

        here = sys.path.pop(0)  # the workspace, which may come to hold anything
        import threading

        thread = threading.Thread(target=load, name="preload")
        thread.start()
        thread.join()
        # To the system the thread lives a little longer, and much longer where it waits for a core.
        while os.path.exists(f"/proc/self/task/{thread.native_id}"):
            time.sleep(0.001)
        sys.path.insert(0, here)

        new = [name for name in sys.modules if name not in before]
        self.kept = {name: {} for name in new if "." not in name and is_current(name, sys.modules[name])}
        for name in new:
            if (package := self.kept.get(name.partition(".")[0])) is not None:
                package[name] = sys.modules.pop(name)
        return bool(loaded)

    def find(self, name: str, path: Sequence[str] | None = None) -> ModuleSpec | None:
        specs = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        return next(filter(None, specs), None)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name not in self.kept and name not in self.adapters:
            return None
        spec = self.find(name, path)
        if spec is not None and spec.loader is not None:
            spec.loader = Loader(self, spec.loader)  # type: ignore[assignment]
        return spec

    def restore(self, name: str) -> bool:
        """Puts a kept package back with those that it needs, and reports whether it could."""
        if name not in self.kept:
            return False
        if is_standard(name):
            return self.put_back(name)
        for package in [package for package in self.kept if not is_standard(package)]:
            if not self.put_back(package):  # and the later ones may hold on to it
                self.kept = {package: modules for package, modules in self.kept.items() if is_standard(package)}
                return False
            if package == name:
                break
        for package in [package for package in self.kept if is_standard(package) and package not in sys.modules]:
            self.put_back(package)
        return True

    def put_back(self, package: str) -> bool:
        modules = self.kept.pop(package)
        if not is_current(package, modules[package]):
            return False
        if package == "matplotlib" and self.settings != matplotlib_settings():
            return False
        sys.modules.update(modules)
        return True


class Loader:
    """Stands in for a module's own loader until the module is loaded."""

    def __init__(self, imports: Imports, own: Any) -> None:
        self.imports, self.own = imports, own
        self.restored: ModuleType | None = None

    def __getattr__(self, name: str) -> object:
        return getattr(self.own, name)

    def create_module(self, spec: ModuleSpec) -> Any:
        if not self.imports.restore(spec.name):
            return self.own.create_module(spec)
        self.restored = sys.modules[spec.name]
        return None

    def exec_module(self, module: ModuleType) -> None:
        if self.restored is not None:
            sys.modules[module.__name__] = self.restored  # which is what import returns
            return
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self.own
        self.own.exec_module(module)
        if adapt := self.imports.adapters.get(module.__name__):
            with contextlib.suppress(Exception):  # a version that it does not fit, or a namesake
                adapt(module)


def is_current(name: str, module: ModuleType) -> bool:
    """Reports whether a module is from the file that an import of name would now find."""
    spec = PathFinder.find_spec(name)
    return spec is not None and spec.origin is not None and spec.origin == getattr(module, "__file__", None)


def is_standard(package: str) -> bool:
    return package in getattr(sys, "stdlib_module_names", ()) or package.startswith("_sysconfigdata")


def matplotlib_settings() -> object:
    """Returns what matplotlib reads as it is imported."""
    variables = {name: value for name, value in os.environ.items() if name.startswith(("MPL", "MATPLOTLIB"))}
    return variables, [os.path.exists(os.path.expanduser(f + "matplotlibrc")) for f in ("", "~/.config/matplotlib/")]
