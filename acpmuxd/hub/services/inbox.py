"""Reading, editing and draining a chat's queue."""

from dataclasses import dataclass

from acpmuxd.common.errors import Refusal, invalid_params
from acpmuxd.common.types import Json
from acpmuxd.core.access.authorization import Caller
from acpmuxd.core.chat import ChatRef
from acpmuxd.core.queue import delivery, editing, intake, retries
from acpmuxd.core.queue.prompts import Done, Prompt
from acpmuxd.core.view import prompt_status
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.hub.jobs import environment
from acpmuxd.protocol.requests import QueueEdit, as_blocks


@dataclass(repr=False, eq=False)
class InboxService:
    _transactions: Transactions
    _steps: Steps

    def message(self, ref: ChatRef, prompt_id: str) -> Json:
        queue = self._steps.committed(ref.id).queue
        return prompt_status.in_full(ref.id, queue, self._find(ref, prompt_id))

    async def remove(self, caller: Caller, ref: ChatRef, prompt_id: str) -> None:
        with self._steps.step(ref.id) as step:
            editing.withdraw(step, self._editable(caller, ref, prompt_id))
        await self._transactions.committed()

    async def edit(self, caller: Caller, ref: ChatRef, edit: QueueEdit) -> None:
        def prompt() -> Prompt:
            return self._editable(caller, ref, edit.prompt_id)

        with self._steps.step(ref.id) as step:
            if edit.op == "resume" and edit.prompt_id is None:
                editing.resume_all(step, caller.is_person)
            elif edit.op == "resume":
                editing.resume(step, [prompt()], caller.is_person)
            elif edit.op == "send_now":
                editing.send_now(step, prompt(), caller.is_person)
            elif edit.op == "move" and edit.position is not None:
                editing.move(step, prompt(), edit.position)
            elif edit.op == "update" and edit.prompt is not None:
                editing.check_rewrite(caller, rewritten := prompt())
                editing.update(step, rewritten, as_blocks(edit.prompt))
            else:
                missing = "position" if edit.op == "move" else "prompt"
                raise invalid_params(f"{edit.op} needs `{missing}`")
        await self._transactions.committed()

    async def digest(self, caller: Caller, ref: ChatRef, dry_run: bool) -> Json:
        """Puts one digest in place of the waiting messages, or with `dry_run` only shows it."""
        loaded = self._steps.committed(ref.id)
        if not dry_run:
            if loaded.chat.closed:
                raise intake.closed(loaded.chat.name, kept=True)
            environment.check_chat_folder(loaded.chat.cwd)
        digest = delivery.plan_drain(self._steps.draft(loaded), caller.is_person)
        result = {
            "sessionId": ref.id,
            "dryRun": dry_run,
            "digested": len(digest.messages),
            "remaining": digest.remaining,
            "text": digest.text,
            "provenance": digest.provenance,
        }
        if dry_run or not digest.messages:
            return result
        with self._steps.step(ref.id) as step:
            prompt = delivery.drain_now(step, digest)
            placement = prompt_status.digest_placement(step.queue, prompt)
        await self._transactions.committed()
        if isinstance(prompt.state, Done) and prompt.state.error:
            raise retries.refusal_for(*prompt.state.error, ref.name, kept=True)
        return result | placement | {"promptId": prompt.id}

    def _find(self, ref: ChatRef, prompt_id: str) -> Prompt:
        if found := self._steps.find_prompt(ref.id, prompt_id):
            return found
        raise Refusal(
            "prompt.not_found",
            f"the chat {ref.name} has no prompt {prompt_id}",
            f"List those that wait with: acpmuxctl session queue {ref.name}",
        )

    def _editable(self, caller: Caller, ref: ChatRef, prompt_id: str | None) -> Prompt:
        if prompt_id is None:
            raise invalid_params("this needs a promptId")
        prompt = self._find(ref, prompt_id)
        editing.check_editable(ref.name, prompt, caller.is_person)
        return prompt
