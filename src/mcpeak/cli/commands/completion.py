from mcpeak.cli import output
from mcpeak.cli.main import COMMANDS, parser_for
from mcpeak.cli.parser import Arguments, Parser

USAGE = "bash|zsh|fish"
EXAMPLE = """
mcpeak completion bash > ~/.local/share/bash-completion/completions/mcpeak
mcpeak completion fish > ~/.config/fish/completions/mcpeak.fish
source <(mcpeak completion zsh)
"""

# zsh runs it too, where `words` is taken and an offset needs its $.
_BASH = """\
_mcpeak() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD-1]}} offered=
    [[ " ${{COMP_WORDS[*]:0:$COMP_CWORD}} " == *" -- "* ]] && return
    case "${{COMP_WORDS[1]}}:$before:$word" in
{cases}
    esac
    [[ $COMP_CWORD == 1 ]] && offered="{commands}"
    COMPREPLY=($(compgen -W "$offered" -- "$word"))
}}
complete -o default -F _mcpeak mcpeak
"""
_ZSH = "autoload -U compinit bashcompinit\n(( $+functions[compdef] )) || compinit\nbashcompinit\n"
_FISH = """\
function __mcpeak_runs
    set -l words (commandline -opc)
    test "$words[2]" = $argv[1]; and not contains -- -- $words
end"""


def configure(parser: Parser) -> None:
    parser.own.add_argument("shell", choices=["bash", "zsh", "fish"], help="your shell")


def run(arguments: Arguments) -> int:
    parsers = {name: parser_for(name) for name in COMMANDS}
    if arguments.shell == "fish":
        output.write_lines(_fish(parsers))
    else:
        output.write((_ZSH if arguments.shell == "zsh" else "") + _bash(parsers))
    return 0


def _bash(parsers: dict[str, Parser]) -> str:
    cases = []
    for name, parser in parsers.items():
        words = parser.vocabulary()
        flags = [flag for flag in words if flag != name]
        cases.append((f"{name}:*:-*", flags))
        cases += [(f"{name}:{before}:*", values) for before, values in words.items() if values]
    lines = [f'        {pattern}) offered="{" ".join(words)}" ;;' for pattern, words in cases]
    return _BASH.format(cases="\n".join(lines), commands=" ".join(parsers))


def _fish(parsers: dict[str, Parser]) -> list[str]:
    lines = [_FISH, f"complete -c mcpeak -f -n __fish_use_subcommand -a '{' '.join(parsers)}'"]
    for name, parser in parsers.items():
        for word, values in parser.vocabulary().items():
            if word.startswith("--") or (word == name and values):
                flag = f" -l {word[2:]}" if word != name else ""
                offer = f" -x -a '{' '.join(values)}'" if values else ""
                lines.append(f"complete -c mcpeak -n '__mcpeak_runs {name}'{flag}{offer}")
    return lines
