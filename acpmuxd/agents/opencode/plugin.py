"""The plugin that makes opencode ask. Only a plugin sees the rules merged from every source."""

import json

MODE_MARK = "Asks through acpmux."
"""The description that the plugin gives the modes, by which the handshake sees that it ran."""

_SOURCE = r"""
const allowToAsk = (rules) => {
  if (rules === null || typeof rules !== "object") return rules === "allow" ? "ask" : rules;
  return Object.fromEntries(Object.entries(rules).map(([key, rule]) => [key, allowToAsk(rule)]));
};

// The last matching rule wins. `**` matches all, like `*`, and comes before the person's rules.
// Neither a rule for `*` nor turning a tool on stops the asking.
const askByDefault = (config) => {
  const rules = { "**": "ask", ...config.permission };
  if (rules["*"] === "allow" || rules["*"] === "ask") delete rules["*"];
  else if (rules["*"]) rules["*"] = allowToAsk(rules["*"]);
  for (const [tool, isOn] of Object.entries(config.tools ?? {})) {
    const name = tool === "write" || tool === "patch" ? "edit" : tool;
    if (isOn && rules[name] === "allow") rules[name] = "ask";
  }
  config.permission = rules;
};

// opencode asks only about a line that runs a program, though `> file` empties a file without one.
const NOT_PROGRAMS = new Set(
  `case coproc for function if select time until while declare export local readonly typeset unset
  unsetenv cd chdir popd pushd push-location set-location`.split(/\s+/),
);
// True for `make > log` and `cd src && make > log`, but not for `> log` or `export A=1 > log`.
const startsWithProgram = (line) => {
  const word = /^(?:cd [\w./~-]+ && )*([a-z./][\w./-]*) +[^ (\\\t]/.exec(line)?.[1];
  return word !== undefined && !NOT_PROGRAMS.has(word);
};

export const AskThroughAcpmux = async () => ({
  config: async (config) => {
    askByDefault(config);
    config.agent ??= {};
    for (const holder of ASKS_EVERY_COMMAND ? [config, ...Object.values(config.agent)] : []) {
      if (holder.permission) holder.permission = allowToAsk(holder.permission);
    }
    for (const mode of ["build", "plan"]) (config.agent[mode] ??= {}).description = MODE_MARK;
  },
  "tool.execute.before": async ({ tool }, { args }) => {
    if (tool === "bash" && args.command?.includes(">") && !startsWithProgram(args.command)) {
      args.command = `true; ${args.command}`; // Now it runs a program, so opencode asks.
    }
  },
});
"""


def source(asks_every_command: bool) -> str:
    """Returns the plugin's JavaScript. With `asks_every_command`, no allow rule applies."""
    constants = {"MODE_MARK": MODE_MARK, "ASKS_EVERY_COMMAND": asks_every_command}
    return "".join(f"const {k} = {json.dumps(v)};\n" for k, v in constants.items()) + _SOURCE
