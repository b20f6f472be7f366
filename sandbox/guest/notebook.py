"""What code that was written for a notebook counts on: pictures, wide tables and shell lines."""

from __future__ import annotations

import builtins
import contextlib
import functools
import itertools
import os
import sys

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

WORKSPACE = "/workspace/"
PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
CJK_FONTS = ("Noto Sans CJK", "Noto Sans SC", "Source Han Sans", "WenQuanYi", "Droid Sans Fallback", "SimHei", "IPA")


class Notebook:
    def __init__(self, variables: dict[str, Any], judge: Callable[[str], str]) -> None:
        self.variables, self.judge = variables, judge
        self.adapters: dict[str, Callable[[Any], None]] = {
            "pandas": widen_tables,
            "matplotlib.pyplot": self.adapt_pyplot,
            "matplotlib.figure": self.adapt_figure,
            "matplotlib.font_manager": fall_back_on_cjk,
        }
        vars(builtins).update(display=self.display, __shell__=self.shell)

    def display(self, *values: Any) -> None:
        """Shows values as a notebook does: pictures as pictures, and the rest as text."""
        for value in values:
            kinds = {f"{kind.__module__}.{kind.__name__}" for kind in type(value).__mro__}
            if "matplotlib.figure.Figure" in kinds:
                self.show_figure(value)
            elif "PIL.Image.Image" in kinds:
                save_picture(value.convert("RGBA").save)
            else:
                print(repr(value))

    def shell(self, command: str, expand: bool = True, capture: bool = False) -> list[str] | None:
        """Runs what stood after a "!". In it, {expression} and $variable are Python's, where they can be."""
        import re
        import subprocess

        def value(match: re.Match[str]) -> str:
            with contextlib.suppress(Exception):
                found = eval(match[1], self.variables) if match[1] else self.variables[match[2]]
                if not callable(found):  # as in awk '{print}'
                    return str(found)
            return match[0]

        written = command
        if expand:
            command = re.sub(r"(?<!\$)\{([A-Za-z_][^{}]*)\}|\$([A-Za-z_]\w*)", value, command)
        self.check(written, command)
        sys.stdout.flush()
        bash = "/bin/bash" if os.path.exists("/bin/bash") else None
        output = subprocess.PIPE if capture else None
        done = subprocess.run(command, shell=True, executable=bash, stdout=output, errors="replace", check=False)
        if done.returncode:
            print(f"[exit status {done.returncode}]")
        return done.stdout.splitlines() if capture else None

    def check(self, written: str, command: str) -> None:
        """Has a line judged as it will run. The cell was let in, and perhaps approved, for what is written."""
        import shlex

        if (folder := os.getcwd()) + "/" != WORKSPACE:
            command = f"cd {shlex.quote(folder)}\n{command}"
        if command != written and (question := self.judge(command)) and question != self.judge(written):
            raise PermissionError(f"this shell line needs approval ({question}); write out its values and full paths")

    def show_figures(self, *_: object, **__: object) -> None:
        """Takes the place of pyplot.show, and ends every cell."""
        pyplot = sys.modules.get("matplotlib.pyplot")
        if pyplot is None:
            return
        try:
            for number in pyplot.get_fignums():
                self.show_figure(pyplot.figure(number))
        finally:
            pyplot.close("all")

    def show_figure(self, figure: Any, **_: object) -> None:
        """Saves a figure, unless it is blank or is among the user's pictures as it is."""
        if len(figure.get_children()) > 1 and getattr(figure, "_saved_as", None) != contents(figure):
            save_picture(functools.partial(figure.savefig, bbox_inches="tight"))

    def adapt_pyplot(self, pyplot: Any) -> None:
        pyplot.show = lambda *_, **__: self.show_figures()  # a function, since pyplot sets its signature

    def adapt_figure(self, module: Any) -> None:
        savefig = module.Figure.savefig

        @functools.wraps(savefig)
        def remembering(figure: Any, fname: Any, *arguments: object, **options: object) -> None:
            savefig(figure, fname, *arguments, **options)
            path = os.path.abspath(fname) if isinstance(fname, (str, os.PathLike)) else ""
            if path.startswith(WORKSPACE) and os.path.splitext(path)[1].lower() in ("", *PICTURES):
                figure._saved_as = contents(figure)

        module.Figure.savefig = remembering
        module.Figure.show = lambda figure, *_, **__: self.show_figure(figure)

    def rehearse(self) -> None:
        """Draws a chart for nobody, since matplotlib loads its fonts and its back end at the first."""
        if "matplotlib.pyplot" in sys.modules:
            import io

            figure = sys.modules["matplotlib.figure"].Figure()
            figure.subplots().bar(["a"], [1])
            figure.savefig(io.BytesIO(), format="png")


def contents(figure: Any) -> list[object]:
    """Returns what changes when something is drawn or written on a figure."""
    return [artist.get_text() if hasattr(artist, "get_text") else id(artist) for artist in figure.findobj()]


def save_picture(save: Callable[[str], None]) -> None:
    os.makedirs(WORKSPACE + "outputs", exist_ok=True)
    names = (f"outputs/figure-{n}.png" for n in itertools.count(1))
    name = next(name for name in names if not os.path.lexists(WORKSPACE + name))
    save(WORKSPACE + name)
    print(f"[figure saved as {name}]")


def widen_tables(pandas: Any) -> None:
    pandas.set_option("display.max_columns", 100, "display.width", 1000, "display.max_colwidth", 200)


def fall_back_on_cjk(module: Any) -> None:
    """Ends every list of fonts with one for Chinese, Japanese and Korean.

    A setting would not do: styles reset it, and code names fonts that only its writer's machine has.
    """
    manager = module.fontManager
    names = sorted({font.name for font in manager.ttflist}, key=lambda name: (not name.endswith("SC"), name))
    family = next((name for prefix in CJK_FONTS for name in names if name.startswith(prefix)), None)
    if family is None:
        return
    fallback = manager.findfont(module.FontProperties(family=[family]))
    find = module.FontManager._find_fonts_by_props
    module.FontManager._find_fonts_by_props = lambda *arguments, **options: [*find(*arguments, **options), fallback]
    module._log.addFilter(lambda record: "not found" not in record.getMessage())
