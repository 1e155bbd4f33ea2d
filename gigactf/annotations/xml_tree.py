"""XML from users, parsed within limits of size and depth."""

import codecs
from array import array
from io import StringIO
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from gigactf.annotations import text
from gigactf.annotations.drawing import check_points
from gigactf.annotations.text import refusal

MAX_TAGS = 6_000_000
MAX_KEPT = 3_000_000  # elements and attributes other than vertices
MAX_TAG_LENGTH = 1 << 20


class XmlTree:
    """A parser's target. Vertices are kept as numbers, in a twentieth of the memory that elements would take."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.open = [Element("document")]
        self.vertices: dict[Element, array[float]] = {}  # order, x and y of each, by parent
        self.vertex_tags: set[str] = set()  # which tell the program that wrote it
        self.events = self.kept = 0
        self._text = StringIO()  # since the last tag

    @property
    def root(self) -> Element:
        return next(iter(self.open[0]), Element("vertex"))

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.events += 1
        self._text = StringIO()
        tag, parent = tag.rpartition("}")[2], self.open[-1]
        if len(self.open) > text.MAX_DEPTH:
            raise text.too_deep(self.path)
        if tag in ("Coordinate", "Vertex", "V"):
            self.vertex_tags.add(tag)
            numbers = [attributes.get("Order", "0"), attributes.get("X", ""), attributes.get("Y", "")]
            try:
                # ASAP writes numbers in the language of the computer.
                self.vertices.setdefault(parent, array("d")).extend([float(n.replace(",", ".")) for n in numbers])
            except ValueError:
                cause = f"a vertex has X={numbers[1]!r:.40} Y={numbers[2]!r:.40} Order={numbers[0]!r:.40}"
                raise refusal(self.path, f"{cause}, which are not all numbers; correct it") from None
            self.open.append(parent)
            return
        self.kept += 1 + len(attributes)
        if self.kept > MAX_KEPT:
            raise text.too_large(self.path, f"{MAX_KEPT:,} elements and attributes besides vertices")
        self.open.append(SubElement(parent, tag, attributes))

    def end(self, tag: str) -> None:
        self.open.pop().text = self._text.getvalue().strip()
        self._text = StringIO()

    def data(self, data: str) -> None:
        self.events += 1
        self._text.write(data)

    def points(self, element: Element) -> np.ndarray:
        parts = [np.frombuffer(self.vertices[inner]) for inner in element.iter() if inner in self.vertices]
        rows = np.concatenate([np.empty(0), *parts]).reshape(-1, 3)
        check_points(self.path, rows)
        return rows[np.argsort(rows[:, 0], kind="stable"), 1:]


def parse_xml(path: str, data: bytes) -> XmlTree:
    """The parser takes the encoding from the file's own declaration."""
    data = data.removeprefix(codecs.BOM_UTF8).lstrip()
    if data.count(b"<") > MAX_TAGS:
        raise text.too_large(path, f"{MAX_TAGS:,} XML tags")
    tree = XmlTree(path)
    parser = DefusedXMLParser(target=tree)
    try:
        for start in range(0, len(data), MAX_TAG_LENGTH):
            before = tree.events
            parser.feed(data[start : start + MAX_TAG_LENGTH])
            if tree.events == before and start + MAX_TAG_LENGTH < len(data):
                raise text.too_large(path, f"{MAX_TAG_LENGTH >> 20} MB for one XML tag")
        parser.close()
    except DefusedXmlException:
        raise refusal(path, "declares XML entities, which are never expanded; delete its DOCTYPE") from None
    except ParseError as error:
        raise refusal(path, f"is not valid XML ({error}); correct it or export it again") from None
    except (LookupError, ValueError) as error:
        raise refusal(path, f"declares an encoding that is not read ({error!s:.80}); save it as UTF-8") from None
    return tree
