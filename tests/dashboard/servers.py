"""Servers for exploring, on the kit."""

from tests.support.servers import kit_server

MARKUP = (
    '<img src=x onerror="window.owned=1"><script>window.owned=1</script>'
    '<a href="http://link.invalid">link</a>[bold red]rich[/][/nothing][@click=app.quit]x[/]'
)
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def hostile(folder):
    """Markup, an escape code and a bidi mark wherever a server can put text."""
    body = f"""
    evil = {MARKUP!r} + "\\x1b[31m\\u202e"
    server.info["name"] = evil
    print(evil, file=sys.stderr, flush=True)
    fields = {{evil: {{"type": "string", "description": evil, "default": evil}},
              "__proto__": {{"enum": [evil, "b"]}}}}

    @server.tool({{"type": "object", "properties": fields}}, description=evil, name="evil" + evil)
    def tool(**_):
        server.write(evil.encode() + b"\\n")
        return Result(content=[
            {{"type": "text", "text": evil}},
            {{"type": "image", "mimeType": "image/svg+xml", "data": "PHN2Zy8+"}},
            {{"type": "image", "mimeType": "image/png", "data": '"' + evil}},
            {{"type": "image", "mimeType": "image/png", "data": {PIXEL!r}}},
            {{"type": "resource_link", "uri": "javascript:window.owned=1", "name": evil}},
        ])
    """
    return kit_server(folder, body)


def notes(folder, **options):
    body = """
    open("pids", "a").write(f"{os.getpid()}\\n")

    @server.tool({"text": "string"})
    def echo(text):
        return text

    @server.tool({"why": "string"})
    def crash(why):
        raise RuntimeError(why)

    @server.tool({}, WRITES)
    def hang():
        token = server.request["params"].get("_meta", {}).get("progressToken", 0)
        server.notify("notifications/progress", progressToken=token, progress=1, total=4,
                      message="a quarter")
        open("hanging", "w").close()
        time.sleep(600)

    @server.tool({"password": "string"}, WRITES)
    def login(password):
        return f"Welcome, {password} and {os.environ.get('NOTES_TOKEN')}"

    @server.tool({}, WRITES)
    def confirm():
        schema = {"type": "object", "properties": {"who": {"type": "string"}}}
        asked = {"message": "Who is it?", "requestedSchema": schema}
        if server.revision != MODERN:
            return str(server.ask("elicitation/create", **asked)["result"])
        if given := server.request["params"].get("inputResponses"):
            return str(given["who"])
        question = {"method": "elicitation/create", "params": asked}
        return Result(resultType="input_required", inputRequests={"who": question})
    """
    return kit_server(folder, body, name="notes", threads=True, **options)
