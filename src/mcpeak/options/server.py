"""The options that name a server: flags, or a `[servers.NAME]` table of mcpeak.toml."""

from typing import Annotated

from mcpeak.options.base import LONGEST_WAIT, Flag, Options


class ServerOptions(Options, frozen=True, kw_only=True):
    command: Annotated[
        tuple[str, ...], Flag("the program to start; or write it and its arguments after --", "EXE")
    ] = ()
    arg: Annotated[tuple[str, ...], Flag("an argument for that program", "VALUE")] = ()
    url: Annotated[
        tuple[str, ...], Flag("an HTTP server; several take requests in turn", "URL")
    ] = ()
    tools: Annotated[str | None, Flag("a saved tool list, in place of a server", "FILE")] = None
    env: Annotated[
        tuple[str, ...], Flag("pass one of your variables to the server, or set it", "NAME[=VALUE]")
    ] = ()
    env_file: Annotated[tuple[str, ...], Flag("pass the variables in a .env file", "FILE")] = ()
    cwd: Annotated[str | None, Flag("the folder to start the server in", "DIR")] = None
    header_env: Annotated[
        tuple[str, ...], Flag("send a header whose value is in a variable", "HEADER=VARIABLE")
    ] = ()
    ca_cert: Annotated[str | None, Flag("the authority of the server's certificate", "FILE")] = None
    client_cert: Annotated[str | None, Flag("our certificate and its key, as PEM", "FILE")] = None
    oauth: Annotated[bool, Flag("sign in through a browser, and remember the tokens")] = False
    oauth_issuer: Annotated[str | None, Flag("the authorization server to use", "URL")] = None
    oauth_client_id: Annotated[str | None, Flag("a client registered with it", "ID")] = None
    oauth_secret_env: Annotated[
        str | None,
        Flag("the variable with that client's secret: sign in with no browser", "VARIABLE"),
    ] = None
    oauth_scope: Annotated[tuple[str, ...], Flag("a scope to ask for", "SCOPE")] = ()
    instances: Annotated[
        int, Flag("start this many copies of an HTTP server, each on a free {port}", "N", 1, 16)
    ] = 1
    startup_timeout: Annotated[
        float | None,
        Flag("how long the server may take to start (default 60)", "SECONDS", 0.001, LONGEST_WAIT),
    ] = None
