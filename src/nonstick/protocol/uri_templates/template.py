"""One template: its path, query and fragment, each read in its own way."""

from itertools import product

from ..errors import DefinitionError
from .pattern import Pattern, Readings, Value
from .query import Query
from .syntax import Token, Variable, escape, tokenize

MAX_OPTIONAL_IN_PATH = 8
"""Each one doubles the forms that a path can take, and a match may try them all."""


class UriTemplate:
    """An RFC 6570 template that reads its values back from a URI.

    `{/x*}`, `{.x*}`, `{;x*}` and `{?x*}` give lists. `{x*}`, like `{+x}`, gives one string, slashes
    included. Where a value holds its own separator, as "a.tar.gz" does for `{name}.{type}`, the
    first variable takes the surplus, or the one that spans if there is one.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            tokens = tokenize(text)
            rest, fragment = _split(tokens, "#")
            path, query = _split(rest, "?")
            has_matrix = any(isinstance(each, Variable) and each.operator == ";" for each in path)
            self.paths = _forms(path, delimiters="/?#;" if has_matrix else "/?#")
            self._query = Query(query) if query else None
            self._fragments = _fragments(fragment) if fragment else []
        except DefinitionError as error:
            raise DefinitionError(f"Cannot use the URI template {text!r}: {error}.") from None
        uses = [token for token in tokens if isinstance(token, Variable)]
        self.variables: tuple[str, ...] = tuple(dict.fromkeys(use.name for use in uses))
        self.optional: frozenset[str] = frozenset(self.variables).difference(
            use.name for use in uses if not use.optional
        )
        self.fixed_after_path = sum(len(t) for t in query + fragment if isinstance(t, str))
        self._fragment_optional = bool(fragment) and isinstance(fragment[0], Variable)
        self._query_opens_with_variable = bool(query) and isinstance(query[0], Variable)
        self._needs_reconciling = len(uses) > len(self.variables) or any(
            use.max_length for use in uses
        )

    def __repr__(self) -> str:
        return f"UriTemplate({self.text!r})"

    def match(self, uri: str) -> dict[str, Value] | None:
        """The percent-decoded values in `uri`, without those it leaves out; None if it differs."""
        try:
            readings = self._read(escape(uri))
        except UnicodeDecodeError:
            return None
        if readings is None:
            return None
        if self._needs_reconciling:
            return _reconcile(readings)
        values = {}
        for variable, value in readings:
            values[variable.name] = value
        return values

    def _read(self, uri: str) -> Readings | None:
        trailing: Readings = []
        if self._fragments:
            uri, mark, fragment = uri.partition("#")
            if mark or not self._fragment_optional:
                if (found := _read_first(self._fragments, mark + fragment)) is None:
                    return None
                trailing += found
        if self._query is not None:
            # Without `a`, `{?a}{&b}` expands to a query that opens with "&".
            mark = "&" if self._query_opens_with_variable and "?" not in uri else "?"
            path, _, query = uri.partition(mark)
            if "#" not in query and (found := self._query.read(query)) is not None:
                uri = path
                trailing += found
            elif mark == "?":
                return None
        found = _read_first(self.paths, uri)
        return None if found is None else found + trailing


def _read_first(forms: list[Pattern], text: str) -> Readings | None:
    for pattern in forms:
        if (found := pattern.read(text)) is not None:
            return found
    return None


def _split(tokens: list[Token], mark: str) -> tuple[list[Token], list[Token]]:
    """Cut before the first `mark`, be it a literal or an operator."""
    for position, token in enumerate(tokens):
        if isinstance(token, str) and mark in token:
            before, _, after = token.partition(mark)
            kept = [*tokens[:position], before] if before else tokens[:position]
            return kept, [mark + after, *tokens[position + 1 :]]
        if isinstance(token, Variable) and token.operator == mark:
            return tokens[:position], tokens[position:]
    return tokens, []


def _forms(path: list[Token], delimiters: str = "") -> list[Pattern]:
    """A path or fragment, with and without each optional variable, fullest first."""
    optional = [token for token in path if isinstance(token, Variable) and token.optional]
    if any(variable.operator == "&" for variable in optional):
        raise DefinitionError("{&name} continues a query, and none has begun")
    if len(optional) > MAX_OPTIONAL_IN_PATH:
        raise DefinitionError(f"its path has more than {MAX_OPTIONAL_IN_PATH} optional variables")
    choices = [(token, "") if token in optional else (token,) for token in path]
    return [Pattern(form, delimiters) for form in product(*choices)]


def _fragments(tokens: list[Token]) -> list[Pattern]:
    if any(isinstance(token, Variable) and token.operator in ("?", "&") for token in tokens):
        raise DefinitionError("a query cannot follow the fragment")
    first, *rest = tokens
    if any("#" in (token if isinstance(token, str) else token.operator) for token in rest):
        raise DefinitionError("a URI has only one fragment")
    if isinstance(first, str):
        return _forms(tokens)
    if rest:
        raise DefinitionError("nothing can follow {#name}, which may be left out; write #{name}")
    return [Pattern(["#", first])]


def _reconcile(readings: Readings) -> dict[str, Value] | None:
    """Check prefix lengths, and that the uses of a repeated variable, as in `{a:1}/{a}`, agree."""
    longest_last = sorted(readings, key=lambda reading: len(reading[1]))
    values = {variable.name: value for variable, value in longest_last}
    agree = all(values[variable.name][: variable.max_length] == read for variable, read in readings)
    return values if agree else None
