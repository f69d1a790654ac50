"""Reads a line of shell as the commands that it runs and the files that it redirects.

tree-sitter-bash gives the structure. It was made for editors, and in corners it reads a line
otherwise than bash does: it takes `r\\<newline>m` for two words, and a carriage return for a space.
So its tree is checked, not trusted. Only the kinds of node listed here are accepted, what lies
between two nodes must be blank, and each word is read again by `read_word`. Anything else makes the
line *unclear*, and no pattern allows it. It is then also cut up crudely, so that a deny rule still
catches what can be seen.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from .words import SUBSTITUTION, Unknown, is_literal, program_of, read_word, unquoted
from .wrappers import ASSIGNMENT, endings, wrapped_by

LONGEST_LINE = 200_000
_DEEPEST_WRAPPING = 16
_MOST_FOLDERS = 16

Folders = frozenset[str | None]
"""Where the shell may be, each as a path from where it began. None is an unknown folder."""


@dataclass(slots=True)
class Command:
    words: list[str]
    folders: Folders
    assignments: Sequence[str] = ()
    needs_rule: bool = True
    """False for one that is only guessed at, or that does nothing but run the next."""


@dataclass(slots=True)
class Redirection:
    target: str
    writes: bool
    folders: Folders


@dataclass(slots=True)
class Line:
    text: str
    commands: list[Command] = field(default_factory=list)
    redirections: list[Redirection] = field(default_factory=list)
    unclear: str | None = None
    """The first part that could not be read."""


_BASH = Language(tree_sitter_bash.language())

_GROUPS = frozenset(
    [
        "program",
        "list",
        "pipeline",
        "subshell",
        "compound_statement",
        "negated_command",
        "if_statement",
        "elif_clause",
        "else_clause",
        "while_statement",
        "do_group",
        "command_substitution",
        "process_substitution",
    ]
)
_ENDS_IN_COMMAND = ("list", "pipeline", "negated_command")
_SIMPLE = frozenset(
    [
        "command",
        "declaration_command",
        "unset_command",
        "variable_assignment",
        "variable_assignments",
        "test_command",
    ]
)
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_PUNCTUATION = frozenset([";", "&", "&&", "||", "|", "|&", "(", ")", "$(", "<(", ">(", "`"])
_KEYWORDS = frozenset(
    ["!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done"]
)
_RESERVED = _KEYWORDS | {"for", "select", "case", "esac", "in", "function", "[[", "]]"}

_CONTROL = re.compile(r"[\0-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_PLAIN_COMMAND = re.compile(rb"[\w./-]+(?: [\w@%+:,./-][\w@%+=:,./-]*)*")
_SPACE = re.compile(rb"(?:[ \t]|(?<=[ \t])\\\n)*+")
_BLANK = re.compile(rb"(?:[ \t\n]|(?<=[ \t])\\\n)*+")
_PLAIN_BACKTICKS = re.compile(rb"""`[^`\\'"#]*`""")
_REDIRECT = re.compile(rb"\d*(?:<<<|>>|>\||[<>]&?)|&>>?")
_HEREDOC = re.compile(rb"""<<(-?) ?(['"]?)(\w+)\2(?=[ \n])""")
_DESCRIPTOR = re.compile(r"\d+-?|-")
_HARMLESS_TARGETS = ("/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr")
_CRUDE_TOKEN = re.compile(
    r"""(&?\d*[<>]+[&|]?)|([;|&\n(){}`])|((?:\\.|'[^']*'|"(?:\\.|[^"\\])*+"|[^\s;|&(){}`<>])++)""",
    re.DOTALL,
)


def read_line(text: str) -> Line:
    reader = _Reader(Line(text))
    if len(text) > LONGEST_LINE:
        reader.give_up(f"a line of more than {LONGEST_LINE:,} characters")
    else:
        try:
            reader.script(text)
        except RecursionError:
            reader.give_up("a line that is nested so deeply")
    if reader.line.unclear:
        reader.guess(text)
    return reader.line


class _Reader:
    def __init__(self, line: Line) -> None:
        self.line = line
        self._source = b""
        self._depth = 0
        self._in_loop = False
        # After `cd a &&` the shell is in `a`. After `cd a;` it may be in either folder.
        self._here: Folders = frozenset({""})
        self._visited = self._here

    def script(self, text: str) -> None:
        if _CONTROL.search(text):
            self.give_up("a control character")
            return
        outer, self._source = self._source, text.encode()
        root = Parser(_BASH).parse(self._source).root_node
        if root.has_error:
            self.give_up(repr(_shortened(text)))
        self._group(root, 0, len(self._source))
        self._source = outer

    # The structure.

    def _statement(self, node: Node, redirects: Sequence[Node] = ()) -> None:
        kind = node.type
        if kind in _SIMPLE:
            self._simple(node, redirects)
        elif kind == "redirected_statement":
            parts = node.children
            self._check_spaces(parts)
            if parts[0].type in _REDIRECTS:
                self._command([], [*parts, *redirects])
            else:
                self._statement(parts[0], [*parts[1:], *redirects])
        elif kind in _ENDS_IN_COMMAND:
            # The grammar gives the redirection in `a && b > c` to the whole list. It is b's.
            self._group(node, node.start_byte, node.end_byte, redirects)
        else:
            if any([self._redirect(redirect) for redirect in redirects]):
                self._give_up_on(node)
            if kind == "for_statement":
                self._for(node)
            elif kind in _GROUPS and not self._text(node).startswith((b"((", b"$((")):
                was_in_loop = self._in_loop
                self._in_loop |= kind == "while_statement"
                self._group(node, node.start_byte, node.end_byte)
                self._in_loop = was_in_loop
            else:
                self._give_up_on(node)

    def _group(self, node: Node, start: int, end: int, redirects: Sequence[Node] = ()) -> None:
        source, children = self._source, node.children
        is_list = node.type == "list"
        previous = ""
        for child in children:
            kind, begins = child.type, child.start_byte
            if not _BLANK.fullmatch(source, start, begins):
                self._give_up_on(node)
            if kind == "comment" or kind in _KEYWORDS:
                if not self._stands_alone(child):
                    self._give_up_on(node)
            elif kind not in _PUNCTUATION:
                follows_command = previous in _SIMPLE or previous == "redirected_statement"
                if follows_command and _SPACE.fullmatch(source, start, begins):
                    self._give_up_on(node)  # To bash, these two are one command.
                self._statement(child, redirects if child is children[-1] else ())
            if not is_list or "||" in (kind, previous):
                self._here = self._visited
            start = child.end_byte
            if kind != "comment":
                previous = kind
        if not _BLANK.fullmatch(source, start, end):
            self._give_up_on(node)

    def _stands_alone(self, node: Node) -> bool:
        """Whether a keyword or comment is one to bash too, which reads `{a` and `a#b` as words."""
        before = self._source[: node.start_byte][-1:]
        after = self._source[node.end_byte : node.end_byte + 1]
        return before in b" \t\n;&|(" and after in b" \t\n;&|)<>"

    def _for(self, node: Node) -> None:
        parts = [part for part in node.children if part.type != ";"]
        *head, body = parts
        self._check_spaces(head)
        is_plain = [part.type for part in head[:3]] == ["for", "variable_name", "in"]
        separator = self._source[head[-1].end_byte : body.start_byte]
        if not is_plain or separator.strip(b" \t\n") not in (b"", b";"):
            self._give_up_on(node)
            return
        self._words(head[3:])
        self._run([], [f"{self._text(head[1]).decode()}="])
        was_in_loop, self._in_loop = self._in_loop, True
        self._statement(body)
        self._in_loop = was_in_loop

    # One command.

    def _simple(self, node: Node, redirects: Sequence[Node]) -> None:
        text = self._text(node)
        if not redirects and _PLAIN_COMMAND.fullmatch(text):
            self._run(text.decode().split(" "))
            return
        if node.type == "variable_assignment":
            parts = [node]
        elif node.type == "test_command":
            parts = list(_terms(node))
        else:
            parts = node.children
        self._check_spaces(parts)
        own = [part for part in parts if part.type in _REDIRECTS]
        self._command([part for part in parts if part.type not in _REDIRECTS], [*own, *redirects])

    def _command(self, nodes: list[Node], redirects: Sequence[Node]) -> None:
        for redirect in redirects:
            nodes += self._redirect(redirect)
        nodes.sort(key=lambda node: node.start_byte)
        count = 0
        while count < len(nodes) and ASSIGNMENT.match(self._text(nodes[count]).decode()):
            count += 1
        self._run(self._words(nodes[count:]), self._words(nodes[:count]))

    def _run(self, words: list[str], assignments: Sequence[str] = ()) -> None:
        command = Command(words, self._here, assignments)
        self.line.commands.append(command)
        if not words:
            return
        if not is_literal(words[0]) or words[0] in _RESERVED or self._depth > _DEEPEST_WRAPPING:
            self.give_up(repr(_shortened(" ".join(words))))
        elif words[0] in ("cd", "pushd", "popd"):
            self._change_folder(words)
        elif wrapped := wrapped_by(words):
            command.needs_rule = wrapped.needs_rule
            if wrapped.unclear:
                self.give_up(f"what {_shortened(' '.join(words))!r} runs")
            self._depth += 1
            if wrapped.script is not None:
                self.script(wrapped.script)
            if inner := wrapped.command:
                count = 0
                if program_of(words) in ("env", "sudo", "time"):
                    while count < len(inner) and "=" in inner[count] and is_literal(inner[count]):
                        count += 1
                command.needs_rule |= count == len(inner)
                self._run(inner[count:], inner[:count])
            for guess in filter(None, wrapped.guesses):
                self._guess_command(guess)
            self._depth -= 1
            self._here = self._visited

    def _guess_command(self, words: list[str]) -> None:
        if not is_literal(words[0]):
            self.give_up(repr(_shortened(" ".join(words))))
        self.line.commands.append(Command(words, self._visited, needs_rule=False))
        wrapped = wrapped_by(words)
        if wrapped and (wrapped.command or wrapped.script or wrapped.unclear):
            self.give_up(f"what {_shortened(' '.join(words))!r} runs")

    def _change_folder(self, words: list[str]) -> None:
        target = words[-1] if len(words) > 1 else "~"
        is_known = words[0] == "cd" and len(words) <= 2 and is_literal(target)
        if not is_known or target.startswith("-") or len(self._visited) > _MOST_FOLDERS:
            self._here = frozenset({None})
        elif target.startswith(("/", "~")):
            self._here = frozenset({target})
        else:
            self._here = frozenset(f if f is None else os.path.join(f, target) for f in self._here)
        self._visited |= self._here
        if self._in_loop:  # The commands before it run again, in the new folder.
            self.give_up("a loop that changes folder")

    def _redirect(self, node: Node) -> list[Node]:
        """Take in a redirection. Return the command's words that the grammar has put inside it."""
        if node.type == "heredoc_redirect":
            return self._heredoc(node)
        operator = _REDIRECT.match(self._source, node.start_byte)
        parts = [part for part in node.children if operator and part.start_byte >= operator.end()]
        if operator and not parts and self._text(node).endswith(b"&-"):
            return []
        if (
            not operator
            or not parts
            or not _SPACE.fullmatch(self._source, operator.end(), parts[0].start_byte)
            or (operator[0].startswith(b"&") and len(parts) > 1)  # To sh, this `&` ends a command.
        ):
            self._give_up_on(node)
            return []
        self._check_spaces(parts)
        [target] = self._words(parts[:1])
        is_duplicate = operator[0].endswith(b"&") and _DESCRIPTOR.fullmatch(target)
        if not (is_duplicate or operator[0].endswith(b"<<<") or target in _HARMLESS_TARGETS):
            self.line.redirections.append(Redirection(target, b">" in operator[0], self._here))
        return parts[1:]

    def _heredoc(self, node: Node) -> list[Node]:
        text = self._text(node)
        opening = _HEREDOC.match(text)
        first_line, _, rest = text.partition(b"\n")
        body, _, last_line = rest.rpartition(b"\n")
        redirects = [part for part in node.children if part.type == "file_redirect"]
        if opening:
            tabs, quote, marker = opening.groups()
            beside = first_line[opening.end() :].split()
            if (
                beside == b" ".join(map(self._text, redirects)).split()
                and (last_line.lstrip(b"\t") if tabs else last_line) == marker
                and self._source[node.end_byte : node.end_byte + 1] in b"\n"
                and not re.search(rb"^\s*" + marker, body, re.MULTILINE)
                and (quote or not re.search(rb"[`\\]|\$[({\[]", body))
            ):
                return [word for redirect in redirects for word in self._redirect(redirect)]
        self._give_up_on(node)
        return []

    def _words(self, nodes: Sequence[Node]) -> list[str]:
        words = []
        for node in nodes:
            written = self._text(node)
            if b"(" in written or b"`" in written:
                written = self._without_substitutions(node)
            word = read_word(written.decode())
            if (
                word is None
                or self._source[node.end_byte : node.end_byte + 1] not in b" \t\n;&|)<>`"
            ):
                self._give_up_on(node)
                word = Unknown(self._text(node).decode())
            words.append(word)
        return words

    def _without_substitutions(self, word: Node) -> bytes:
        """Read the commands inside a word, and return what is left of it."""
        pieces, start = [], word.start_byte
        for node in _substitutions(word):
            text = self._text(node)
            if not text.startswith((b"$(", b"<(", b">(")) and not _PLAIN_BACKTICKS.fullmatch(text):
                self._give_up_on(node)
            self._statement(node)
            pieces.append(self._source[start : node.start_byte])
            start = node.end_byte
        return SUBSTITUTION.encode().join([*pieces, self._source[start : word.end_byte]])

    def _check_spaces(self, parts: Sequence[Node]) -> None:
        for left, right in zip(parts, parts[1:], strict=False):
            touch = left.end_byte == right.start_byte and right.type not in _REDIRECTS
            if touch or not _SPACE.fullmatch(self._source, left.end_byte, right.start_byte):
                self._give_up_on(left.parent or left)

    def _text(self, node: Node) -> bytes:
        return self._source[node.start_byte : node.end_byte]

    # What cannot be read.

    def _give_up_on(self, node: Node) -> None:
        if not self.line.unclear:
            self.give_up(repr(_shortened(self._text(node).decode(errors="replace"))))

    def give_up(self, part: str) -> None:
        self.line.unclear = self.line.unclear or part

    def guess(self, text: str) -> None:
        """Add all that looks like a command or a redirection, outside quotes and within them."""
        joined = re.sub(r"\$(HOME\b|\{HOME\})", "~", text[:LONGEST_LINE].replace("\\\n", ""))
        for version in dict.fromkeys([joined, re.sub(r"""\$?["']|\\""", "", joined)]):
            commands: list[list[str]] = [[]]
            operator = ""
            for redirect, separator, written in _CRUDE_TOKEN.findall(version):
                word = unquoted(written)
                if separator:
                    commands.append([])
                elif word and not operator:
                    commands[-1].append(word)
                elif word and word not in _HARMLESS_TARGETS and not word.isdigit():
                    self.line.redirections.append(Redirection(word, ">" in operator, self._visited))
                operator = redirect
            for words in filter(None, commands):
                leads_on = words[0] in _RESERVED or "=" in words[0] or wrapped_by(words)
                for guess in endings(words) if leads_on else [words]:
                    self.line.commands.append(Command(guess, self._visited, needs_rule=False))


def _substitutions(node: Node) -> Iterator[Node]:
    if node.type in _SUBSTITUTIONS:
        yield node
    else:
        for child in node.children:
            yield from _substitutions(child)


def _terms(node: Node) -> Iterator[Node]:
    """The words of `[ -f a ]`, which the grammar takes for an expression."""
    for child in node.children:
        if child.type.endswith("_expression"):
            yield from _terms(child)
        else:
            yield child


def _shortened(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:77]}..."
