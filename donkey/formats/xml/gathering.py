"""What a block's records teach the Shape, and their values gathered node by node."""

import numpy as np
import polars as pl

from donkey.formats.xml.numbering import Numbers
from donkey.formats.xml.outline import Outline
from donkey.formats.xml.places import Place
from donkey.formats.xml.prolog import Flaw
from donkey.formats.xml.texts import attribute_texts, element_texts
from donkey.formats.xml.tree import FILLED, Node, Piece, Shape
from donkey.types.json_values import MOST_COLUMNS

NIL = ("http://www.w3.org/2001/XMLSchema-instance", "nil")
NO_NODE = -1
ATTRIBUTES_LAST = np.uint16(1 << 15)


class Gathering:
    """The records before the tag `end`. Their items are numbered: first tags, then attributes.

    Nodes are made at once, so that they keep the document's order. The methods only set the
    nodes' flags, and so may run on any thread, in any order.
    """

    def __init__(self, outline: Outline, end: int, shape: Shape) -> None:
        self._outline, self._end, self._shape = outline, end, shape
        self._records = outline.records[outline.records < end]
        self._attributes = np.flatnonzero(outline.owners < end)
        self._tags = np.concatenate([np.arange(end), outline.owners[self._attributes]])
        placed = np.concatenate([outline.placed[:end], outline.attributes[self._attributes]])
        self._nodes = self._learn_nodes(placed)[placed]

    def piece(self, line: int) -> Piece:
        """`line` is the one on which the block starts."""
        outline, tags = self._outline, self._outline.tags
        items, parents, spans = self.grouped()
        count = np.count_nonzero(items < self._end)
        texts = element_texts(outline, items[:count])
        self._learn_texts(texts, self._nodes[items[:count]])
        if count < len(items):
            texts.append(attribute_texts(outline, self._attributes[items[count:] - self._end]))
        lines = tags.breaks.searchsorted(tags.starts[self._records]) + line
        names = pl.Series([place.name.name for place in outline.places])
        elements = names.gather(outline.placed[self._records])
        return Piece(pl.Series(lines), elements, pl.Series(parents.astype(np.uint32)), texts, spans)

    def grouped(self) -> tuple[Numbers, Numbers, dict[int, tuple[int, int]]]:
        """The items node by node, and `parents` and `spans` as a Piece has them."""
        items = np.flatnonzero(self._nodes != NO_NODE)
        if self._outline.prolog.rules:  # Attributes that are given by default stand last.
            items = items[self._tags[items].argsort(kind="stable")]
        keys = self._nodes[items].astype(np.uint16) | (items >= self._end) * ATTRIBUTES_LAST
        items = items[keys.argsort(kind="stable")]
        nodes = self._nodes[items]
        is_first = np.diff(nodes, prepend=NO_NODE) != 0
        firsts = np.flatnonzero(is_first)
        counts = np.diff(firsts, append=len(items))
        ordinals = np.empty(len(self._nodes), np.int64)
        ordinals[items] = np.arange(len(items)) - firsts.repeat(counts)
        holders = np.concatenate([self._outline.parents[: self._end], self._tags[self._end :]])
        holders[self._records] = self._records
        parents = ordinals[holders[items]]
        holding = np.add.reduceat(is_first | (np.diff(parents, prepend=0) != 0), firsts, dtype=int)
        self._learn_counts(nodes[firsts], counts, holding)
        spans = zip(firsts.tolist(), counts.tolist(), strict=True)
        return items, parents, dict(zip(nodes[firsts].tolist(), spans, strict=True))

    def _learn_nodes(self, placed: Numbers) -> Numbers:
        """The number of each place's node."""
        shape, places, is_late = self._shape, self._outline.places, bool(self._shape.elements)
        firsts = np.full(len(places), len(placed))
        np.minimum.at(firsts, placed, np.arange(len(placed)))
        used = np.flatnonzero(firsts < len(placed))
        nodes: dict[Place | None, Node] = {}
        for at in used[np.lexsort([firsts[used], self._tags[firsts[used]]])].tolist():
            place = places[at]
            if place.depth == 1:
                shape.elements.add(place.name.name)
                nodes[place] = shape.record
            elif place.depth and not (place.is_attribute and place.name[:2] == NIL):
                parent = nodes[place.parent]
                siblings = parent.attributes if place.is_attribute else parent.children
                if place.name[:2] not in siblings:
                    siblings[place.name[:2]] = self._new_node(place, firsts[at], is_late)
                nodes[place] = siblings[place.name[:2]]
            elif place.parent and not place.is_attribute and len(shape.passed) < MOST_COLUMNS:
                shape.passed.add(place.name.name)
        return np.array([nodes[place].number if place in nodes else NO_NODE for place in places])

    def _new_node(self, place: Place, item: int, is_late: bool) -> Node:
        nodes = self._shape.nodes
        if len(nodes) > MOST_COLUMNS:
            reason = f"records hold more than {MOST_COLUMNS:,} kinds of element"
            raise Flaw(self._outline.tags.starts[self._tags[item]], reason)
        nodes.append(Node(len(nodes), place.name.name, place.name.prefix, sometimes_absent=is_late))
        return nodes[-1]

    def _learn_counts(self, numbers: Numbers, counts: Numbers, holding: Numbers) -> None:
        """From how often these nodes occur, and in how many different parents."""
        for number in numbers[holding < counts]:
            self._shape.nodes[number].repeated = True
        everywhere = set(numbers[holding >= len(self._records)].tolist())
        for node in self._shape.nodes:
            if node.number not in everywhere:
                node.sometimes_absent = True

    def _learn_texts(self, texts: pl.Series, numbers: Numbers) -> None:
        bare = np.flatnonzero(np.array([not node.has_text for node in self._shape.nodes])[numbers])
        if (own := texts.gather(bare)).null_count() == len(own):
            return
        filled = own.str.contains(FILLED).arg_true().to_numpy()
        for number in np.flatnonzero(np.bincount(numbers[bare[filled]])):
            self._shape.nodes[number].has_text = True
