"""Turns shell text into commands and the blocks around them.

It keeps only what decides which values a command can have: that some commands may not run, may run again, or run in a
shell of their own. Tests are never worked out, so an `if` is just a choice among its branches.
"""

from __future__ import annotations

import re
from typing import NamedTuple, Union

from diffmend.launches.lexer import NotUnderstood, Token, tokens_of

CHOICE, LOOP, SUBSHELL, GROUP, FUNCTION = "choice", "loop", "subshell", "group", "function"
_BETWEEN_COMMANDS = ("\n", ";", "&", "|", "|&")
_REDIRECTION = re.compile(r"[\d&]*[<>]")
_ARRAY = re.compile(r"\w+\+?=")
# After one of these, `&&` only guards against a failure. After any other command it may be a test.
_NO_TEST = re.compile(r"cd|pushd|export|source|\.|mkdir|conda|module|set|echo|(?s:\w+=.*)")


class Simple(NamedTuple):
    words: list[Token]
    arrays: dict[str, list[Token]]  # the items in `NAME=(...)` or `NAME+=(...)`, by the text before the bracket
    outputs: list[Token]  # the files after `>` or `>>`


class Block(NamedTuple):
    kind: str
    bodies: list[list[Node]]  # of a choice, one for each branch
    name: str = ""  # of a function, or of a loop's variable


Node = Union[Simple, Block]


def parse(text: str) -> list[Node]:
    return _Parser(tokens_of(text)).commands_until("")


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        last_line = tokens[-1].line if tokens else 1
        self.tokens = [Token(last_line, "", []), *reversed(tokens)]  # the next one is the last, and "" is the end

    @property
    def next(self) -> str:
        return self.tokens[-1].text

    def take(self, expected: str | None = None) -> Token:
        if not self.next or expected not in (None, self.next):
            wanted = f"`{expected}`" if expected else "the rest of a command"
            raise NotUnderstood(f"line {self.tokens[-1].line}: {wanted} is missing; check it with `bash -n`")
        return self.tokens.pop()

    def skip(self, *texts: str) -> None:
        while self.next in texts:
            self.take()

    def commands_until(self, *ends: str) -> list[Node]:
        nodes: list[Node] = []
        self.skip(*_BETWEEN_COMMANDS)
        while self.next not in ends:
            if not self.next:
                self.take(ends[-1])
            nodes += self._chain()
            self.skip(*_BETWEEN_COMMANDS)
        return nodes

    def _chain(self) -> list[Node]:
        """Read `a && b || c`. Each command that depends on a test goes into a choice, with all that follow it."""
        nodes = innermost = [self._command()]
        while self.next in ("&&", "||"):
            last = innermost[-1]
            is_sure = self.take().text == "&&" and isinstance(last, Simple) and _is_no_test(last)
            self.skip("\n")
            if not is_sure:
                branch: list[Node] = []
                innermost.append(Block(CHOICE, [branch, []]))
                innermost = branch
            innermost.append(self._command())
        return nodes

    def _command(self) -> Node:
        self.skip("!")
        is_function = len(self.tokens) > 3 and [token.text for token in self.tokens[-3:-1]] == [")", "("]
        if self.next == "function" or (is_function and not _ARRAY.fullmatch(self.next)):
            return self._function()
        if self.next == "if":
            return self._if()
        if self.next == "case":
            return self._case()
        if self.next in ("for", "select", "while", "until"):
            return self._loop()
        if self.next in ("(", "{"):
            kind, end = (SUBSHELL, ")") if self.take().text == "(" else (GROUP, "}")
            body = self.commands_until(end)
            self.take(end)
            return Block(kind, [body])
        if self.next == "[[":
            self._skip_past("]]")
            return Block(GROUP, [[]])
        return self._simple()

    def _simple(self) -> Simple:
        command, count = Simple([], {}, []), len(self.tokens)
        while self.tokens[-1].parts or _REDIRECTION.match(self.next):
            token = self.take()
            if not token.parts:
                file = self.take()
                if ">" in token.text:
                    command.outputs.append(file)
            elif self.next == "(" and _ARRAY.fullmatch(token.text):
                command.arrays[token.text] = [item for item in self._skip_past(")") if item.parts]
            else:
                command.words.append(token)
        if count == len(self.tokens):
            token = self.take()
            raise NotUnderstood(f"line {token.line}: `{token.text}` is out of place; check it with `bash -n`")
        return command

    def _skip_past(self, end: str) -> list[Token]:
        skipped = []
        while self.next and self.next != end:
            skipped.append(self.take())
        self.take(end)
        return skipped

    def _function(self) -> Block:
        self.skip("function")
        name = self.take().text
        if self.next == "(":
            self._skip_past(")")
        self.skip("\n")
        return Block(FUNCTION, [[self._command()]], name)

    def _if(self) -> Block:
        branches = []
        while self.next in ("if", "elif"):
            self.take()
            test = self.commands_until("then")
            self.take("then")
            branches.append(test + self.commands_until("elif", "else", "fi"))
        self.skip("else")
        branches.append(self.commands_until("fi"))
        self.take("fi")
        return Block(CHOICE, branches)

    def _case(self) -> Block:
        self._skip_past("in")
        branches: list[list[Node]] = [[]]
        self.skip("\n")
        while self.next != "esac":
            self._skip_past(")")
            branches.append(self.commands_until(";;", ";&", ";;&", "esac"))
            self.skip(";;", ";&", ";;&", "\n")
        self.take("esac")
        return Block(CHOICE, branches)

    def _loop(self) -> Block:
        name, test = "", []
        if self.take().text in ("while", "until"):
            test = self.commands_until("do")
            self.take("do")
        else:
            head = [token.text for token in self._skip_past("do") if token.parts and token.text != "let"]
            name = re.split(r"\W", head[0])[0] if head else ""
        body = self.commands_until("done")
        self.take("done")
        return Block(LOOP, [test + body], name)


def _is_no_test(command: Simple) -> bool:
    return not command.words or bool(_NO_TEST.fullmatch(command.words[0].text))
