"""YAML text to plain values, as people type it."""

import re
from pathlib import Path
from typing import Any

import yaml

from acem_core.errors import AcemError
from acem_core.settings import stated_in

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 100_000

_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+")


def read_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise AcemError(f"Cannot read the recipe {path}: {error.strerror}.") from None
    values = parse(content, str(path), path.resolve().parent)
    if not isinstance(values, dict):
        raise AcemError(f"{path}: a recipe is a mapping, such as `dataset: {{use: folder, ...}}`.")
    return values


def parse(content: str | bytes, origin: str, folder: Path) -> Any:
    """Parse one document. `origin` names it in errors; its paths are relative to `folder`."""
    if len(content) > MAX_BYTES:
        raise AcemError(f"{origin}: a recipe may hold at most {MAX_BYTES:,} bytes.")
    try:
        return _Builder(_Composer(content).get_single_node(), folder).value
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = error.problem or ""
        if "'\\t'" in problem:
            problem = "found a tab, which YAML does not allow here; use spaces"
        raise AcemError(f"{origin}{line}: {problem}.") from None
    except yaml.YAMLError as error:
        raise AcemError(f"{origin} is not UTF-8 text: {error}") from None


def _refusal(problem: str, mark: yaml.Mark) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


class _Composer(yaml.BaseLoader):
    def fetch_more_tokens(self) -> None:
        # The scanner reads ahead, in time that grows with the square of the nesting.
        if self.flow_level + len(self.indents) > MAX_DEPTH:
            raise _refusal(f"nested more than {MAX_DEPTH} deep", self.get_mark())
        super().fetch_more_tokens()


class _Builder:
    """Builds values from nodes, counting them because aliases can multiply a small file."""

    def __init__(self, root: yaml.Node | None, folder: Path) -> None:
        self.folder = folder
        self.count = 0
        self.value = None if root is None else self.build(root, 0)

    def build(self, node: yaml.Node, depth: int) -> Any:
        self.count += 1
        if depth > MAX_DEPTH:
            raise _refusal(f"nested more than {MAX_DEPTH} deep", node.start_mark)
        if self.count > MAX_VALUES:
            raise _refusal(f"more than {MAX_VALUES:,} values", node.start_mark)
        if not node.tag.endswith((":str", ":seq", ":map")):
            raise _refusal("recipes hold plain values, without YAML tags", node.start_mark)
        if isinstance(node, yaml.ScalarNode):
            return self.scalar(node)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _refusal("a key must be a plain name", key.start_mark)
            if key.value in mapping:
                raise _refusal(f"the key '{key.value}' appears twice; keep one", key.start_mark)
            mapping[key.value] = self.build(value, depth + 1)
        merged = mapping.pop("<<") if isinstance(mapping.get("<<"), dict) else {}
        return merged | mapping

    def scalar(self, node: yaml.ScalarNode) -> Any:
        """Only what reads back the same gets a type here. `007`, `1.10`, `1e-3` and `no` stay
        text, and the option's own type decides what they mean."""
        text: str = node.value
        if node.style is None:
            if text.lower() in _WORDS:
                return _WORDS[text.lower()]
            if _INTEGER.fullmatch(text):
                return stated_in(self.folder, int(text))
            if _DECIMAL.fullmatch(text) and repr(float(text)) == text:
                return float(text)
        return stated_in(self.folder, text)
