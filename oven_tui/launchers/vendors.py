"""What differs between the vendors' command lines. `hook.py` has the shapes of their results."""

from attrs import frozen

Words = tuple[str, ...]


@frozen(kw_only=True)
class Vendor:
    program: str
    title: str
    install: str
    provider: str  # oven's name for it
    family: str  # how the ids of its models begin
    efforts: Words
    # In these, {} stands for the value.
    effort_flags: Words
    hook_flags: Words
    key_separator: str  # in the hooks' value: ":" makes it JSON, and "=" makes it TOML
    filter_flags: Words = ()
    resume: str  # followed by a session's id; alone, it opens the picker
    before_resume: Words = ()  # subcommands that `resume` must follow
    effort_variable: str = ""  # outranks the flag
    trust_advice: str = ""
    folder: str  # of its settings, in the user's home and in a project
    folder_variable: str  # moves the one in the user's home
    system_folders: Words
    settings_files: Words  # patterns, in any of those folders
    switches: str  # the short flags that take no value, so that another can follow in one word
    refused: dict[str, str]  # by what they would override, patterns that begin "FLAG VALUE"


CLAUDE = Vendor(
    program="claude",
    title="Claude Code",
    install="npm install -g @anthropic-ai/claude-code",
    provider="anthropic",
    family="claude-",
    efforts=("low", "medium", "high", "xhigh", "max"),
    effort_flags=("--effort", "{}"),
    hook_flags=("--settings", '{{"hooks":{}}}'),
    key_separator=":",
    resume="--resume",
    effort_variable="CLAUDE_CODE_EFFORT_LEVEL",
    folder=".claude",
    folder_variable="CLAUDE_CONFIG_DIR",
    system_folders=("/etc/claude-code", "/Library/Application Support/ClaudeCode"),
    settings_files=("*settings.json", "settings.local.json", "managed-settings.d/*.json"),
    switches="pchv",
    refused={
        "profile": r"--(model|fallback-model|effort) ",
        "hook": r"--(settings|bare|safe-mode|cloud|environment|desktop|bg|background) ",
        "permissions": r"--((allow-)?dangerously-\S+|permission-\S+|allowed(Tools|-tools)"
        r"|add-dir|setting-sources) ",
    },
)

_SETTING = r"""(-c|--config) [\s"']*"""

CODEX = Vendor(
    program="codex",
    title="Codex",
    install="npm install -g @openai/codex",
    provider="openai",
    family="gpt-",
    efforts=("none", "minimal", "low", "medium", "high", "xhigh", "max"),
    effort_flags=("-c", 'model_reasoning_effort="{}"'),
    hook_flags=("-c", "hooks={}"),
    key_separator="=",
    # Its newer models run commands from scripts, where a hook cannot replace a result without
    # failing the script. This offers them the shell as a tool of its own.
    filter_flags=("-c", 'features.code_mode.direct_only_tool_namespaces=["functions"]'),
    resume="resume",
    before_resume=("exec", "e"),
    trust_advice="Codex runs oven's hooks only once you trust them. Its UI asks; exec does not.",
    folder=".codex",
    folder_variable="CODEX_HOME",
    system_folders=("/etc/codex",),
    settings_files=("config.toml", "managed_config.toml", "requirements.toml", "hooks.json"),
    switches="hV",
    refused={
        "profile": r"(-m|--model|-p|--profile|--oss|--local-provider) "
        rf"|{_SETTING}(model|model_reasoning_effort|model_provider|profiles?)\b",
        "hook": r"--(cloud|remote|dangerously-bypass-hook-trust) "
        rf"|(--enable |--disable |{_SETTING}features\.)(\w*hooks|code_mode)"
        rf"|{_SETTING}(\w*hook|features\s*=)",
        "permissions": r"(-s|--sandbox|-a|--ask-for-approval|--approve-for-me|--full-auto|--yolo"
        r"|--dangerously-\S+|--add-dir|--trust|--ignore-rules|--ignore-user-config) "
        rf"|{_SETTING}(approval|sandbox|\w*permissions|projects)",
    },
)

VENDORS = {vendor.program: vendor for vendor in (CLAUDE, CODEX)}
