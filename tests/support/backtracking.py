"""Counts the steps that a backtracking matcher takes, so that a pattern's growth can be tested without a clock."""

import re
import sys
from re import _compiler, _parser
from re import _constants as op

REPEATS = (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT)
# A bounded repeat is linear, but on a short text it looks unbounded.
SHORT_BOUND = 4
MOST_STEPS = 200_000


class TooManyStepsError(Exception):
    pass


def nodes(sequence):
    for node in sequence:
        yield node
        _, value = node
        for part in value if isinstance(value, tuple) else (value,):
            for inner in part if isinstance(part, list) else (part,):
                if isinstance(inner, _parser.SubPattern):
                    yield from nodes(inner)


class Matcher:
    def __init__(self, pattern):
        self.pattern = pattern
        self.tree = _parser.parse(pattern.pattern, pattern.flags)
        self.unbounded = any(kind in REPEATS and value[1] == op.MAXREPEAT for kind, value in nodes(self.tree))
        self._leaves = {}

    def alphabet(self):
        """The characters that the pattern names, and one of each class."""
        named = set()
        for kind, value in nodes(self.tree):
            for inner, item in value if kind is op.IN else [(kind, value)]:
                if inner in (op.LITERAL, op.NOT_LITERAL, op.RANGE):
                    named.add(chr(item[0] if inner is op.RANGE else item))
        return sorted(named | set("aA1 \n"))

    def steps(self, text, *, anchored):
        """To find every match, or the one at the start."""
        self.text = text.encode("latin-1", "replace") if isinstance(self.pattern.pattern, bytes) else text
        self.count = start = 0
        if anchored:
            self._match(self.tree.data, 0, lambda at: at if at == len(text) else None)
        while not anchored and start <= len(text):
            start = max(self._match(self.tree.data, start, _stop) or 0, start + 1)
        return self.count

    def _match(self, sequence, at, then):
        self.count += 1
        if self.count > MOST_STEPS:
            raise TooManyStepsError
        if not sequence:
            return then(at)
        kind, value = sequence[0]

        def rest(end):
            return self._match(sequence[1:], end, then)

        if kind is op.SUBPATTERN:
            return self._match(value[3].data, at, rest)
        if kind is op.BRANCH:
            return next((end for one in value[1] if (end := self._match(one.data, at, rest)) is not None), None)
        if kind in (op.MAX_REPEAT, op.MIN_REPEAT):
            return self._repeat(*value, at, rest, lazy=kind is op.MIN_REPEAT)
        end = self._without_return(sequence[0], at)
        return None if end is None else rest(end)

    def _without_return(self, node, at):
        """Where a node ends that matches in one way at most."""
        kind, value = node
        if kind is op.POSSESSIVE_REPEAT:
            return self._repeat(*value, at, _stop, lazy=False)
        if kind is op.ATOMIC_GROUP:
            return self._match(value.data, at, _stop)
        if kind in (op.ASSERT, op.ASSERT_NOT) and value[0] == 1:
            return at if (self._match(value[1].data, at, _stop) is not None) == (kind is op.ASSERT) else None
        if kind is op.GROUPREF:
            return at + 1 if at < len(self.text) else None
        if id(node) not in self._leaves:
            self._leaves[id(node)] = _compiler.compile(_parser.SubPattern(self.tree.state, [node]))
        found = self._leaves[id(node)].match(self.text, at)
        return found and found.end()

    def _repeat(self, least, most, body, at, then, *, lazy):
        most = most if most == op.MAXREPEAT else min(most, max(least, SHORT_BOUND))

        def again(start, done):
            if lazy and done >= least and (end := then(start)) is not None:
                return end
            if done < most:
                end = self._match(body.data, start, lambda end: again(end, done + 1) if end > start else then(end))
                if end is not None:
                    return end
            return then(start) if done >= least and not lazy else None

        return again(at, 0)


def _stop(at):
    return at


def is_linear(matcher, before, unit, after, *, anchored):
    """Whether twice as many repeats of `unit` take less than three times the steps."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(50_000)  # The counter takes several frames for each character.
    try:
        few, many = (matcher.steps(before + unit * count + after, anchored=anchored) for count in (16, 32))
    except TooManyStepsError:
        return False
    finally:
        sys.setrecursionlimit(limit)
    return many < 3 * few


def literal_runs(pattern):
    """The pattern's own words, which take a text past its fixed parts."""
    source = pattern.pattern if isinstance(pattern.pattern, str) else pattern.pattern.decode("latin-1")
    return sorted(set(re.findall(r"[\w<!-]{2,12}", re.sub(r"\\\w|\(\?[^\w]*", " ", source))))
