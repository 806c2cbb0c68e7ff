"""The hub's API: all that the server can ask of it.

A service method that changes something returns once the change has committed. A method that reads
commits the open batch first, so a client never sees what could still be lost. The server checks
the method's right before the call; refusals that depend on a chat's state come from `core`.
"""

from dataclasses import dataclass

from acpmuxd.hub.services.callers import CallerService
from acpmuxd.hub.services.chats import ChatService
from acpmuxd.hub.services.host import HostService
from acpmuxd.hub.services.inbox import InboxService
from acpmuxd.hub.services.limits import LimitService
from acpmuxd.hub.services.messages import MessageService
from acpmuxd.hub.services.permissions import PermissionService
from acpmuxd.hub.services.queries import QueryService
from acpmuxd.hub.services.records import RecordService
from acpmuxd.hub.services.settings import SettingsService
from acpmuxd.hub.services.tasks import TaskService


@dataclass(repr=False, eq=False)
class Services:
    callers: CallerService
    chats: ChatService
    host: HostService
    inbox: InboxService
    limits: LimitService
    messages: MessageService
    permissions: PermissionService
    queries: QueryService
    records: RecordService
    settings: SettingsService
    tasks: TaskService
