"""The arm, site and covariate filter of a page. Its choices live in the address."""

from typing import Any

from analysis.errors import InputError
from analysis.patients.subgroups import Condition, as_text
from trialweb.dashboard.page import TrialPage
from trialweb.reads.digests import Live
from trialweb.reads.subgroups import GROUPS, asked_conditions, checked_conditions, failing, traits

MOST_SUGGESTIONS = 50


class SubgroupFilter:
    """Pass it as `subgroup`, and include "dashboard/subgroup.html" in a `<form class="filters" data-apply>`.

    `left_out` holds the ids of the patients to drop. A faulty filter has a `problem`, and leaves nobody in.
    """

    def __init__(self, page: TrialPage) -> None:
        self.traits = dict(
            sorted(traits(page.trial, page.patients).items(), key=lambda each: each[0].casefold())
        )
        self.asked: list[dict[str, Any]] = []
        self.conditions: tuple[Condition, ...] = ()
        self.problem = ""
        self._source = Live(page.trial, page.patients)
        try:
            self.asked = asked_conditions(page.request.GET, self.traits)
            self.conditions = checked_conditions(self.asked, self.traits)
            self.left_out = failing(self._source, self.conditions)
        except InputError as error:
            self.refuse(error)

    def refuse(self, error: InputError) -> None:
        """Also for a fault in the page's other choices. The first fault is the one shown."""
        self.problem, self.left_out = self.problem or str(error), set(self._source.ids)

    def __str__(self) -> str:
        return ", ".join(map(str, self.conditions))

    @property
    def groups(self) -> list[tuple[str, list[str], str]]:
        """For arm and site, where there is a choice: its name, its values and the chosen one."""
        found = []
        for name in GROUPS:
            chosen = self._only(name)
            value = as_text(chosen["value"]) if chosen else ""
            values = list(dict.fromkeys(filter(None, [*map(as_text, self.traits.get(name, [])), value])))
            if chosen or len(values) > 1:
                found.append((name, values, value))
        return found

    @property
    def rows(self) -> list[dict[str, Any]]:
        listed = [self._only(name) for name in GROUPS]
        return [each for each in self.asked if each not in listed]

    @property
    def suggestions(self) -> list[list[str]]:
        return [list(map(as_text, values[:MOST_SUGGESTIONS])) for values in self.traits.values()]

    def _only(self, name: str) -> dict[str, Any] | None:
        own = [each for each in self.asked if each["field"] == name]
        return own[0] if len(own) == 1 and own[0]["relation"] == "=" else None
