"""Announcements that a list or a resource has changed, to listeners on every replica."""

from nonstick.protocol.errors import DefinitionError
from nonstick.protocol.uri_templates import escape
from nonstick.stores.store import Store
lazy from nonstick.calls.questions import digest

LISTS = ("tools", "prompts", "resources")


def list_topic(kind: str) -> str:
    return f"list:{kind}"


def resource_topic(uri: str) -> str:
    return f"resource:{digest(escape(uri))}"


class Changes:
    def __init__(self, store: Store, list_changed: bool) -> None:
        self._store = store
        self.lists_change = list_changed
        self.has_resources = list_changed
        self.mounted_in: list[Changes] = []
        """Of the servers whose clients see this one's tools, prompts and resources."""

    async def list_changed(self, kind: str) -> None:
        if not self.lists_change:
            raise DefinitionError(
                f"This server does not advertise that its {kind} change, so no client listens. "
                "Create it with Server(..., list_changed=True)."
            )
        await self._publish(list_topic(kind))

    async def resource_updated(self, uri: str) -> None:
        if not self.has_resources:
            raise DefinitionError("This server has no resources, so no client listens for updates.")
        await self._publish(resource_topic(str(uri)))

    async def _publish(self, topic: str) -> None:
        await self._store.publish(topic)
        for parent in self.mounted_in:
            await parent._publish(topic)
