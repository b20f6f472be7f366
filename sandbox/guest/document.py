"""Prints the text of the document on standard input, or with status 1 why it cannot.

The arguments are the document's kind, and the most bytes to print.
"""

from __future__ import annotations

import csv
import datetime
import importlib
import io
import posixpath
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element


def library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise RuntimeError(
            f"that takes the Python package {name}, which is not installed; "
            "the operator gets it with `toolgate sandbox install`"
        ) from None


def pdf(file: BinaryIO) -> Iterator[str]:
    pages: Iterable[str]
    if shutil.which("pdftotext"):
        done = subprocess.run(["pdftotext", "-layout", "-", "-"], stdin=file, capture_output=True, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr.decode(errors="replace"))
        pages = done.stdout.decode(errors="replace").split("\f")[:-1]
    else:
        pages = (page.extract_text() for page in library("pypdf").PdfReader(file).pages)
    for number, text in enumerate(pages, 1):
        yield f"[page {number}]"
        yield text.rstrip() or "[no text here; it may be a scan]"


def xlsx(file: BinaryIO) -> Iterator[str]:
    load = library("openpyxl").load_workbook
    data = file.read()
    values, formulas = (load(io.BytesIO(data), read_only=True, data_only=only) for only in (True, False))
    for sheet, written in zip(values.worksheets, formulas.worksheets, strict=True):
        sheet.reset_dimensions()  # some programs state them wrongly
        written.reset_dimensions()
        yield f"[sheet {sheet.title}]"
        for row, written_row in zip(sheet.values, written.values, strict=True):
            # A formula has no value until a spreadsheet program has saved the file.
            yield csv_row(formula if value is None else value for value, formula in zip(row, written_row, strict=True))


def xls(file: BinaryIO) -> Iterator[str]:
    xlrd = library("xlrd")
    book = xlrd.open_workbook(file_contents=file.read(), logfile=sys.stderr)
    for sheet in book.sheets():
        yield f"[sheet {sheet.name}]"
        for row in sheet.get_rows():
            yield csv_row(
                xlrd.xldate_as_datetime(cell.value, book.datemode) if cell.ctype == xlrd.XL_CELL_DATE else cell.value
                for cell in row
            )


def csv_row(values: Iterable[object]) -> str:
    line = io.StringIO()
    cells = (v.date() if isinstance(v, datetime.datetime) and v.time() == datetime.time() else v for v in values)
    csv.writer(line).writerow(cells)
    return line.getvalue().removesuffix("\r\n")


def docx(file: BinaryIO) -> Iterator[str]:
    archive = zipfile.ZipFile(file)
    body = related(archive, "", "officeDocument").popitem()[1]
    yield from paragraphs(part(archive, body))
    for kind in ("header", "footer", "footnotes", "endnotes", "comments"):
        for name in related(archive, body, kind).values():
            if lines := list(filter(None, paragraphs(part(archive, name)))):
                yield from (f"[{kind}]", *lines)


def pptx(file: BinaryIO) -> Iterator[str]:
    archive = zipfile.ZipFile(file)
    deck = related(archive, "", "officeDocument").popitem()[1]
    slides = related(archive, deck, "slide")
    for number, entry in enumerate(part(archive, deck).iterfind("{*}sldIdLst/{*}sldId"), 1):
        slide = slides[next(value for name, value in entry.items() if name.endswith("}id"))]
        yield f"[slide {number}]"
        yield from paragraphs(part(archive, slide))
        for notes in related(archive, slide, "notesSlide").values():
            yield "[notes]"
            yield from paragraphs(part(archive, notes))


def part(archive: zipfile.ZipFile, name: str) -> Element:
    return ElementTree.fromstring(archive.read(name))


def related(archive: zipfile.ZipFile, name: str, kind: str) -> dict[str, str]:
    """Returns the parts of one kind that a part refers to, by their ids."""
    folder, base = posixpath.split(name)
    index = posixpath.join(folder, "_rels", base + ".rels")
    return {
        link.attrib["Id"]: posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
        for link in (part(archive, index) if index in archive.namelist() else ())
        if link.attrib["Type"].endswith("/" + kind)
    }


def tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def paragraphs(element: Element) -> Iterator[str]:
    """Gives a line for each paragraph and each row of a table. Word and PowerPoint name them alike."""
    for child in element:
        if tag(child) == "p":
            yield text(child).rstrip()
        elif tag(child) == "tr":
            yield " | ".join(" ".join(paragraphs(cell)) for cell in child if tag(cell) == "tc")
        else:
            yield from paragraphs(child)


def text(element: Element) -> str:
    name = tag(element)
    if name == "t":
        return element.text or ""
    if name in ("pPr", "Fallback", "del", "moveFrom"):  # settings, a second copy, and tracked deletions
        return ""
    return "".join(map(text, element)) + {"tab": "\t", "br": "\n", "p": "\n", "noBreakHyphen": "-"}.get(name, "")


def main(kind: str, room: int) -> int:
    read = {"pdf": pdf, "docx": docx, "pptx": pptx, "xlsx": xlsx, "xlsm": xlsx, "xls": xls}[kind]
    output = bytearray()
    try:
        for line in read(sys.stdin.buffer):
            output += line.encode(errors="replace") + b"\n"
            if len(output) > room:
                output[room:] = b"\n[... cut: the document goes on; read the rest with code]\n"
                break
    except Exception as error:  # noqa: BLE001 (a damaged file can raise anything)
        print(error or type(error).__name__)
        return 1
    sys.stdout.buffer.write(output)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2])))
