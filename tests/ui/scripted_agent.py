"""The demo agent, with its script kept out of the prompt, where the UI would show it.

If the file $FAULTS/script-CHAT exists, the chat's next turn plays that. More directives:

    demo:update JSON      sends that ACP update
    demo:call TOOL JSON   is `demo:mcp`, but does not say the result
"""

import json
import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "acpmuxd" / "agents"))

from demo import Demo, main


class Scripted(Demo):
    def play_prompt(self, text):
        script = Path(os.environ["FAULTS"], f"script-{os.environ['ACPMUX_SESSION_NAME']}")
        if script.exists():
            text = script.read_text()
            script.unlink()
        self.play(text)

    def do_update(self, encoded):
        update = json.loads(encoded)
        self.update(update.pop("sessionUpdate"), **update)

    def do_call(self, rest):
        self.say = lambda text: None
        self.do_mcp(rest)
        del self.say


if __name__ == "__main__":
    main(Scripted())
