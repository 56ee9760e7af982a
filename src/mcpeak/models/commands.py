"""Models behind the user's own `claude` or `codex` command, run without tools or memory."""

from __future__ import annotations

from mcpeak.formats.scratch import scratch_folder
from mcpeak.models.interface import Answer, Model, ModelError, Question, ToolCall
from mcpeak.options.model import ModelOptions
from mcpeak.values import compact, shorten
from mcpeak.wire.commands import run_command

_COMMANDS = {
    "claude": (
        *("claude", "--print", "--output-format", "text", "--no-session-persistence"),
        *("--strict-mcp-config", "--tools", ""),
    ),
    "codex": (
        *("codex", "exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"),
        *("--config", "features.shell_tool=false", "--config", "mcp_servers={}"),
    ),
}
_TOOL_FORM = (
    'Reply with one JSON object and nothing else: {"tool": NAME, "arguments": {...}} for the call '
    'that you would make next, or {"tool": null} for none. The tools are:'
)


class CommandModel(Model):
    def __init__(self, options: ModelOptions) -> None:
        self._options = options

    async def ask(self, question: Question) -> Answer:
        options = self._options
        argv = _COMMANDS[options.provider or ""] + (f"--model={options.model}",) * bool(
            options.model
        )
        # In an empty folder it finds no project to read, and no project's instructions.
        with scratch_folder() as folder:
            done = await run_command(
                argv, options.model_timeout, stdin=_prompt(question), cwd=folder
            )
        if done.problem:
            said = shorten((done.stderr or done.stdout).strip()[-400:], 400)
            raise ModelError(f"{argv[0]} {done.problem}. {said}".strip())
        answer = Answer(done.stdout)
        if question.tools and isinstance(name := (chosen := answer.json() or {}).get("tool"), str):
            answer.calls.append(ToolCall(name, chosen.get("arguments", {})))
        return answer


def _prompt(question: Question) -> str:
    parts = [question.system]
    if question.tools:
        keys = ("name", "description", "inputSchema")
        parts += [_TOOL_FORM, compact([{key: t.get(key) for key in keys} for t in question.tools])]
    parts.append(f"The user says:\n{question.text}")
    if question.earlier:
        call, result = question.earlier
        parts.append(f"You called {compact(call)}, which returned:\n{result}")
    return "\n\n".join(parts)
