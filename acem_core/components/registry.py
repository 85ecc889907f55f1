"""What the installed plugins provide, and how a name in a recipe finds it."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import pluggy

from acem_core.components import hooks
from acem_core.components.kinds import KINDS, Component
from acem_core.errors import AcemError, nearest

T = TypeVar("T")
LOCAL = "local"
"""Stands for the distribution of a component that was passed in from Python."""
BUILT_IN = "acem-core"


@dataclass(frozen=True)
class Entry(Generic[T]):
    distribution: str
    name: str
    value: T

    @property
    def qualified(self) -> str:
        return f"{self.distribution}:{self.name}"


@dataclass
class Registry:
    components: list[Entry[type[Component]]] = field(default_factory=list)
    recipes: list[Entry[Path]] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    hints: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """What is wrong with each broken plugin."""

    def of_kind(self, kind: str) -> list[Entry[type[Component]]]:
        return [entry for entry in self.components if entry.value.kind == kind]

    def component(self, kind: str, name: str) -> type[Component]:
        return self._find(kind, name, self.of_kind(kind))

    def recipe(self, name: str) -> Path:
        return self._find("recipe", name, self.recipes)

    def entry(self, component: type[Component]) -> Entry[type[Component]]:
        found = (entry for entry in self.components if entry.value is component)
        return next(found, Entry(LOCAL, component.name, component))

    def reference(self, component: type[Component]) -> str:
        """The shortest name that means this component and no other."""
        namesakes = [e for e in self.of_kind(component.kind) if e.name == component.name]
        return self.entry(component).qualified if len(namesakes) > 1 else component.name

    def including(self, components: Iterable[type[Component]]) -> Self:
        """A copy that also knows components which no package provides."""
        known = {entry.value for entry in self.components}
        extra = [_entry(LOCAL, new, Component) for new in set(components) - known]
        return replace(self, components=self.components + extra)

    def add_plugin(self, distribution: str, plugin: object) -> None:
        """Call each hook on its own, so that one that fails costs nothing else."""
        declared = getattr(plugin, "ACEM_API", None)
        if declared is None:
            raise AcemError(f"its module must say `ACEM_API = {hooks.API_VERSION}`")
        if declared != hooks.API_VERSION:
            raise AcemError(
                f"it declares ACEM_API = {declared}, but this ACEM has plugin API "
                f"{hooks.API_VERSION}; upgrade whichever is older"
            )
        manager = pluggy.PluginManager(hooks.GROUP)
        manager.add_hookspecs(hooks)
        manager.register(plugin, distribution)
        valid = [hook for hook in vars(hooks) if hook.startswith("acem_")]
        for name in valid:
            if hasattr(plugin, name) and manager.parse_hookimpl_opts(plugin, name) is None:
                self.problems.append(f"{distribution}: {name}: put `@hookimpl` above it.")
        for name, caller in vars(manager.hook).items():
            try:
                if not caller.has_spec():
                    raise AcemError(f"no such hook. {nearest(name, valid)}")
                for result in caller():
                    self._add(distribution, name, result)
            except Exception as error:
                self.problems.append(f"{distribution}: {name}: {_describe(error)}")

    def _add(self, distribution: str, hook: str, result: Any) -> None:
        if hook == "acem_recipes":
            self.recipes += [Entry(distribution, path.stem, path) for path in result]
        elif hook == "acem_install_hints":
            self.hints |= result
        else:
            base = KINDS[hook.removeprefix("acem_").removesuffix("s")]
            self.components += [_entry(distribution, component, base) for component in result]

    def _find(self, what: str, name: str, entries: list[Entry[T]]) -> T:
        found = [entry for entry in entries if name in (entry.name, entry.qualified)]
        if len(found) == 1:
            return found[0].value
        if found:
            choices = " or ".join(sorted(f"'{entry.qualified}'" for entry in found))
            raise AcemError(f"More than one {what} is named '{name}'. Write {choices}.")
        distribution, _, plain = name.rpartition(":")
        if plain in self.hints:
            advice = self.hints[plain]
        elif distribution == LOCAL:
            advice = "It was defined in Python: pass its class in `components=[...]`."
        elif distribution and distribution not in self.versions:
            advice = f"Install the package '{distribution}' that provides it."
        else:
            advice = nearest(plain, {entry.name for entry in entries})
        if self.problems:
            advice += " A plugin is broken: see `acem plugins`."
        raise AcemError(f"No {what} is named '{name}'. {advice}")


def _entry(distribution: str, component: object, base: type[Component]) -> Entry[type[Component]]:
    if not (isinstance(component, type) and issubclass(component, base)):
        raise AcemError(f"{component!r} is not a subclass of {base.__name__}.")
    if not isinstance(getattr(component, "name", None), str):
        raise AcemError(f'{component.__name__} has no name. Give the class a `name = "..."`.')
    if inspect.isabstract(component):
        missing = ", ".join(sorted(component.__abstractmethods__))
        raise AcemError(f"{component.__name__} does not implement: {missing}.")
    return Entry(distribution, component.name, component)


def _describe(error: BaseException) -> str:
    return str(error) if isinstance(error, AcemError) else f"{type(error).__name__}: {error}"


@cache
def installed() -> Registry:
    """Load every plugin in the `acem` entry-point group, built-ins included."""
    registry = Registry()
    for point in entry_points(group=hooks.GROUP):
        distribution = point.dist.name if point.dist else point.name
        try:
            registry.add_plugin(distribution, point.load())
            registry.versions[distribution] = point.dist.version if point.dist else "unknown"
        except (Exception, SystemExit) as error:
            registry.problems.append(f"{distribution} ({point.value}): {_describe(error)}")
    return registry
